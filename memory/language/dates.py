"""The days that a text names, in English and Chinese, counted from the day it was written."""

import re
from calendar import monthrange
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from ctxchat.memory.language.grammar import Match, pattern

FRIDAY, SUNDAY = 4, 6
LOOKS_BACK = timedelta(60)
"""Said of the future, a date without a year is still in the past if it was this recent."""
NEAR = timedelta(150)

_WEEKDAYS = (("mon", "tue", "wed", "thu", "fri", "sat", "sun"), "一二三四五六日")
_NUMBERS = (
    ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    "一两三四五六七八九十",
)
_DAYS_AWAY = {"today": 0, "tomorrow": 1, "in_two": 2, "yesterday": -1, "two_ago": -2}

Period = tuple[date, date]
"""Its first and last day."""

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_NAME = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in MONTHS) + "|sept"
_MONTH, _YEAR = rf"(?P<month>{_NAME})\b\.?", r"(?P<year>(?:19|20)\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_CALENDAR = [
    re.compile(pattern, re.I | re.A)
    for pattern in (
        rf"\b{_YEAR}[-/](?P<month>\d\d?)[-/]{_DAY}",
        rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH},? (?:of )?{_YEAR}",
        # "May" and "march" are verbs too, so a month alone needs a word that makes it a time.
        rf"\b(?:in|during|since|of|last|early|late|from|until)[ -]{_MONTH}",
        rf"(?:{_YEAR}年)?(?P<month>\d\d?)月(?:(?P<day>\d\d?)[日号])?",
    )
]


class When(NamedTuple):
    """A time anchor."""

    words: str
    day: date
    is_relative: bool


def time_anchors(
    text: str, written: date, *, is_past: bool = False
) -> Iterator[tuple[Match, When]]:
    """A span of days, such as "next week", stands as its last working day."""
    for match in pattern("<when>").finditer(text):
        with suppress(ValueError, OverflowError):  # There is no such day.
            yield match, When(match[0], _day(match, written, is_past), not match["calendar"])


def undated(text: str, written: date) -> tuple[str, When | None]:
    """An action's words and its day. A deadline is cut from the words, since it can move."""
    found = None
    for match, when in time_anchors(text, written):
        lead = pattern("<due_before>").search(text, 0, match.start())
        tail = pattern("<due_after>").match(text, match.end())
        if lead or tail:
            start, end = (lead or match).start(), (tail or match).end()
            return (text[:start] + text[end:]).strip(" ,") or text, when
        found = found or (when if when.day >= written else None)
    return text, found


def day_named(text: str, today: date) -> date | None:
    """For a text that is nothing but a day."""
    text = pattern("^(?:by|on|due) ").sub("", text.strip())
    found = time_anchors(f"by {text}", today)
    return next((when.day for _, when in found if when.words.endswith(text)), None)


def periods(text: str, today: date, years: Iterable[int]) -> list[Period]:
    """The stretches of the past that a question names.

    A date without a year stands for that date in each of `years`.
    """
    found = [
        _period(match, when.day)
        for match, when in time_anchors(text, today, is_past=True)
        if when.is_relative and when.day < today
    ]
    return [*found, *_calendar_periods(text, years)]


def is_one_day(match: Match) -> bool:
    """Whether a time anchor's match names a day, and not a span such as "next week"."""
    return not any(match[span] for span in ("week", "weekend", "month", "months"))


def spelled(day: date) -> str:
    return f"{day.day} {MONTHS[day.month - 1]} {day.year}"


def spoken(day: date, today: date) -> str:
    """The year goes without saying for a day that is near."""
    return spelled(day).removesuffix(f" {day.year}" * (abs(day - today) < NEAR))


def _period(match: Match, day: date) -> Period:
    if match["week"] or match["weekend"]:
        monday = day - timedelta(day.weekday())
        return monday + timedelta(FRIDAY if match["weekend"] else 0), monday + timedelta(SUNDAY)
    if match["month"]:
        return day.replace(day=1), day
    # "Two weeks ago" is seldom meant to the day.
    slack = timedelta(15 if match["months"] else 3 if match["weeks"] else 0)
    return day - slack, day + slack


def _calendar_periods(text: str, years: Iterable[int]) -> Iterator[Period]:
    for shape in _CALENDAR:
        for match in shape.finditer(text):
            yield from _on_calendar(match.groupdict(), years)
        text = shape.sub("", text)  # "3 May 2023" must not be read again as all of May.


def _on_calendar(parts: dict[str, str], years: Iterable[int]) -> Iterator[Period]:
    named = (n for n, name in enumerate(MONTHS, 1) if name.startswith(parts["month"].title()))
    month = next(named, 0) or int(parts["month"])
    for year in [int(parts["year"])] if parts.get("year") else years:
        with suppress(ValueError):  # There is no such day.
            first, last = (parts["day"],) * 2 if parts.get("day") else (1, 0)
            last = last or monthrange(year, month)[1]
            yield date(year, month, int(first)), date(year, month, int(last))


def _day(match: Match, written: date, is_past: bool) -> date:
    shift = 1 if match["next"] else -1 if match["last"] else 0
    if match["calendar"]:
        years = range(written.year - 1, written.year + 2)
        days = [last for _, last in _calendar_periods(match[0], years)]
        edge = written + LOOKS_BACK if is_past else written - LOOKS_BACK
        likely = [day for day in days if (day <= edge if is_past else day >= edge)]
        return (max if is_past else min)(likely or days)
    if match["weekday"]:
        name = match["weekday"][:3].lower().replace("天", "日")
        weekday = next(names.index(name) for names in _WEEKDAYS if name in names)
        if match["this"] and name.isascii() and not is_past:  # It is the next one, or today.
            return written + timedelta((weekday - written.weekday()) % 7)
        if shift > 0 or match["this"] or (shift and not name.isascii()):
            return written + timedelta(weekday - written.weekday() + 7 * shift)
        if shift or is_past:
            return written - timedelta((written.weekday() - weekday - 1) % 7 + 1)
        return written + timedelta((weekday - written.weekday() - 1) % 7 + 1)
    if match["count"]:
        return _counted(match, written)
    if match["week"] or match["weekend"]:
        day = written + timedelta((FRIDAY if match["week"] else SUNDAY) - written.weekday())
        return day + timedelta(7 * shift) if shift else max(day, written)
    if match["month"]:
        first = _months_on(written.replace(day=1), shift)
        return first.replace(day=monthrange(first.year, first.month)[1])
    if match["nth"]:
        prefill = int(match["nth"]) - written.day
        shift = shift or (-(prefill > 0) if is_past else int(prefill < 0 and not match["this"]))
        return _months_on(written.replace(day=1), shift).replace(day=int(match["nth"]))
    return written + timedelta(next(days for name, days in _DAYS_AWAY.items() if match[name]))


def _counted(match: Match, written: date) -> date:
    word, sign = match["count"].lower(), -1 if match["ago"] else 1
    spelt = (names.index(word) + 1 for names in _NUMBERS if word in names)
    count = sign * (int(word) if word.isdigit() else next(spelt, 1))
    if match["months"]:
        return _months_on(written, count)
    if match["workdays"]:
        days = (written + timedelta(sign * n) for n in range(1, 2 * abs(count) + 3))
        return [written, *(day for day in days if day.weekday() <= FRIDAY)][abs(count)]
    return written + timedelta(count * (14 if match["fortnights"] else 7 if match["weeks"] else 1))


def _months_on(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))
