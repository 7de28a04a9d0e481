"""The prompt that each reply was given, and what it held of cards and of other chats."""

import zlib

import msgspec

from ctxchat.memory.prompt import Prompt, Use
from ctxchat.memory.store.database import Database


class Prompts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, reply: int) -> Prompt | None:
        row = self._db.row("SELECT prompt FROM prompts WHERE message = ?", reply)
        return msgspec.json.decode(zlib.decompress(row[0]), type=Prompt) if row else None

    def add(self, reply: int, prompt: Prompt) -> None:
        with self._db.write() as db:
            for lender in {lender for block in prompt.blocks for lender in block.lenders}:
                sql = "INSERT INTO loans SELECT id, ? FROM chats WHERE id = ?"
                if not db.execute(sql, (reply, lender)).rowcount:  # Deleted during the turn.
                    prompt = prompt.without(lender)
            for block in prompt.blocks:
                for use in block.cards:
                    self.add_use(reply, use)
            self._put(reply, prompt)

    def uses(self, reply: int) -> list[Use]:
        rows = self._db.rows("SELECT card, indexes FROM card_uses WHERE reply = ?", reply)
        return [Use(card, tuple(indexes.split())) for card, indexes in rows]

    def add_use(self, reply: int, use: Use) -> None:
        with self._db.write() as db:
            sql = "INSERT OR IGNORE INTO card_uses SELECT ?, id, ? FROM messages WHERE id = ?"
            db.execute(sql, (reply, " ".join(use.indexes), use.card))

    def call_in(self, lender: str) -> None:
        """Take a chat's text out of the prompts of other chats."""
        for (reply,) in self._db.rows("SELECT reply FROM loans WHERE lender = ?", lender):
            if prompt := self.of(reply):
                self._put(reply, prompt.without(lender))

    def _put(self, reply: int, prompt: Prompt) -> None:
        with self._db.write() as db:
            packed = zlib.compress(msgspec.json.encode(prompt))
            db.execute("INSERT OR REPLACE INTO prompts VALUES (?, ?)", (reply, packed))
