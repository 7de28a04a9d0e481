"""The text of each planned span: made on demand, cached, and overlaid with the user's edits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, get_args

from ctxchat.memory.digest import digest
from ctxchat.memory.errors import CtxchatError
from ctxchat.memory.messages import SPEAKERS, Message
from ctxchat.memory.progress import Progress
from ctxchat.memory.prompt import Runs
from ctxchat.memory.protocols import Generator, Tokenizer
from ctxchat.memory.quality import Quality
from ctxchat.memory.settings import Settings
from ctxchat.memory.store.audit import Audit
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log
from ctxchat.memory.summaries.compressor import MODEL_FAILED, Compressed, Compressor, extract
from ctxchat.memory.summaries.edits import SummaryEdit, SummaryEdits
from ctxchat.memory.summaries.extractive import Passage, passages
from ctxchat.memory.summaries.plan import Span
from ctxchat.memory.tiers.deck import Deck

VERSION = 2
"""Part of every cache key. Raise it when the same source would give another summary."""

BY_HAND = "by hand"
NOT_YET = "the model has yet to write one"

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
    messages: Runs
    """Those of the span that no edit stands for."""


class Summaries:
    """The summaries of one view."""

    def __init__(
        self,
        db: Database,
        tokenizer: Tokenizer,
        chat: str,
        history: Sequence[Message],
        edits: Sequence[SummaryEdit],
        settings: Settings,
        progress: Progress,
        deck: Callable[[], Deck],
    ) -> None:
        self._deck = deck
        self._db = db
        self._tokenizer = tokenizer
        self._chat = chat
        self._history = history
        self._settings = settings
        self._progress = progress
        self._edits = edits

    def with_edits(self, spans: Sequence[Span]) -> list[Summary]:
        """The spans' summaries and the user's own, in the order of the chat.

        An edit stands by itself whatever the settings, and is never rolled up.
        """
        own = [
            Summary(span, e.text, self._tokenizer.count(e.text), BY_HAND, "", ((e.first, e.last),))
            for e in self._edits
            for span in [Span.over((), e.first, e.last, e.last_id, e.tokens, e.tokens)]
        ]
        return sorted([*own, *self.of(spans)], key=lambda summary: summary.messages)

    def of(self, spans: Sequence[Span]) -> list[Summary]:
        """The best there is for each span without waiting for the model, unless edits cover it."""
        wants_model, found = self._settings.summaries == "model", []
        for span in spans:
            if messages := self._uncovered(span):
                made = self._stored(span, "model") if wants_model else None
                made = made or self._extractive(span)._replace(note=NOT_YET if wants_model else "")
                tokens = self._tokenizer.count(made.text)
                found.append(Summary(span, made.text, tokens, made.method, made.note, messages))
        return found

    def draft_for(self, summary: Summary) -> str:
        """The text to start an edit from. It has the earlier edits that the new one replaces."""
        inside = [edit.text for edit in self._edits if edit.inside(summary.span)]
        return summary.text if summary.method == BY_HAND else "\n".join([*inside, summary.text])

    def improve(self, spans: Sequence[Span], generator: Generator) -> None:
        """Have the model write whichever of these summaries it has not tried yet."""
        if self._settings.summaries != "model":
            return
        with self._db.write(derived=True) as db:  # A failure may have passed since.
            sql = "DELETE FROM summaries WHERE chat = ? AND note LIKE ?"
            db.execute(sql, (self._chat, f"{MODEL_FAILED}%"))
        compressor = Compressor(generator, self._tokenizer, self._settings)
        self._fill(spans, "model", compressor.compress)

    def quality(self, span: Span, text: str) -> Quality:
        """Against the messages themselves, also for a summary of summaries."""
        messages = self._history[span.first - 1 : span.last]
        return self._deck().quality_of(text, self._tokenizer.count(text), messages, span.tokens)

    def note_use(self, spans: Sequence[Span]) -> None:
        """Put these and their parts in the audit log. A preview or a replay leaves none there."""
        audit, stack = Audit(self._db, self._chat), list(spans)
        while stack:
            span = stack.pop()
            made = ((method, self._stored(span, method)) for method in get_args(Method))
            if sum(
                audit.note_use(self._key(span, method), partial(self.quality, span, summary.text))
                for method, summary in made
                if summary
            ):
                stack += span.children

    def edit(self, span: Span, text: str) -> None:
        """Put the user's text in place of a summary. It is capped, being in every prompt."""
        if not text.strip():
            raise CtxchatError("a summary cannot be empty; write a few words, or redo it")
        most = self._settings.budget // 2
        if (tokens := self._tokenizer.count(text)) > most:
            raise CtxchatError(
                f"this summary has {tokens:,} tokens, over half the budget; shorten it to {most:,}"
            )
        after = Log(self._db).newest(self._chat)
        edit = SummaryEdit(span.first, span.last, span.last_id, span.tokens, text.strip(), after)
        SummaryEdits(self._db).add(self._chat, edit)

    def forget(self, span: Span) -> None:
        """Drop the user's edit of this span, its summary, and those that were made from it."""
        with self._db.write() as db:
            SummaryEdits(self._db).remove(self._chat, span.first, span.last_id)
            sql = "DELETE FROM summaries WHERE chat = ? AND first <= ? AND last >= ?"
            db.execute(sql, (self._chat, span.first, span.last))

    def _extractive(self, span: Span) -> _Made:
        make = partial(extract, tokenizer=self._tokenizer)
        while not (made := self._stored(span, "extractive")):
            self._fill([span], "extractive", make)
        return made

    def _fill(
        self,
        spans: Sequence[Span],
        method: Method,
        make: Callable[[Sequence[Passage], int], Compressed],
    ) -> None:
        """Make what is missing, children first. A tree can be too deep for recursion."""
        missing, stack = [], list(spans)
        while stack:
            if not self._stored(span := stack.pop(), method):
                missing.append(span)
                stack += span.children
        for done, span in enumerate(reversed(missing)):
            self._progress.report("Summarising", done, len(missing))
            key, made = self._key(span, method), make(self._source(span, method), span.limit)
            row = (key, self._chat, span.first, span.last, made.text, made.method, made.note)
            runs = ((span.first, span.last),)
            entry = made.entry("summary", runs, span.tokens, self._tokenizer, self._settings)
            with self._db.write(derived=True) as db:
                db.execute("INSERT OR IGNORE INTO summaries VALUES (?, ?, ?, ?, ?, ?, ?)", row)
                Audit(self._db, self._chat).add(key, entry, is_used=False)

    def _source(self, span: Span, method: Method) -> list[Passage]:
        source = []
        for child in span.children:
            made = self._stored(child, method) or self._extractive(child)
            source += passages(made.text)
        runs = self._uncovered(span)
        start = span.children[-1].last if span.children else span.first - 1
        for message in self._history[start : span.last]:
            if any(first <= message.position <= last for first, last in runs):
                source.append(Passage(SPEAKERS[message.role], message.text))
        return [passage for passage in source if passage.text]

    def _stored(self, span: Span, method: Method) -> _Made | None:
        sql = "SELECT text, method, note FROM summaries WHERE key = ?"
        row = self._db.row(sql, self._key(span, method))
        return _Made(*row) if row else None

    def _key(self, span: Span, method: Method) -> str:
        return digest(VERSION, span.shape, method, self._tokenizer.id, self._uncovered(span))

    def _uncovered(self, span: Span) -> Runs:
        runs, first = [], span.first
        for edit in self._edits:
            runs.append((first, min(edit.first - 1, span.last)))
            first = max(first, edit.last + 1)
        return tuple(run for run in (*runs, (first, span.last)) if run[0] <= run[1])
