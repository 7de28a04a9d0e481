"""Shortens a text so that each piece of code in it is whole, or named and left out."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from ctxchat.memory.assembly.room import Room
from ctxchat.memory.core.prompt import join_runs
from ctxchat.memory.sql.find import Code, find_code

Range = tuple[int, int]


def cut(text: str, kept: Iterable[Range], gap: Callable[[str], str]) -> str:
    """The kept ranges, less any code that they only partly cover.

    `gap` gives the mark for a gap, from a few words on the code that was in it, if any.
    """
    codes, ranges = find_code(text), list[Range]()
    for start, final in join_runs((start, end - 1) for start, end in kept):
        end = final + 1
        for first, last in (code.frame for code in codes):
            start, end = (
                (last if first < start < last else start),
                (first if first < end < last else end),
            )
        ranges += [(start, end)] * (start < end)
    pieces = []
    for (_, after), (start, end) in pairwise([(0, 0), *ranges, (len(text), len(text))]):
        if after < start:
            pieces.append(gap(_named([code for code in codes if after <= code.start < start])))
        pieces.append(text[start:end])
    return "".join(pieces)


def code_that_fits(text: str, codes: Iterable[Code], room: Room) -> list[Range]:
    """Return the ranges of the pieces of code that fit the room together, in order."""
    return [code.frame for code in codes if room.take(text[slice(*code.frame)], gap=0)]


def _named(codes: Sequence[Code]) -> str:
    if len(codes) > 1:
        return f"{len(codes)} pieces of code"
    return "".join(code.about[:40] for code in codes)
