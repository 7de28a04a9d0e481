"""Tells the user's own words from what they pasted or quoted."""

import re

from ctxchat.memory.grammar import Match, pattern
from ctxchat.memory.text import sentences, without_code

LONGEST_MESSAGE = 4000
"""More than this was pasted. Only a short first line or last paragraph is taken as the user's."""
LONGEST_SENTENCE = 500
LONGEST_TITLE = 40

_GAP = "\ue000"
"""Stands where a quotation or a code block was."""


def own_sentences(message: str) -> list[str]:
    """The sentences that the user said in their own voice, each a span of the message."""
    text = without_code(message, _GAP).strip()
    if len(text) > LONGEST_MESSAGE:
        ends = (text.partition("\n")[0], text.rpartition("\n\n")[2])
        text = "\n".join(end for end in ends if len(end) < LONGEST_SENTENCE)
    if re.fullmatch(r'["“][^"“”]*["”]', text):
        text = text[1:-1]  # With nothing around them, the marks quote nobody else.
    text = pattern("<quotation>").sub(_unless_a_title, pattern("<speaker_label>").sub("", text))
    for match in pattern("<handover>").finditer(text):
        # Material in quotation marks or a code block has an end; other material has none.
        has_end = text[match.end() :].lstrip().startswith(_GAP)
        if not has_end and not pattern("<own_list>").search(match[0]):
            text = text[: match.end()]
            break
    found = sentences(pattern("<not_prose>").sub("", text))
    return [
        pattern("<bullet>").sub("", s) for s in found if len(s) <= LONGEST_SENTENCE and s != _GAP
    ]


def _unless_a_title(quotation: Match) -> str:
    """A few quoted words are a title or a term; more are somebody's speech."""
    is_title = len(quotation[0]) <= LONGEST_TITLE and not pattern("<speech>").search(quotation[0])
    return quotation[0] if is_title else f"\n{_GAP}\n"
