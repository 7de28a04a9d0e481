"""The prompt that each reply was given, and which cards and other chats it drew on."""

from ctxchat.memory.core.prompt import CardUse, Prompt, pack_prompt, unpack_prompt
from ctxchat.memory.store.database import Database


class Prompts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def read(self, reply: int) -> Prompt | None:
        row = self._db.row("SELECT prompt FROM prompts WHERE message = ?", reply)
        return unpack_prompt(row[0]) if row else None

    def of_chat(self, chat: str) -> dict[int, Prompt]:
        """Return the prompts of all of a chat's replies by the reply's id, oldest first."""
        sql = (
            "SELECT id, prompt FROM prompts JOIN messages ON id = message"
            " WHERE chat = ? ORDER BY id"
        )
        return {reply: unpack_prompt(data) for reply, data in self._db.rows(sql, chat)}

    def add(self, reply: int, prompt: Prompt) -> None:
        with self._db.write() as db:
            for source_chat in {chat for block in prompt.blocks for chat in block.source_chats}:
                sql = "INSERT INTO loans SELECT id, ? FROM chats WHERE id = ?"
                if not db.execute(sql, (reply, source_chat)).rowcount:
                    # The other chat was deleted during the turn, so its text must not be stored.
                    prompt = prompt.without_chat(source_chat)
            for card, indexes in (use for block in prompt.blocks for use in block.cards):
                sql = "INSERT OR IGNORE INTO card_uses SELECT ?, id, ? FROM messages WHERE id = ?"
                db.execute(sql, (reply, " ".join(indexes), card))
            self._put(reply, prompt)

    def uses(self, reply: int) -> list[CardUse]:
        rows = self._db.rows("SELECT card, indexes FROM card_uses WHERE reply = ?", reply)
        return [CardUse(card, tuple(indexes.split())) for card, indexes in rows]

    def erase_text_from(self, source_chat: str) -> None:
        """Take a chat's text out of the prompts of other chats."""
        for (reply,) in self._db.rows("SELECT reply FROM loans WHERE lender = ?", source_chat):
            if prompt := self.read(reply):
                self._put(reply, prompt.without_chat(source_chat))

    def _put(self, reply: int, prompt: Prompt) -> None:
        with self._db.write() as db:
            db.execute("INSERT OR REPLACE INTO prompts VALUES (?, ?)", (reply, pack_prompt(prompt)))
