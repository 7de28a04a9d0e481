"""The text of each planned span: made on demand, cached, and overlaid with the user's edits."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ctxchat.memory.errors import CancelledError, CtxchatError
from ctxchat.memory.messages import Message
from ctxchat.memory.progress import Progress
from ctxchat.memory.protocols import Generator, Tokenizer
from ctxchat.memory.settings import Settings
from ctxchat.memory.store.database import Database
from ctxchat.memory.summaries import written
from ctxchat.memory.summaries.edits import SummaryEdit, SummaryEdits
from ctxchat.memory.summaries.extractive import SPEAKERS, Passage, passages, summarise
from ctxchat.memory.summaries.plan import Span, digest

VERSION = 1
"""Part of every cache key. Raise it when the same source would give another summary."""

Method = Literal["extractive", "model"]


class _Made(NamedTuple):
    text: str
    method: str
    note: str = ""


@dataclass(frozen=True)
class Summary:
    span: Span
    text: str
    tokens: int
    method: str
    """`extractive`, `model` or `by hand`."""
    note: str
    has_edits: bool


class Summaries:
    """The summaries of one view."""

    def __init__(
        self,
        db: Database,
        tokenizer: Tokenizer,
        chat: str,
        history: Sequence[Message],
        settings: Settings,
        progress: Progress,
    ) -> None:
        self._db = db
        self._tokenizer = tokenizer
        self._chat = chat
        self._history = history
        self._settings = settings
        self._progress = progress
        self.edits = SummaryEdits(db).in_force(chat, history)

    def of(self, span: Span) -> Summary:
        """The best summary there is without waiting for the model.

        An edit inside the span is carried word for word, and its messages are left out of the
        automatic part.
        """
        made = self._stored(span, "model") if self._settings.summaries == "model" else None
        if not made:
            made = self._extractive(span)
            if self._settings.summaries == "model":
                made = made._replace(note="the model has yet to write one")
        edits = [edit for edit in self.edits if edit.belongs_to(span)]
        text = "\n".join(filter(None, [*(edit.text for edit in edits), made.text]))
        if edits and not made.text:
            made = _Made(text, "by hand")
        elif edits:
            made = made._replace(note=made.note or "with your edits word for word")
        return Summary(span, text, self._tokenizer.count(text), *made[1:], bool(edits))

    def improve(self, spans: Sequence[Span], generator: Generator) -> None:
        """Have the model write whichever of these summaries it has not tried yet."""
        if self._settings.summaries != "model":
            return
        failure = ""

        def make(span: Span) -> _Made:
            nonlocal failure
            if not (source := self._source(span, "model")):
                return _Made("", "model")
            try:
                if not failure:
                    return _Made(self._write(source, span.limit, generator), "model")
                note = failure
            except written.RejectedError as error:
                note = f"the model's was rejected: {error}"
            except CancelledError:
                raise
            except Exception as error:  # Whatever broke, the chat must keep a summary.
                note = failure = f"the model failed: {error}"
            return _Made(summarise(source, span.limit, self._tokenizer), "extractive", note)

        self._fill(spans, "model", make)

    def edit(self, span: Span, text: str) -> None:
        """Put the user's text in place of a summary. It is capped, being in every prompt."""
        most = self._settings.budget // 2
        if (tokens := self._tokenizer.count(text)) > most:
            raise CtxchatError(
                f"this summary has {tokens:,} tokens, over half the budget; shorten it to {most:,}"
            )
        SummaryEdits(self._db).save(self._chat, span, text)

    def forget(self, span: Span) -> None:
        """Drop the user's edit of this span, its summary, and those that were made from it."""
        with self._db.write() as db:
            SummaryEdits(self._db).remove(self._chat, span)
            sql = "DELETE FROM summaries WHERE chat = ? AND first <= ? AND last >= ?"
            db.execute(sql, (self._chat, span.first, span.last))

    def _write(self, source: Sequence[Passage], limit: int, generator: Generator) -> str:
        seed = secrets.randbits(30) if self._settings.seed is None else self._settings.seed
        return written.write(source, limit, seed, generator, self._tokenizer, self._settings)

    def _extractive(self, span: Span) -> _Made:
        def make(span: Span) -> _Made:
            source = self._source(span, "extractive")
            return _Made(summarise(source, span.limit, self._tokenizer), "extractive")

        while not (made := self._stored(span, "extractive")):
            self._fill([span], "extractive", make)
        return made

    def _fill(self, spans: Sequence[Span], method: Method, make: Callable[[Span], _Made]) -> None:
        """Make what is missing, children first. A tree can be too deep for recursion."""
        missing, stack = [], list(spans)
        while stack:
            if not self._stored(span := stack.pop(), method):
                missing.append(span)
                stack += span.children
        for done, span in enumerate(reversed(missing)):
            self._progress.report("Summarising", done, len(missing))
            row = (self._key(span, method), self._chat, span.first, span.last, *make(span))
            with self._db.write(derived=True) as db:
                db.execute("INSERT OR IGNORE INTO summaries VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def _source(self, span: Span, method: Method) -> list[Passage]:
        source = []
        for child in span.children:
            made = self._stored(child, method) or self._extractive(child)
            source += passages(made.text)
        edits = self._overlapping(span)
        start = span.children[-1].last if span.children else span.first - 1
        for message in self._history[start : span.last]:
            if not any(edit.first <= message.position <= edit.last for edit in edits):
                source.append(Passage(SPEAKERS[message.role], message.text))
        return [passage for passage in source if passage.text]

    def _stored(self, span: Span, method: Method) -> _Made | None:
        sql = "SELECT text, method, note FROM summaries WHERE key = ?"
        row = self._db.row(sql, self._key(span, method))
        return _Made(*row) if row else None

    def _key(self, span: Span, method: Method) -> str:
        holes = [(edit.first, edit.last) for edit in self._overlapping(span)]
        return digest(VERSION, span.shape, method, self._tokenizer.id, holes)

    def _overlapping(self, span: Span) -> list[SummaryEdit]:
        return [edit for edit in self.edits if edit.first <= span.last and span.first <= edit.last]
