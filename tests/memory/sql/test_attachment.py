import sqlite3
from contextlib import closing

import pytest

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.strategies import STRATEGIES
from support import blocks, prompt_for

ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"


@pytest.fixture
def attached(workspace, chat, shop):
    return workspace.attachments.attach(chat, shop)


def change(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def test_each_statement_gives_a_table(attached):
    first, second = attached.run("SELECT name FROM customers WHERE id < 3; SELECT ';' AS x -- end")
    assert (first.columns, first.rows) == (["name"], [("Ada",), ("[bold]王",)])
    assert (second.rows, second.has_more) == ([(";",)], False)


def test_a_new_chat_has_no_file(workspace, chat, attached):
    assert workspace.chats.blank().id != chat


def test_rows_and_time_are_limited(attached):
    (result,) = attached.run(ENDLESS.format("i"), rows=3)
    assert (result.rows, result.has_more) == ([(1,), (2,), (3,)], True)
    with pytest.raises(CtxchatError, match="was stopped"):
        attached.run(ENDLESS.format("count(*)"), seconds=0.05)


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM orders",
        "SELECT 1; DROP TABLE orders",
        "WITH x AS (SELECT 1) UPDATE orders SET total = 0 RETURNING id",
        "CREATE TEMP TABLE copy AS SELECT * FROM orders",
        "PRAGMA query_only = OFF",
        "PRAGMA journal_mode = OFF",
        "ATTACH '{other}' AS other",
        "VACUUM INTO '{other}'",
        "SELECT load_extension('{other}')",
    ],
)
def test_nothing_writes_or_reaches_another_file(attached, shop, journal, sql):
    change(shop, f"PRAGMA journal_mode = {journal}")
    before = shop.read_bytes()
    with pytest.raises(CtxchatError, match="cannot query"):
        attached.run(sql.format(other=shop.with_name("other.db")))
    assert attached.run("SELECT count(*) FROM orders")[0].rows == [(3,)]
    assert (shop.read_bytes(), list(shop.parent.iterdir())) == (before, [shop])


def test_rows_that_another_program_has_just_written_are_seen(attached, shop):
    with closing(sqlite3.connect(shop, isolation_level=None)) as other:
        other.executescript("PRAGMA journal_mode = WAL; DELETE FROM orders WHERE id = 1")
        assert attached.run("SELECT count(*) FROM orders")[0].rows == [(2,)]


def test_a_wrong_file_is_refused_and_the_old_one_stays(workspace, chat, attached, tmp_path):
    (tmp_path / "sales.csv").write_text("a,b\n" * 100)
    (tmp_path / "empty.db").touch()
    for path, cause in (
        (tmp_path / "sales.csv", "not a SQLite database"),
        (tmp_path / "empty.db", "no tables"),
        (tmp_path / "nowhere.db", "no file"),
        (workspace.db.path, "own database"),
    ):
        with pytest.raises(CtxchatError, match=cause):
            workspace.attachments.attach(chat, path)
    assert workspace.attachments.read(chat) == attached


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_schema_joins_the_context_and_no_row_does(assistant, chat, attached, strategy):
    assistant.workspace.change_settings(chat, {"strategy": strategy})
    prompt = prompt_for(assistant, chat)
    assert "orders(id INTEGER KEY, customer REFERENCES customers, total REAL)" in prompt.text
    assert "Ada" not in prompt.text


def test_the_schema_follows_the_file_and_outlives_it(assistant, chat, attached, shop):
    change(shop, "CREATE TABLE refunds (id)")
    assistant.digest(chat)
    shop.unlink()
    assistant.digest(chat)
    assert "refunds(id)" in prompt_for(assistant, chat).text
    with pytest.raises(CtxchatError, match="no file"):
        attached.run("SELECT 1")


def test_a_large_schema_keeps_to_its_share(assistant, workspace, chat, shop):
    change(shop, "".join(f"CREATE TABLE log{n} (a{n}, b, c, d);" for n in range(300)))
    workspace.attachments.attach(chat, shop)
    share, named = blocks(prompt_for(assistant, chat, "What is in log250?"), "schema")
    assert share["tokens"] <= 2048 // 4
    assert "log250(a250, b, c, d)" in named["text"]
