"""Sentences and words, in spaced scripts and in Chinese and Japanese."""

import re
from collections.abc import Iterator

Range = tuple[int, int]
"""The start and the end of a part of a text."""

CJK = r"\u3040-\u30ff\u3400-\u9fff"

STOP_WORDS = frozenset(
    re.findall(
        r"\S+",
        """a about above after again all also am an and any are as at be because been before being
        between both but by can could did do does doing done down during each else even ever few for
        from get go going good got great had has have having he hello her here hers hey hi him his
        how i if in into is it its just know let like ll lot make many may me might more most much
        must my need no nor not now of off oh ok okay on once one only or other our ours out over
        own please re really s same shall she should so some such sure t than thank thanks that the
        their them then there these they thing things this those through to too under until up us
        ve very want was way we well were what when where which while who whom why will with would
        wow yeah yes yet you your yours d m don""",
    )
)

# A fence opens at the start or the end of a line. It closes at the end of one, or not at all.
FENCE = re.compile(
    r"(?:^[ \t]*|(?=```[\w+#-]*\r?\n))(?P<fence>`{3,}+|~{3,}+)(?P<label>[^`\n]*)(?:\n|\Z)"
    r"(?P<code>.*?)(?:(?:(?<![`~])(?P=fence)[`~]*+[ \t\r]*$|^[ \t]*(?P=fence)(?![`~\w]))|\Z)"
    r"|```(?P<line>[^`\n]+)```",
    re.M | re.S,
)
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!^\d\.)(?<!\b[MD]r\.)(?<!\b(?:Ms|St|vs)\.)(?<!\b(?:e\.g|i\.e|Mrs)\.)"
    r"[ \t]+|(?<=[。！？；])|\n",
    re.M,
)
_WORD = re.compile(rf"[{CJK}]+|\d+(?:[.,:]\d+)+|[^\W{CJK}]+")
# This matches control characters, bidirectional overrides and halves of surrogate pairs.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_IS_CJK = re.compile(f"[{CJK}]")


def without_code(text: str, instead: str = "") -> str:
    return FENCE.sub(f"\n{instead}\n", text)


def sentences(text: str) -> list[str]:
    """Return the text's sentences, each an exact slice of it. A line break also ends a sentence."""
    return [stripped for part in _SENTENCE_END.split(text) if (stripped := part.strip())]


def sentence_ranges(text: str) -> Iterator[Range]:
    """Yield the start and the end of each of the text's `sentences`."""
    end = 0
    for sentence in sentences(text):
        start = text.index(sentence, end)
        end = start + len(sentence)
        yield start, end


def occurrence_ends(phrase: str, text: str) -> list[int]:
    """Return the end of each whole occurrence. "42" is not in "1425", nor "3" in "3.5"."""
    if phrase not in text:  # This spares compiling a pattern.
        return []
    whole = rf"(?<![A-Za-z\d])(?<!\d[.,]){re.escape(phrase)}(?![A-Za-z\d]|[.,]\d)"
    return [match.end() for match in re.finditer(whole, text)]


def words(text: str) -> list[str]:
    """Return words and numbers as written. Unspaced scripts give overlapping character pairs."""
    tokens: list[str] = []
    for word in _WORD.findall(text):
        if _IS_CJK.match(word):
            tokens += (word[i : i + 2] for i in range(max(len(word) - 1, 1)))
        else:
            tokens.append(word)
    return tokens


def names_and_numbers(text: str) -> set[str]:
    """Return in lower case the words with a digit, or a capital that opens no sentence."""
    return {
        word.casefold()
        for sentence in sentences(text)
        for index, word in enumerate(words(sentence))
        if any(c.isdigit() or c.isupper() for c in (word if index else word[0].lower() + word[1:]))
    } - STOP_WORDS


def shorten(text: str, width: int) -> str:
    """Return the start of the text on one line, in at most `width` characters."""
    line = " ".join(text[: width * 8].split())
    return line if len(line) <= width else line[: width - 1].rstrip() + "…"


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """Return the text with control characters made visible, so a terminal cannot act on them."""

    def picture(match: re.Match[str]) -> str:
        return chr(0x2400 + ord(match[0])) if match[0] < " " else "\ufffd"

    return _UNPRINTABLE.sub(picture, text.replace("\r\n", "\n"))


def storable(text: str) -> str:
    """Replace any half of a surrogate pair, which JSON can hold but UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()
