"""Reads the text of a message's content, and counts what of it cannot be kept."""

import json
import re
from collections import Counter
from collections.abc import Collection

from ctxchat.app.exchange.conversation import Fields, fields_of, keyword_of

REASONING = "pieces of reasoning"
MISSING_FILES = "contents of files, pictures and sounds"

_TEXT_FIELDS = ("text", "refusal", "message", "value", "content", "transcript")
_REASONING_KINDS = ("thinking", "redacted_thinking", "reasoning")
_MEDIA_KIND = re.compile(r"(?:^|_)(?:image|audio|video|file)(?:_|$)")
_TWO_WORDS = re.compile(r"[^\W\d]\W{0,3}\s[^\w\s]{0,3}\w|[^\x00-\x7f]{2}")


def text_of(content: object, left_out: Counter[str]) -> str:
    """Return the text of a string, a part or a list of parts.

    A part that a text model cannot read is named, as in `[image]`. A part of an unknown shape
    is kept as JSON.
    """
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list):
        return "\n".join(filter(None, (text_of(part, left_out) for part in content)))
    fields = fields_of(content)
    kind = keyword_of(fields.get("type") or fields.get("content_type"))
    if kind in _REASONING_KINDS:
        left_out[REASONING] += 1
        return ""
    # The `value` or `content` of a picture is its address or its bytes.
    is_media = bool(_MEDIA_KIND.search(kind))
    names = ("text", "transcript") if is_media else _TEXT_FIELDS
    if present := [name for name in names if name in fields]:
        count_unread(fields, present, left_out)
        return text_of([fields[name] for name in present], left_out)
    if is_media:
        left_out[MISSING_FILES] += 1
        return f"[{kind.removesuffix('_asset_pointer')}]"
    if kind and len(fields) == 1:
        return f"[{kind}]"
    return json.dumps(content, ensure_ascii=False)


def file_text(name: object, text: str, left_out: Counter[str]) -> str:
    """Return an attached file's text under its name, or only the name if the export lacks it."""
    if text:
        return f"File {name}:\n{text}"
    left_out[MISSING_FILES] += 1
    return f"[file {name}]"


def count_unread(fields: Fields, read: Collection[str], left_out: Counter[str]) -> None:
    """Count in `left_out` each field that holds text and is not among the `read` fields."""
    for name, value in fields.items():
        if name not in read and has_prose(value):
            left_out[f'text in the field "{name}"'] += 1


def has_prose(value: object) -> bool:
    """Return whether the value holds words at any depth, and not only ids, flags and times."""
    if isinstance(value, dict):
        return any(map(has_prose, value.values()))
    if isinstance(value, list):
        return any(map(has_prose, value))
    return isinstance(value, str) and bool(_TWO_WORDS.search(value))
