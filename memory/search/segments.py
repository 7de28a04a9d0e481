"""Cuts a message into segments, which are the units that `auto` ranks and recalls."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from ctxchat.memory.language.text import sentence_ranges
from ctxchat.memory.search.chunks import CHUNK_BYTES, both_ends, chunks
from ctxchat.memory.sql.find import find_code

Form = Literal["sentence", "heading", "item", "code"]

SEGMENTS_VERSION = 1
"""It is part of the key of stored vectors. Raise it when a text would give other segments."""
SHORTEST_BYTES = 30
"""A shorter sentence, such as "Yes, twice.", says too little alone, and joins the next one."""

_LINE = re.compile(r"\S(?:.*\S)?")
_RULER = re.compile(r"[-|:=*_ ]{3,}")
_ITEM = re.compile(r"(?:[-*+•|]|\d{1,3}[.)])[ \t]|\d{1,3}、|\*\*\d{1,3}[.)]")
_HEADING = re.compile(r"#{1,6} .{1,120}|\*\*[^*]{1,120}\*\*[:：]?")
_NUMBERED = re.compile(
    r"[#* ]*(?:[^\W\d]{1,12} ?)?(\d{1,3}|\b[A-F]|[一二三四五六])[.):：、*] ?(?!\d)"
)
_NUMERALS = {numeral: n for row in ("ABCDEF", "一二三四五六") for n, numeral in enumerate(row, 1)}


class Segment(NamedTuple):
    """A sentence, a heading, an item of a list or row of a table, or a whole piece of code."""

    text: str
    start: int
    form: Form
    lead_in: int | None = None
    """The index of the segment that introduces this one: a heading, or what stands above a list."""
    ordinal: int = 0
    """Which of several options or items this is, from 1, or else 0."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def introduces(self) -> bool:
        """Whether the segment says little without those that it leads in."""
        return self.form == "heading" or self.text.rstrip("*").endswith((":", "：", "|"))


@lru_cache(maxsize=4096)
def segments(text: str) -> tuple[Segment, ...]:
    """Return the text's segments in order. Only white space and rulers lie between them."""
    found, items = list[Segment](), Counter[int | None]()
    heading = prose = header = None
    for start, end, form in _parts(text):
        words = text[start:end]
        lead_in = {"heading": None, "sentence": heading}.get(form, prose)
        is_row = words.startswith("|")
        header = (len(found) if header is None else header) if is_row else None
        if is_row and header != len(found):
            lead_in = header
        items[lead_in] += form == "item"
        if form != "code" and (numbered := _NUMBERED.match(words)):
            ordinal = _NUMERALS.get(numbered[1]) or int(numbered[1])
        else:
            ordinal = items[lead_in] if form == "item" and not is_row else 0
        if form in ("heading", "sentence"):
            prose = len(found)
            heading = prose if form == "heading" else heading
        found.append(Segment(words, start, form, lead_in, ordinal))
    return tuple(found)


def embedded_segments(text: str) -> list[str]:
    return [segment.text for segment in both_ends(segments(text))] or [text]


def has_list(text: str) -> bool:
    """Whether the text has numbered options, or a list."""
    return sum(bool(_ITEM.match(line) or _NUMBERED.match(line)) for line in _LINE.findall(text)) > 1


def _parts(text: str) -> Iterator[tuple[int, int, Form]]:
    """Yield the start, the end and the form of each segment."""
    position = 0
    for first, last in [*sorted({code.frame for code in find_code(text)}), (len(text),) * 2]:
        for line in _LINE.finditer(text, position, max(first, position)):
            form: Form = "item" if _ITEM.match(line[0]) else "sentence"
            if _RULER.fullmatch(line[0]):
                continue
            if _HEADING.fullmatch(line[0]):
                yield *line.span(), "heading"
            elif form == "item" and len(line[0].encode()) <= CHUNK_BYTES:
                yield *line.span(), form
            else:
                for start, end in _sentences(line[0]):
                    yield line.start() + start, line.start() + end, form
        if position <= first < last:
            yield last - len(text[first:last].lstrip()), last, "code"
            position = last


def _sentences(line: str) -> Iterator[tuple[int, int]]:
    """Yield the line's sentences, with short ones joined and overlong ones cut."""
    joined: list[tuple[int, int]] = []
    for start, end in sentence_ranges(line):
        before = line[slice(*joined[-1])] if joined else ""
        is_inside_code = before.count("`") % 2 == 1 and len(before) < CHUNK_BYTES
        if joined and (len(before.encode()) < SHORTEST_BYTES or is_inside_code):
            start = joined.pop()[0]
        joined.append((start, end))
    for start, end in joined:
        for chunk in chunks(line[start:end]):
            if words := _LINE.search(chunk):
                yield start + words.start(), start + words.end()
            start += len(chunk)
