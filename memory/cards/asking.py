"""Whether a new message asks what is still to be done. A turn cannot wait for a model to say."""

import re

from ctxchat.memory.language.grammar import pattern
from ctxchat.memory.language.text import sentences

LONGEST_ASKING = 500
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
    ends = f"{text[:LONGEST_ASKING]}\n{text[LONGEST_ASKING:][-LONGEST_ASKING:]}".replace("’", "'")
    return any(
        pattern("<asks_what_is_open>").search(sentence)
        and not pattern("<about_something_else>").search(sentence)
        for sentence in sentences(_CONTRACTION.sub(lambda short: _CONTRACTIONS[short[0]], ends))
    )
