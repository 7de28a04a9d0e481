"""Cuts a message into segments, which are the units that `auto` ranks and recalls."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from ctxchat.memory.core.prompt import Runs, join_runs
from ctxchat.memory.language.text import FENCE, sentence_ranges
from ctxchat.memory.search.chunks import CHUNK_BYTES, both_ends, chunks
from ctxchat.memory.sql.find import find_code

Form = Literal["sentence", "heading", "item", "code"]

SEGMENTS_VERSION = 1
"""It is part of the key of stored vectors. Raise it when a text would give other segments."""
SHORTEST_BYTES = 30
"""A shorter sentence, such as "Yes, twice.", says too little alone, and joins the next one."""
LONGEST_BLOCK = 1500
"""A log or other fenced text with more characters is recalled line by line. Code never is."""

_INDENTED = re.compile(
    r"^(?![-*+•\d\s]).*[:{(\[]\n(?:(?: {4}|\t)[ \t]*(?![-*+•\s]|\d+\.).*\n?)+", re.M
)
_LINE = re.compile(r"\S(?:.*\S)?")
_RULER = re.compile(r"[-|:=*_`~ ]{3,}")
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
    def is_row(self) -> bool:
        return self.text.startswith("|")

    @property
    def introduces(self) -> bool:
        """Whether the segments that this one leads in are part of what it says."""
        return self.form in ("heading", "item") or self.text.rstrip("*").endswith((":", "："))


@lru_cache(maxsize=4096)
def segments(text: str) -> tuple[Segment, ...]:
    """Return the text's segments in order. Only white space and rulers lie between them."""
    outline = _Outline()
    for start, end, form in _parts(text):
        gap = text[outline.segments[-1].end if outline.segments else 0 : start]
        outline.add(Segment(text[start:end], start, form), gap)
    return tuple(outline.segments)


class _Outline:
    """Gives each segment its lead-in and its ordinal, from the segments before it."""

    def __init__(self) -> None:
        self.segments: list[Segment] = []
        self._heading: int | None = None
        self._prose: int | None = None
        self._open_items: list[tuple[int, int]] = []
        """The indent and the index of the latest item, after those of the items above it."""
        self._numbered: dict[int, int] = {}
        """By its number, the index of the latest item that has it."""

    def add(self, segment: Segment, gap: str) -> None:
        """`gap` is the text between the last segment and this one."""
        index, indent = len(self.segments), len(gap.rpartition("\n")[2])
        match = _NUMBERED.match(segment.text) if segment.form != "code" else None
        ordinal = (_NUMERALS.get(match[1]) or int(match[1])) if match else 0
        is_under_item = self._open_items and (indent or gap.count("\n") < 2)
        if segment.form == "item":
            lead_in, ordinal = self._place_item(segment, indent, ordinal)
        elif segment.form != "heading" and is_under_item:
            lead_in = self._open_items[-1][1]
        else:
            self._open_items = []
            lead_in = {"heading": None, "sentence": self._heading}.get(segment.form, self._prose)
            self._prose = self._prose if segment.form == "code" else index
            self._heading = index if segment.form == "heading" else self._heading
        self.segments.append(segment._replace(lead_in=lead_in, ordinal=ordinal))

    def _place_item(self, item: Segment, indent: int, number: int) -> tuple[int | None, int]:
        """Return the item's lead-in and its ordinal. A table's rows are led in by its header."""
        sibling = None
        while self._open_items and self._open_items[-1][0] >= indent:
            sibling = self._open_items.pop()[1]
        parent = self._open_items[-1][1] if self._open_items else self._prose
        # A numbered list goes on after a paragraph between its items.
        sibling = self._numbered.get(number - 1, sibling) if number > 1 else sibling
        self._open_items.append((indent, len(self.segments)))
        self._numbered[number] = len(self.segments)
        if sibling is None or number == 1:
            return parent, 0 if item.is_row else 1
        before = self.segments[sibling]
        if item.is_row and before.is_row and not before.ordinal:
            return sibling, 1
        return before.lead_in, number or before.ordinal + 1


def embedded_segments(text: str) -> list[str]:
    return [segment.text for segment in both_ends(segments(text))] or [text]


def has_list(text: str) -> bool:
    """Whether the text has numbered options, or a list."""
    return sum(bool(_ITEM.match(line) or _NUMBERED.match(line)) for line in _LINE.findall(text)) > 1


def _parts(text: str) -> Iterator[tuple[int, int, Form]]:
    """Yield the start, the end and the form of each segment."""
    position = 0
    for first, last in [*_code_ranges(text), (len(text),) * 2]:
        for line in _LINE.finditer(text, position, first):
            yield from ((line.start() + a, line.start() + b, f) for a, b, f in _line_parts(line[0]))
        if code := text[first:last].strip():
            start = text.index(code, first)
            yield start, start + len(code), "code"
        position = last


def _code_ranges(text: str) -> Runs:
    """Return what must not be cut: code with the rest of its lines, short fences, indented runs."""
    ranges = [block.span() for pattern in (FENCE, _INDENTED) for block in pattern.finditer(text)]
    ranges = [(start, end) for start, end in ranges if end - start <= LONGEST_BLOCK]
    for start, end in (code.frame for code in find_code(text)):
        before = text[max(start - CHUNK_BYTES, 0) : start].rpartition("\n")[2]
        after = text[end : end + CHUNK_BYTES].partition("\n")[0]
        extra = [len(words) if len(words) < CHUNK_BYTES else 0 for words in (before, after)]
        ranges.append((start - extra[0], end + extra[1]))
    return join_runs(ranges, gap=0)


def _line_parts(line: str) -> Iterator[tuple[int, int, Form]]:
    if _RULER.fullmatch(line):
        return
    is_item = bool(_ITEM.match(line))
    if _HEADING.fullmatch(line):
        yield 0, len(line), "heading"
    elif is_item and len(line.encode()) <= CHUNK_BYTES:
        yield 0, len(line), "item"
    else:
        for start, end in _sentences(line):
            yield start, end, "item" if is_item and not start else "sentence"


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
