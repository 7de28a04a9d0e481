from datetime import date

import pytest

from ctxchat.memory.language.dates import day_named, periods, time_anchors

WEDNESDAY = date(2026, 3, 4)


@pytest.mark.parametrize(
    ("words", "day"),
    [
        ("Friday", "2026-03-06"),
        ("Wednesday", "2026-03-11"),
        ("next Friday", "2026-03-13"),
        ("this coming Monday", "2026-03-09"),
        ("this Monday", "2026-03-09"),
        ("this Wednesday", "2026-03-04"),
        ("tomorrow", "2026-03-05"),
        ("the end of next week", "2026-03-13"),
        ("end of month", "2026-03-31"),
        ("in two weeks", "2026-03-18"),
        ("within 3 working days", "2026-03-09"),
        ("the 2nd", "2026-04-02"),
        ("10 January", "2026-01-10"),
        ("December 1st", "2026-12-01"),
        ("2027-02-03", "2027-02-03"),
        ("下周三", "2026-03-11"),
        ("月底", "2026-03-31"),
    ],
)
def test_a_day_counts_from_that_of_its_message(words, day):
    assert str(day_named(words, WEDNESDAY)) == day


@pytest.mark.parametrize("words", ["3/4", "31 February", "soon", "Friday or so", ""])
def test_what_is_no_one_day_is_not_guessed(words):
    assert day_named(words, WEDNESDAY) is None


def test_a_weekday_in_a_report_is_the_last_one():
    ((_, when),) = time_anchors("sent it on Friday", WEDNESDAY, is_past=True)
    assert when.day == date(2026, 2, 27)


@pytest.mark.parametrize(
    ("words", "first", "last"),
    [
        ("yesterday", "2026-03-03", "2026-03-03"),
        ("last week", "2026-02-23", "2026-03-01"),
        ("last month", "2026-02-01", "2026-02-28"),
        ("two weeks ago", "2026-02-15", "2026-02-21"),
        ("in January", "2026-01-01", "2026-01-31"),
    ],
)
def test_a_question_names_a_stretch_of_the_past(words, first, last):
    (period,) = periods(f"What did I say {words}?", WEDNESDAY, [2026])
    assert tuple(map(str, period)) == (first, last)
