"""Finds whatever could be the value in a sentence that has a word for a secret.

No grammar is read, because every language has endless ways to link a name to its value. Innocent
words of such a sentence are hidden too.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path

import regex

from ctxchat.memory.language.secrets.find import LONGEST_ANSWER, LONGEST_REQUEST, secret_spans
from ctxchat.memory.language.secrets.formats import Span
from ctxchat.memory.language.secrets.names import Kind, is_ordinary
from ctxchat.memory.language.secrets.tokens import is_measure, is_numbered, is_reference
from ctxchat.memory.language.secrets.words import secret_words
from ctxchat.memory.language.text import CJK

SHORT_SENTENCE = 40
"""A sentence this short, such as "It is tiger now.", may continue the one before it."""

# A full stop after the number of an item, as in "1. cactus 2. donkey", ends nothing.
_SENTENCE_END = re.compile(r"(?:(?<!\b\d)(?<!\b\d\d)\.|[!?؟।])(?=\s)|[。！？\n]")
_UNSPACED = rf"{CJK}\p{{Thai}}"
_LETTER = rf"[[\w\p{{M}}]--[{_UNSPACED}\p{{Hangul}}]]"
_TOKEN = regex.compile(
    r"""(?P<quoted>(?<!\w)(?:"[^"\n]{1,80}"|'[^'\n]{1,80}')(?!\w)"""
    r"""|[“„「«][^”“」»\n]{1,80}[”“」»])"""
    rf"|(?P<unspaced>[{_UNSPACED}]++)|\p{{Hangul}}++"
    r"|\d{2,6}(?: \d{2,6}){1,7}(?![\w.,:]\w)"
    rf"|[$€£#@]?{_LETTER}++"
    rf"(?:(?:[!@#$%^&*+./'’-]{{1,3}}|(?<=\d)[,:](?=\d)){_LETTER}++)*+[!#$%*]?",
    regex.V1,
)
_CODE_NAME = re.compile(r"[a-z]{1,40}(?:_[a-z\d]{1,40}){1,9}|[A-Z]{1,40}(?:_[A-Z\d]{1,40}){1,9}")
_COUNTED = re.compile(
    r" ?(?:[%年月日元个位次]"
    r"|(?:char|digit|bit|token|time|day|user|line|word|point|yen|euro|dollar))"
)
_LABEL = re.compile(r"([A-Za-z]{1,20})(?: is|:|,)? \Z")
# Even everyday words are taken for the password if they are all that follows its name on the line.
_REST_OF_LINE = re.compile(
    r"(?: is |: )(password|secret)\.?$|: (\w{1,20}(?: \w{1,20}){1,3})$", re.M
)


def values_near_names(text: str) -> Iterator[Span]:
    """Yield the possible values in each sentence that names a secret, and in its direct answer."""
    if not (names := list(secret_words(text))):
        return
    sentences = _sentences(text)
    starts = [start for start, _ in sentences]
    kinds: dict[int, set[Kind]] = defaultdict(set)
    for name in names:
        index = bisect_right(starts, name.start) - 1
        kinds[index].add(name.kind)
        if index + 1 < len(sentences) and _is_continued(text, *sentences[index : index + 2]):
            kinds[index + 1].add(name.kind)
        if name.kind == "password" and (rest := _REST_OF_LINE.match(text, name.end)):
            yield rest.span(rest.lastindex or 0)
    name_positions = {position for name in names for position in range(name.start, name.end)}
    for index, sentence_kinds in kinds.items():
        yield from _values(text, sentences[index], sentence_kinds, name_positions)


def answered_secrets(request: str, answer: str) -> list[str]:
    """Return the possible values in the answer to a message that names a secret."""
    request = request[-LONGEST_REQUEST:]
    sentences = _sentences(answer[: 2 * LONGEST_ANSWER + 1])
    if not sentences or (secret_spans(request) and not awaits_answer(request)):
        return []
    # Of a long reply, only a short first sentence is the direct answer.
    end = len(answer) if len(answer) <= 2 * LONGEST_ANSWER else sentences[0][1]
    if end < len(answer) and end > LONGEST_ANSWER:
        return []
    kinds = {name.kind for name in secret_words(request)}
    name_positions = {
        position for name in secret_words(answer[:end]) for position in range(name.start, name.end)
    }
    return [answer[slice(*span)] for span in _values(answer, (0, end), kinds, name_positions)]


def awaits_answer(text: str) -> bool:
    """Whether the text ends in a question mark or a colon."""
    return text.rstrip().endswith(tuple("?？؟:："))


