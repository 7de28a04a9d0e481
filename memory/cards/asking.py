"""Tells by rule whether a message asks what is still to do. A turn cannot wait for a model."""

import re

from ctxchat.memory.language.grammar import pattern
from ctxchat.memory.language.text import sentences

END_CHARACTERS = 500
"""Only this many characters at each end of a message are searched."""
_CONTRACTIONS = {
    "n't": " not",
    "'s": " is",
    "'m": " am",
    "'re": " are",
    "'ve": " have",
    "'d": " would",
}
_CONTRACTION = re.compile("|".join(_CONTRACTIONS))


def asks_what_is_open(text: str) -> bool:
    ends = f"{text[:END_CHARACTERS]}\n{text[END_CHARACTERS:][-END_CHARACTERS:]}".replace("’", "'")
    expanded = _CONTRACTION.sub(lambda contraction: _CONTRACTIONS[contraction[0]], ends)
    return any(
        pattern("<asks_what_is_open>").search(sentence)
        and not pattern("<not_about_open_actions>").search(sentence)
        for sentence in sentences(expanded)
    )
