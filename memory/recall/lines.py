"""A recalled message as it stands in a prompt: who said it, what of it, and what has changed."""

import re
from functools import cached_property
from typing import NamedTuple

from ctxchat.memory.messages import Message
from ctxchat.memory.recall.chunks import embedded_chunks
from ctxchat.memory.recall.excerpt import excerpt
from ctxchat.memory.recall.finder import Found
from ctxchat.memory.recall.pins import Outdated
from ctxchat.memory.summaries.extractive import SPEAKERS
from ctxchat.memory.view import View


class Line(NamedTuple):
    text: str
    said: str
    is_outdated: bool

    def is_in(self, text: str) -> bool:
        """Whether the text has these very words. "42" is not in "1425"."""
        whole = rf"(?<![A-Za-z\d]){re.escape(self.said)}(?![A-Za-z\d])"
        return self.said in text and bool(re.search(whole, text))


class Lines:
    def __init__(self, view: View, found: Found, longest: int) -> None:
        """Of a message with more than `longest` tokens, only the part that matters is given."""
        self._view = view
        self._found = found
        self._longest = longest
        self._made: dict[int, Line] = {}

    def of(self, message: Message) -> Line:
        if message.id not in self._made:
            said = self._passage(message)
            notes = "".join(f" [outdated, {note}]" for note in self._outdated.notes(message, said))
            text = f"{SPEAKERS[message.role]}: {said}{notes}"
            self._made[message.id] = Line(text, said, bool(notes))
        return self._made[message.id]

    @cached_property
    def _outdated(self) -> Outdated:
        return Outdated(self._view.dictionary)

    def _passage(self, message: Message) -> str:
        view, found = self._view, self._found
        if (tokens := view.memory.counts.of(message)) <= self._longest:
            return message.text
        meaning = {}
        if view.embeddings and found.vector is not None:
            for rows in view.embeddings.vectors([message], view.progress, most=0).values():
                cosines = (rows @ found.vector).tolist()
                meaning = dict(zip(embedded_chunks(message.text), cosines, strict=True))
        # Less than the limit, so that two long messages can each have their part.
        width = len(message.text) * self._longest // tokens * 2 // 3
        return excerpt(message.text, found.query.terms, width, meaning)
