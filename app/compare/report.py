"""A whole replay in figures: what `compare` prints, and what the page shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ctxchat.app.compare.fates import Fate
from ctxchat.app.compare.recording import Recording, Step
from ctxchat.app.compare.track import Check, PromptSize, Track
from ctxchat.app.llm.hosted import REPLY_TOKENS, TURN_TOKENS, HostedCounter
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.core.prompt import Prompt

EXAMPLE_PRICE = 2.0
"""Dollars for a million prompt tokens, until the user gives a price."""


@dataclass(frozen=True)
class Result:
    """The figures of one contender."""

    name: str
    about: str
    budget: int
    summaries: str
    sizes: Sequence[PromptSize | None]
    """The size of each turn's prompt, or None for a turn that could not be sent."""
    refusal: str
    """The error of the first turn that could not be sent, if there is one."""
    fates: Sequence[Fate]
    sends_all: bool
    """Whether the prompt in the memory map has the whole chat, with nothing cut."""
    checks: Sequence[Check]

    @property
    def sent(self) -> list[PromptSize]:
        return [size for size in self.sizes if size]

    @property
    def is_complete(self) -> bool:
        return all(self.sizes)

    @property
    def kept(self) -> int:
        """How many of the probes had their fact in the prompt."""
        return sum(check.in_prompt for check in self.checks)

    @property
    def answered(self) -> int:
        """How many of the probes had their fact in the model's answer."""
        return sum(bool(check.in_answer) for check in self.checks)

    @property
    def total(self) -> PromptSize:
        return PromptSize(
            *(sum(column) for column in zip(PromptSize(0, 0, 0), *self.sent, strict=True))
        )

    @property
    def mean_tokens(self) -> int:
        return round(self.total.tokens / max(len(self.sent), 1))


@dataclass(frozen=True)
class Report:
    recording: Recording
    model: str
    probes: Sequence[Step]
    mapped: Step
    """The step whose prompts the memory map shows."""
    results: Sequence[Result]
    given_price: float | None
    is_estimate: bool
    unmanaged: int
    """The tokens billed if every turn sent all that came before it, with no budget."""

    @property
    def price(self) -> float:
        return EXAMPLE_PRICE if self.given_price is None else self.given_price

    @property
    def has_answers(self) -> bool:
        checks = [check for result in self.results for check in result.checks]
        return bool(checks) and all(check.answer is not None for check in checks)

    def cost(self, tokens: int) -> float:
        return tokens * self.price / 1e6

    def as_json(self) -> dict[str, Any]:
        return {
            "title": self.recording.title,
            "messages": len(self.recording.history),
            "turns": [step.messages_before + 1 for step in self.recording.turns],
            "model": self.model,
            "price": self.price,
            "billed_tokens_are_estimated": self.is_estimate,
            "probes": [
                {
                    "question": p.message,
                    "fact": p.fact,
                    "after": p.messages_before,
                    "origin": p.kind,
                }
                for p in self.probes
            ],
            "strategies": [self._as_json(result) for result in self.results],
        }

    def _as_json(self, result: Result) -> dict[str, Any]:
        return {
            "strategy": result.name,
            "budget": result.budget,
            "summaries": result.summaries,
            "facts_kept": result.kept,
            "facts_answered": result.answered if self.has_answers else None,
            "prompt_tokens": [size and size.tokens for size in result.sizes],
            "evaluated_tokens": [size and size.evaluated for size in result.sizes],
            "refusal": result.refusal or None,
            "billed_tokens": result.total.billed,
            "cost": self.cost(result.total.billed),
            "map": result.fates,
            "probes": [{"in_prompt": check.in_prompt, **vars(check)} for check in result.checks],
        }


def make_report(
    tracks: Sequence[Track],
    model: str,
    price: float | None,
    progress: Progress,
    *,
    answers: bool = False,
) -> Report:
    recording, hosted = tracks[0].recording, tracks[0].hosted
    probes = recording.probes(recording.steps[-1], progress)
    mapped = recording.steps[-2]  # The last step is the end, which may have no message.
    for track in tracks:
        track.measure(len(recording.turns), progress)
    asked = [(track, probe) for track in tracks for probe in probes]
    for track, probe in progress.each("Asking the model" if answers else "Checking probes", asked):
        if answers:
            track.answer(probe, progress.quiet())
        else:
            track.prompt(probe, progress.quiet())
    results = [_result(track, probes, mapped, progress) for track in tracks]
    unmanaged = _unmanaged_tokens(recording, tracks[0].settings.system, hosted)
    return Report(recording, model, probes, mapped, results, price, hosted.is_estimate, unmanaged)


def _result(track: Track, probes: Sequence[Step], mapped: Step, progress: Progress) -> Result:
    turns = zip(track.recording.turns, track.sizes, strict=True)
    refused = next((step for step, size in turns if not size), None)
    fates, prompt = track.fates(mapped, progress), track.prompt(mapped, progress)
    return Result(
        track.contender.name,
        track.contender.about,
        track.settings.budget,
        track.settings.summaries,
        tuple(track.sizes),
        str(track.prompt(refused, progress)) if refused else "",
        fates,
        isinstance(prompt, Prompt) and not prompt.left_out and set(fates) <= {"verbatim"},
        [track.check(probe, progress) for probe in probes],
    )


def _unmanaged_tokens(recording: Recording, system: str, hosted: HostedCounter) -> int:
    """Return the tokens billed if every turn sent the whole chat before it."""
    prompt_tokens, total = REPLY_TOKENS, 0
    if system:
        prompt_tokens += hosted.count(system) + TURN_TOKENS
    for message in recording.history:
        if message.text:
            prompt_tokens += hosted.count(message.text) + TURN_TOKENS
        if message.role == "user":
            total += prompt_tokens
    return total
