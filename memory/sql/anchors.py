"""The code of one branch, each piece with its question and the query that it grew out of."""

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

LONGEST_QUESTION, LONGEST_READ = 400, 5000
QUESTION_WIDTH = 70
LINEAGE_REACH = 30
"""How many anchors back a parent is looked for."""
LEAST_LIKENESS = 0.25


@dataclass(frozen=True)
class Anchor:
    message: Message
    name: str
    """`#4`, or `#4.2` for the second in its message."""
    code: Code
    text: str
    question: str
    asked_at: int
    """The position of the question."""
    parent: str | None = None
    """The name of the query that it is most like, of those shortly before it."""
    is_repaired: bool = False

    @property
    def id(self) -> str:
        return node_id(self.name)

    @property
    def is_sql(self) -> bool:
        return self.code.language == SQL

    @property
    def original(self) -> str:
        """As the log has it."""
        return self.message.text[self.code.start : self.code.end]

    @property
    def states(self) -> list[str]:
        return ["damaged"] * self.code.is_damaged + ["repaired"] * self.is_repaired

    @property
    def runnable(self) -> str:
        if not self.is_sql:
            raise CtxchatError(f"{self.name} is {self.code.about}, and only SQL is run")
        return self.text

    @property
    def fenced(self) -> str:
        return fenced(self.text, self.code.language)

    @property
    def reference(self) -> str:
        """What it is, on one line."""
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
        """In the order of the chat, with the repairs that were accepted `before` a message."""

        def step(known: tuple[Anchor, ...], messages: Sequence[Message]) -> tuple[Anchor, ...]:
            found = list(known)
            for message in progress.each("Finding code", messages):
                for anchor in self._in(message, history):
                    found.append(replace(anchor, parent=_parent(anchor, found)))
            return tuple(found)

        found = self._fold.over_branch(chat, history, step, is_replay=bool(before))
        accepted = self._repairs.read(chat, before) if found else ()
        repairs = {(repair.message, repair.damaged): repair.text for repair in accepted}
        if not repairs:
            return list(found)
        return [_repaired(a, repairs.get((a.message.id, a.text))) for a in found]

    def repair(self, chat: str, anchor: Anchor, text: str) -> None:
        """From now on, the anchor is this text."""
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

    def _in(self, message: Message, history: Sequence[Message]) -> Iterator[Anchor]:
        if not (codes := self._codes(message)):
            return
        earlier = (history[index] for index in reversed(range(message.position)))
        asked = next((m for m in earlier if m.role == "user"), message)
        question = _prose(asked.text, self._codes(asked))
        for number, code in enumerate(codes, start=1):
            name = f"#{message.position}" + (f".{number}" if len(codes) > 1 else "")
            text = message.text[code.start : code.end]
            yield Anchor(message, name, code, text, question, asked.position)

    def _codes(self, message: Message) -> Sequence[Code]:
        if not may_have_code(message.text):
            return ()
        return self._cache.get_or_make(message, lambda: list(find_code(message.text)))


def node_id(name: str) -> str:
    """Of the anchor with this name, in the graph."""
    return f"anchor:{name.removeprefix('#')}"


def named(anchors: Sequence[Anchor], name: str) -> list[Anchor]:
    """`4` is every anchor of that message."""
    name = "#" + name.strip().removeprefix("#")
    return [anchor for anchor in anchors if name in (anchor.name, anchor.name.split(".")[0])]


def lineage(anchors: Sequence[Anchor], anchor: Anchor) -> list[str]:
    """The names of its forebears, the nearest first."""
    parents, found = {other.name: other.parent for other in anchors}, [anchor.name]
    while parent := parents[found[-1]]:
        found.append(parent)
    return found[1:]


def _prose(text: str, codes: Sequence[Code]) -> str:
    edges = [0, *(edge for code in codes for edge in code.frame), len(text)]
    pieces = (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return shorten(" ".join(pieces).strip(), LONGEST_QUESTION)


def _parent(anchor: Anchor, earlier: Sequence[Anchor]) -> str | None:
    best, parent, tables = LEAST_LIKENESS, None, set(anchor.code.tables)
    for back, other in enumerate(reversed(earlier[-LINEAGE_REACH:])):
        if not tables.isdisjoint(other.code.tables):
            shared = len(anchor.names & other.names) / (len(other.names) or 1)
            # A query that was built on is mostly still there, and is mostly the latest.
            if (likeness := shared * (0.6 + 0.4 / (1 + back))) > best:
                best, parent = likeness, other.name
    return parent


def _repaired(anchor: Anchor, text: str | None) -> Anchor:
    if text is None:
        return anchor
    code = msgspec.structs.replace(
        anchor.code, tables=described(text, 0, (0, 0)).tables, is_damaged=False
    )
    return replace(anchor, code=code, text=text, is_repaired=True)
