"""All that the screen shows of one step, gathered off its thread and handed over as it grows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ctxchat.app.compare.fates import Fate
from ctxchat.app.compare.recording import Recording, Step
from ctxchat.app.compare.report import make_report
from ctxchat.app.compare.track import Check, Size, Track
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
    """If the step is a probe."""
    answer: str | None
    sizes: Sequence[Size | None]
    """Of the turns up to the step, as far as they are measured."""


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
        last = step.known + (step.kind == "turn")
        return cls(step, sum(turn.known < last for turn in recording.turns), [None] * columns)


class Stage:
    """Makes the scenes of one step, the quickest parts first."""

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
        self._known = self._recording.probes(scene.step, progress)

    def run(self, *, probes: bool, answers: bool) -> None:
        """With `probes` those are checked, and `answers` is then for them and not for the step."""
        for index in range(len(self._tracks)):
            self._column(index)
        if probes:
            self._probes(answers)
        elif answers:
            for index, track in enumerate(self._tracks):
                self._progress.report(f"The model answers with {track.contender.name}", 0, 1)
                track.answer(self._step, self._progress, partial(self._column, index))
                self._column(index)
        for index, track in enumerate(self._tracks):
            track.measure(self._scene.turn, self._progress)
            self._column(index)
        if probes and self._step.kind == "end":
            report = make_report(self._tracks, "", None, self._progress)
            self._update(verdict=verdict(report))

    def _column(self, index: int, growing_answer: str | None = None) -> None:
        track, step, progress = self._tracks[index], self._step, self._progress
        columns = list(self._scene.columns)
        if growing_answer is not None and (column := columns[index]):
            columns[index] = replace(column, answer=growing_answer)
        else:
            columns[index] = Column(
                track.prompt(step, progress),
                track.fates(step, progress),
                {p.fact: bool(track.found_as(p.fact, step, progress)) for p in self._known},
                track.check(step, progress) if step.fact else None,
                track.answers.get(step),
                track.sizes[: self._scene.turn],
            )
        self._update(columns=columns)

    def _probes(self, answers: bool) -> None:
        due = [probe for probe in self._known if probe.known <= self._step.known]
        rows: dict[Step, list[Check]] = {}
        for asks in (False, True)[: 1 + answers]:
            for done, probe in enumerate(due):
                what = "Asking the model" if asks else "Checking probes"
                self._progress.report(what, done, len(due))
                for track in self._tracks if asks else ():
                    track.answer(probe, self._progress)
                rows[probe] = [track.check(probe, self._progress) for track in self._tracks]
                self._update(probes=list(rows.items()))
        self._update(probes=list(rows.items()))

    def _update(self, **changes: Any) -> None:
        self._scene = replace(self._scene, **changes)
        self._show(self._scene)
