"""The days that a message refers to, in English and Chinese."""

import re
from calendar import monthrange
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, timedelta

Period = tuple[date, date]
"""Its first and last day."""

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_WEEKDAYS = ("mon", "tues", "wednes", "thurs", "fri", "satur", "sun")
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
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_COUNTS |= dict(zip("一两三四五六", range(1, 7), strict=True))
_UNITS = {"day": 1, "天": 1, "week": 7, "周": 7, "星期": 7, "month": 30, "月": 30}
_AGO = re.compile(
    rf"(?<![a-z\d])(\d{{1,3}}|{'|'.join(_COUNTS)})[ 个]?({'|'.join(_UNITS)})(?:s? ago|以?前)"
)


def periods(text: str, today: date, years: Iterable[int]) -> list[Period]:
    """A date without a year stands for that date in each of `years`."""
    found = list(_relative(text.lower(), today))
    for pattern in _CALENDAR:
        for match in pattern.finditer(text):
            found += _on_calendar(match.groupdict(), years)
        text = pattern.sub("", text)  # "3 May 2023" must not be read again as all of May.
    return found


def spelled(day: date) -> str:
    return f"{day.day} {MONTHS[day.month - 1]} {day.year}"


def _on_calendar(parts: dict[str, str], years: Iterable[int]) -> Iterator[Period]:
    named = (n for n, name in enumerate(MONTHS, 1) if name.startswith(parts["month"].title()))
    month = next(named, 0) or int(parts["month"])
    for year in [int(parts["year"])] if parts.get("year") else years:
        with suppress(ValueError):  # There is no such day.
            first, last = (parts["day"],) * 2 if parts.get("day") else (1, 0)
            last = last or monthrange(year, month)[1]
            yield date(year, month, int(first)), date(year, month, int(last))


def _relative(text: str, today: date) -> Iterator[Period]:
    def back(first: int, last: int) -> Period:
        return today - timedelta(first), today - timedelta(last)

    for count, unit in _AGO.findall(text):
        days, slack = (_COUNTS.get(count) or int(count)) * _UNITS[unit], _UNITS[unit] // 2
        yield back(days + slack, days - slack)
    if re.search("day before yesterday|前天", text):
        yield back(2, 2)
    elif re.search("yesterday|last night|昨[天晚]", text):
        yield back(1, 1)
    if re.search(r"last week\b|上个?(?:周|星期)", text):
        yield back(today.weekday() + 7, today.weekday() + 1)
    if re.search(r"last month\b|上个?月", text):
        end = today - timedelta(today.day)
        yield end.replace(day=1), end
    for day in re.findall(rf"\b(?:last|on) ({'|'.join(_WEEKDAYS)})day", text):
        days = (today.weekday() - _WEEKDAYS.index(day) - 1) % 7 + 1
        yield back(days, days)
