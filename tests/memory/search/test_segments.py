import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.memory.search.query import Query
from ctxchat.memory.search.segments import segments

PARTS = ["Word. ", "a b", "\n", "\n\n", "- ", "2. ", "# ", "| x |", "```", "`", "迁移。", "x" * 90]


@given(st.lists(st.sampled_from(PARTS), max_size=60).map("".join))
def test_segments_are_slices_in_order_that_lose_no_word(text):
    found = segments(text)
    assert all(one.text and text[one.start : one.end] == one.text for one in found)
    assert all(one.end <= other.start for one, other in pairwise(found))
    assert all(one.lead_in is None or one.lead_in < index for index, one in enumerate(found))
    assert re.findall(r"[^\W_]", "".join(one.text for one in found)) == re.findall(r"[^\W_]", text)


@pytest.mark.parametrize(
    ("text", "outline"),
    [
        ("Stay at:\n1. Alba\nIt is loud.\n2. Bela", [(None, 0), (0, 1), (1, 0), (0, 2)]),
        ("Stay at:\n1. Alba\n\nIt is loud.\n\n2. Bela", [(None, 0), (0, 1), (None, 0), (0, 2)]),
        ("- Safe:\n  - morel\n- Deadly:\n  - death cap", [(None, 1), (0, 1), (None, 2), (2, 1)]),
        ("Costs:\n| a | b |\n|---|---|\n| 1 | 2 |\n| 3 | 4 |", [(None, 0), (0, 0), (1, 1), (1, 2)]),
        ("## Option 2: Queue\nIt retries.", [(None, 2), (0, 0)]),
    ],
)
def test_a_segment_has_its_lead_in_and_its_ordinal(text, outline):
    assert [(segment.lead_in, segment.ordinal) for segment in segments(text)] == outline


@pytest.mark.parametrize(
    "text",
    [
        "```text\nline one of a log\nline two of a log\n```",
        "def f(x):\n    # A comment.\n    return x",
        "Run `SELECT name FROM users` for the names. But never do that on the live database.",
    ],
)
def test_code_is_one_segment_with_the_words_on_its_line(text):
    assert [segment.text for segment in segments(text)] == [text]


@pytest.mark.parametrize(
    ("text", "ordinal"),
    [
        ("take the second one", 2),
        ("第三个办法", 3),
        ("wait a second", 0),
        ("the third-party app", 0),
    ],
)
def test_an_ordinal_names_an_item_only_with_an_article(text, ordinal):
    assert Query(text).ordinal == ordinal