def _sentences(text: str) -> list[Span]:
    ends = [*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
    spans = zip([0, *ends], ends, strict=False)
    return [(start, end) for start, end in spans if text[start:end].strip()]


def _is_continued(text: str, sentence: Span, following: Span) -> bool:
    """Whether `following` is short enough to be the answer to `sentence`, or the rest of it."""
    start, end = following
    ending = text[max(sentence[1] - 9, sentence[0]) : sentence[1]]
    if awaits_answer(ending):
        return end - start <= LONGEST_ANSWER
    if end - start > SHORT_SENTENCE:
        return False
    return len(text[start:end].split()) == 1 or "\n" not in ending


def _values(
    text: str, where: Span, kinds: Collection[Kind], name_positions: set[int]
) -> Iterator[Span]:
    """Yield the tokens within `where` that could be a secret of one of the kinds.

    `name_positions` has the index of each character that belongs to a word for a secret.
    """
    for token in _TOKEN.finditer(text, *where) if kinds else ():
        start, end = token.span()
        is_name = not name_positions.isdisjoint(range(start, end))
        if token["quoted"]:
            inside = list(_values(text, (start + 1, end - 1), kinds, name_positions))
            is_phrase = "password" in kinds and not is_name and (inside or " " in token[0])
            yield from [(start, end)] if is_phrase else inside
        elif token["unspaced"]:
            if "password" in kinds:
                yield from _unspaced_values(text, range(start, end), name_positions)
        elif not is_name and _could_be_value(text, start, end, kinds):
            yield start, end


def _could_be_value(text: str, start: int, end: int, kinds: Collection[Kind]) -> bool:
    token = text[start:end]
    if len(token) < 3 or is_reference(token) or text.startswith(("(", "[", "://"), end):
        return False
    digits = sum(map(str.isdigit, token))
    if not digits:
        is_code = text.startswith("=", end) or _CODE_NAME.fullmatch(token)
        is_value = text.endswith(("=", ": "), 0, start)
        return "password" in kinds and not _is_harmless(token) and (is_value or not is_code)
    # "4417B" has the form of a measure, but one with so many digits is seldom meant.
    if is_measure(token.rstrip("!")) and not re.fullmatch(
        r"\d{3,}[A-Z]|[\d.]{0,9}\.\d{4,9}", token
    ):
        return False
    if any(map(str.isalpha, token)):
        if "password" in kinds:
            return not re.fullmatch(r"[a-z_]{1,60}_20\d\d", token)
        is_telling = ("number" in kinds and digits >= 2) or len(token) >= 6
        return len(token) >= 4 and is_telling and not re.search("[_./]", token)
    label = _LABEL.search(text, max(start - 24, 0), start)
    if _COUNTED.match(text, end) or (label and _labels_a_number(label)):
        return False
    fewest_digits = {"number": 3, "password": 3, "key": 6, "hint": 8}
    return token[0] not in "$€£" and any(digits >= fewest_digits[kind] for kind in kinds)


def _labels_a_number(label: re.Match[str]) -> bool:
    """Whether the words before a number, such as "room " or "port is ", show that it is no secret.

    "The room is " does not, since the number after that may be the room's code.
    """
    word = label[1].lower()
    return word in ("port", "limit") or (is_numbered(word) and label[0] == f"{label[1]} ")


def _unspaced_values(text: str, run: range, name_positions: set[int]) -> Iterator[Span]:
    """Yield the text on each side of the name, less the harmless words at its ends.

    Chinese, Japanese and Thai have no spaces, so each side is taken as one value.
    """
    unnamed = "".join(" " if position in name_positions else text[position] for position in run)
    for part in re.finditer(r"\S+", unnamed):
        start, end = part.span()
        while word := _first_harmless(unnamed[start : min(start + n, end)] for n in (4, 2, 1)):
            start += len(word)
        while word := _first_harmless(unnamed[max(end - n, start) : end] for n in (4, 2, 1)):
            end -= len(word)
        if end - start >= 2:
            yield run.start + start, run.start + end


def _first_harmless(words: Iterable[str]) -> str:
    return next((word for word in words if word in _harmless_words()), "")


def _is_harmless(word: str) -> bool:
    word = re.sub("['’]s$", "", word.lower().rstrip("!*")).replace("’", "'")
    root = re.sub("(?:s|es|ed|ing)$", "", word)
    forms = (word, root, f"{root}e") if root != word else (word,)
    return any(is_ordinary(form) or form in _harmless_words() for form in forms)


@cache
def _harmless_words() -> frozenset[str]:
    lines = Path(__file__).with_name("secret_talk.txt").read_text("utf-8").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())
