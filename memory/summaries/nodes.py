"""The text of each planned span: made on demand, cached, and overlaid with the user's edits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, get_args

from ctxchat.memory.assembly.plan import Span
from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.messages import SPEAKERS, Message
from ctxchat.memory.core.prompt import Runs
from ctxchat.memory.core.protocols import Generator
from ctxchat.memory.language.quality import Quality
from ctxchat.memory.store.audit import Audit
from ctxchat.memory.store.scope import Scope
from ctxchat.memory.summaries.cache import VERSION, StoredSummary, summary_cache
from ctxchat.memory.summaries.compressor import MODEL_FAILED, Compressed, Compressor, extract
from ctxchat.memory.summaries.edits import SummaryEdits, is_inside
from ctxchat.memory.summaries.extractive import passages
from ctxchat.memory.summaries.points import SpeakerText

BY_HAND = "by hand"
NOT_YET = "the model has yet to write one"

Method = Literal["extractive", "model"]


@dataclass(frozen=True)
class Summary:
    span: Span
    text: str
    tokens: int
    method: str
    """`extractive`, `model` or `by hand`."""
    note: str
    messages: Runs
    """The messages that the summary stands for. An automatic one omits those of any edit."""


class PinnedWords(NamedTuple):
    version: object
    """It differs if the same message may have other pins."""
    of: Callable[[Message], Sequence[str]]


class Summaries:
    """The summaries of one branch. Reading one that is missing makes it."""

    def __init__(self, scope: Scope, pins: PinnedWords | None = None) -> None:
        """With `pins`, the summaries are sent beside pins, and so leave out what those say."""
        self._pins = pins
        self._scope = scope
        self._tokenizer = scope.tokenizer
        self._cache = summary_cache(scope.db)
        self._audit = Audit(scope.db, scope.chat)
        self.edits = SummaryEdits(scope.db).in_force(scope)

    def with_edits(self, spans: Sequence[Span]) -> list[Summary]:
        """Return the spans' summaries and those that the user wrote, in the order of the chat.

        An edit stands by itself whatever the settings, and is never merged into a higher summary.
        """
        summaries = []
        for edit in self.edits:
            span = Span.covering((), edit.first, edit.last, edit.last_id, edit.tokens, edit.tokens)
            tokens, messages = self._tokenizer.count(edit.text), ((edit.first, edit.last),)
            summaries.append(Summary(span, edit.text, tokens, BY_HAND, "", messages))
        return sorted(summaries + self.for_spans(spans), key=lambda summary: summary.messages)

    def for_spans(self, spans: Sequence[Span]) -> list[Summary]:
        """Return the best summary at hand for each span that edits do not cover.

        This never waits for the model: an extract stands in until the model has written one.
        """
        wants_model, summaries = self._scope.settings.summaries == "model", []
        for span in spans:
            if messages := self._uncovered(span):
                stored = self._stored(span, "model") if wants_model else None
                stored = stored or self._extractive(span)._replace(
                    note=NOT_YET if wants_model else ""
                )
                tokens = self._tokenizer.count(stored.text)
                summaries.append(
                    Summary(span, stored.text, tokens, stored.method, stored.note, messages)
                )
        return summaries

    def left_to_pins(self, messages: Sequence[Message]) -> list[str]:
        return [words for m in messages for words in self._pins.of(m)] if self._pins else []

    def draft_for(self, summary: Summary) -> str:
        """Return the text to start an edit from, with the earlier edits that it will replace."""
        inside = [edit.text for edit in self.edits if is_inside(edit, summary.span)]
        return summary.text if summary.method == BY_HAND else "\n".join([*inside, summary.text])

    def improve(self, spans: Sequence[Span], generator: Generator) -> None:
        """Have the model write whichever of these summaries it has not tried yet."""
        if self._scope.settings.summaries != "model":
            return
        # What made the model fail may have passed since.
        self._cache.remove_where(
            self._scope.chat, lambda stored: stored.note.startswith(MODEL_FAILED)
        )
        compressor = Compressor(generator, self._tokenizer, self._scope.settings)
        self._fill(spans, "model", compressor.compress)

    def record_use(self, spans: Sequence[Span], measure: Callable[[Span, str], Quality]) -> None:
        """Record in the audit log that these summaries and their children were sent.

        A roll-up that was only a step towards another gets no quality. To measure each of them
        against all of its messages would take more than linear time.
        """
        stack = list(spans)
        while stack:
            span = stack.pop()
            is_first_use, is_measured = False, span in spans or not span.children
            for method in get_args(Method):
                if stored := self._stored(span, method):
                    quality = partial(measure, span, stored.text) if is_measured else None
                    if self._audit.record_use(self._key(span, method), quality):
                        is_first_use = True
            if is_first_use:
                stack += span.children

    def _extractive(self, span: Span) -> StoredSummary:
        make = partial(extract, tokenizer=self._tokenizer)
        while not (stored := self._stored(span, "extractive")):
            self._fill([span], "extractive", make)
        return stored

    def _fill(
        self,
        spans: Sequence[Span],
        method: Method,
        make: Callable[[Sequence[SpeakerText], int], Compressed],
    ) -> None:
        """Make what is missing, children first. A tree can be too deep for recursion."""
        missing, stack = [], list(spans)
        while stack:
            if not self._stored(span := stack.pop(), method):
                missing.append(span)
                stack += span.children
        for span in self._scope.progress.each("Summarising", missing[::-1]):
            key, result = self._key(span, method), make(self._source(span, method), span.limit)
            stored = StoredSummary(span.first, span.last, result.text, result.method, result.note)
            runs = ((span.first, span.last),)
            entry = result.entry(
                "summary", runs, span.tokens, self._tokenizer, self._scope.settings
            )
            with self._scope.db.write(derived=True):
                self._cache.put(span.last_id, stored, key)
                self._audit.add(key, entry, is_used=False)

    def _source(self, span: Span, method: Method) -> list[SpeakerText]:
        source = []
        for child in span.children:
            stored = self._stored(child, method) or self._extractive(child)
            source += passages(stored.text)
        runs = self._uncovered(span)
        start = span.children[-1].last if span.children else span.first - 1
        for message in self._scope.history[start : span.last]:
            if any(first <= message.position <= last for first, last in runs):
                pinned = self.left_to_pins([message])
                source.append(SpeakerText(SPEAKERS[message.role], message.text, pinned))
        return [passage for passage in source if passage.text]

    def _stored(self, span: Span, method: Method) -> StoredSummary | None:
        return self._cache.get(span.last_id, self._key(span, method))

    def _key(self, span: Span, method: Method) -> str:
        pins, uncovered = self._pins and [self._pins.version], self._uncovered(span)
        return stable_hash(VERSION, span.identity, method, self._tokenizer.id, uncovered, pins)

    def _uncovered(self, span: Span) -> Runs:
        """Return the runs of the span's messages that no edit stands for."""
        runs, first = [], span.first
        for edit in self.edits:
            runs.append((first, min(edit.first - 1, span.last)))
            first = max(first, edit.last + 1)
        return tuple(run for run in (*runs, (first, span.last)) if run[0] <= run[1])
