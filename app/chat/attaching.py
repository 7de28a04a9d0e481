"""Takes a user's file into a chat: a SQLite file to query, or text for the model to read."""

import re
from pathlib import Path
from typing import IO

from ctxchat.app.chat.workspace import Workspace
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import MAX_CHARACTERS, Message, check_length
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.language.text import storable, unix_lines
from ctxchat.memory.sql.attachment import Attachment

SQLITE_HEADER = b"SQLite format 3\0"
LARGEST_TEXT = 4 * MAX_CHARACTERS
LONGEST_WHOLE, PART_LENGTH = 4000, 1200
"""In characters."""


def read_text(file: IO[bytes], limit: int = 50 * MAX_CHARACTERS) -> str:
    if len(data := file.read(limit + 1)) > limit:
        raise CtxchatError(f"{file.name} is over {limit // 10**6} MB; send it in parts")
    import chardet  # Slow to import, and most commands read no file.

    # The encodings of DOS, the old Mac and mainframes would often win on a short Windows file.
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, encoding_era=era, max_bytes=limit, prefer_superset=True)
    try:
        # No encoding is named for what looks binary, as a log with terminal colours does.
        text = data.decode(found["encoding"] or "utf-8")
    except UnicodeDecodeError as error:
        raise CtxchatError(
            f"{file.name} is not plain text (byte {error.start}); save it as UTF-8"
        ) from None
    return unix_lines(text)


def attach_file(
    workspace: Workspace, chat: str, path: Path, progress: Progress = UNWATCHED
) -> Attachment | list[Message]:
    """Text is copied into the chat as records. A SQLite file stays where it is."""
    if not (path := path.expanduser()).is_file():
        raise CtxchatError(f"{path} is no file; name a text file or a SQLite file")
    try:
        with path.open("rb") as file:
            if file.read(len(SQLITE_HEADER)) == SQLITE_HEADER:
                return workspace.attachments.attach(chat, path)
            file.seek(0)
            text = read_text(file, LARGEST_TEXT)
    except OSError as error:
        raise CtxchatError(f"cannot read {path}: {error.strerror}") from None
    if "\0" in text or text.startswith("%PDF-") or not text.strip():
        raise CtxchatError(f"{path} holds no plain text; save it as a text file")
    check_length(text)
    parts, stored = _parts(text.rstrip()), list[Message]()
    with workspace.turn_of(chat, progress), workspace.db.write():
        parent = next(reversed(workspace.history(chat)), None)
        for number, part in enumerate(parts, start=1):
            place = f", part {number} of {len(parts)}" if len(parts) > 1 else ""
            record = f"File {storable(path.name)}{place}:\n{part}"
            stored.append(parent := workspace.log.append(chat, parent, "tool", record))
    return stored


def _parts(text: str) -> list[str]:
    """In one piece, a long file would lose its middle. Parts are recalled like any message."""
    if len(text) <= LONGEST_WHOLE:
        return [text]
    # Each ends at a blank line if it can, or else with a line, or else with a word.
    ends = (r"\Z", r"\n\n", r"\n", r"\s", "")
    lengths = (1, *[PART_LENGTH // 2] * (len(ends) - 1))
    choices = (f".{{{n},{PART_LENGTH}}}{end}" for n, end in zip(lengths, ends, strict=True))
    return re.findall("|".join(choices), text, re.DOTALL)
