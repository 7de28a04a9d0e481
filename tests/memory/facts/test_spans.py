"""How the reader's probabilities for single words become statements."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.memory.facts.reader.inputs import Feature, Token
from ctxchat.memory.facts.reader.spans import spans_of

TAGS = {"O": (0.98, 0.01, 0.01), "B": (0.02, 0.78, 0.2), "I": (0.02, 0.02, 0.96)}


def statements(text, tags, can_stand_alone=lambda span: True):
    """`tags` has a letter for each word: outside, beginning or inside."""
    words = re.finditer(r"\S+", text)
    tokens = [Token(9, Feature.MESSAGE, Feature.NONE, *word.span()) for word in words]
    spans = spans_of(text, tokens, [TAGS[tag] for tag in tags[: len(tokens)]], can_stand_alone)
    return [text[span.start : span.end] for span in spans]


@pytest.mark.parametrize(
    ("text", "tags", "found"),
    [
        ("Well, my rent is 75 €", "OBIIIO", ["my rent is 75 €"]),
        ("I need a van on Friday", "BIIIBI", ["I need a van", "on Friday"]),
        ("Spend £80, and finish by May", "BIOBII", ["Spend £80", "finish by May"]),
        ("Not on Monday or on Friday", "BIIIBI", ["Not on Monday or on Friday"]),
        ("Come on Monday, not on Friday", "BIIIBI", ["Come on Monday, not on Friday"]),
        ("Wir ziehen am 14. März um", "BIIIII", ["Wir ziehen am 14. März um"]),
        ("I need a car on Friday", "BIIIBI", ["I need a car", "on Friday"]),
        ("Meg is coeliac so what now", "BIIIOO", ["Meg is coeliac"]),
        ("So please do not, ever", "OOOOO", []),
        ("We never go by ferry. Why?", "OOBIIO", ["We never go by ferry"]),
    ],
)
def test_a_statement_is_a_whole_phrase_with_its_negation(text, tags, found):
    assert statements(text, tags) == found


def test_a_clause_is_not_cut_into_parts_that_cannot_stand_alone():
    text = "Reply in one box with headings"
    assert statements(text, "BIIIBI", lambda span: False) == [text]


@given(
    st.lists(st.sampled_from(["van", "and", "on", "not", "5,", "May.", "-", "(x)"]), max_size=12),
    st.text("OBI", min_size=12, max_size=12),
)
def test_statements_are_in_order_and_never_overlap(words, tags):
    text = " ".join(words)
    assert re.search(".*".join(map(re.escape, statements(text, tags))), text)
