import pytest

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.sql.anchors import lineage
from ctxchat.memory.sql.equivalent_queries import PROVER_VERSION, EquivalentQueries
from ctxchat.memory.store.derived import DerivedCache
from ctxchat.memory.strategies import STRATEGIES
from support import add, blocks, chatter, copy_of, fence, pins_of, prompt_for

TWELVE_LINES = """SELECT c.region,
       c.name,
       SUM(o.total)  AS spent,
       COUNT(*) AS orders
FROM customers c
JOIN orders o
  ON o.customer = c.id
WHERE o.status = 'paid'
  AND o.year = 2025
GROUP BY c.region, c.name
HAVING SUM(o.total) > 500
ORDER BY spent DESC;"""
RETURNS = "SELECT title FROM books GROUP BY title HAVING AVG(returned) > 0.25"


def anchors_of(workspace, chat):
    return workspace.anchors.in_branch(chat, workspace.history(chat))


@pytest.fixture
def analysis(workspace, chat):
    workspace.change_settings(chat, {"budget": 1024})
    add(workspace, chat, *chatter(2), "Which customers spent most last year?", fence(TWELVE_LINES))
    add(workspace, chat, "哪些书的退货最多？", f"Use `{RETURNS}` for that.", *chatter(55, start=2))
    return chat


@pytest.mark.parametrize(
    ("message", "sql"),
    [
        ("Show me the query for the biggest customers again.", TWELVE_LINES),
        ('What was the SQL for "which customers spent most last year"', TWELVE_LINES),
        ("rerun #6", TWELVE_LINES),
        ("Add a limit to the first query.", TWELVE_LINES),
        ("Now sort that query by title.", RETURNS),
        ("之前退货的那条查询是什么", RETURNS),
    ],
)
def test_an_early_query_comes_back_byte_for_byte(assistant, analysis, message, sql):
    assert prompt_for(assistant, analysis, message).text.count(sql) == 1


def test_going_back_to_two_queries_brings_both(assistant, analysis):
    text = prompt_for(assistant, analysis, "go back to #6 and #8").text
    assert TWELVE_LINES in text
    assert RETURNS in text


def test_until_then_it_is_one_line(assistant, analysis):
    prompt = prompt_for(assistant, analysis, "Thanks!")
    assert "SELECT" not in prompt.text
    lines = blocks(prompt, "anchors")[0]["text"].split("\n")
    assert "#6 SQL on customers, orders: Which customers spent most last year?" in lines


def test_a_query_in_view_is_not_sent_twice(assistant, workspace, chat):
    add(workspace, chat, "Who spent most?", fence(TWELVE_LINES), *chatter(2))
    assert prompt_for(assistant, chat, "Explain query #2").text.count(TWELVE_LINES) == 1


def test_a_query_too_large_for_the_budget_is_named_and_reported(assistant, workspace, chat):
    huge = "SELECT " + ", ".join(f"column_{n}" for n in range(600)) + " FROM wide"
    workspace.change_settings(chat, {"budget": 512})
    add(workspace, chat, "List every column.", fence(huge), *chatter(20))
    prompt = prompt_for(assistant, chat, "Show query #2")
    assert "column_1" not in prompt.text
    assert any("whole or not at all" in item.why for item in prompt.left_out)


@pytest.mark.parametrize("strategy", sorted(set(STRATEGIES) - {"full"}))
@pytest.mark.parametrize("budget", [200, 330, 700])
def test_no_strategy_sends_part_of_a_query(assistant, workspace, chat, strategy, budget):
    workspace.change_settings(chat, {"strategy": strategy, "budget": budget})
    talk = "The regions differ a lot in what they spent. " * 12
    for n in range(6):
        forms = (fence(TWELVE_LINES), TWELVE_LINES)
        add(workspace, chat, f"Who spent most in round {n}?", f"{talk}\n{forms[n % 2]}\n\n{talk}")
        text = prompt_for(assistant, chat, f"Which region spent most?\n{forms[n % 2]}").text
        assert not any(p in text.replace(TWELVE_LINES, "") for p in ("SELECT", "o.", "ORDER"))


