"""Each message's token count, made once per tokenizer and stored."""

from collections.abc import Sequence

from ctxchat.memory.messages import Message, on_path
from ctxchat.memory.progress import Progress
from ctxchat.memory.protocols import Tokenizer
from ctxchat.memory.store.database import Database


class TokenCounts:
    def __init__(self, db: Database, tokenizer: Tokenizer) -> None:
        self._db = db
        self._tokenizer = tokenizer
        self._total = (0, 0, 0)

    def total(self, history: Sequence[Message], progress: Progress) -> int:
        """Of a whole branch. Only what is new since the last call is added up."""
        position, id_, total = self._total
        if not on_path(history, position, id_):
            position = total = 0
        for message in history[position:]:
            progress.report("Counting tokens", message.position, len(history))
            total += self.of(message)
            if message.status != "partial":
                self._total = (message.position, message.id, total)
        return total

    def of(self, message: Message) -> int:
        """What the message costs in a prompt, the template around it included."""
        return self._stored(message) + self._tokenizer.turn_tokens if message.text else 0

    def _stored(self, message: Message) -> int:
        key = (message.id, self._tokenizer.id)
        sql = "SELECT tokens FROM token_counts WHERE message = ? AND tokenizer = ?"
        if row := self._db.row(sql, *key):
            return int(row[0])
        tokens = self._tokenizer.count(message.text)
        if message.status != "partial":
            with self._db.write(derived=True) as db:
                db.execute("INSERT OR IGNORE INTO token_counts VALUES (?, ?, ?)", (*key, tokens))
        return tokens
