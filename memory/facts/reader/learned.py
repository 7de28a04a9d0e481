"""Reads messages and compares statements with the network that `training/train.py` makes."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ctxchat.memory.core.encoder import Encoder, load_tokenizer
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.facts.reader import labels
from ctxchat.memory.facts.reader.inputs import (
    Feature,
    Token,
    pair_input,
    places_around,
    reader_inputs,
    sides_of,
)
from ctxchat.memory.facts.reader.labels import Relation
from ctxchat.memory.facts.reader.spans import Span, spans_of, whole_words
from ctxchat.memory.facts.reader.statement import SURE, WEIGHTS, Lasting, Pair, Passage, Statement
from ctxchat.memory.language.grammar import pattern, word_set
from ctxchat.memory.language.lexicon import is_function_word
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.text import sentences

SURE_TOPIC, SURE_SUBJECT = 0.6, 0.4
"""A key must not be false, so a less likely topic or subject is left out."""
LONGEST_SUBJECT, LONGEST_OFFER = 8, 14
"""These lengths are in tokens."""
PASSING_PENALTY = 0.15
"""The confidence that a statement loses if it is about one deliverable or a passing event."""
MIN_TASK = 0.15
"""A near miss or a risk with this probability of being a task is kept as a possible action."""

_VALUE_TOPICS = (
    "budget", "price", "deadline", "date", "time", "duration", "place", "count", "name", "age",
)  # fmt: skip
_ENDS_AS_QUESTION = re.compile(r"[^.!\n。！]{0,200}[?？]")
_LEADING_DETERMINER = re.compile(r"^(?:my|our|the|an?) ", re.I)


class _Network:
    def __init__(self, folder: Path) -> None:
        with np.load(WEIGHTS) as file:
            arrays: dict[str, Any] = dict(file)
        self._encoder = Encoder(folder, arrays)
        self._weights = {
            key: array for key, array in arrays.items() if not key.startswith("encoder.")
        }

    def states(self, tokens: Sequence[Token]) -> Vectors:
        features = self._weights["features"][[(token.part, token.mark) for token in tokens]]
        return self._encoder.states([token.id for token in tokens], added=features.sum(axis=1))

    def head(self, name: str, rows: Vectors) -> Vectors:
        result: Vectors = rows @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return result


class LearnedReader:
    """The network is loaded when it is first needed."""

    def __init__(self, folder: Path) -> None:
        """`folder` holds the downloaded embedder."""
        self._folder = folder

    def read(self, passage: Passage, check: Callable[[], None]) -> list[Statement]:
        statements: list[Statement] = []
        for tokens in reader_inputs(load_tokenizer(self._folder), passage):
            check()
            states = self._network.states(tokens)
            tags = _softmax(self._network.head("tag", states)).tolist()
            can_stand_alone = partial(self._can_stand_alone, passage.text, states)
            for span in spans_of(passage.text, tokens, tags, can_stand_alone):
                # A line that opens with ">" is someone else's, as in e-mail and Markdown.
                if passage.text.startswith(">", passage.text.rfind("\n", 0, span.start) + 1):
                    continue
                if statement := self._statement(passage, tokens, states, span):
                    statements.append(statement)
        return statements

    def relate(self, pairs: Sequence[Pair], check: Callable[[], None]) -> list[Relation]:
        relations = []
        for pair in pairs:
            check()
            tokens = pair_input(load_tokenizer(self._folder), pair)
            states = self._network.states(tokens)
            old, new = (states[places].mean(axis=0) for places in sides_of(tokens))
            hidden = self._network.head("hidden", np.hstack([old, new, old * new, abs(old - new)]))
            logits = self._network.head("relation", np.maximum(hidden, 0))
            relations.append(Relation(*_softmax(logits).tolist()))
        return relations

    @cached_property
    def _network(self) -> _Network:
        return _Network(self._folder)

    def _can_stand_alone(self, text: str, states: Vectors, span: Span) -> bool:
        """Whether the span is a statement of its own, which may change without its neighbour.

        A task or a value is, however short. Another fact needs a clause and a topic. Cutting more
        than that leaves fragments that make no sense alone.
        """
        pooled, words = states[span.tokens].mean(axis=0), text[span.start : span.end]
        kind = labels.KINDS[int(self._network.head("kind", pooled).argmax())]
        topic = self._topic(pooled)
        if topic in _VALUE_TOPICS or any(map(str.isdigit, words)):
            return kind in ("todo", "want", "limit", "fact")
        return kind == "todo" or (kind == "fact" and bool(topic) and _is_clause(words))

    def _topic(self, pooled: Vectors) -> str:
        topics = _softmax(self._network.head("topic", pooled))
        return labels.TOPICS[int(topics.argmax())] if topics.max() >= SURE_TOPIC else ""

    def _statement(
        self, passage: Passage, tokens: Sequence[Token], states: Vectors, span: Span
    ) -> Statement | None:
        """Label the span. Return None for a `pick` that accepts no offer."""
        head, pooled = self._network.head, states[span.tokens].mean(axis=0)
        kind_logits = head("kind", pooled)
        kind = labels.KINDS[int(kind_logits.argmax())]
        flags = dict(zip(labels.FLAGS, 1 / (1 + np.exp(-head("flag", pooled))), strict=True))
        lasts: Lasting = "until" if flags["until"] > 0.5 else "good"
        confidence = span.confidence * (1 - PASSING_PENALTY * float(flags["may"]))
        if _ENDS_AS_QUESTION.match(passage.text, span.end):
            confidence **= 2  # A question seldom states anything, so the reader must be surer.
        may_be_task = _softmax(kind_logits)[labels.KINDS.index("todo")] >= MIN_TASK
        is_near_miss = confidence < SURE and kind in ("must", "want", "fact", "limit", "goal")
        if may_be_task and (is_near_miss or kind == "risk"):
            kind = "maybe"
        words = passage.text[span.start : span.end]
        subject = self._subject(passage, tokens, states, span, is_offer=kind == "pick")
        # "No, don't book it" is so like "Yes, book it" that the reader can take it for a pick.
        if kind == "pick" and (not subject or pattern("<negation>").match(words)):
            return None
        vector = head("vector", pooled)
        return Statement(
            kind,
            words,
            span.start,
            subject,
            self._topic(pooled),
            round(confidence, 2),
            "once" if flags["once"] > 0.5 else lasts,
            is_dated=bool(flags["dated"] > 0.5),
            vector=(vector / np.linalg.norm(vector)).astype(np.float32).tobytes(),
            reach=tuple(head("reach", pooled).tolist()),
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
        """Return the words that name what the statement is about, or an empty string.

        The network gives each token a probability of starting the subject and of ending it. Token 0
        stands for no subject. An accepted offer can only be in the reply.
        """
        pooled = states[span.tokens].mean(axis=0)
        keys = self._network.head("subject_key", states).reshape(len(tokens), 2, -1)
        logits = (keys * self._network.head("subject_query", pooled).reshape(2, -1)).sum(axis=-1).T
        by_place = self._network.head("subject_place", pooled).reshape(2, -1)
        logits += by_place[:, places_around(tokens, span.tokens)]
        start_probs, end_probs = _softmax(logits).tolist()
        longest = LONGEST_OFFER if is_offer else LONGEST_SUBJECT
        choices = [
            (start_probs[first] * end_probs[last], first, last)
            for first, token in enumerate(tokens)
            if (token.part == Feature.REPLY if is_offer else token.part) and token.end
            for last in range(first, min(first + longest, len(tokens)))
            if tokens[last].part == token.part and 0 < tokens[last].end - token.start < 80
        ]
        probability, first, last = max(choices, default=(0, 0, 0))
        if probability < max(SURE_SUBJECT**2, start_probs[0] * end_probs[0]):
            return ""
        texts = {Feature.EARLIER: passage.earlier, Feature.REPLY: passage.reply}
        text = texts.get(tokens[first].part, passage.text)
        start, end = whole_words(text, tokens[first].start, tokens[last].end)
        subject = _LEADING_DETERMINER.sub("", text[start:end].partition("\n")[0])
        return subject if is_offer or len(sentences(subject)) == 1 else ""


def _is_clause(text: str) -> bool:
    """Whether the text is more than an item of a list, which "bee stings" could be."""
    words = text.lower().split()
    small_words = {*filter(is_function_word, words)} - word_set("conjunctions")
    has_grammar = not small_words <= word_set("determiners")
    return has_grammar and len(terms_of(text)) > 1 and words[0] not in word_set("prepositions")


def _softmax(logits: Vectors) -> Vectors:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    probabilities: Vectors = powers / powers.sum(axis=-1, keepdims=True)
    return probabilities
