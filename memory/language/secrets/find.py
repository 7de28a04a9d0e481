"""Finds what is plainly a secret, for prompts and panes. In doubt it finds nothing.

A word that is wrongly hidden is lost to the model and to the user. Text that leaves the machine
errs the other way, in `redaction.py`.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ctxchat.memory.core.messages import Message
from ctxchat.memory.language.secrets.formats import Span, formatted_secrets
from ctxchat.memory.language.secrets.masking import MASK, KnownSecrets, hide
from ctxchat.memory.language.secrets.names import (
    Kind,
    Name,
    is_description,
    is_ordinary,
    secret_names,
)
from ctxchat.memory.language.secrets.tokens import is_measure, is_random, is_reference

VERSION = 1
"""Part of the keys of cached rows. Raise it when the same text would give other secrets."""
REACH = 240
"""How many characters after its name a secret must end."""
LONGEST_ANSWER, LONGEST_REQUEST = 80, 400

QUOTED = re.compile(
    r""""[^"\n]{1,200}"|'[^'\n]{1,200}'|`[^`\n]{1,200}`|[“„「«‘][^”“」»’\n]{1,200}[”“」»’]"""
)
_ASSIGNS = re.compile(r"""['"\]*]{0,2} {0,9}(?::=|=>|->|[:=：](?!=))[*]{0,2}[ \t]{0,20}""")
# In "the password reset is due", the name only qualifies another noun. So whatever stands between
# the name and its verb must open as an aside does, like "for the portal" or ", by the way,".
_SAYS = re.compile(
    r"(?:(?:,| (?:for|to|on|of|at|in|that|which|i|we|you|they|here|there|has|will|should)\b)"
    r"(?:[^.!?;\n。]|\.(?=\w)){0,50}?|; it)??"
    r"(?: (?:is|are|was|be|ist|lautet|est|es|è|é)|['’]s|,? (?:changed|set|reset|updated) to)"
    r"(?: (?:now|still|just))?:? "
    r"| ?(?:就?是|为|改[成为]了?|设[成为]|は|[는은] )[:：]? ?",
    re.I,
)
_CHANGED = re.compile(
    r"\b(?:(?:re)?set|setting|chang|updat|switch|rotat)\w{0,3} [\w ]{0,30}\Z", re.I
)
_TO = re.compile(r"(?: (?:for|on|of) [\w ]{1,30}?)? to ", re.I)
_BEFORE_ITS_NAME = re.compile(
    r"(?<![!-~])(?P<value>[!-~]{4,60}) (?:is|as) (?:my|our|the) (?:\w{1,20} ){0,2}\Z", re.I
)
_TOKEN = re.compile(r"""(?:(?!,["']|[;&]\w{1,30}[= ]|</)[!-~])+""")
_DIGITS = re.compile(r"\d(?:[ -]?\d){2,}(?![a-z\d%]|[.,:]\d)", re.I)
_COUNTS = re.compile(r" (?:char|digit|bit|byte|token|time|day|hour|minute|second|user)", re.I)
_WORDS = re.compile(r"[a-z][a-z-]{2,}(?: (?!and |but )[a-z-]+){0,23}", re.I)
CLAUSE_END = re.compile(
    r"""[ \t\r]{0,9}(?:$|[\n,;&，。]|[.!](?!\w)| (?:and|but) | \w{1,30}=|["']\s)"""
)
_LONG_WORD = re.compile(r"(?<![\w/.+=-])[A-Za-z\d+/_-]{24,}={0,2}", re.A)
_REQUEST = re.compile(
    r"(?:\b(?:what(?: is|['’]s)|enter|type|give|tell|send|share|provide|paste|need|confirm|have)"
    r"(?: me| us)? (?:your|the) (?:[\w-]{1,20} ){0,2}|(?:输入|告诉|提供|你的|您的)[^。\n]{0,8})\Z",
    re.I,
)
_ENDS_A_NAME = re.compile(r"$|[^\w ]|[是吗]| (?:for|to|of|on|so|and|please|here|again)\b", re.I)


def secret_spans(text: str) -> list[Span]:
    """Return where the text has a credential, a card number or the like. Spans may overlap."""
    named = (span for name in secret_names(text) for span in _values_of(name, text))
    random = (m.span() for m in _LONG_WORD.finditer(text) if _is_plainly_a_key(m[0]))
    return tidied(text, [*named, *random, *formatted_secrets(text)])


def masked(text: str) -> str:
    return hide(text, secret_spans(text))


def secrets_in_answer(request: str, answer: str) -> list[str]:
    """Return the secrets of a short answer to "What is your PIN?" or the like."""
    request = request[-LONGEST_REQUEST:]
    if len(answer) > LONGEST_ANSWER:
        return []
    kinds = {
        name.kind
        for name in secret_names(request)
        if _REQUEST.search(request, max(name.start - 70, 0), name.start)
        and _ENDS_A_NAME.match(request, name.end)
    }
    words = [token.strip(".,!?") for token in _TOKEN.findall(answer)]
    found = [word for word in words if any(fits(word, kind) for kind in kinds)]
    if not found and "password" in kinds and _is_passphrase(words):
        return [answer.strip(" .!\n")]
    return found


