"""Sums of money, times, dates and counts, with the words that bound them."""

import math
import re
from dataclasses import dataclass

from ctxchat.memory.language.grammar import Match, pattern
from ctxchat.memory.language.lexicon import singular, tag
from ctxchat.memory.language.text import STOP_WORDS

LONGEST_BOUND = 60
"""How many characters before an amount are searched for a bound such as "no more than"."""
_SCALES = {"k": 1e3, "千": 1e3, "万": 1e4, "m": 1e6, "million": 1e6}


@dataclass(frozen=True)
class Amount:
    start: int
    end: int
    """`start:end` spans the whole amount with its bound and rate, as in "under $90 a night"."""
    figure: str
    """The number with its unit."""
    slot: str
    """What is measured: `money`, `date`, `time`, a count's unit, or `number` if it has no unit."""
    bounded: bool


def find_amounts(text: str) -> list[Amount]:
    amounts: list[Amount] = []
    cursor = 0
    while match := pattern("<amount>").search(text, cursor):
        start = match.start()
        slot, end = _slot_and_end(match)
        figure = text[start:end]
        before = pattern("<bound_before>").search(text, max(cursor, start - LONGEST_BOUND), start)
        if after := pattern("<or_less>|<or_more>").match(text, end):
            end = after.end()
        if rate := pattern("<rate>").match(text, end):
            end = rate.end()
        if not _is_a_pronoun(figure, text[max(start - LONGEST_BOUND, 0) : start]):
            start = before.start() if before else start
            amounts.append(Amount(start, end, figure, slot, bool(before or after)))
        cursor = end
    return amounts


def number_in(text: str) -> float | None:
    """Return the text's first number in digits, or None if there is none or it is ambiguous.

    A comma or a point before exactly three digits groups thousands.
    """
    shape = r"(\d+(?:[.,]\d{3}(?!\d))*)(?:[.,](\d+))? ?(k\b|m\b|million|[万千])?"
    match = re.search(shape, text.lower())
    if not match or re.match(r"0[.,]\d{3}|\d+\.\d{3}(?![.,\d])", match[0]):
        return None  # The point in "1.200" could mark thousands or decimals.
    whole, decimals, scale = match.groups()
    return float(f"{re.sub('[.,]', '', whole)}.{decimals or 0}") * _SCALES.get(scale, 1)


def allowed_range(text: str) -> tuple[float, float]:
    """Return the lowest and the highest number that "under 50", "4分以上" or "50-100" allows.

    A text with no number gives an empty range, whose low end is above its high end.
    """
    parts = re.split(r"(?<=\S) ?[-–~到至] ?(?=\D?\d)", text)
    if not (numbers := [n for n in map(number_in, parts) if n is not None]):
        return math.inf, -math.inf
    if pattern("(?<![a-z])<at_most>(?![a-z])|<or_less>").search(text):
        return 0, numbers[-1]
    if pattern("(?<![a-z])<at_least>(?![a-z])|<or_more>").search(text):
        return numbers[0], math.inf
    return numbers[0], numbers[-1]


def currency_of(text: str) -> str | None:
    match = pattern("<which_currency>").search(text)
    return match.lastgroup if match else None


def rate_of(text: str) -> str:
    """Return what an amount is counted per, such as "night" for "$90 a night", or ""."""
    match = pattern(r"(?:\b(?:per|an?|each) |/)(\w+)$").search(text)
    return singular(match[1]) if match else ""


def _slot_and_end(match: Match) -> tuple[str, int]:
    """Return what an amount measures and where it ends. A word that is no noun is not its unit."""
    if not match["count"]:
        return str(match.lastgroup), match.end()
    unit = (match["unit"] or "").lower()
    number = match.string[match.start() : match.start("unit")] if unit else match[0]
    if number.endswith((" ", "-")) and (unit in STOP_WORDS or not tag(unit).startswith("NN")):
        return "number", match.start() + len(number.rstrip(" -"))
    unit = singular(unit)
    if unit == "night":  # The same stay can be counted in days or in nights.
        return "day", match.end()
    return unit.removeprefix("个") if unit else "number", match.end()


def _is_a_pronoun(figure: str, before: str) -> bool:
    """The "one" of "that one" or "find one" counts nothing, unlike that of "a table for one"."""
    if figure.lower().split()[0] != "one":
        return False
    is_alone = figure.lower() == "one" and not before.lower().endswith("for ")
    return is_alone or bool(pattern("<points_at_one>").search(before))
