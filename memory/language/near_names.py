"""Finds what may be a secret because a word for one stands near it, in any order or language."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache

from ctxchat.memory.language.secret_formats import Span
from ctxchat.memory.language.secret_names import Name, is_description, is_ordinary, secret_names
from ctxchat.memory.language.secrets import CLAUSE_END, LONGEST_ANSWER, QUOTED, REACH, fits
from ctxchat.memory.text import CJK

AFTER, BEFORE = 70, 40
"""How many characters from its name a secret may start."""
MOST_WORDS = 6
"""Of a passphrase that is not in quotation marks."""

# These mean something else too often for a prompt to lose what follows them.
_LOOSE_NAME = re.compile(
    r"(?<![^\W_])(?:(?P<password>clave|security (?:question|answer)|maiden name|magic word"
    r"|(?-i:pass|Pass|secret)(?= ?[:=]|['\"]:| is )|mnemonic|(?:12|24|twelve) words|zugangsdaten)"
    r"|(?P<number>codes?(?! ?=)|c[óo]digo|codice|kod|код|combination|combo|keypad|unlocks?)"
    r"|(?P<typo>p[a-z]{5,10}))(?![^\W_])",
    re.I,
)
_PUBLIC_CODE = re.compile(
    r"\b(?:zip|post|postal|area|country|error|status|exit|return|response|http|source|product|item"
    r"|tax|colou?r|dial\w{0,4}|lines of)\\?[ _]\Z",
    re.I,
)
_LINK = re.compile(
    r"""['"\]*]{0,2}[ \t]{0,9}(?:[:=：—–]|->|=>| - )[>=*]{0,2}\s{0,20}|>|['’]s """
    r"""|(?<=(?-i:[A-Z]))['"], ?(?=['"])"""
    r"|[ ,](?:is|was|are|be|to|ist|lautet|war|est|c['’]est|es|era|è|é|är|er|on|je|jest|adalah|là"
    r"|это|هي|هو|είναι):? |就?是|为|為|改[成为]了?|は|[는은] |คือ ?",
    re.I,
)
# These mean "is" in Polish and in Finnish.
_ALSO_PREPOSITIONS = ("to", "on")
_ASIDE = re.compile(
    r"$|[^\w ]|[^\x00-\x7f]| (?:[^\x00-\x7f]|(?:is|was|are|for|to|on|of|at|in|that|which|i|we"
    r"|you|they|he|she|here|there|has|will|should|now|ist|für|von|vom|zum|lautet|war|du|de|del"
    r"|della|do|da|di|pour|para|per|voor|van|est|es|är|er|je|jest|saya|adalah|là)\b|[^\w ])",
    re.I,
)
_FILLER = re.compile(r"(?:(?:now|still|just|simply|actually|currently|always|jetzt) )*+", re.I)
_WORD = re.compile(rf"""[{CJK}]++|[^\s{CJK},;&<>'"`()，。！？]++""")
_TOKEN = re.compile(r"\d(?:[ -]?\d){2,}(?![!-+/-~]|[.,]\d)|[\w!@#$%^&*+.,:/-]+", re.A)
_SENTENCE_END = re.compile(r"[.!?](?=\s|$)|[。！？]|(?<![:：])\n")
_NAMED_AFTER = re.compile(
    r"""(?P<value>["“'][^"”'\n]{1,60}["”']|(?<!\S)\S{4,40}) (?:is|as|ist|als|est|comme|es|como) """
    r"(?:my|our|the|mein|das|mon|le|mi|la)? ?(?:\w{1,12} )?\Z",
    re.I,
)
# These look like talk about a password, but they are all that is left of their line.
_TAKEN_AS_IT_IS = re.compile(
    r"(?: is |: )(password|secret)\.?$|: (\w{1,20}(?: \w{1,20}){1,3})$", re.M
)
_LIST = re.compile(r"(?:(?:\d\d?[.)] ?)?[a-z]{3,8}(?!\w),?\s{0,3}){6,24}")
_COUNTED = re.compile(
    r" ?(?:[%年月日元个位次]|(?:char|digit|bit|token|time|day|user|line|yen|euro|dollar))"
)


def near_names(text: str) -> Iterator[Span]:
    for name in _names(text):
        end = _SENTENCE_END.search(text, name.end, name.end + REACH)
        limit = end.start() + (end[0] == "!") if end else min(name.end + REACH, len(text))
        # In "password reset", the name qualifies another noun, and what follows is about that.
        is_subject = bool(_ASIDE.match(text, name.end))
        if name.kind != "hint":
            yield from _tokens_after(text, name, limit, is_subject=is_subject)
        if name.kind == "password":
            yield from _words_after(text, name, limit, is_subject=is_subject)
        earlier = _NAMED_AFTER.search(text, max(name.start - 2 * BEFORE, 0), name.start)
        if earlier and is_subject:
            value = earlier["value"]
            if fits(value, name.kind) or (name.kind == "password" and not is_description(value)):
                yield earlier.span("value")