@pytest.mark.usefixtures("compacting")
def test_equivalent_queries_share_one_anchor(assistant, workspace, chat):
    first = "SELECT name FROM users WHERE age > 30 AND city = 'Oslo'"
    same = "select u.name from users u where u.city = 'Oslo' and 30 < u.age"
    other = "SELECT name FROM users WHERE age < 30 AND city = 'Oslo'"
    for question, sql in (
        ("Older in Oslo?", first),
        ("Older in Oslo, again?", same),
        ("No?", other),
    ):
        add(workspace, chat, question, fence(sql))
    add(workspace, chat, *chatter(60))
    assistant.digest(chat)
    prompt = prompt_for(assistant, chat, "Show the query about older users in Oslo")
    assert "\n#2 = #4 " in prompt.text
    assert "\n#6 SQL" in prompt.text
    assert (first in prompt.text) != (same in prompt.text)
    assert same in prompt_for(assistant, chat, "Show query #4").text


def test_a_proof_that_an_earlier_prover_stored_is_not_trusted(workspace, chat):
    queries = [
        'SELECT name FROM users WHERE city = "town"',
        "SELECT name FROM users WHERE city = 'town'",
    ]
    add(workspace, chat, "Who?", fence(queries[0]), "Again?", fence(queries[1]))
    anchors = anchors_of(workspace, chat)
    old_proofs = DerivedCache(workspace.db, "proof", PROVER_VERSION - 1, bool)
    old_proofs.put(anchors[1].message.id, True, stable_hash(*queries))
    assert EquivalentQueries(workspace.db, anchors).canonical == {}
    EquivalentQueries(workspace.db, anchors).prove(UNWATCHED)
    assert EquivalentQueries(workspace.db, anchors).canonical == {}


def test_lineage_follows_the_query_that_was_built_on(workspace, chat):
    for sql in (
        "SELECT name FROM users",
        "SELECT title FROM books",
        "SELECT name FROM users WHERE age > 30",
        "SELECT name FROM users WHERE age > 30 ORDER BY age",
    ):
        add(workspace, chat, "And then?", fence(sql))
    anchors = anchors_of(workspace, chat)
    assert [anchor.parent for anchor in anchors] == [None, None, "#2", "#6"]
    assert lineage(anchors, anchors[-1]) == ["#6", "#2"]


def test_anchors_follow_the_branch(assistant, workspace, chat):
    reply = add(workspace, chat, "Who?", fence("SELECT a FROM left_behind"))
    assert len(anchors_of(workspace, chat)) == 1
    workspace.log.rewrite(chat, reply, f"{fence('SELECT b FROM t')}\n{fence('ls', 'sh')}")
    assert [(a.name, a.text) for a in anchors_of(workspace, chat)] == [
        ("#2.1", "SELECT b FROM t"),
        ("#2.2", "ls"),
    ]
    add(workspace, chat, *chatter(20))
    assert "left_behind" not in prompt_for(assistant, chat, "Show query #2").text


@pytest.mark.models
@pytest.mark.parametrize(
    "message",
    [
        "select name from users where budget = 500 and city = 'Oslo'",
        "Why is `select * from trips where deadline < '2027-03-01' limit 10` slow?",
    ],
)
def test_a_query_gives_no_pin(workspace, chat, message):
    add(workspace, chat, message)
    assert not pins_of(workspace, chat)


@pytest.mark.models
def test_the_filters_of_the_next_query_are_no_constraints_but_a_rule_is(workspace, chat):
    add(workspace, chat, "Hi", fence(RETURNS), "Find two cheap books from May.", fence(RETURNS))
    add(workspace, chat, "Never alter ledger_2019.")
    assert [pin.value for pin in pins_of(workspace, chat).values()] == ["Never alter ledger_2019"]


def test_an_accepted_repair_is_sent_exported_and_can_be_undone(assistant, workspace, chat):
    damaged, whole = "SELECT name FROM users WHERE age >", "SELECT name FROM users WHERE age > 30"
    add(workspace, chat, "Who is over 30?", fence(damaged), *chatter(20))
    with pytest.raises(CtxchatError, match="does not parse"):
        workspace.anchors.repair(chat, anchors_of(workspace, chat)[0], damaged)
    workspace.anchors.repair(chat, anchors_of(workspace, chat)[0], whole)
    assert whole in prompt_for(assistant, chat, "Show query #2").text
    assert workspace.history(chat)[1].content == fence(damaged)
    assert anchors_of(workspace, copy_of(workspace, chat))[0].text == whole
    workspace.anchors.undo_repair(chat, anchors_of(workspace, chat)[0])
    assert whole not in prompt_for(assistant, chat, "Show query #2").text
