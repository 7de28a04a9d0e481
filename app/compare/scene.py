"""All that the screen shows of one step, gathered off its thread and handed over as it grows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ctxchat.app.compare.fates import Fate
from ctxchat.app.compare.recording import Recording, Step
from ctxchat.app.compare.report import make_report
from ctxchat.app.compare.track import Check, PromptSize, Track
from ctxchat.app.compare.verdict import verdict
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.core.prompt import Prompt


@dataclass(frozen=True)
class Column:
    prompt: Prompt | CtxchatError
    fates: Sequence[Fate]
    facts: dict[str, bool]
    """For each fact that a probe asks for, whether this prompt has it."""
    check: Check | None
    """The probe's outcome, if the step is a probe."""
    answer: str | None
    sizes: Sequence[PromptSize | None]
    """The prompt sizes of the turns up to the step, as far as they are measured."""


@dataclass(frozen=True)
class Scene:
    step: Step
    turn: int
    """How many turns there are up to the step, itself included."""
    columns: Sequence[Column | None]
    probes: Sequence[tuple[Step, Sequence[Check]]] | None = None
    verdict: Sequence[str] = ()

    @classmethod
    def empty(cls, recording: Recording, step: Step, columns: int) -> "Scene":
        end = step.messages_before + 1 if step.kind == "turn" else step.messages_before
        return cls(
            step, sum(turn.messages_before < end for turn in recording.turns), [None] * columns
        )


class SceneBuilder:
    """Fills in the scene of one step, the quickest parts first, and shows it after each part."""

    def __init__(
        self,
        tracks: Sequence[Track],
        scene: Scene,
        show: Callable[[Scene], object],
        progress: Progress,
    ) -> None:
        self._tracks = tracks
        self._recording = tracks[0].recording
        self._scene, self._step = scene, scene.step
        self._show = show
        self._progress = progress
        self._stated_probes = self._recording.probes(scene.step, progress)

    def run(self, *, probes: bool, answers: bool) -> None:
        """Fill in the scene. With `probes`, also check the probes.

        With `answers`, the model answers the probes if they are checked, and otherwise the step.
        """
        for index in range(len(self._tracks)):
            self._update_column(index)
        if probes:
            self._check_probes(answers)
        elif answers:
            for index, track in enumerate(self._tracks):
                self._progress.report(f"The model answers with {track.contender.name}", 0, 1)
                track.answer(self._step, self._progress, partial(self._update_column, index))
                self._update_column(index)
        for index, track in enumerate(self._tracks):
            track.measure(self._scene.turn, self._progress)
            self._update_column(index)
        if probes and self._step.kind == "end":
            report = make_report(self._tracks, "", None, self._progress)
            self._update(verdict=verdict(report))

    def _update_column(self, index: int, growing_answer: str | None = None) -> None:
        track, step, progress = self._tracks[index], self._step, self._progress
        columns = list(self._scene.columns)
        if growing_answer is not None and (column := columns[index]):
            columns[index] = replace(column, answer=growing_answer)
        else:
            columns[index] = Column(
                track.prompt(step, progress),
                track.fates(step, progress),
                {p.fact: bool(track.found_as(p.fact, step, progress)) for p in self._stated_probes},
                track.check(step, progress) if step.fact else None,
                track.answers.get(step),
                track.sizes[: self._scene.turn],
            )
        self._update(columns=columns)

    def _check_probes(self, answers: bool) -> None:
        due = [
            probe
            for probe in self._stated_probes
            if probe.messages_before <= self._step.messages_before
        ]
        rows: dict[Step, list[Check]] = {}
        # The prompts are checked first, since that is quick and the model's answers are slow.
        for asks_model in (False, True) if answers else (False,):
            what = "Asking the model" if asks_model else "Checking probes"
            for probe in self._progress.each(what, due):
                if asks_model:
                    for track in self._tracks:
                        track.answer(probe, self._progress)
                rows[probe] = [track.check(probe, self._progress) for track in self._tracks]
                self._update(probes=list(rows.items()))
        self._update(probes=list(rows.items()))

    def _update(self, **changes: Any) -> None:
        self._scene = replace(self._scene, **changes)
        self._show(self._scene)
