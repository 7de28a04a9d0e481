"""The prompt that each reply was given, and what it held of cards and of other chats."""

import zlib

import msgspec

from ctxchat.memory.prompt import Prompt, Use
from ctxchat.memory.store.database import Database

LARGEST = 100_000_000
"""Bytes, unpacked. A prompt of a million tokens has a tenth of that."""


class Prompts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, reply: int) -> Prompt | None:
        row = self._db.row("SELECT prompt FROM prompts WHERE message = ?", reply)
        return unpacked(row[0]) if row else None

    def add(self, reply: int, prompt: Prompt) -> None:
        with self._db.write() as db:
            for lender in {lender for block in prompt.blocks for lender in block.lenders}:
                sql = "INSERT INTO loans SELECT id, ? FROM chats WHERE id = ?"
                if not db.execute(sql, (reply, lender)).rowcount:  # Deleted during the turn.
                    prompt = prompt.without(lender)
            for card, indexes in (use for block in prompt.blocks for use in block.cards):
                sql = "INSERT OR IGNORE INTO card_uses SELECT ?, id, ? FROM messages WHERE id = ?"
                db.execute(sql, (reply, " ".join(indexes), card))
            self._put(reply, prompt)

    def uses(self, reply: int) -> list[Use]:
        rows = self._db.rows("SELECT card, indexes FROM card_uses WHERE reply = ?", reply)
        return [Use(card, tuple(indexes.split())) for card, indexes in rows]

    def take_back(self, lender: str) -> None:
        """Take a chat's text out of the prompts of other chats."""
        for (reply,) in self._db.rows("SELECT reply FROM loans WHERE lender = ?", lender):
            if prompt := self.of(reply):
                self._put(reply, prompt.without(lender))

    def _put(self, reply: int, prompt: Prompt) -> None:
        with self._db.write() as db:
            db.execute("INSERT OR REPLACE INTO prompts VALUES (?, ?)", (reply, packed(prompt)))


def packed(prompt: Prompt) -> bytes:
    return zlib.compress(msgspec.json.encode(prompt))


def unpacked(data: bytes) -> Prompt:
    return msgspec.json.decode(zlib.decompressobj().decompress(data, LARGEST), type=Prompt)
