"""Where a replay stands, and the thread that works out what is to be seen there."""

import time
from collections.abc import Callable, Sequence

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.background import Background, Task
from ctxchat.app.compare.contenders import Contender
from ctxchat.app.compare.recording import Recording, Step
from ctxchat.app.compare.scene import Scene, SceneBuilder
from ctxchat.app.compare.track import tracks_for
from ctxchat.memory.core.progress import Progress

TURN_SECONDS = 0.35
PATIENCE_SECONDS = 0.3
"""The previous scene stays up for this long, since an unfinished one would flicker."""


class Player:
    def __init__(
        self,
        assistant: Assistant,
        recording: Recording,
        contenders: Sequence[Contender],
        on_error: Callable[[Exception], object],
    ) -> None:
        self._assistant = assistant
        self.recording = recording
        self.tracks = tracks_for(recording, contenders, assistant)
        self.index = 0
        self.probe: Step | None = None
        """A probe that the user has opened, which is shown in place of the current step."""
        self.is_playing = False
        self.is_saving = False
        self._asked_at = 0.0
        self._activity = ""
        self._scenes: list[Scene] = []
        self._thread = Background(lambda _, error: on_error(error), self._report)

    @property
    def step(self) -> Step:
        return self.probe or self.recording.steps[self.index]

    @property
    def is_at_end(self) -> bool:
        return self.index == len(self.recording.steps) - 1

    @property
    def scene(self) -> Scene | None:
        """The step's scene so far, or None while it is unfinished and still worth waiting for."""
        if self._scenes and (self._is_late or not self.is_busy):
            return self._scenes[-1]
        return None

    @property
    def activity(self) -> str:
        return self._activity if self._is_late and self.is_busy else ""

    @property
    def is_busy(self) -> bool:
        return self._thread.busy

    @property
    def next_stop(self) -> int | None:
        """The index of the next step with a caption or a probe, where playing pauses."""
        steps = self.recording.steps
        later = range(self.index + 1, len(steps))
        return next((index for index in later if _is_stop(steps[index])), None)

    @property
    def should_advance(self) -> bool:
        has_waited = time.monotonic() - self._asked_at >= TURN_SECONDS
        return self.is_playing and has_waited and not self._thread.busy

    def choose(self, contenders: Sequence[Contender]) -> None:
        """Change the contenders. One that stays keeps its track, and so its results."""
        old = {track.contender.name: track for track in self.tracks}
        new = tracks_for(self.recording, contenders, self._assistant)
        self.tracks = [old.get(track.contender.name, track) for track in new]

    def go_to(self, index: int) -> None:
        self.index = min(max(index, 0), len(self.recording.steps) - 1)
        self.probe = None
        if self.is_at_end or _is_stop(self.step):
            self.is_playing = False

    def build_scene(self, *, probes: bool, answers: bool) -> None:
        """Drop the work under way, and start on the scene of the step."""
        tracks, step = self.tracks, self.step
        # Each run writes to its own list, so a cancelled run cannot replace a later one's scene.
        scenes = self._scenes = [Scene.empty(self.recording, step, len(tracks))]

        def show(scene: Scene) -> None:
            scenes[-1] = scene

        def run(progress: Progress) -> None:
            SceneBuilder(tracks, scenes[-1], show, progress).run(probes=probes, answers=answers)

        self._asked_at, self._activity = time.monotonic(), ""
        self._thread.cancel("scene")
        self._thread.submit("scene", run)

    def save(self, task: Task) -> None:
        """Drop the scene and write a file on the player's thread, which alone may use tracks."""

        def run(progress: Progress) -> None:
            try:
                task(progress)
            finally:
                self.is_saving = False

        self.is_saving = True
        self._thread.cancel()
        self._thread.submit("file", run)

    def stop_saving(self) -> None:
        self._thread.cancel("file")
        self.is_saving = False

    def close(self) -> None:
        self._thread.close()

    @property
    def _is_late(self) -> bool:
        return time.monotonic() - self._asked_at > PATIENCE_SECONDS

    def _report(self, what: str, done: int, total: int) -> None:
        self._activity = f"{what} {done:,}/{total:,}" if total > 1 else f"{what}…"


def _is_stop(step: Step) -> bool:
    return bool(step.caption or step.fact)
