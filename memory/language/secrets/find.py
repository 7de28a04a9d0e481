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
"""This is part of the keys of cached rows. Raise it when the same text would give other secrets."""
REACH = 240
"""A secret must end within this many characters of its name."""
LONGEST_ANSWER, LONGEST_REQUEST = 80, 400

_QUOTED = re.compile(
    r""""[^"\n]{1,200}"|'[^'\n]{1,200}'|`[^`\n]{1,200}`|[“„「«‘][^”“」»’\n]{1,200}[”“」»’]"""
)
_ASSIGNS = re.compile(r"""['"\]*]{0,2} {0,9}(?::=|=>|->|[:=：](?!=))[*]{0,2}[ \t]{0,20}""")
# In "the password reset is due", the name only qualifies another noun. So whatever stands between
# the name and its verb must open as an aside does, like "for the portal" or ", by the way,".
_LINKING_VERB = re.compile(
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
_COUNTED_UNIT = re.compile(r" (?:char|digit|bit|byte|token|time|day|hour|minute|second|user)", re.I)
_WORDS = re.compile(r"[a-z][a-z-]{2,}(?: (?!and |but )[a-z-]+){0,23}", re.I)
_CLAUSE_END = re.compile(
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
    return trimmed_spans(text, [*named, *random, *formatted_secrets(text)])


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
    secrets = [word for word in words if any(could_be_secret(word, kind) for kind in kinds)]
    if not secrets and "password" in kinds and _is_passphrase(words):
        return [answer.strip(" .!\n")]
    return secrets


def chat_secrets(messages: Sequence[Message]) -> KnownSecrets:
    """Collect a chat's secrets, so that they are also hidden where nothing names them."""
    answers = (
        secret
        for before, message in pairwise(messages)
        if (before.role, message.role) == ("assistant", "user")
        for secret in secrets_in_answer(before.text, message.text)
    )
    return KnownSecrets(secret_spans, (message.text for message in messages), answers)


def trimmed_spans(text: str, spans: list[Span]) -> list[Span]:
    """Trim quotes and punctuation from each span, and drop placeholders such as $DB_PASSWORD."""
    trimmed = []
    for start, end in set(spans):
        whole = text[start:end]
        value = whole.strip(" \t\r\n.,;'\"`()“”„‘’「」«»。")
        if value and not value.startswith(MASK[:-1]) and not is_reference(value):
            start += whole.index(value)
            trimmed.append((start, start + len(value)))
    return sorted(trimmed)


def could_be_secret(value: str, kind: Kind) -> bool:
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
    """Yield the spans of the values that the text gives for a name, after it or before it."""
    before, limit = max(name.start - 100, 0), name.end + REACH
    link = _ASSIGNS.match(text, name.end, limit)
    is_assigned = link is not None
    link = link or _LINKING_VERB.match(text, name.end, limit)
    if not link and _CHANGED.search(text, before, name.start):
        link = _TO.match(text, name.end, limit)
    if link and (end := _value_end(text, link.end(), name, is_assigned=is_assigned)):
        yield link.end(), end
    elif name.kind != "hint" and (end := _end_of_next_token(text, name)):
        yield name.end, end
    earlier = _BEFORE_ITS_NAME.search(text, before, name.start)
    if (
        earlier
        and _ENDS_A_NAME.match(text, name.end)
        and could_be_secret(earlier["value"], name.kind)
    ):
        yield earlier.span("value")


def _end_of_next_token(text: str, name: Name) -> int:
    """Return the end of a value that follows its name with no verb, as in "PIN 4821", or 0."""
    start = name.end
    if text.startswith(" ", start):
        start += 1
    elif text[start - 1].isascii():
        return 0
    # SQL sets a password with PASSWORD 'tiger'.
    if text[name.start : start] == "PASSWORD " and (quoted := _QUOTED.match(text, start)):
        return quoted.end()
    return _token_end(text, start, name.kind)


def _value_end(text: str, start: int, name: Name, *, is_assigned: bool) -> int:
    """Return the end of the secret that begins at `start`, or 0 if none does."""
    # Programs write DB_PASS=tiger and "api_key": "tiger". People write "Secret: use cold butter".
    is_setting = is_assigned and name.kind != "hint" and text[name.end] in "=\"'"
    if quoted := _QUOTED.match(text, start):
        inner = quoted[0][1:-1]
        may_be_any_word = name.kind == "password" or (is_setting and " " not in inner)
        if could_be_secret(inner, name.kind) or (may_be_any_word and not is_ordinary(inner)):
            return quoted.end()
        return 0
    if end := _token_end(text, start, name.kind):
        return end
    words = _WORDS.match(text, start, start + REACH)
    if not words or not (name.kind == "password" or is_setting):
        return 0
    if text[start - 1] == "=":
        first = words[0].split()[0]
        is_code = text[start + len(first) : start + len(first) + 1] in tuple("_.([)")
        return 0 if is_code or is_ordinary(first) else start + len(first)
    is_whole_clause = "=" not in text[name.end : start] and _CLAUSE_END.match(text, words.end())
    return words.end() if is_whole_clause and _is_passphrase(words[0].split()) else 0


def _token_end(text: str, start: int, kind: Kind) -> int:
    """Return the end of the token or digit groups at `start` if they may be a secret, or 0."""
    digits = _DIGITS.match(text, start, start + REACH)
    if digits and _COUNTED_UNIT.match(text, digits.end()):
        return 0
    token = _TOKEN.match(text, start, start + REACH)
    value = token[0].rstrip(".,;:)}]?\"'") if token else ""
    if digits and len(digits[0]) >= len(value):
        number = re.sub("[ -]", "", digits[0])
        is_secret = not is_measure(digits[0]) and could_be_secret(number, kind)
        return digits.end() if is_secret else 0
    return start + len(value) if could_be_secret(value, kind) else 0


def _is_passphrase(words: Sequence[str]) -> bool:
    """Whether the words give a password, as "correct horse battery" does, or only describe one.

    Up to a third of a passphrase's words may be descriptions, such as "correct".
    """
    descriptions = sum(map(is_description, words))
    if len(words) < 3:
        return bool(words) and not descriptions
    return (
        descriptions <= len(words) // 3
        and not any(len(word) < 3 for word in words)
        and "the" not in words
    )


def _is_plainly_a_key(word: str) -> bool:
    """Whether a word is random, with digits and both cases. A hash or a UUID has only one case."""
    return (
        is_random(word) and not (word.islower() or word.isupper()) and bool(re.search(r"\d", word))
    )
