"""Anchors: the pieces of code in a branch, each with its question and the query it builds on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.language.terms import search_terms
from ctxchat.memory.language.text import shorten
from ctxchat.memory.sql.find import SQL, VERSION, Code, described, fenced, find_code, may_have_code
from ctxchat.memory.sql.tokens import names_in
from ctxchat.memory.store.checkpoints import Checkpoints
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.derived import DerivedCache
from ctxchat.memory.store.edit_log import Repairs
from ctxchat.memory.store.edits import Repair
from ctxchat.memory.store.fold import Fold

LONGEST_QUESTION = 400
LONGEST_READ = 5000
"""An anchor's names and terms are taken from this many characters at its start."""
QUESTION_WIDTH = 70
LINEAGE_REACH = 30
"""A query's parent is looked for among this many anchors before it."""
MIN_LIKENESS = 0.25


@dataclass(frozen=True)
class Anchor:
    message: Message
    name: str
    """The name is `#4` for the code of message 4, or `#4.2` for the second of several pieces."""
    code: Code
    text: str
    question: str
    question_position: int
    """The position of the message that has the question."""
    parent: str | None = None
    """The name of the recent query that this one most resembles."""
    is_repaired: bool = False

    @property
    def id(self) -> str:
        return node_id(self.name)

    @property
    def is_sql(self) -> bool:
        return self.code.language == SQL

    @property
    def original(self) -> str:
        """Return the code as its message has it, without any repair."""
        return self.message.text[self.code.start : self.code.end]

    @property
    def states(self) -> list[str]:
        states = {"damaged": self.code.is_damaged, "repaired": self.is_repaired}
        return [state for state, applies in states.items() if applies]

    @property
    def runnable_sql(self) -> str:
        if not self.is_sql:
            raise CtxchatError(f"{self.name} is {self.code.about}, and only SQL is run")
        return self.text

    @property
    def fenced(self) -> str:
        return fenced(self.text, self.code.language)

    @property
    def reference(self) -> str:
        """Return one line that says what the code is and which question it answers."""
        asked = shorten(self.question, QUESTION_WIDTH)
        return f"{self.code.about}: {asked}" if asked else self.code.about

    @cached_property
    def names(self) -> frozenset[str]:
        return names_in(self.text[:LONGEST_READ])

    @cached_property
    def question_terms(self) -> frozenset[str]:
        return frozenset(search_terms(self.question))

    @cached_property
    def terms(self) -> frozenset[str]:
        return self.question_terms.union(search_terms(self.text[:LONGEST_READ]))


class Anchors:
    def __init__(self, db: Database) -> None:
        self._repairs = Repairs(db)
        self._cache = DerivedCache(db, "code", VERSION, list[Code])
        self._fold = Fold[tuple[Anchor, ...]]((), Checkpoints(db, "anchors"))

    def in_branch(
        self,
        chat: str,
        history: Sequence[Message],
        progress: Progress = UNWATCHED,
        before: Message | None = None,
    ) -> list[Anchor]:
        """Return the anchors in order, with all repairs or those accepted `before` a message."""

        def step(known: tuple[Anchor, ...], messages: Sequence[Message]) -> tuple[Anchor, ...]:
            anchors = list(known)
            for message in progress.each("Finding code", messages):
                for anchor in self._anchors_in(message, history):
                    anchors.append(replace(anchor, parent=_likeliest_parent(anchor, anchors)))
            return tuple(anchors)

        anchors = self._fold.over_branch(chat, history, step, is_replay=bool(before))
        accepted = self._repairs.read(chat, before) if anchors else ()
        repairs = {(repair.message, repair.damaged): repair.text for repair in accepted}
        if not repairs:
            return list(anchors)
        return [_with_repair(a, repairs.get((a.message.id, a.text))) for a in anchors]

    def repair(self, chat: str, anchor: Anchor, text: str) -> None:
        """Store `text` as the query to use in place of the anchor's original."""
        from ctxchat.memory.sql.parser import NotSqlError, parse

        try:
            parse(text := text.strip())
        except NotSqlError as error:
            raise CtxchatError(f"this query cannot be kept, as {error}; correct it") from None
        repair = Repair(
            anchor.message.id, anchor.original, text, self._repairs.newest_message(chat)
        )
        self._repairs.add(chat, repair)

    def undo_repair(self, chat: str, anchor: Anchor) -> None:
        if not anchor.is_repaired:
            raise CtxchatError(f"{anchor.name} has no repair to take back")
        self._repairs.remove(chat, anchor.message.id, anchor.original)

    def _anchors_in(self, message: Message, history: Sequence[Message]) -> Iterator[Anchor]:
        if not (codes := self._code_in(message)):
            return
        earlier = (history[index] for index in reversed(range(message.position)))
        question_message = next((m for m in earlier if m.role == "user"), message)
        question = _prose(question_message.text, self._code_in(question_message))
        for number, code in enumerate(codes, start=1):
            name = f"#{message.position}" + (f".{number}" if len(codes) > 1 else "")
            text = message.text[code.start : code.end]
            yield Anchor(message, name, code, text, question, question_message.position)

    def _code_in(self, message: Message) -> Sequence[Code]:
        if not may_have_code(message.text):
            return ()
        return self._cache.get_or_make(message, lambda: list(find_code(message.text)))


def node_id(name: str) -> str:
    """Return the id that the anchor with this name has in the graph."""
    return f"anchor:{name.removeprefix('#')}"


def anchors_named(anchors: Sequence[Anchor], name: str) -> list[Anchor]:
    """Return the anchors that a name selects. `4` selects every anchor of message 4."""
    name = "#" + name.strip().removeprefix("#")
    return [anchor for anchor in anchors if name in (anchor.name, anchor.name.split(".")[0])]


def lineage(anchors: Sequence[Anchor], anchor: Anchor) -> list[str]:
    """Return the names of the anchor's ancestors, the nearest first."""
    parents = {other.name: other.parent for other in anchors}
    names = [anchor.name]
    while parent := parents[names[-1]]:
        names.append(parent)
    return names[1:]


def _prose(text: str, codes: Sequence[Code]) -> str:
    """Return the text without its code, shortened to serve as an anchor's question."""
    edges = [0, *(edge for code in codes for edge in code.frame), len(text)]
    pieces = (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return shorten(" ".join(pieces).strip(), LONGEST_QUESTION)


def _likeliest_parent(anchor: Anchor, earlier: Sequence[Anchor]) -> str | None:
    best, parent, tables = MIN_LIKENESS, None, set(anchor.code.tables)
    for distance, other in enumerate(reversed(earlier[-LINEAGE_REACH:])):
        if not tables.isdisjoint(other.code.tables):
            shared = len(anchor.names & other.names) / (len(other.names) or 1)
            # A new query usually keeps most names of its parent, which is usually the latest one.
            if (likeness := shared * (0.6 + 0.4 / (1 + distance))) > best:
                best, parent = likeness, other.name
    return parent


def _with_repair(anchor: Anchor, text: str | None) -> Anchor:
    if text is None:
        return anchor
    code = msgspec.structs.replace(
        anchor.code, tables=described(text, 0, (0, 0)).tables, is_damaged=False
    )
    return replace(anchor, code=code, text=text, is_repaired=True)
