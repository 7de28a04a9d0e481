import pytest

from support import add, fence, make_shop, run, run_json

pytestmark = pytest.mark.models

TOTALS = (
    "SELECT name, sum(total) AS spent\nFROM customers c JOIN orders ON customer = c.id GROUP BY 1"
)


def test_attach_list_show_and_run(workspace, chat, tmp_path):
    add(workspace, chat, "Who spent what?", fence(TOTALS), "Clear it.", fence("DELETE FROM orders"))
    assert "ctxchat attach" in run("sql", "run", chat, 2, ok=False).stderr
    tables = run_json("attach", chat, make_shop(tmp_path))["tables"]
    assert tables[0] == {"name": "customers", "columns": ["id", "name"]}
    listed = run_json("sql", "list", chat)
    assert (listed[0]["anchor"], listed[0]["question"]) == ("#2", "Who spent what?")
    assert run("sql", "show", chat, "#2").stdout == TOTALS + "\n"
    assert run("sql", "run", chat, 2).stdout.split("\n")[1].split() == ["Ada", "25.5"]
    result = run_json("sql", "run", chat, 2, "--rows", 1)
    assert (result["rows"], result["truncated"]) == ([["Ada", 25.5]], True)
    assert "only read" in run("sql", "run", chat, ok=False).stderr
    assert "no anchor" in run("sql", "run", chat, 3, ok=False).stderr
    assert run_json("attach", chat, "--detach")["file"] is None


def test_a_repair_enters_memory_only_when_accepted(workspace, chat):
    add(
        workspace,
        chat,
        "Which orders have a total over 20?",
        fence("SELECT id FROM orders WHERE total >"),
    )
    offered = run_json("sql", "repair", chat)
    assert (offered["verified"], offered["accepted"]) == (False, False)
    assert run_json("sql", "show", chat)["damaged"]
    assert "unverified" in run("sql", "repair", chat, "--accept").stderr
    assert run_json("sql", "show", chat)["text"] == offered["suggestion"]


def test_equiv_gives_all_three_verdicts(tmp_path):
    ddl = tmp_path / "schema.sql"
    ddl.write_text("-- shop\r\nCREATE TABLE t (a INT PRIMARY KEY, b INT);\r\n", "utf-16")
    a, b = "SELECT a FROM t", "SELECT DISTINCT a FROM t"
    assert run_json("sql", "equiv", a, b, "--schema", ddl)["bound"] == 4
    assert "INSERT INTO" in run("sql", "equiv", a, b).stdout
    counts = [f"SELECT b FROM t GROUP BY b HAVING COUNT(*) > {n}" for n in (10, 20)]
    assert run_json("sql", "equiv", *counts)["verdict"] == "unknown"
