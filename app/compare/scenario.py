"""Reads a scenario into a recording. `docs/scenarios.md` has the format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from typing import cast, get_args

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.compare.contenders import as_columns, read_contenders
from ctxchat.app.compare.facts import written_probe
from ctxchat.app.compare.recording import Recording, Step, unstated_fact_error
from ctxchat.app.compare.script import Entry, ScenarioError, read_entries
from ctxchat.memory.core import settings
from ctxchat.memory.core.errors import CtxchatError, StoreError
from ctxchat.memory.core.messages import Message, Role
from ctxchat.memory.core.pin import find_pin
from ctxchat.memory.facts.pins.dictionary import Pins
from ctxchat.memory.store.chats import Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log

ROLES = get_args(Role)
SETTINGS = [name for name in settings.NAMES if name not in ("strategy", "embedder")]
"""The settings that a scenario may give. The embedder depends on what the machine has."""
HEAD = ("title", "about", "strategies", *SETTINGS)
BODY = (*ROLES, "caption", "date", "probe", "fact", "pin", "unpin")


def read_scenario(text: str, name: str, workspace: Workspace, db: Database) -> Recording:
    """Store the scenario as a chat in `db`, and return its recording.

    The user's default settings do not apply, so a scenario plays the same everywhere.
    """
    entries = read_entries(text, (*HEAD, *BODY))
    head, body = _head_and_body(entries)
    given_settings = {}
    for entry in (entry for entry in head.values() if entry.name in SETTINGS):
        with _errors_at_line(entry):
            given_settings[entry.name] = settings.parse(entry.name, entry.text)
    machine_settings = {"embedder": workspace.settings(None).embedder}
    texts = {name: " ".join(entry.text.split()) for name, entry in head.items()}
    with db.write():
        script = _Script(db, Pins(db, workspace.embedders.reader), body)
    if not any(step.kind == "turn" for step in script.steps):
        raise ScenarioError(entries[-1].line if entries else 1, "there is no user: line to replay")
    recording = Recording(
        texts.get("title") or name,
        db,
        workspace.embedders.reader,
        script.chat,
        script.history,
        {**machine_settings, **given_settings, **workspace.overrides},
        script.steps,
        texts.get("about", ""),
    )
    if given_settings:
        with _errors_at_line(head[next(reversed(given_settings))]):
            settings.combine(given_settings)
    if strategies := head.get("strategies"):
        with _errors_at_line(strategies):
            recording.contenders = as_columns(read_contenders(strategies.text))
            for contender in recording.contenders:
                settings.combine(given_settings, contender.changes)
    for line, step in script.facts:
        if not recording.was_stated(step.fact, step.messages_before):
            raise ScenarioError(line, unstated_fact_error(step.fact))
    return recording


def _head_and_body(entries: Sequence[Entry]) -> tuple[dict[str, Entry], list[Entry]]:
    """Split the entries. `system` is a setting before the first message, and a message after."""
    head: dict[str, Entry] = {}
    body: list[Entry] = []
    has_begun = False
    for entry in entries:
        if entry.name in HEAD and not has_begun:
            if entry.name in head:
                raise ScenarioError(entry.line, f"{entry.name} was given before; keep one")
            head[entry.name] = entry
        elif entry.name in BODY:
            has_begun |= entry.name in ROLES
            body.append(entry)
        else:
            raise ScenarioError(entry.line, f"{entry.name} must come before the first message")
    return head, body


class _Script:
    """The body of a scenario, stored as a chat and cut into steps."""

    def __init__(self, db: Database, pins: Pins, body: Sequence[Entry]) -> None:
        self._log, self._pins = Log(db), pins
        self.chat = Chats(db).create().id
        self.history: list[Message] = []
        self.steps: list[Step] = []
        self.facts: list[tuple[int, Step]] = []
        """Each probe, with the line of its fact."""
        self._captions: list[str] = []
        self._day = next((_day(entry) for entry in body if entry.name == "date"), date.today())
        for before, entry, after in zip([None, *body], body, [*body[1:], None], strict=False):
            with _errors_at_line(entry):
                if not entry.text:
                    raise CtxchatError(f"{entry.name}: has no text; write some, or delete the line")
                if entry.name == "probe" and not (after and after.name == "fact"):
                    raise CtxchatError("a probe needs a fact: line straight after it")
                self._add_entry(entry, before)
        self.steps.append(Step("end", len(self.history), "", caption=self._take_caption()))

    def _add_entry(self, entry: Entry, before: Entry | None) -> None:
        known = len(self.history)
        match entry.name:
            case "caption":
                self._captions += entry.text.split()
            case "date":
                self._day = _day(entry)
            case "fact":
                if not (before and before.name == "probe"):
                    raise CtxchatError("a fact needs a probe: line straight before it")
                probe = written_probe(before.text, entry.text)
                self.steps.append(Step.for_probe("scripted", known, probe, self._take_caption()))
                self.facts.append((entry.line, self.steps[-1]))
            case "pin" | "unpin":
                self._edit_pins(entry)
            case role if role in ROLES:
                if role == "user":
                    self.steps.append(Step("turn", known, entry.text, caption=self._take_caption()))
                parent = self.history[-1] if self.history else None
                noon = f"{self._day}T12:00:00"
                self.history.append(
                    self._log.append(
                        self.chat, parent, cast(Role, role), entry.text, created_at=noon
                    )
                )

    def _edit_pins(self, entry: Entry) -> None:
        pins = self._pins.dictionary(self.chat, tuple(self.history)).pins
        if entry.name == "pin":
            key, _, value = entry.text.partition(" = " if " = " in entry.text else "=")
            if not value:
                raise CtxchatError('write it as "pin: key = value"')
            self._pins.edits.set(self.chat, key, value, find_pin(pins, key))
        elif pin := find_pin(pins, entry.text):
            self._pins.edits.remove(self.chat, pin)

    def _take_caption(self) -> str:
        """Return the captions since the previous step as one text, and clear them."""
        text, self._captions = " ".join(self._captions), []
        return text


def _day(entry: Entry) -> date:
    try:
        return date.fromisoformat(entry.text)
    except ValueError:
        cause = f"{entry.text!r} is not a date; write year, month and day, as in 2026-03-31"
        raise ScenarioError(entry.line, cause) from None


@contextmanager
def _errors_at_line(entry: Entry) -> Iterator[None]:
    """Give any error inside the block the line number of this entry."""
    try:
        yield
    except (ScenarioError, StoreError):
        raise
    except CtxchatError as error:
        raise ScenarioError(entry.line, error) from None
