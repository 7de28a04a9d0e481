"""Follows the documents that an assistant writes and then edits: canvases, artifacts and files.

An export has only the edits. We apply them, so that a message shows the version that it made.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ctxchat.memory.core.messages import check_length

PATTERN_SECONDS = 1


class Write(NamedTuple):
    """A new document, or a whole new text for one."""

    id: str
    name: str
    text: str
    shows_name: bool = True
    is_titled: bool = True
    """If this is false, the document keeps the name of its earlier version, if it has one."""


class Replace(NamedTuple):
    id: str
    """An empty id means the document that was last written or edited."""
    old: str
    new: str
    is_pattern: bool = False
    """Whether `old` is a regular expression, to whose groups `new` may refer."""
    is_everywhere: bool = False


Piece = str | Write | Replace
Documents = Mapping[str, Write]
"""The current versions on one branch by their ids, with the most recently changed one last."""


def render(pieces: Sequence[Piece], before: Documents) -> tuple[str, Documents]:
    """Return a message's text, and the documents as the message leaves them.

    A document that is changed several times in the message is shown once, in its final version.
    """
    documents = before
    texts: dict[int | str, str] = {}
    for index, piece in enumerate(pieces):
        if isinstance(piece, str):
            texts[index] = piece
            continue
        if isinstance(piece, Write):
            named = piece if piece.is_titled else documents.get(piece.id, piece)
            version = piece._replace(name=named.name)
            text = f"{version.name}:\n{piece.text}" if piece.shows_name else piece.text
        elif edited := _apply_edit(documents, piece):
            version, text = edited, f"{edited.name}, as updated:\n{edited.text}"
        else:
            texts[index] = f"[an edit that could not be applied]\n{piece.old}\n[to]\n{piece.new}"
            continue
        texts.pop(version.id, None)
        texts[version.id] = text
        others = {id_: document for id_, document in documents.items() if id_ != version.id}
        documents = {**others, version.id: version}
    return "\n\n".join(filter(None, texts.values())), documents


def _apply_edit(documents: Documents, edit: Replace) -> Write | None:
    """Return the edited document, or None if it or the old text is missing.

    An edit with no id is of the latest document.
    """
    document = documents.get(edit.id or next(reversed(list(documents)), ""))
    if not document:
        return None
    if edit.is_pattern:
        text = _substituted(document.text, edit)
    else:
        text = document.text.replace(edit.old, edit.new, 1) if edit.old in document.text else None
    if text is None:
        return None
    check_length(text)
    return document._replace(text=text)


def _substituted(text: str, edit: Replace) -> str | None:
    # Unlike `re`, this library can give up on a pattern that would take for ever.
    import regex

    def replacement(match: regex.Match[str]) -> str:
        try:
            return match.expand(edit.new)
        except (regex.error, IndexError):  # The backslashes are part of the text, as in `\d`.
            return edit.new

    if edit.old == ".*":  # This is how ChatGPT rewrites a whole canvas.
        return edit.new
    count = 0 if edit.is_everywhere else 1
    try:
        edited, replacements = regex.subn(
            edit.old, replacement, text, count=count, flags=regex.S, timeout=PATTERN_SECONDS
        )
    except (regex.error, TimeoutError):
        return None
    return edited if replacements else None