def chat_secrets(messages: Sequence[Message]) -> KnownSecrets:
    """Collect a chat's secrets, so that they are also hidden where they stand bare."""
    answers = (
        secret
        for before, message in pairwise(messages)
        if (before.role, message.role) == ("assistant", "user")
        for secret in secrets_in_answer(before.text, message.text)
    )
    return KnownSecrets(secret_spans, (message.text for message in messages), answers)


def tidied(text: str, spans: list[Span]) -> list[Span]:
    """Leave out the marks around each secret, and whatever only stands in for one."""
    found = []
    for start, end in set(spans):
        whole = text[start:end]
        value = whole.strip(" \t\r\n.,;'\"`()“”„‘’「」«»。")
        if value and not value.startswith(MASK[:-1]) and not is_reference(value):
            start += whole.index(value)
            found.append((start, start + len(value)))
    return sorted(found)


def fits(value: str, kind: Kind) -> bool:
    """Whether one token has the form of this kind of secret, and not that of a word."""
    if is_measure(value) or is_description(value) or re.search(r"://|\w@\w+\.[a-z]|\w[(\[]", value):
        return False
    digits, has_symbol = sum(map(str.isdigit, value)), bool(re.search(r"\w[!@#$%^*]+\w", value))
    if value.isdigit():
        return kind != "hint" and digits >= {"password": 4, "number": 3, "key": 8}[kind]
    if kind == "hint":
        is_made_up = re.search("[a-z]{3}", value) and not re.search(r"\d\.\d|/|^\d+-", value)
        return bool(is_made_up) and len(value) >= 8 and (digits >= 2 or has_symbol)
    return len(value) >= (6 if kind == "key" else 4) and (digits > 0 or has_symbol)


def _values_of(name: Name, text: str) -> Iterator[Span]:
    before, limit = max(name.start - 100, 0), name.end + REACH
    link = _ASSIGNS.match(text, name.end, limit)
    is_assigned = link is not None
    link = link or _SAYS.match(text, name.end, limit)
    if not link and _CHANGED.search(text, before, name.start):
        link = _TO.match(text, name.end, limit)
    if link and (end := _value_end(text, link.end(), name, is_assigned=is_assigned)):
        yield link.end(), end
    elif name.kind != "hint" and (end := _end_of_next_token(text, name)):
        yield name.end, end
    earlier = _BEFORE_ITS_NAME.search(text, before, name.start)
    if earlier and _ENDS_A_NAME.match(text, name.end) and fits(earlier["value"], name.kind):
        yield earlier.span("value")


def _end_of_next_token(text: str, name: Name) -> int:
    """Return the end of a value that follows its name with no verb, as in "PIN 4821", or 0."""
    at = name.end
    if text.startswith(" ", at):
        at += 1
    elif text[at - 1].isascii():
        return 0
    if text[name.start : at] == "PASSWORD " and (quoted := QUOTED.match(text, at)):  # It is SQL.
        return quoted.end()
    return _token_end(text, at, name.kind)


def _value_end(text: str, at: int, name: Name, *, is_assigned: bool) -> int:
    """Return the end of the secret that starts here, or 0 if none does."""
    # Programs write DB_PASS=tiger and "api_key": "tiger". People write "Secret: use cold butter".
    is_setting = is_assigned and name.kind != "hint" and text[name.end] in "=\"'"
    if quoted := QUOTED.match(text, at):
        inner = quoted[0][1:-1]
        is_free = name.kind == "password" or (is_setting and " " not in inner)
        is_secret = fits(inner, name.kind) or (is_free and not is_ordinary(inner))
        return quoted.end() if is_secret else 0
    if end := _token_end(text, at, name.kind):
        return end
    words = _WORDS.match(text, at, at + REACH)
    if not words or not (name.kind == "password" or is_setting):
        return 0
    if text[at - 1] == "=":
        first = words[0].split()[0]
        is_code = text[at + len(first) : at + len(first) + 1] in (*"_.([)",)
        return 0 if is_code or is_ordinary(first) else at + len(first)
    is_whole = "=" not in text[name.end : at] and CLAUSE_END.match(text, words.end())
    return words.end() if is_whole and _is_passphrase(words[0].split()) else 0


def _token_end(text: str, at: int, kind: Kind) -> int:
    digits = _DIGITS.match(text, at, at + REACH)
    if digits and _COUNTS.match(text, digits.end()):
        return 0
    token = _TOKEN.match(text, at, at + REACH)
    value = token[0].rstrip(".,;:)}]?\"'") if token else ""
    if digits and len(digits[0]) >= len(value):
        is_secret = not is_measure(digits[0]) and fits(re.sub("[ -]", "", digits[0]), kind)
        return digits.end() if is_secret else 0
    return at + len(value) if fits(value, kind) else 0


def _is_passphrase(words: Sequence[str]) -> bool:
    """One word must be no description. Of more, as in "correct horse battery", one may be."""
    described = sum(map(is_description, words))
    if len(words) < 3:
        return bool(words) and not described
    return (
        described <= len(words) // 3
        and not any(len(word) < 3 for word in words)
        and ("the" not in words)
    )


def _is_plainly_a_key(word: str) -> bool:
    """A commit's hash or a UUID is random too, but its letters are all of one case."""
    return (
        is_random(word) and not (word.islower() or word.isupper()) and bool(re.search(r"\d", word))
    )
