"""Which messages each summary covers.

A plan depends on the branch, the settings and the token counts alone. It does not depend on
when it was made or on what the summaries say, so an imported chat and a live one agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.messages import EXCHANGE, Message
from ctxchat.memory.core.prompt import runs_label
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.store.fold import Fold
from ctxchat.memory.store.scope import Scope

MAX_NODES = 4
"""The most summaries, or nodes, that a plan has side by side."""
NODES_SHARE = 0.2
"""The share of the budget that all nodes together may take."""
KEPT_SHARE = 0.3
"""The share of the budget that the messages which a compaction leaves verbatim may take."""
CROWDED_SHARE = 0.6
"""Verbatim messages above this share of the budget are compacted even right after a compaction."""
SMALLEST_SUMMARY = 24


@dataclass(frozen=True, eq=False, repr=False)
class Span:
    """The messages `first` to `last` of one summary: its children's, and any that follow them."""

    first: int
    last: int
    last_id: int
    tokens: int
    limit: int
    """The most tokens that the span's summary may have."""
    children: tuple["Span", ...]
    identity: str
    """A hash of the span's messages, limit and children, which tells it from any other span."""

    @property
    def label(self) -> str:
        return runs_label(((self.first, self.last),))

    @classmethod
    def covering(
        cls,
        children: tuple["Span", ...],
        first: int,
        last: int,
        last_id: int,
        tokens: int,
        cap: int,
    ) -> "Span":
        limit = min(cap, max(tokens // 2, SMALLEST_SUMMARY))
        identity = stable_hash(first, last_id, limit, *(child.identity for child in children))
        return cls(first, last, last_id, tokens, limit, children, identity)


@dataclass(frozen=True)
class Plan:
    spans: tuple[Span, ...] = ()
    compacted_at: Message | None = None
    """The message that set off the latest compaction."""
    keeps_recent: bool = True
    """Whether the latest messages stay verbatim. In a chain, all of them are summarised."""
    waits_for_overflow: bool = False
    """Whether nothing is summarised until the chat overflows or passes the user's threshold."""

    @property
    def covered(self) -> int:
        """How many messages are summarised. The rest are verbatim."""
        return self.spans[-1].last if self.spans else 0


class _Planned(NamedTuple):
    plan: Plan = Plan()
    verbatim_tokens: int = 0


class Planner:
    """Plans summaries. Its methods take `counts`, the tokens of each message of the history."""

    def __init__(self) -> None:
        self._nodes, self._chain = Fold(_Planned()), Fold(_Planned())

    def nodes(self, scope: Scope, counts: Sequence[int]) -> Plan:
        """Plan a few nodes for the old messages, rolled up so that they stay few."""
        history, settings = scope.history, scope.settings
        room = int(settings.budget * NODES_SHARE)

        def step(before: _Planned, messages: Sequence[Message]) -> _Planned:
            plan, verbatim_tokens = before
            for message in messages:
                verbatim_tokens += counts[message.position - 1]
                if not _is_compaction_due(plan, message, verbatim_tokens, settings):
                    continue
                last = _last_to_summarise(history, counts, message, settings)
                if last > plan.covered:
                    tokens = sum(counts[plan.covered : last])
                    leaf = Span.covering(
                        (), plan.covered + 1, last, history[last - 1].id, tokens, room
                    )
                    plan = Plan(_sharing(_rolled_up((*plan.spans, leaf)), room), message)
                    verbatim_tokens -= tokens
            return _Planned(plan, verbatim_tokens)

        return self._nodes.over_branch(scope.chat, history, step, _fold_key(scope)).plan

    def chain(self, scope: Scope, counts: Sequence[int]) -> Plan:
        """Plan one summary of everything, each made from the one before and the messages since."""
        history, settings = scope.history, scope.settings

        def extended(plan: Plan, verbatim_tokens: int, newest: Message) -> Plan:
            tokens = verbatim_tokens + sum(span.tokens for span in plan.spans)
            span = Span.covering(
                plan.spans, 1, newest.position, newest.id, tokens, settings.budget // 4
            )
            return Plan((span,), newest)

        def step(before: _Planned, messages: Sequence[Message]) -> _Planned:
            plan, verbatim_tokens = before
            for message in messages:
                verbatim_tokens += counts[message.position - 1]
                if _past_threshold(message.position - plan.covered, verbatim_tokens, settings):
                    plan, verbatim_tokens = extended(plan, verbatim_tokens, message), 0
            return _Planned(plan, verbatim_tokens)

        plan, verbatim_tokens = self._chain.over_branch(scope.chat, history, step, _fold_key(scope))
        if plan.covered < len(history):
            plan = extended(plan, verbatim_tokens, history[-1])
        return Plan(plan.spans, keeps_recent=False)


def _fold_key(scope: Scope) -> object:
    return scope.settings, scope.tokenizer.id, scope.tokenizer.turn_tokens


def _last_to_summarise(
    history: Sequence[Message], counts: Sequence[int], newest: Message, settings: Settings
) -> int:
    """Return the position of the last message that a compaction at `newest` summarises."""
    last, kept_tokens = newest.position, 0
    while last > 0 and newest.position - last < settings.keep_recent:
        kept_tokens += counts[last - 1]
        if kept_tokens > settings.budget * KEPT_SHARE and newest.position - last >= EXCHANGE:
            break
        last -= 1
    # If a reply stays verbatim, so does the message that it answers.
    splits_exchange = 0 < last < newest.position and history[last].role == "assistant"
    return last - 1 if splits_exchange else last


def _past_threshold(messages: int, verbatim_tokens: int, settings: Settings) -> bool:
    return messages > settings.message_threshold or verbatim_tokens > settings.token_threshold


def _is_compaction_due(
    plan: Plan, newest: Message, verbatim_tokens: int, settings: Settings
) -> bool:
    if not _past_threshold(newest.position - plan.covered, verbatim_tokens, settings):
        return False
    if not plan.compacted_at or verbatim_tokens > settings.budget * CROWDED_SHARE:
        return True
    # A compaction invalidates the KV cache, so tight thresholds must not cause one in every turn.
    return newest.position - plan.compacted_at.position > EXCHANGE + 1


def _rolled_up(spans: tuple[Span, ...]) -> tuple[Span, ...]:
    """If there are too many spans, merge the two neighbours that cover the fewest messages.

    The newest span is never merged, so that its summary keeps its detail.
    """
    if len(spans) <= MAX_NODES:
        return spans
    index = min(range(len(spans) - 2), key=lambda i: spans[i + 1].last - spans[i].first)
    left, right = spans[index : index + 2]
    tokens = left.tokens + right.tokens
    parent = Span.covering((left, right), left.first, right.last, right.last_id, tokens, left.limit)
    return (*spans[:index], parent, *spans[index + 2 :])


def _sharing(spans: tuple[Span, ...], room: int) -> tuple[Span, ...]:
    """Give each span an equal part of the room, so that a lone summary has all of it."""
    cap = max(room // len(spans), SMALLEST_SUMMARY)
    return tuple(
        Span.covering(s.children, s.first, s.last, s.last_id, s.tokens, cap) for s in spans
    )
