"""Which messages each summary covers.

A plan depends on the branch, the settings and the token counts alone. It does not depend on
when it was made or on what the summaries say, so an imported chat and a live one agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ctxchat.memory.core.digest import digest
from ctxchat.memory.core.messages import EXCHANGE, Message
from ctxchat.memory.core.prompt import label
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.store.fold import Fold
from ctxchat.memory.store.scope import Scope

MAX_NODES = 4
NODES_SHARE = 0.2
"""Of the budget, for all nodes together."""
KEPT_SHARE = 0.3
"""Of the budget, at most, for the messages that a compaction keeps."""
CROWDED_SHARE = 0.6
"""Of the budget. A load above it is compacted even right after another compaction."""
SMALLEST_SUMMARY = 24


@dataclass(frozen=True, eq=False, repr=False)
class Span:
    """Messages `first` to `last`: those of its children, and then any that follow them."""

    first: int
    last: int
    last_id: int
    tokens: int
    limit: int
    """The most tokens that its summary may have."""
    children: tuple["Span", ...]
    shape: str
    """A digest of all the above, the children's included."""

    @property
    def label(self) -> str:
        return label(((self.first, self.last),))

    @classmethod
    def over(
        cls,
        children: tuple["Span", ...],
        first: int,
        last: int,
        last_id: int,
        tokens: int,
        cap: int,
    ) -> "Span":
        limit = min(cap, max(tokens // 2, SMALLEST_SUMMARY))
        shape = digest(first, last_id, limit, *(child.shape for child in children))
        return cls(first, last, last_id, tokens, limit, children, shape)


@dataclass(frozen=True)
class Plan:
    spans: tuple[Span, ...] = ()
    compacted_at: Message | None = None
    """The message that set off the latest compaction."""
    keeps_recent: bool = True
    waits_for_overflow: bool = False
    """Whether nothing is summarised until the chat overflows or passes the user's threshold."""

    @property
    def covered(self) -> int:
        """How many messages are summarised. The rest are verbatim."""
        return self.spans[-1].last if self.spans else 0


class _Planned(NamedTuple):
    plan: Plan = Plan()
    load: int = 0
    """The tokens of the messages that the plan does not cover."""


class Planner:
    """In both methods, `counts` has the tokens of each message of the scope's history."""

    def __init__(self) -> None:
        self._nodes, self._chain = Fold(_Planned()), Fold(_Planned())

    def nodes(self, scope: Scope, counts: Sequence[int]) -> Plan:
        """Plan a few nodes for the old messages, rolled up so that they stay few."""
        history, settings = scope.history, scope.settings
        cap = max(int(settings.budget * NODES_SHARE / MAX_NODES), SMALLEST_SUMMARY)

        def step(before: _Planned, messages: Sequence[Message]) -> _Planned:
            plan, load = before
            for message in messages:
                load += counts[message.position - 1]
                if not _due(plan, message, load, settings):
                    continue
                last = _last_to_summarise(history, counts, message, settings)
                if last > plan.covered:
                    tokens = sum(counts[plan.covered : last])
                    leaf = Span.over((), plan.covered + 1, last, history[last - 1].id, tokens, cap)
                    plan, load = Plan(_rolled_up((*plan.spans, leaf), cap), message), load - tokens
            return _Planned(plan, load)

        return self._nodes.over_branch(scope.chat, history, step, _key(scope)).plan

    def chain(self, scope: Scope, counts: Sequence[int]) -> Plan:
        """Plan one summary of everything, each made from the one before and the messages since."""
        history, settings = scope.history, scope.settings

        def extended(plan: Plan, load: int, to: Message) -> Plan:
            tokens = load + sum(span.tokens for span in plan.spans)
            span = Span.over(plan.spans, 1, to.position, to.id, tokens, settings.budget // 4)
            return Plan((span,), to)

        def step(before: _Planned, messages: Sequence[Message]) -> _Planned:
            plan, load = before
            for message in messages:
                load += counts[message.position - 1]
                if _past_threshold(message.position - plan.covered, load, settings):
                    plan, load = extended(plan, load, message), 0
            return _Planned(plan, load)

        plan, load = self._chain.over_branch(scope.chat, history, step, _key(scope))
        plan = extended(plan, load, history[-1]) if plan.covered < len(history) else plan
        return Plan(plan.spans, keeps_recent=False)


def _key(scope: Scope) -> object:
    return scope.settings, scope.tokenizer.id, scope.tokenizer.turn_tokens


def _last_to_summarise(
    history: Sequence[Message], counts: Sequence[int], newest: Message, settings: Settings
) -> int:
    """Return the position of the last message that a compaction at `newest` summarises."""
    last, kept = newest.position, 0
    while last > 0 and newest.position - last < settings.keep_recent:
        kept += counts[last - 1]
        if kept > settings.budget * KEPT_SHARE and newest.position - last >= EXCHANGE:
            break
        last -= 1
    # A reply keeps the message that it answers.
    splits_exchange = 0 < last < newest.position and history[last].role == "assistant"
    return last - 1 if splits_exchange else last


def _past_threshold(messages: int, load: int, settings: Settings) -> bool:
    return messages > settings.message_threshold or load > settings.token_threshold


def _due(plan: Plan, newest: Message, load: int, settings: Settings) -> bool:
    # Each compaction costs the model its cache, so tight thresholds must not cause one a turn.
    rested = not plan.compacted_at or newest.position - plan.compacted_at.position > EXCHANGE + 1
    crowded = load > settings.budget * CROWDED_SHARE
    return _past_threshold(newest.position - plan.covered, load, settings) and (rested or crowded)


def _rolled_up(spans: tuple[Span, ...], cap: int) -> tuple[Span, ...]:
    """Join the two neighbours that cover least. The newest node keeps its detail."""
    if len(spans) <= MAX_NODES:
        return spans
    at = min(range(len(spans) - 2), key=lambda i: spans[i + 1].last - spans[i].first)
    left, right = spans[at : at + 2]
    tokens = left.tokens + right.tokens
    parent = Span.over((left, right), left.first, right.last, right.last_id, tokens, cap)
    return (*spans[:at], parent, *spans[at + 2 :])
