"""Shortens a text so that each piece of code in it is whole, or named and left out."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from ctxchat.memory.assembly.room import Room
from ctxchat.memory.core.prompt import join_runs
from ctxchat.memory.language.text import Range
from ctxchat.memory.sql.find import Code, find_code


def cut(text: str, kept: Iterable[Range], gap: Callable[[str], str]) -> str:
    """Return the `kept` ranges of the text, less any code that they only partly cover.

    `gap` returns the mark for a gap. It is given a few words on the code that was lost, or "".
    """
    codes = find_code(text)
    ranges: list[Range] = []
    for start, last in join_runs((start, end - 1) for start, end in kept):
        end = last + 1
        for code_start, code_end in (code.frame for code in codes):
            if code_start < start < code_end:
                start = code_end
            if code_start < end < code_end:
                end = code_start
        if start < end:
            ranges.append((start, end))
    pieces = []
    for (_, previous_end), (start, end) in pairwise([(0, 0), *ranges, (len(text), len(text))]):
        if previous_end < start:
            lost = [code for code in codes if previous_end <= code.start < start]
            pieces.append(gap(_describe(lost)))
        pieces.append(text[start:end])
    return "".join(pieces)


def code_that_fits(text: str, codes: Iterable[Code], room: Room) -> list[Range]:
    """Return the ranges of the pieces of code that fit the room together, in order."""
    return [code.frame for code in codes if room.take(text[slice(*code.frame)], gap=0)]


def _describe(codes: Sequence[Code]) -> str:
    if len(codes) > 1:
        return f"{len(codes)} pieces of code"
    return codes[0].about[:40] if codes else ""