def answered_secrets(request: str, answer: str) -> list[str]:
    """Return what may be secret in a short message after one that names a secret but gives none."""
    request = request.rstrip()[-AFTER:]
    if len(answer) > LONGEST_ANSWER or any(near_names(request)):
        return []
    kinds = {name.kind for name in _names(request) if _ASIDE.match(request, name.end)} - {"hint"}
    words = [word.strip(".!?:") for word in _WORD.findall(answer)]
    telling = [word for word in words if not is_description(word) and len(word) > 3]
    found = [word for word in words if any(fits(word, kind) for kind in kinds)]
    is_bare = "password" in kinds and len(telling) == 1 and len(words) <= 4
    return found or (telling if is_bare else [])


def _names(text: str) -> Iterator[Name]:
    yield from secret_names(text)
    for match in _LOOSE_NAME.finditer(text):
        if match["password"] or (match["typo"] and _is_misspelt_password(match[0].lower())):
            yield Name(*match.span(), "password")
        elif match["number"] and not _PUBLIC_CODE.search(
            text, max(match.start() - 14, 0), match.start()
        ):
            yield Name(*match.span(), "number")


@lru_cache(maxsize=4096)
def _is_misspelt_password(word: str) -> bool:
    return "w" in word and bool(get_close_matches(word, ["password"], cutoff=0.8))


def _tokens_after(text: str, name: Name, limit: int, *, is_subject: bool) -> Iterator[Span]:
    """Yield the tokens with digits or symbols in the rest of the name's sentence."""
    for token in _TOKEN.finditer(text, name.end, limit):
        if token.start() > name.end + AFTER:
            break
        value = token[0].strip(".,:")
        start = token.start() + token[0].index(value)
        bare = re.sub("[ -]", "", value)
        if bare.isdigit():
            gap = text[name.end : start]
            is_given = len(gap) <= 2 or (is_subject and _is_linked(text, name.end, start))
            is_secret = is_given and fits(bare, name.kind) and fits(value, "number")
        else:
            is_secret = (
                fits(value, "key" if name.kind == "password" else "hint") and "_" not in value
            )
        if is_secret and not _COUNTED.match(text, token.end()):
            yield start, start + len(value)


def _is_linked(text: str, start: int, end: int) -> bool:
    """Whether the first verb or colon stands just before the end. Other scripts need neither."""
    gap = text[start:end]
    for link in _LINK.finditer(gap):
        if _FILLER.fullmatch(gap[link.end() :]):
            return True
        if link[0].strip() not in _ALSO_PREPOSITIONS:
            return False
    return not gap.isascii()


def _words_after(text: str, name: Name, limit: int, *, is_subject: bool) -> Iterator[Span]:
    """Yield a password that is made of ordinary words, or stands in quotation marks."""
    links = _LINK.finditer(text, name.end, min(limit + 1, name.end + AFTER)) if is_subject else ()
    # The name's own closing quotation mark, as in ["password"], opens nothing.
    is_in_code = text[name.end : name.end + 1] in (*"\"'`_)(.[",)
    for link in links:
        is_adjacent = link.start() == name.end
        if is_adjacent or not (is_in_code or link[0].strip() in (*_ALSO_PREPOSITIONS, ">", "'s")):
            filler = _FILLER.match(text, link.end(), limit)
            span = _value_at(text, (filler or link).end(), is_code="=" in link[0])
            if not span and is_adjacent and (plain := _TAKEN_AS_IT_IS.match(text, name.end)):
                span = plain.span(plain.lastindex or 0)
            if span:
                yield span
            if span or link[0].strip() not in _ALSO_PREPOSITIONS:
                return
    if text.startswith(" ", name.end) and (span := _value_at(text, name.end + 1, most_words=1)):
        # With no verb, only a word that ends its clause is taken, as in "password tiger".
        is_last = CLAUSE_END.match(text, span[1]) or text.startswith((" है", " است"), span[1])
        if is_last or text[span[0]] in "\"'":
            yield span


def _value_at(
    text: str, at: int, *, is_code: bool = False, most_words: int = MOST_WORDS
) -> Span | None:
    if quoted := QUOTED.match(text, at):
        return None if is_ordinary(quoted[0][1:-1]) else quoted.span()
    if most_words > 1 and (listed := _LIST.match(text, at)):
        words = re.findall("[a-z]+", listed[0])
        if sum(map(is_ordinary, words)) <= len(words) // 6:
            return listed.span()
    end = at
    for count in range(1 if is_code else most_words):
        word = _WORD.match(text, end + (count > 0), at + REACH)
        value = word[0].rstrip(".:") if word else ""
        if not word or len(value) < 3 or not (fits(value, "password") or _may_be_a_word(value)):
            break
        if text.startswith("(", word.end()) or (count and not value.isalpha()):
            break
        end = word.start() + len(value)
        if not value.isalpha() or not text.startswith(" ", end):
            break
    return (at, end) if end > at else None


def _may_be_a_word(value: str) -> bool:
    """Whether it is neither a description of a password nor a name in code."""
    if re.search(r"[._\[{/=\d]", value) or is_ordinary(value):
        return False
    if is_description(value) and value.endswith(("ed", "ly")):  # "Darling" may be a password.
        return False
    return not re.search("[的了不很太吗什么必须需]|[\u3040-\u309f]{2}", value)
