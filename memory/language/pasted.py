"""Tells what a person typed from what they pasted, by its form."""

import re
from itertools import groupby

from ctxchat.memory.language.text import sentences

LONGEST_TYPED, TYPED_AT_EACH_END = 3000, 500
"""A message with more characters is mostly a paste, with the user's words before or after it."""

_LOG_OR_QUOTE = re.compile(
    r"^\W*\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d|^\W*\d\d:\d\d:\d\d\b"
    r"|^(?:Traceback \(|[\w.]+(?:Error|Exception): |\$ |> |(?:From|To|Cc|Subject|Sent): )"
)
_MACHINE_LIKE = re.compile(
    r"^\W*(?:ERR(?:OR)?|WARN(?:ING)?|INFO|DEBUG|FATAL)\b|^\s+(?:File \"|at \S+\()"
    r"|^(?:\t|    )[^-*+•\s]|(?:[{}]|[)\]\"'];) ?$|\t[^\t]*\t|^(?=[^,]*,[^,]*,)[!-~]*$"
)
"""A person may type one such line, but seldom two in a row."""


def without_pasted(text: str) -> str:
    """Return the text without logs, tracebacks, quoted mail, data and the middle of a document."""
    if len(text) > LONGEST_TYPED:
        start, end = text[:TYPED_AT_EACH_END], text[-TYPED_AT_EACH_END:]
        # The sentences that the two cuts fall in are left out.
        text = "\n".join([*sentences(start)[:-1], *sentences(end)[1:]]) or start
    typed: list[str] = []
    for is_suspect, run in groupby(text.split("\n"), key=_is_suspect):
        lines = list(run)
        if not is_suspect or (len(lines) == 1 and not _LOG_OR_QUOTE.search(lines[0])):
            typed += lines
    return "\n".join(typed)


def _is_suspect(line: str) -> bool:
    return bool(_LOG_OR_QUOTE.search(line) or _MACHINE_LIKE.search(line))
