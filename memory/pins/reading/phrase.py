"""A stretch of a message, tidied for matching, that can give back what was really typed."""

import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ctxchat.memory.grammar import Match, pattern

LONGEST_LINE = 500
"""The rules see no more of a line than this, because some of them are quadratic in its length."""

_SHORT_FORMS = {
    r"\bca ?n['’]?t\b|\bcannot\b": "can not",
    r"\bwo ?n['’]t\b": "will not",
    r" ?n['’]t\b|(?<=\bdo)nt\b|(?<=\bdoes)nt\b|(?<=\b(?:must|need))nt\b": " not",
    r" ?['’]m\b|(?<=\bi)m\b": " am",
    r" ?['’]re\b": " are",
    r" ?['’]ve\b": " have",
    r" ?['’]ll\b": " will",
    r" ?['’]d\b": " would",
    r"(?<=\b(?:it|s?he|who|how|that|what|t?here)) ?['’]s\b": " is",
    r"(?<=\b(?:budget|limit|deadline|name))['’]s\b": " is",
    r"(?<=\blet) ?['’]?s\b": " us",
    r"(?<=\bha(?:s|d) )2\b|(?<=\b(?:have|need|want) )2(?= (?:be|go|get|leave|arrive)\b)": "to",
    r"(?<= )n(?= )|(?<= )&(?= )": "and",
    r"(?<=\b(?:more|less) )then\b": "than",
    r"\bwanna\b": "want to",
    r"\bgonna\b": "going to",
    r"\bpl[sz]\b": "please",
    r"[ \t]{2,}|\t": " ",
    r" (?=[,.?!;](?:\s|$))|\*\*": "",
}
_SHORT_FORM = "|".join(f"({short})" for short in _SHORT_FORMS)
_LONG_FORMS = list(_SHORT_FORMS.values())
_EDGE = " \t\r\n,.;:!?-–—…。，、；：！？~～"


@dataclass(frozen=True)
class Phrase:
    """Its methods take regular expressions, which may name the grammar's rules."""

    text: str
    """With contractions spelt out and spacing evened."""
    source: str
    spans: Sequence[tuple[int, int]]
    """For each character of `text`, where it came from in `source`."""

    @classmethod
    def of(cls, source: str) -> "Phrase":
        source = "\n".join(line[:LONGEST_LINE] for line in source.split("\n"))
        text, spans, at = "", [], 0
        for match in pattern(_SHORT_FORM).finditer(source):
            long_form = _LONG_FORMS[(match.lastindex or 1) - 1]
            text += source[at : match.start()] + long_form
            spans += [(i, i + 1) for i in range(at, match.start())] + [match.span()] * len(
                long_form
            )
            at = match.end()
        return cls(text + source[at:], source, spans + [(i, i + 1) for i in range(at, len(source))])

    def __bool__(self) -> bool:
        return bool(self.text)

    def __getitem__(self, where: slice) -> "Phrase":
        return Phrase(self.text[where], self.source, self.spans[where])

    @property
    def typed(self) -> str:
        """The span of the message, without punctuation at its ends."""
        spans = self.trimmed().spans
        if not spans:
            return ""
        start, end = spans[0][0], spans[-1][1]
        if pattern(r"n['’]?t\b").match(self.source, start):  # The "n't" needs its "is".
            start = len(self.source[:start].rstrip(string.ascii_letters))
        return self.source[start:end].strip()

    def trimmed(self) -> "Phrase":
        start = len(self.text) - len(self.text.lstrip(_EDGE))
        # A sign or a dot can belong to what follows, as in "-5" and ".env".
        signed = start and self.text[start - 1] in "-." and self.text[start : start + 1].isalnum()
        return self[start - bool(signed) : len(self.text.rstrip(_EDGE))]

    def match(self, source: str) -> Match | None:
        return pattern(source).match(self.text)

    def search(self, source: str) -> Match | None:
        return pattern(source).search(self.text)

    def find_all(self, source: str) -> Iterator[Match]:
        return pattern(source).finditer(self.text)

    def group(self, match: Match, name: str | int = 0) -> "Phrase":
        return self[slice(*match.span(name))].trimmed()

    def after(self, source: str) -> "Phrase":
        """What is left when every leading match is taken off."""
        rest = self.trimmed()
        while (match := rest.match(source)) and match.end():
            rest = rest[match.end() :].trimmed()
        return rest

    def before(self, source: str) -> "Phrase":
        match = self.search(source)
        return self[: match.start()].trimmed() if match else self.trimmed()

    def split(self, source: str) -> list["Phrase"]:
        parts, at = [], 0
        for match in self.find_all(source):
            parts.append(self[at : match.start()].trimmed())
            at = match.end()
        return [part for part in (*parts, self[at:].trimmed()) if part]
