"""Time anchors: the days that a clause names, counted from the day that it was written."""

from calendar import monthrange
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta

from ctxchat.memory.grammar import Match, pattern
from ctxchat.memory.recall.dates import periods, spelled
from ctxchat.memory.tiers.fragment import When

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


def spoken(day: date, today: date) -> str:
    """The year goes without saying for a day that is near."""
    return spelled(day).removesuffix(f" {day.year}" * (abs(day - today) < NEAR))


def _day(match: Match, written: date, is_past: bool) -> date:
    shift = 1 if match["next"] else -1 if match["last"] else 0
    if match["calendar"]:
        days = [
            last
            for _, last in periods(match[0], written, range(written.year - 1, written.year + 2))
        ]
        edge = written + LOOKS_BACK if is_past else written - LOOKS_BACK
        likely = [day for day in days if (day <= edge if is_past else day >= edge)]
        return (max if is_past else min)(likely or days)
    if match["weekday"]:
        name = match["weekday"][:3].lower().replace("天", "日")
        weekday = next(names.index(name) for names in _WEEKDAYS if name in names)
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
        ahead = int(match["nth"]) - written.day
        shift = shift or (-(ahead > 0) if is_past else int(ahead < 0 and not match["this"]))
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
