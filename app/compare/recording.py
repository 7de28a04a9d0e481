"""A conversation to replay, as a list of steps, with the probes that can be put to it."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.compare.contenders import Contender
from ctxchat.app.compare.facts import normal, suggested_probes, written_probe
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.pin import Change
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.core.settings import Settings, combine
from ctxchat.memory.facts.pins.dictionary import Pins
from ctxchat.memory.facts.reader.readings import Readers
from ctxchat.memory.language.secrets.masking import KnownSecrets
from ctxchat.memory.store.chats import Chat
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log
from ctxchat.memory.store.probes import Probe, Probes

Kind = Literal["turn", "end", "scripted", "written", "suggested"]
"""The last three are probes: from a scenario, by the user, and from the pins."""


@dataclass(frozen=True)
class Step:
    kind: Kind
    known: int
    """How many messages came before. No strategy is given any other."""
    message: str
    fact: str = ""
    caption: str = ""

    @classmethod
    def asking(cls, kind: Kind, known: int, probe: Probe, caption: str = "") -> "Step":
        return cls(kind, known, probe.question, probe.fact, caption)

    @property
    def probe(self) -> Probe:
        return Probe(self.message, self.fact)


@dataclass
class Recording:
    title: str
    db: Database
    readers: Readers
    chat: str
    history: Sequence[Message]
    settings: Mapping[str, object]
    """What holds for every contender that does not change it."""
    steps: Sequence[Step]
    """Each message of the user's, a scenario's probes among them, and the end."""
    about: str = ""
    contenders: Sequence[Contender] = ()
    """Those that a scenario is meant to show."""
    extra_probes: list[Probe] = field(default_factory=list)
    """Written for this run alone."""

    @cached_property
    def turns(self) -> list[Step]:
        return [step for step in self.steps if step.kind == "turn"]

    @cached_property
    def pins(self) -> Pins:
        return Pins(self.db, self.readers)

    @cached_property
    def edits(self) -> dict[int, list[Change]]:
        """The changes to pins by hand, by how many messages came before them."""
        found: dict[int, list[Change]] = {}
        for edit in self.pins.edits.read(self.chat):
            known = bisect_right(self.history, edit.after, key=lambda message: message.id)
            found.setdefault(known, []).extend(edit.changes)
        return found

    def after(self, known: int) -> Message | None:
        """The message that follows the first `known`."""
        return self.history[known] if known < len(self.history) else None

    def settings_for(self, contender: Contender) -> Settings:
        return combine(self.settings, {"strategy": contender.strategy}, contender.changes)

    def probes(self, step: Step, progress: Progress = UNWATCHED) -> list[Step]:
        """Those whose facts were stated before the step.

        A scenario's own are asked where it has them, and stand in for suggestions. The rest are
        asked at the step.
        """
        scripted = [other for other in self.steps if other.kind == "scripted"]
        written = [*Probes(self.db).read(self.chat), *self.extra_probes]
        found = [*scripted, *(Step.asking("written", step.known, probe) for probe in written)]
        found = [probe for probe in found if self.was_stated(probe.fact, step.known)]
        if not scripted:
            history = self.history[: step.known]
            dictionary = self.pins.dictionary(self.chat, history, progress, self.after(step.known))
            taken = {normal(probe.fact) for probe in found}
            found += (
                Step.asking("suggested", step.known, probe)
                for probe in suggested_probes(dictionary)
                if normal(probe.fact) not in taken
            )
        return found

    def checked_probe(self, question: str, fact: str, known: int) -> Probe:
        """A fact that nobody stated is a slip, and would count against every strategy."""
        probe = written_probe(question, fact)
        if not self.was_stated(probe.fact, known):
            raise CtxchatError(unstated(probe.fact))
        return probe

    def was_stated(self, fact: str, known: int) -> bool:
        wanted = normal(fact)
        return any(wanted in text for position, text in self._normal if position <= known)

    def secrets(self, answers: Iterable[tuple[str, str]] = ()) -> KnownSecrets:
        """Collect the secrets of all that may be sent out, with the model's answers to probes."""
        from ctxchat.memory.language.secrets.redaction import redactor

        written = (*Probes(self.db).read(self.chat), *self.extra_probes)
        alone = (self.title, self.about, *(text for _, text in self._set_by_hand))
        return redactor(
            [
                [message.text for message in self.history],
                *([text] for text in (*alone, *(step.caption for step in self.steps))),
                *((step.message, step.fact) for step in self.steps),
                *((probe.question, probe.fact) for probe in written),
                *answers,
            ]
        )

    @cached_property
    def _normal(self) -> list[tuple[int, str]]:
        said = [*((m.position, m.text) for m in self.history), *self._set_by_hand]
        return [(position, normal(text)) for position, text in said]

    @cached_property
    def _set_by_hand(self) -> list[tuple[int, str]]:
        """The system text and the pins, each after so many messages."""
        said = [(0, str(self.settings.get("system", "")))]
        for known, changes in self.edits.items():
            said += ((known, change.pin.entry) for change in changes if change.pin)
        return said


def unstated(fact: str) -> str:
    return f"no earlier message has the fact {fact!r}; write it as the chat does"


def chat_recording(
    workspace: Workspace, chat: Chat, draft: str = "", db: Database | None = None
) -> Recording:
    """The active branch, ending on what would be sent for the draft.

    `db` is where the chat is, if it is not one of the workspace's.
    """
    history = (Log(db) if db else workspace.log).path(chat.head)
    steps = [Step("turn", m.position - 1, m.text) for m in history if m.role == "user"]
    if not steps:
        raise CtxchatError(f"{chat.name!r} has no message of yours to replay yet; send one first")
    settings = {
        **workspace.config.defaults,
        **chat.settings,
        "summaries": "extractive",  # The model's would take hours, so they must be asked for.
        **workspace.overrides,
    }
    end = Step("end", len(history), draft)
    db, readers = db or workspace.db, workspace.embedders.reader
    return Recording(chat.name, db, readers, chat.id, history, settings, [*steps, end])
