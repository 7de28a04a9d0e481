"""A conversation to replay, as a list of steps, with the probes that can be put to it."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.compare.contenders import Contender
from ctxchat.app.compare.facts import normalised, suggested_probes, written_probe
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.pin import Change
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.core.settings import Settings, combine
from ctxchat.memory.facts.pins.dictionary import Pins
from ctxchat.memory.facts.reader.readings import ReaderProvider
from ctxchat.memory.language.secrets.masking import KnownSecrets
from ctxchat.memory.store.chats import Chat
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log
from ctxchat.memory.store.probes import Probe, Probes

Kind = Literal["turn", "end", "scripted", "written", "suggested"]
"""The last three kinds are probes: from a scenario, written by the user, or made from a pin."""


@dataclass(frozen=True)
class Step:
    kind: Kind
    messages_before: int
    """How many messages came before the step. A strategy is given only these."""
    message: str
    fact: str = ""
    caption: str = ""

    @classmethod
    def for_probe(cls, kind: Kind, known: int, probe: Probe, caption: str = "") -> "Step":
        return cls(kind, known, probe.question, probe.fact, caption)

    @property
    def probe(self) -> Probe:
        return Probe(self.message, self.fact)


@dataclass
class Recording:
    title: str
    db: Database
    readers: ReaderProvider
    chat: str
    history: Sequence[Message]
    settings: Mapping[str, object]
    """The settings of every contender, unless the contender changes them."""
    steps: Sequence[Step]
    """One step for each of the user's messages and a scenario's probes, and one for the end."""
    about: str = ""
    contenders: Sequence[Contender] = ()
    """The contenders that a scenario is meant to show."""
    extra_probes: list[Probe] = field(default_factory=list)
    """Probes that were given for this run only, and are not stored."""

    @cached_property
    def turns(self) -> list[Step]:
        return [step for step in self.steps if step.kind == "turn"]

    @cached_property
    def pins(self) -> Pins:
        return Pins(self.db, self.readers)

    @cached_property
    def edits(self) -> dict[int, list[Change]]:
        """The changes to pins by hand, by how many messages came before them."""
        changes: dict[int, list[Change]] = {}
        for edit in self.pins.edits.read(self.chat):
            known = bisect_right(self.history, edit.after, key=lambda message: message.id)
            changes.setdefault(known, []).extend(edit.changes)
        return changes

    def message_after(self, known: int) -> Message | None:
        """Return the message that follows the first `known` messages, if there is one."""
        return self.history[known] if known < len(self.history) else None

    def settings_for(self, contender: Contender) -> Settings:
        return combine(self.settings, {"strategy": contender.strategy}, contender.changes)

    def probes(self, step: Step, progress: Progress = UNWATCHED) -> list[Step]:
        """Return the probes whose facts were stated before the step.

        A scenario's probes are asked where the scenario has them, and all others at the step.
        Probes are suggested from the pins only if no scenario supplies any.
        """
        scripted = [other for other in self.steps if other.kind == "scripted"]
        written = [*Probes(self.db).read(self.chat), *self.extra_probes]
        probes = [
            *scripted,
            *(Step.for_probe("written", step.messages_before, probe) for probe in written),
        ]
        probes = [probe for probe in probes if self.was_stated(probe.fact, step.messages_before)]
        if not scripted:
            history = self.history[: step.messages_before]
            dictionary = self.pins.dictionary(
                self.chat, history, progress, self.message_after(step.messages_before)
            )
            covered_facts = {normalised(probe.fact) for probe in probes}
            probes += (
                Step.for_probe("suggested", step.messages_before, probe)
                for probe in suggested_probes(dictionary)
                if normalised(probe.fact) not in covered_facts
            )
        return probes

    def checked_probe(self, question: str, fact: str, known: int) -> Probe:
        """Make a probe, but refuse a fact that nobody stated, since no strategy could keep it."""
        probe = written_probe(question, fact)
        if not self.was_stated(probe.fact, known):
            raise CtxchatError(unstated_fact_error(probe.fact))
        return probe

    def was_stated(self, fact: str, known: int) -> bool:
        """Return whether the first `known` messages, the system text or a pin have the fact."""
        wanted = normalised(fact)
        return any(wanted in text for position, text in self._normalised_texts if position <= known)

    def secrets(self, answers: Iterable[tuple[str, str]] = ()) -> KnownSecrets:
        """Collect the secrets in all that may be saved, with these (question, answer) pairs."""
        from ctxchat.memory.language.secrets.redaction import redactor

        written = (*Probes(self.db).read(self.chat), *self.extra_probes)
        single_texts = (self.title, self.about, *(text for _, text in self._set_by_hand))
        return redactor(
            [
                [message.text for message in self.history],
                *([text] for text in (*single_texts, *(step.caption for step in self.steps))),
                *((step.message, step.fact) for step in self.steps),
                *((probe.question, probe.fact) for probe in written),
                *answers,
            ]
        )

    @cached_property
    def _normalised_texts(self) -> list[tuple[int, str]]:
        texts = [*((m.position, m.text) for m in self.history), *self._set_by_hand]
        return [(position, normalised(text)) for position, text in texts]

    @cached_property
    def _set_by_hand(self) -> list[tuple[int, str]]:
        """The system text and each pin set by hand, with how many messages came before it."""
        texts = [(0, str(self.settings.get("system", "")))]
        for known, changes in self.edits.items():
            texts += ((known, change.pin.entry) for change in changes if change.pin)
        return texts


def unstated_fact_error(fact: str) -> str:
    return f"no earlier message has the fact {fact!r}; write it as the chat does"


def chat_recording(
    workspace: Workspace, chat: Chat, draft: str = "", db: Database | None = None
) -> Recording:
    """Make a recording of the active branch, whose last step sends the draft.

    `db` is the database that holds the chat, if that is not the workspace's.
    """
    history = (Log(db) if db else workspace.log).path(chat.head)
    steps = [Step("turn", m.position - 1, m.text) for m in history if m.role == "user"]
    if not steps:
        raise CtxchatError(f"{chat.name!r} has no message of yours to replay yet; send one first")
    settings = {
        **workspace.config.defaults,
        **chat.settings,
        # Summaries by the model would take hours, so the user must ask for them.
        "summaries": "extractive",
        **workspace.overrides,
    }
    end = Step("end", len(history), draft)
    db, readers = db or workspace.db, workspace.embedders.reader
    return Recording(chat.name, db, readers, chat.id, history, settings, [*steps, end])
