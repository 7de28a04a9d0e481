"""Everything that the panes show about a chat's memory, gathered off the screen's thread."""

from dataclasses import dataclass
from functools import lru_cache

from ctxchat.memory.assembly.assembler import assemble
from ctxchat.memory.assembly.plan import Plan
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.prompt import Prompt, runs_label
from ctxchat.memory.facts.pins.breaches import Breach, find_breaches
from ctxchat.memory.strategies import select
from ctxchat.memory.summaries.nodes import Summary
from ctxchat.memory.upkeep import upkeep_for
from ctxchat.memory.view import View

# A snapshot is taken at every key press, and neither the reply nor the pins change with those.
_breaches = lru_cache(maxsize=1)(find_breaches)


@dataclass(frozen=True)
class VerbatimLoad:
    """The verbatim messages, and the thresholds past which they are summarised."""

    messages: int
    tokens: int
    most_messages: int | None
    most_tokens: int


@dataclass(frozen=True)
class Snapshot:
    view: View
    prompt: Prompt | CtxchatError
    """What would be sent for the draft, or why nothing would."""
    summaries: list[Summary] | None
    """This is None if the strategy uses no summaries."""
    load: VerbatimLoad | None
    breaches: list[Breach]
    """The pins that the latest reply seems to break."""
    awaits_recall: bool
    """Whether the recalled messages were chosen for an earlier form of the draft."""
    consolidates: bool

    @property
    def pins_in_prompt(self) -> set[str] | None:
        if not isinstance(self.prompt, Prompt):
            return None
        return {key for block in self.prompt.blocks for key in block.pins}

    def verbatim_from(self) -> tuple[int, str]:
        """Return the position of the first verbatim message, and what became of earlier ones."""
        if not isinstance(self.prompt, Prompt):
            return 0, ""
        starts = (b.messages[0][0] for b in self.prompt.blocks if b.kind in ("recent", "message"))
        first = min(starts)
        covered = min(max((s.span.last for s in self.summaries or ()), default=0), first - 1)
        fates = [f"{runs_label(((1, covered),))} summarised"] if covered else []
        if any(message.text for message in self.view.history[covered : first - 1]):
            fate = "recalled or left out" if self.prompt.has_recall else "left out"
            fates.append(f"{runs_label(((covered + 1, first - 1),))} {fate}")
        return first, ", ".join(fates)


def _load(view: View, plan: Plan) -> VerbatimLoad:
    verbatim, settings = view.history[plan.covered :], view.settings
    sizes = len(verbatim), sum(view.token_counts[plan.covered :])
    if plan.waits_for_overflow:
        most_tokens = settings.compact_after_tokens or settings.budget
        return VerbatimLoad(*sizes, settings.compact_after_messages, most_tokens)
    return VerbatimLoad(*sizes, settings.message_threshold, settings.token_threshold)


def take_snapshot(view: View) -> Snapshot:
    prompt: Prompt | CtxchatError
    plan, awaits_recall, consolidates = None, False, False
    try:
        selection, upkeep = select(view), upkeep_for(view)
        plan, awaits_recall = selection.plan, upkeep.embeds and view.asked != view.message
        consolidates = upkeep.consolidates
        prompt = assemble(selection, view.tokenizer, view.settings)
    except CtxchatError as refusal:
        prompt = refusal
    summaries, load = None, None
    if plan:
        summaries = view.summaries.with_edits(plan.spans)
    if plan and plan.keeps_recent:
        load = _load(view, plan)
    _ = view.equivalents.canonical  # Computing this here spares the screen's thread the wait.
    replies = [message for message in view.history[-1:] if message.role == "assistant"]
    breaches = _breaches(replies[0].text, tuple(view.dictionary.pins)) if replies else []
    return Snapshot(view, prompt, summaries, load, breaches, awaits_recall, consolidates)
