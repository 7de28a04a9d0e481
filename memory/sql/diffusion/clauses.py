"""Tells whether anything in the chat suggests a clause that the model wants to add.

The model was trained on queries that often end in `ORDER BY … LIMIT 1`, and adds that from habit.
"""

import re
from collections.abc import Sequence

from ctxchat.memory.sql.diffusion.features import Context
from ctxchat.memory.sql.tokens import KEYWORDS, normalised

# "First name", "last month" and "at least" pick out no single row.
_EXTREME = (
    r"top|(?:first|last)(?! (?:and last )?(?:name|day|week|month|quarter|year|\d))"
    r"|(?<!at )(?:most|least)|best|worst|max|maximum|min|minimum|(?!inter|requ|sugg)\w{3,}est"
)
_OTHER_SET = r"both|either|also|but|not|no|never|without|except|or"
# The model reads English questions only, so these are the English words that ask for each clause.
_CUES = {
    "limit": rf"{_EXTREME}|limit\w*|single",
    "offset": r"offset|skip\w*|second|third",
    "order": rf"{_EXTREME}|order(?:ed)? (?:\w+ )?by|ordered|in (?:\w+ ){{0,2}}order|sort\w*|rank\w*"
    r"|alphabet\w*|(?:a|de)scending|(?:in|de)creasing",
    "group": rf"{_EXTREME}|each|every|per|by|group\w*",
    "having": r"more|fewer|less|least|most|over|under|above|below|than|exactly",
    "union": _OTHER_SET,
    "intersect": _OTHER_SET,
    "except": _OTHER_SET,
}


def is_unasked(words: Sequence[str], context: Context) -> bool:
    """Whether the words start a clause that neither the question nor a nearby query suggests."""
    clause = list(map(normalised, words))
    if not clause or clause[0] not in (*_CUES, "where"):
        return False
    question = context.question.lower()
    if any(" ".join(clause) in " ".join(map(normalised, query)) for query in context.parts[1:]):
        return False
    if clause[0] == "where":  # A filter is asked for by its column or its value.
        names = {word.strip("'%") for word in clause} - KEYWORDS
        has_phrase = any(" " in name and name in question for name in names)
        return not has_phrase and names.isdisjoint(re.findall(r"\w+", question))
    return not re.search(rf"\b(?:{_CUES[clause[0]]})\b", question)
