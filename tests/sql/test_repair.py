import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxchat.memory.errors import CtxchatError
from ctxchat.memory.sql.diffusion.features import Context
from ctxchat.memory.sql.diffusion.network import WEIGHTS
from ctxchat.memory.sql.diffusion.suggest import suggest
from ctxchat.memory.sql.parser import parse
from ctxchat.memory.sql.tokens import has_gap, tokens

WHOLE = "SELECT title\nFROM novels\nWHERE pages > 300"
CONTEXT = Context("Titles of novels with more than 300 pages?", ["SELECT title, pages FROM novels"])


@pytest.mark.parametrize(
    ("old", "new"),
    [(" 300", ""), ("300", "…"), ("novels", "???"), ("FROM", "FRM"), ("pages", "pa\ufffd\ufffds")],
)
def test_it_fills_in_from_the_question_and_the_neighbours(old, new):
    assert suggest(WHOLE.replace(old, new), CONTEXT) == WHOLE


@settings(max_examples=15)
@given(st.sets(st.integers(0, 7), min_size=1, max_size=4))
def test_a_suggestion_parses_and_keeps_what_was_there(lost):
    kept = ["…" if at in lost else token for at, token in enumerate(tokens(WHOLE))]
    suggestion = suggest(" ".join(kept), CONTEXT)
    assert parse(suggestion).statements
    assert not has_gap(suggestion)
    assert set(kept) - {"…"} <= set(tokens(suggestion))


def test_half_a_name_is_completed():
    assert suggest("SELECT title FROM novels WHERE pag", CONTEXT).endswith("WHERE pages > 300")


def test_a_huge_query_is_refused():
    with pytest.raises(CtxchatError, match="by hand"):
        suggest("SELECT " + "a, " * 500, CONTEXT)


def test_the_weights_are_small_and_have_their_credit():
    assert WEIGHTS.stat().st_size < 10_000_000
    assert "CC BY-SA 4.0" in WEIGHTS.with_name("NOTICE").read_text()
