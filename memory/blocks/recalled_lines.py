"""A recalled message as it stands in a prompt: who said it, what of it, and what has changed."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ctxchat.memory.core.messages import SPEAKERS, Message
from ctxchat.memory.facts.marks import OUTDATED
from ctxchat.memory.search.chunks import embedded_chunks
from ctxchat.memory.search.excerpt import excerpt_for_prompt
from ctxchat.memory.search.finder import Found
from ctxchat.memory.sql.anchors import Anchor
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
    def __init__(self, view: View, found: Found, longest: int, asked: Sequence[Anchor]) -> None:
        """Of a message with more than `longest` tokens, only the part that matters is given.

        Of one with anchors that were `asked` for, that is those anchors and their question.
        """
        self._asked = asked
        self._view = view
        self._found = found
        self._longest = longest
        self._made: dict[int, Line] = {}

    def line(self, message: Message) -> Line:
        if message.id not in self._made:
            asked = [anchor for anchor in self._asked if anchor.message.id == message.id]
            repaired = self._repaired.get(message.id, [])
            said = "\n".join(a.fenced for a in asked or repaired) or self._passage(message)
            if anchors := asked or repaired:
                text = _with_question(anchors[0], said)
            else:
                text = f"{SPEAKERS[message.role]}: {self._view.marks.apply([message], said)}"
            self._made[message.id] = Line(text, said, is_outdated=OUTDATED in text)
        return self._made[message.id]

    @cached_property
    def _repaired(self) -> dict[int, list[Anchor]]:
        """By id, all the anchors of each message that has a repaired one."""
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
        # Less than the limit, so that two long messages can each have their part.
        width = len(message.text) * self._longest // tokens * 2 // 3
        return excerpt_for_prompt(message.text, found.query.terms, width, meaning)


def _with_question(anchor: Anchor, code: str) -> str:
    speaker = SPEAKERS[anchor.message.role]
    if anchor.asked_at == anchor.message.position or not anchor.question:
        return f"{speaker}: {anchor.question}".rstrip() + f"\n{code}"
    return f"{SPEAKERS['user']}: {anchor.question}\n{speaker}:\n{code}"
