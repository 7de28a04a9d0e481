"""Tells what a person typed from what they pasted, by its form."""

import re

LONGEST_TYPED = 1500
"""Few people type more characters than this. Of such a message, the two ends are their own."""

_MACHINE_LINE = re.compile(
    r"^\W*(?:\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|(?:ERR(?:OR)?|WARN(?:ING)?|INFO|DEBUG|FATAL)\b)"
    r"|^(?:Traceback |[\w.]*(?:Error|Exception)\b:|\$ |> |(?:From|To|Cc|Subject|Sent): |\t|    )"
    r"|[{};]\s*$|\t.*\t|^[^ ]*,[^ ]*,[^ ]*$"
)
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")


def without_pasted(text: str) -> str:
    """Return the text without logs, tracebacks, quoted mail, data and long documents."""
    paragraphs = _PARAGRAPH_BREAK.split(text)
    if len(text) > LONGEST_TYPED and len(paragraphs) > 2:
        paragraphs = [paragraphs[0], paragraphs[-1]]
    return "\n".join(line for paragraph in paragraphs for line in _typed_lines(paragraph))


def _typed_lines(paragraph: str) -> list[str]:
    """Return the lines before the first line of a machine's, and after the last."""
    lines = paragraph.split("\n")
    pasted = [index for index, line in enumerate(lines) if _MACHINE_LINE.search(line[:300])]
    return [*lines[: pasted[0]], *lines[pasted[-1] + 1 :]] if pasted else lines
