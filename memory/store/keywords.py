"""The keyword index: one FTS5 table over the messages of every chat.

The text is cut into words by `language/terms.py`. FTS5's own tokenizers miss Chinese words of two
characters, and FTS5 cannot be asked what it made of a query.
"""

from ctxchat.memory.core.messages import Message
from ctxchat.memory.language.terms import keywords
from ctxchat.memory.store.database import Database


def index(db: Database, message: Message) -> None:
    with db.write() as tables:
        sql = "INSERT OR REPLACE INTO keywords (rowid, terms) VALUES (?, ?)"
        tables.execute(sql, (message.id, " ".join(keywords(message.text))))


def occurrences(db: Database, term: str) -> list[int]:
    """Return the id of each message that has the term, once for every time that it has it."""
    return [row[0] for row in db.rows("SELECT doc FROM keyword_places WHERE term = ?", term)]
