"""The reader and the pair model: the embedder's layers, fine-tuned by `training/train.py`."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ctxchat.memory.encoder import Encoder, tokenizer_in
from ctxchat.memory.facts import labels
from ctxchat.memory.facts.inputs import (
    Feature,
    Token,
    pair_input,
    places_around,
    reader_inputs,
    sides_of,
)
from ctxchat.memory.facts.labels import Relation
from ctxchat.memory.facts.spans import Span, spans_of, whole_words
from ctxchat.memory.facts.statement import Lasting, Pair, Passage, Statement, weights_path
from ctxchat.memory.grammar import pattern
from ctxchat.memory.protocols import Vectors
from ctxchat.memory.text import sentences

SURE_TOPIC, SURE_SUBJECT = 0.6, 0.3
"""A key must not be false, so a less likely topic or subject is left out."""
LONGEST_SUBJECT, LONGEST_OFFER = 8, 14
"""In tokens."""
PASSING_PENALTY = 0.15
"""The confidence that a statement loses if it is about one deliverable or a passing event."""

_LEADING_DETERMINER = re.compile(r"^(?:my|our|the|an?) ", re.I)
_OPENS_QUESTION = re.compile(r"(?:^|[.!?] )(?:what|who|which|why|how|where) [\w ]{0,60}\Z", re.I)
_FIRST_PERSON = re.compile(r"\b(?:I|my|we|our)\b", re.I)


class _Network:
    def __init__(self, folder: Path, name: str, *, is_quantised: bool) -> None:
        with np.load(weights_path(name)) as file:
            arrays: dict[str, Any] = dict(file)
        self._encoder = Encoder(folder, arrays, is_quantised=is_quantised)
        self._own = {key: array for key, array in arrays.items() if not key.startswith("encoder.")}

    def states(self, tokens: Sequence[Token]) -> Vectors:
        features = self._own["features"][[(token.part, token.mark) for token in tokens]]
        return self._encoder.states([token.id for token in tokens], added=features.sum(axis=1))

    def head(self, name: str, rows: Vectors) -> Vectors:
        result: Vectors = rows @ self._own[f"{name}.weight"].T + self._own[f"{name}.bias"]
        return result


class LearnedReader:
    """Each model is loaded when it is first needed."""

    def __init__(self, folder: Path) -> None:
        """`folder` holds the downloaded embedder."""
        self._folder = folder

    def read(self, passage: Passage, check: Callable[[], None]) -> list[Statement]:
        found: list[Statement] = []
        for tokens in reader_inputs(tokenizer_in(self._folder), passage):
            check()
            states = self._reader.states(tokens)
            tags = _softmax(self._reader.head("tag", states)).tolist()
            for span in spans_of(passage.text, tokens, tags):
                # A line that opens with ">" is someone else's, as in e-mail and Markdown.
                if not passage.text.startswith(">", passage.text.rfind("\n", 0, span.start) + 1):
                    found += self._statement(passage, tokens, states, span)
        return found

    def relate(self, pairs: Sequence[Pair], check: Callable[[], None]) -> list[Relation]:
        found = []
        for pair in pairs:
            check()
            tokens = pair_input(tokenizer_in(self._folder), pair)
            states = self._pairs.states(tokens)
            old, new = (states[places].mean(axis=0) for places in sides_of(tokens))
            hidden = self._pairs.head("hidden", np.hstack([old, new, old * new, abs(old - new)]))
            logits = self._pairs.head("relation", np.maximum(hidden, 0))
            found.append(Relation(*_softmax(logits).tolist()))
        return found

    @cached_property
    def _reader(self) -> _Network:
        # In 8 bits, the reader mistakes kinds and subjects. The pair model loses nothing by them.
        return _Network(self._folder, "reader", is_quantised=False)

    @cached_property
    def _pairs(self) -> _Network:
        return _Network(self._folder, "pairs", is_quantised=True)

    def _statement(
        self, passage: Passage, tokens: Sequence[Token], states: Vectors, span: Span
    ) -> Iterator[Statement]:
        head, pooled = self._reader.head, states[span.tokens].mean(axis=0)
        kind = labels.KINDS[int(head("kind", pooled).argmax())]
        topics = _softmax(head("topic", pooled))
        flags = dict(zip(labels.FLAGS, 1 / (1 + np.exp(-head("flag", pooled))), strict=True))
        lasts: Lasting = "until" if flags["until"] > 0.5 else "good"
        words = passage.text[span.start : span.end]
        up_to = passage.text[: span.end if kind == "pick" else span.start]
        if kind in ("fact", "want", "pick") and _is_only_asked(up_to, words):
            return
        subject = self._subject(passage, tokens, states, span, is_offer=kind == "pick")
        vector = head("vector", pooled)
        # "No, don't book it" is so like "Yes, book it" that the reader can take it for a pick.
        if kind != "pick" or (subject and not _is_refusal(words)):
            yield Statement(
                kind,
                words,
                span.start,
                subject,
                labels.TOPICS[int(topics.argmax())] if topics.max() >= SURE_TOPIC else "",
                round(span.confidence * (1 - PASSING_PENALTY * float(flags["may"])), 2),
                "once" if flags["once"] > 0.5 else lasts,
                is_dated=bool(flags["dated"] > 0.5),
                vector=(vector / np.linalg.norm(vector)).astype(np.float32).tobytes(),
            )

    def _subject(
        self,
        passage: Passage,
        tokens: Sequence[Token],
        states: Vectors,
        span: Span,
        *,
        is_offer: bool,
    ) -> str:
        """The words that the statement points to. An offer can only stand in the reply."""
        pooled = states[span.tokens].mean(axis=0)
        keys = self._reader.head("subject_key", states).reshape(len(tokens), 2, -1)
        logits = (keys * self._reader.head("subject_query", pooled).reshape(2, -1)).sum(axis=-1).T
        by_place = self._reader.head("subject_place", pooled).reshape(2, -1)
        logits += by_place[:, places_around(tokens, span.tokens)]
        firsts, lasts = _softmax(logits).tolist()
        longest = LONGEST_OFFER if is_offer else LONGEST_SUBJECT
        choices = [
            (firsts[first] * lasts[last], first, last)
            for first, token in enumerate(tokens)
            if (token.part == Feature.REPLY if is_offer else token.part) and token.end
            for last in range(first, min(first + longest, len(tokens)))
            if tokens[last].part == token.part and 0 < tokens[last].end - token.start < 80
        ]
        chance, first, last = max(choices, default=(0, 0, 0))
        if not chance or not (is_offer or chance >= max(SURE_SUBJECT**2, firsts[0] * lasts[0])):
            return ""
        texts = {Feature.EARLIER: passage.earlier, Feature.REPLY: passage.reply}
        text = texts.get(tokens[first].part, passage.text)
        start, end = whole_words(text, tokens[first].start, tokens[last].end)
        subject = _LEADING_DETERMINER.sub("", text[start:end].partition("\n")[0])
        return subject if is_offer or len(sentences(subject)) == 1 else ""


def _is_only_asked(before: str, words: str) -> bool:
    """Whether the words are the matter of a plain question, and say nothing of the user."""
    return bool(_OPENS_QUESTION.search(before[-80:])) and not _FIRST_PERSON.search(words)


def _is_refusal(words: str) -> bool:
    return pattern("<negation>").match(words) is not None


def _softmax(logits: Vectors) -> Vectors:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Vectors = powers / powers.sum(axis=-1, keepdims=True)
    return shares
