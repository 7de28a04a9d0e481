"""Writes a recalled message for a prompt: its speaker, the relevant part, and what is outdated."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ctxchat.memory.core.messages import SPEAKERS, Message
from ctxchat.memory.facts.marks import OUTDATED
from ctxchat.memory.search.chunks import embedded_chunks
from ctxchat.memory.search.excerpt import excerpt_for_prompt
from ctxchat.memory.search.finder import RecallResult
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.view import View


class RecalledLine(NamedTuple):
    text: str
    content: str
    """The message's own words, without the speaker and the marks."""
    is_outdated: bool

    def is_in(self, text: str) -> bool:
        """Whether the text has this line's content as whole words. "42" is not in "1425"."""
        whole = rf"(?<![A-Za-z\d]){re.escape(self.content)}(?![A-Za-z\d])"
        return self.content in text and bool(re.search(whole, text))


class RecalledLines:
    def __init__(
        self, view: View, found: RecallResult, longest: int, requested: Sequence[Anchor]
    ) -> None:
        """A message with more than `longest` tokens is cut to the part that matches the query.

        A message with `requested` anchors is cut to those anchors and their question.
        """
        self._requested = requested
        self._view = view
        self._found = found
        self._longest = longest
        self._lines: dict[int, RecalledLine] = {}

    def line(self, message: Message) -> RecalledLine:
        if message.id not in self._lines:
            requested = [anchor for anchor in self._requested if anchor.message.id == message.id]
            if anchors := requested or self._repaired.get(message.id):
                content = "\n".join(anchor.fenced for anchor in anchors)
                text = _with_question(anchors[0], content)
            else:
                content = self._passage(message)
                text = f"{SPEAKERS[message.role]}: {self._view.marks.apply([message], content)}"
            self._lines[message.id] = RecalledLine(text, content, is_outdated=OUTDATED in text)
        return self._lines[message.id]

    @cached_property
    def _repaired(self) -> dict[int, list[Anchor]]:
        """By message id, all the anchors of each message that has a repaired one."""
        anchors = self._view.anchors
        ids = {anchor.message.id for anchor in anchors if anchor.is_repaired}
        return {id_: [anchor for anchor in anchors if anchor.message.id == id_] for id_ in ids}

    def _passage(self, message: Message) -> str:
        view, found = self._view, self._found
        if (tokens := view.tokens_of(message)) <= self._longest:
            return message.text
        meaning = {}
        if view.embeddings and found.vector is not None:
            for rows in view.embeddings.vectors([message], view.progress, most=0).values():
                cosines = (rows @ found.vector).tolist()
                meaning = dict(zip(embedded_chunks(message.text), cosines, strict=True))
        # The excerpt stays below the limit, so that two long messages can both fit.
        width = len(message.text) * self._longest // tokens * 2 // 3
        return excerpt_for_prompt(message.text, found.query.terms, width, meaning)


def _with_question(anchor: Anchor, code: str) -> str:
    speaker = SPEAKERS[anchor.message.role]
    if anchor.question_position == anchor.message.position or not anchor.question:
        return f"{speaker}: {anchor.question}".rstrip() + f"\n{code}"
    return f"{SPEAKERS['user']}: {anchor.question}\n{speaker}:\n{code}"
