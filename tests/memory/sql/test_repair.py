import re
import sqlite3
from contextlib import closing, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.sql.attachment import Table
from ctxchat.memory.sql.diffusion.features import Context
from ctxchat.memory.sql.diffusion.network import WEIGHTS
from ctxchat.memory.sql.diffusion.suggest import suggest
from ctxchat.memory.sql.known_tables import KnownTables
from ctxchat.memory.sql.tokens import TOKEN, has_gap

WHOLE = "SELECT title\nFROM novels\nWHERE pages > 300"
CONTEXT = Context("Titles of novels with more than 300 pages?", ["SELECT title, pages FROM novels"])


@pytest.mark.models
@pytest.mark.parametrize(
    ("old", "new"),
    [(" 300", ""), ("300", "…"), ("novels", "???"), ("FROM", "FRM"), ("pages", "pa\ufffd\ufffds")],
)
def test_it_fills_in_from_the_question_and_the_neighbours(old, new):
    assert suggest(WHOLE.replace(old, new), CONTEXT) == WHOLE


SHOP = (
    "CREATE TABLE orders (id, buyer, amount, status, created_at); CREATE TABLE customers (id, name)"
)
EARLIER = [
    "SELECT id, buyer, amount, created_at FROM orders WHERE status = 'paid'",
    "SELECT c.name, o.amount FROM customers c JOIN orders o ON o.buyer = c.id",
]
MONTHLY = (
    "SELECT strftime('%m', created_at) AS month, SUM(amount) FROM orders "
    "WHERE created_at >= '2026-01-01' GROUP BY month"
)
LABELLED = (
    "SELECT id,\n\tCASE WHEN amount>100 THEN 'big...' END -- Why?? It's asked.\nFROM  orders;"
)
UNSOLD = "select c.name from customers c left join orders o on o.buyer = c.id where o.id is null"
SPENT = (
    "WITH spent AS (SELECT buyer, ROUND(SUM(amount), 2) AS total FROM orders GROUP BY buyer)\n"
    "SELECT name, total % 10 FROM spent /* all */ JOIN customers ON id = buyer ORDER BY total DESC"
)


def repaired(damaged, question="Which orders are over 100?"):
    return suggest(damaged, Context(question, EARLIER))


@pytest.mark.models
@pytest.mark.parametrize(
    ("whole", "old", "new"),
    [
        (MONTHLY, "BY month", "…"),
        (LABELLED, "100", "???"),
        (LABELLED, "END", "[MASK]"),
        (UNSOLD, "null", "..."),
        (UNSOLD, "buyer", "buy…"),
        (EARLIER[0], "'paid'", "'pa"),
        (EARLIER[0], "'paid'", "'p\ufffdid'"),
        (SPENT, "FROM spent", "FRM spent"),
    ],
)
def test_only_the_gap_changes(whole, old, new):
    assert repaired(whole.replace(old, new)) == whole


@pytest.mark.models
@pytest.mark.parametrize(
    "damaged",
    [
        "SELECT AVG(…) FROM customers",
        "SELECT id FROM orders WHERE status = 'refun",
        "SELECT no_such_function(amount) FROM …",
        "DELETE FROM orders WHERE …",
    ],
)
def test_nothing_is_offered_rather_than_a_wild_guess(damaged):
    with pytest.raises(CtxchatError, match="by hand"):
        repaired(damaged, "What is the average age?")


@pytest.mark.models
@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.sampled_from([MONTHLY, UNSOLD, SPENT, *EARLIER]), st.data())
def test_a_repair_fills_only_the_marked_gaps_and_uses_only_real_columns(whole, data):
    spans = [t.span() for t in TOKEN.finditer(whole.replace("/* all */", " " * 9))]
    lost = data.draw(st.sets(st.sampled_from(spans), min_size=1, max_size=2))
    damaged = whole
    for start, end in sorted(lost, reverse=True):
        damaged = f"{damaged[:start]}…{damaged[end:]}"
    with suppress(CtxchatError), closing(sqlite3.connect(":memory:")) as db:
        suggestion = repaired(damaged)
        assert re.fullmatch(".+".join(map(re.escape, re.split("…+", damaged))), suggestion, re.S)
        assert not has_gap(suggestion)
        db.executescript(SHOP).execute(suggestion)


@pytest.mark.parametrize("attached", [[], [Table("customers", {"id": "", "name": ""})]])
@pytest.mark.parametrize(("name", "is_known"), [("name", True), ("age", False), ("amount", False)])
def test_a_new_column_must_be_known_for_its_table(name, is_known, attached):
    sql = f"SELECT {name} FROM customers"
    assert KnownTables(EARLIER, attached).can_prepare(sql, [range(7, 8)]) == is_known


def test_an_attached_table_has_no_other_columns():
    known = KnownTables([], [Table("customers", {"name": ""})])
    assert not known.can_prepare("SELECT age FROM customers")


@pytest.mark.models
@pytest.mark.parametrize("question", ["Show the sums of last year.", "What was spent each month?"])
@pytest.mark.parametrize(
    "damaged",
    [
        "SELECT name FROM customers ORDER BY na…",
        "SELECT buyer, SUM(amount) FROM orders GROUP …",
        MONTHLY.replace("BY month", "…"),
    ],
)
def test_a_gap_gets_no_clause_that_nothing_suggests(damaged, question):
    suggestion = repaired(damaged, question)
    assert "LIMIT" not in suggestion
    assert suggestion.count("ORDER BY") == damaged.count("ORDER BY")


@pytest.mark.models
def test_a_limit_that_the_question_asks_for_is_kept():
    damaged = "SELECT id FROM orders ORDER BY amount …"
    assert repaired(damaged, "Which order has the highest amount?").endswith("LIMIT 1")


def test_half_a_name_is_completed():
    assert suggest("SELECT title FROM novels WHERE pag", CONTEXT).endswith("WHERE pages > 300")


def test_a_huge_query_is_refused():
    with pytest.raises(CtxchatError, match="by hand"):
        suggest("SELECT " + "a, " * 500, CONTEXT)


def test_the_weights_are_small_and_have_their_credit():
    assert WEIGHTS.stat().st_size < 10_000_000
    assert "CC BY-SA 4.0" in WEIGHTS.with_name("NOTICE").read_text()
