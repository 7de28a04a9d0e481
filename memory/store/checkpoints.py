"""Keeps the state of a fold between runs, so that a command need not replay a long chat.

A state is a graph of small frozen values that refer to one another, which pickle restores quickly
and with their identities. A database may come from someone else, so a pickle can do no more than
call the constructors of this package's data types.
"""

import dataclasses
import io
import pickle
import zlib
from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec

from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.messages import Message, time_zone
from ctxchat.memory.store.chats import Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.projects import ChatBranch

_OTHER_TYPES = {
    *(("datetime", name) for name in ("date", "datetime", "timedelta", "timezone")),
    ("msgspec._core", "_rebuild"),
}


class Checkpoints:
    """One state for each fold and set of chats. It is deleted with any of those chats."""

    def __init__(self, db: Database, fold: str) -> None:
        self._db = db
        self._fold = fold

    def load(self, branches: Sequence[ChatBranch], key: object) -> Any:
        """Return the saved value, or None if it is of other code, another key or other branches."""
        sql = "SELECT state FROM checkpoints WHERE fold = ? AND chats = ? AND version = ?"
        if not (row := self._db.row(sql, self._fold, _chats(branches), _version(key))):
            return None
        messages = {message.id: message for branch in branches for message in branch.history}
        try:
            return _Unpickler(row[0], messages).load()
        except Exception:  # Damaged data can raise any error, and the state can be made again.
            return None

    def save(self, branches: Sequence[ChatBranch], key: object, value: object) -> None:
        _Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
        row = (self._fold, _chats(branches), _version(key), file.getvalue())
        with self._db.write(derived=True) as db:
            # If one of the chats was deleted meanwhile, none of its text may be written again.
            if all(Chats(self._db).exists(branch.chat) for branch in branches):
                db.execute("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", row)


def drop_checkpoints(db: Database, chat: str) -> None:
    """Call this after changing what is stored with a message that a fold may have passed."""
    with db.write() as tables:
        tables.execute("DELETE FROM checkpoints WHERE instr(chats, ?)", (chat,))


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Save fields only. Another thread may be adding cached properties to a `__dict__`."""
        kind = type(value)
        if kind is Message:  # The log has the text of each message, so only its id is saved.
            return Message, (value.id,)
        if dataclasses.is_dataclass(kind):
            return kind, tuple(getattr(value, field.name) for field in dataclasses.fields(kind))
        return (kind, tuple(value)) if isinstance(value, tuple) else NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, messages: Mapping[int, Message]) -> None:
        super().__init__(io.BytesIO(data))
        self._messages = messages

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (Message.__module__, Message.__name__):
            return self._messages.__getitem__
        if (module, name) in _OTHER_TYPES:
            return super().find_class(module, name)
        if module.startswith("ctxchat.memory.") and _is_data(
            found := super().find_class(module, name)
        ):
            return partial(found)  # Given the class itself, a pickle could set its attributes.
        raise pickle.UnpicklingError(f"{module}.{name} is not one of the data types of a fold")


def _is_data(found: object) -> bool:
    if not (isinstance(found, type) and found.__module__.startswith("ctxchat.memory.")):
        return False
    return dataclasses.is_dataclass(found) or issubclass(found, tuple | msgspec.Struct)


def _chats(branches: Sequence[ChatBranch]) -> str:
    return " ".join(sorted(branch.chat for branch in branches))


def _version(key: object) -> str:
    return stable_hash(_code_version(), time_zone(), key)


@cache
def _code_version() -> int:
    """Return a checksum of the package's source, since a state can depend on any part of it."""
    root, checksum = Path(__file__).parents[1], 0
    for path in sorted(path for path in root.rglob("*") if path.suffix in (".py", ".toml")):
        checksum = zlib.crc32(path.read_bytes(), checksum)
    return checksum
