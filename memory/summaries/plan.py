"""Which messages each summary covers.

A plan depends on the branch, the settings and the token counts alone. It does not depend on
when it was made or on what the summaries say, so an imported chat and a live one agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ctxchat.memory.digest import digest
from ctxchat.memory.messages import EXCHANGE, Message, on_path
from ctxchat.memory.progress import Progress
from ctxchat.memory.prompt import label
from ctxchat.memory.settings import Settings
from ctxchat.memory.store.counts import TokenCounts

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


class Planner:
    def __init__(self, counts: TokenCounts) -> None:
        self._counts = counts
        self._kept: dict[str, tuple[Settings, Plan]] = {}

    def nodes(self, history: Sequence[Message], settings: Settings, progress: Progress) -> Plan:
        """A few nodes for the old messages, rolled up so that they stay few."""
        cap = max(int(settings.budget * NODES_SHARE / MAX_NODES), SMALLEST_SUMMARY)
        plan = self._resume("nodes", history, settings)
        load = self._load(history, plan)
        for message in history[plan.compacted_at.position if plan.compacted_at else 0 :]:
            progress.report("Counting tokens", message.position, len(history))
            load += self._counts.of(message)
            if not _due(plan, message, load, settings):
                continue
            old = history[plan.covered : self._cut(history, message, settings)]
            if old:
                tokens = sum(map(self._counts.of, old))
                leaf = Span.over((), old[0].position, old[-1].position, old[-1].id, tokens, cap)
                plan, load = Plan(_rolled_up((*plan.spans, leaf), cap), message), load - tokens
        self._kept["nodes"] = (settings, plan)
        return plan

    def chain(self, history: Sequence[Message], settings: Settings, progress: Progress) -> Plan:
        """One summary of everything, each made from the one before and the messages since."""
        plan = self._resume("chain", history, settings)
        load = 0

        def extended(to: Message) -> Plan:
            tokens = load + sum(span.tokens for span in plan.spans)
            span = Span.over(plan.spans, 1, to.position, to.id, tokens, settings.budget // 4)
            return Plan((span,), to)

        for message in history[plan.covered :]:
            progress.report("Counting tokens", message.position, len(history))
            load += self._counts.of(message)
            if _past_threshold(message.position - plan.covered, load, settings):
                plan, load = extended(message), 0
        self._kept["chain"] = (settings, plan)
        plan = extended(history[-1]) if plan.covered < len(history) else plan
        return Plan(plan.spans, keeps_recent=False)

    def _resume(self, name: str, history: Sequence[Message], settings: Settings) -> Plan:
        """The last plan, if this view continues it, so that a turn walks only new messages."""
        kept_settings, plan = self._kept.get(name, (None, Plan()))
        at = plan.compacted_at
        if at and kept_settings == settings and on_path(history, at.position, at.id):
            return plan
        return Plan()

    def _load(self, history: Sequence[Message], plan: Plan) -> int:
        end = plan.compacted_at.position if plan.compacted_at else 0
        return sum(map(self._counts.of, history[plan.covered : end]))

    def _cut(self, history: Sequence[Message], newest: Message, settings: Settings) -> int:
        """How many messages a compaction at `newest` leaves summarised."""
        cut, kept = newest.position, 0
        while cut > 0 and newest.position - cut < settings.keep_recent:
            kept += self._counts.of(history[cut - 1])
            if kept > settings.budget * KEPT_SHARE and newest.position - cut >= EXCHANGE:
                break
            cut -= 1
        # A reply keeps the message that it answers.
        splits_exchange = 0 < cut < newest.position and history[cut].role == "assistant"
        return cut - splits_exchange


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
