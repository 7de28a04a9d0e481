"""The days that a text names, in English and Chinese, counted from the day it was written."""

import re
from calendar import monthrange
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from ctxchat.memory.language.grammar import Match, pattern

FRIDAY, SUNDAY = 4, 6
YEARLESS_SLACK = timedelta(60)
"""A date without a year may be this far in the past even in talk of the future, and vice versa."""
YEAR_UNSAID_WITHIN = timedelta(150)

_WEEKDAYS = (("mon", "tue", "wed", "thu", "fri", "sat", "sun"), "一二三四五六日")
_NUMBERS = (
    ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    "一两三四五六七八九十",
)
_DAYS_AWAY = {"today": 0, "tomorrow": 1, "in_two": 2, "yesterday": -1, "two_ago": -2}

Period = tuple[date, date]
"""The first and the last day of a period."""

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_MONTH_NAME = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in MONTHS) + "|sept"
_MONTH, _YEAR = rf"(?P<month>{_MONTH_NAME})\b\.?", r"(?P<year>(?:19|20)\d\d)"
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


class TimeAnchor(NamedTuple):
    """A time anchor: the words that name a day, and the day that they mean."""

    words: str
    day: date
    is_relative: bool


def time_anchors(
    text: str, written: date, *, is_past: bool = False
) -> Iterator[tuple[Match, TimeAnchor]]:
    """Yield each day that the text names, with its match. A week stands as its Friday.

    A weekend or a month stands as its last day. `is_past` says that the text tells of the past, so
    that "on Friday" is the one before `written`.
    """
    for match in pattern("<when>").finditer(text):
        with suppress(ValueError, OverflowError):  # There is no such day.
            yield match, TimeAnchor(match[0], _day(match, written, is_past), not match["calendar"])


def split_deadline(text: str, written: date) -> tuple[str, TimeAnchor | None]:
    """Return an action's text and its day. A deadline is cut from the text, since it can move."""
    first_future = None
    for match, when in time_anchors(text, written):
        lead = pattern("<due_before>").search(text, 0, match.start())
        tail = pattern("<due_after>").match(text, match.end())
        if lead or tail:
            start, end = (lead or match).start(), (tail or match).end()
            return (text[:start] + text[end:]).strip(" ,") or text, when
        if not first_future and when.day >= written:
            first_future = when
    return text, first_future


def day_named(text: str, today: date) -> date | None:
    """Return the day if the text is nothing but a day, such as "by Friday", and else None."""
    text = pattern("^(?:by|on|due) ").sub("", text.strip())
    anchors = time_anchors(f"by {text}", today)
    return next((when.day for _, when in anchors if when.words.endswith(text)), None)


def periods(text: str, today: date, years: Iterable[int]) -> list[Period]:
    """Return the periods of the past that a question names.

    A date without a year stands for that date in each of `years`.
    """
    relative = [
        _period(match, when.day)
        for match, when in time_anchors(text, today, is_past=True)
        if when.is_relative and when.day < today
    ]
    return [*relative, *_calendar_periods(text, years)]


def is_one_day(match: Match) -> bool:
    """Whether a time anchor's match names a day, and not a span such as "next week"."""
    return not any(match[span] for span in ("week", "weekend", "month", "months"))


def full_date(day: date) -> str:
    return f"{day.day} {MONTHS[day.month - 1]} {day.year}"


def short_date(day: date, today: date) -> str:
    """Return the day in words, without its year if the day is near today."""
    if abs(day - today) < YEAR_UNSAID_WITHIN:
        return full_date(day).removesuffix(f" {day.year}")
    return full_date(day)


def _period(match: Match, day: date) -> Period:
    """Return the period that a relative time anchor covers, given the day that it stands as."""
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
            yield from _periods_of_date(match.groupdict(), years)
        text = shape.sub("", text)  # "3 May 2023" must not be read again as all of May.


def _periods_of_date(parts: dict[str, str], years: Iterable[int]) -> Iterator[Period]:
    named = (n for n, name in enumerate(MONTHS, 1) if name.startswith(parts["month"].title()))
    month = next(named, 0) or int(parts["month"])
    for year in [int(parts["year"])] if parts.get("year") else years:
        with suppress(ValueError):  # There is no such day.
            if parts.get("day"):
                first = last = int(parts["day"])
            else:
                first, last = 1, monthrange(year, month)[1]
            yield date(year, month, first), date(year, month, last)


def _day(match: Match, written: date, is_past: bool) -> date:
    """Return the day that a match of the rule `when` means."""
    shift = 1 if match["next"] else -1 if match["last"] else 0
    if match["calendar"]:
        return _calendar_day(match[0], written, is_past)
    if match["weekday"]:
        return _weekday(match, written, shift, is_past)
    if match["count"]:
        return _counted_day(match, written)
    if match["week"] or match["weekend"]:
        day = written + timedelta((FRIDAY if match["week"] else SUNDAY) - written.weekday())
        return day + timedelta(7 * shift) if shift else max(day, written)
    if match["month"]:
        first = _add_months(written.replace(day=1), shift)
        return first.replace(day=monthrange(first.year, first.month)[1])
    if match["nth"]:
        nth = int(match["nth"])
        if not shift and is_past and nth > written.day:
            shift = -1
        elif not shift and not is_past and nth < written.day and not match["this"]:
            shift = 1
        return _add_months(written.replace(day=1), shift).replace(day=nth)
    return written + timedelta(next(days for name, days in _DAYS_AWAY.items() if match[name]))


def _calendar_day(words: str, written: date, is_past: bool) -> date:
    """Return the day that a date such as "3 May" means, in the likeliest year if it names none."""
    years = range(written.year - 1, written.year + 2)
    days = [last for _, last in _calendar_periods(words, years)]
    if is_past:
        latest = written + YEARLESS_SLACK
        return max([day for day in days if day <= latest] or days)
    earliest = written - YEARLESS_SLACK
    return min([day for day in days if day >= earliest] or days)


def _weekday(match: Match, written: date, shift: int, is_past: bool) -> date:
    """Return the day that a weekday means. `shift` is 1 after "next", and -1 after "last"."""
    name = match["weekday"][:3].lower().replace("天", "日")
    weekday = next(names.index(name) for names in _WEEKDAYS if name in names)
    days_ahead, is_english = weekday - written.weekday(), name.isascii()
    if match["this"] and is_english and not is_past:  # "This Friday" is the coming one, or today.
        return written + timedelta(days_ahead % 7)
    if shift > 0 or match["this"] or (shift and not is_english):  # These name a calendar week.
        return written + timedelta(days_ahead + 7 * shift)
    if shift or is_past:
        return written - timedelta(-days_ahead % 7 or 7)
    return written + timedelta(days_ahead % 7 or 7)


def _counted_day(match: Match, written: date) -> date:
    """Return the day that "in three weeks", "two days ago" or the like means."""
    word, sign = match["count"].lower(), -1 if match["ago"] else 1
    spelt = (names.index(word) + 1 for names in _NUMBERS if word in names)
    count = sign * (int(word) if word.isdigit() else next(spelt, 1))
    if match["months"]:
        return _add_months(written, count)
    if match["workdays"]:
        days = (written + timedelta(sign * n) for n in range(1, 2 * abs(count) + 3))
        return [written, *(day for day in days if day.weekday() <= FRIDAY)][abs(count)]
    return written + timedelta(count * (14 if match["fortnights"] else 7 if match["weeks"] else 1))


def _add_months(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))
