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
MAX_TEXT_BYTES = 4 * MAX_CHARACTERS
LONGEST_WHOLE, PART_LENGTH = 4000, 1200
"""A text longer than `LONGEST_WHOLE` characters is split into parts of at most `PART_LENGTH`."""


def read_text(file: IO[bytes], limit: int = 50 * MAX_CHARACTERS) -> str:
    """Decode a file of at most `limit` bytes, whatever its encoding and its line endings."""
    if len(data := file.read(limit + 1)) > limit:
        raise CtxchatError(f"{file.name} is over {limit // 10**6} MB; send it in parts")
    import chardet  # It is slow to import, and most commands read no file.

    # The encodings of DOS, the old Mac and mainframes would often win on a short Windows file.
    era = chardet.EncodingEra.MODERN_WEB
    detected = chardet.detect(data, encoding_era=era, max_bytes=limit, prefer_superset=True)
    try:
        # chardet names no encoding for data that looks binary, such as a log with terminal colours.
        text = data.decode(detected["encoding"] or "utf-8")
    except UnicodeDecodeError as error:
        raise CtxchatError(
            f"{file.name} is not plain text (byte {error.start}); save it as UTF-8"
        ) from None
    return unix_lines(text)


def attach_file(
    workspace: Workspace, chat: str, path: Path, progress: Progress = UNWATCHED
) -> Attachment | list[Message]:
    """Attach a SQLite file where it is, or copy a text file into the chat as records."""
    if not (path := path.expanduser()).is_file():
        raise CtxchatError(f"{path} is no file; name a text file or a SQLite file")
    try:
        with path.open("rb") as file:
            if file.read(len(SQLITE_HEADER)) == SQLITE_HEADER:
                return workspace.attachments.attach(chat, path)
            file.seek(0)
            text = read_text(file, MAX_TEXT_BYTES)
    except OSError as error:
        raise CtxchatError(f"cannot read {path}: {error.strerror}") from None
    if "\0" in text or text.startswith("%PDF-") or not text.strip():
        raise CtxchatError(f"{path} holds no plain text; save it as a text file")
    check_length(text)
    parts, stored = _split(text.rstrip()), list[Message]()
    with workspace.locked(chat, progress), workspace.db.write():
        parent = next(reversed(workspace.history(chat)), None)
        for number, part in enumerate(parts, start=1):
            place = f", part {number} of {len(parts)}" if len(parts) > 1 else ""
            record = f"File {storable(path.name)}{place}:\n{part}"
            parent = workspace.log.append(chat, parent, "tool", record)
            stored.append(parent)
    return stored


def _split(text: str) -> list[str]:
    """Split a long text into parts, each of which can be recalled like any message.

    As one message, a long text would lose its middle when it is cut to fit the prompt.
    """
    if len(text) <= LONGEST_WHOLE:
        return [text]
    last_part = rf".{{1,{PART_LENGTH}}}\Z"
    # Any other part ends at a blank line if it can, or else with a line, a word or a character.
    body = f".{{{PART_LENGTH // 2},{PART_LENGTH}}}"
    other_parts = [body + end for end in (r"\n\n", r"\n", r"\s", "")]
    return re.findall("|".join([last_part, *other_parts]), text, re.DOTALL)
