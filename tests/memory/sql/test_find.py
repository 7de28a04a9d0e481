import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.memory.assembly.assembler import clip
from ctxchat.memory.search.segments import segments
from ctxchat.memory.sql.find import find_code
from support import fence

QUERIES = [
    "SELECT name FROM users WHERE age > 30",
    "select count(*) from orders group by city having count(*) > 2",
    "SELECT u.name\nFROM users u\nWHERE u.note = 'it''s; fine. Really'",
    "SELECT TOP 5 [a b] FROM [dbo].[orders]",
    "SELECT a::int FROM t WHERE b ILIKE 'x%'",
    "select 名称, 人口 from 城市 where 省份 = '浙江，杭州'",
    "WITH big AS (SELECT id FROM orders) SELECT * FROM big;",
    "UPDATE users SET age = 31 WHERE id = 7",
    "CREATE TABLE t (a int)",
    "SELECT a FROM t\nWHERE x = 1\n\n  AND y < 5",
    "WITH x AS MATERIALIZED (SELECT a FROM t)\n\nSELECT a FROM x\nUNION\n\nSELECT b FROM u",
    "SELECT a FROM t WHERE x = 1 /* don't touch */ AND y = 2;",
    "SELECT a FROM t WHERE d > NOW() - INTERVAL 7 DAY",
    "select a from t where id = ? order by b::date",
    "UPDATE users u SET a = 1 WHERE id IN (SELECT id FROM x)",
    "INSERT OR REPLACE INTO t SELECT a FROM u ORDER BY a COLLATE NOCASE",
]


def found(text):
    return [text[code.start : code.end] for code in find_code(text)]


@pytest.mark.parametrize("sql", QUERIES)
@pytest.mark.parametrize(
    "form",
    [
        "{}",
        "Try this:\n```sql\n{}\n```\nIt is quick.",
        "Try this: ```\n{}\n``` and see",
        "~~~PostgreSQL\r\n{}\r\n~~~\r\n",
        "```sql {}```",
        "Use `{}` for that.",
        "I ran {} yesterday and it doesn't work.",
        "{}\nThis gives an error",
        "请执行{}，然后告诉我结果。",
    ],
)
def test_sql_is_found_exactly(form, sql):
    assert found(form.format(sql)) == [sql]
    assert [(c.language, c.is_damaged) for c in find_code(form.format(sql))] == [("sql", False)]


@pytest.mark.parametrize(
    "text",
    [
        "select the best one from the list",
        "SELECT THE BEST ONE FROM THE LIST",
        "Select items from menu.",
        "select all that apply from below",
        "Could you select one from these?",
        "select flights from London to Paris",
        "SELECT and FROM are keywords",
        "Use SELECT to pick columns FROM a table.",
        "create table of contents for my book",
        "delete from my calendar the meeting",
        "```text\nplain words\n```",
        "```\n2026-01-02 10:00 ERROR disk full\n```",
    ],
)
def test_prose_and_logs_are_not_code(text):
    assert found(text) == []


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a FROM t WHERE x >",
        "SELECT a FROM t WHERE x IN (1, 2",
        "SELECT a FROM t WHERE name = 'Jo",
        "SELECT a, ??? FROM t",
        "SELECT a FROM t WHERE …",
    ],
)
@pytest.mark.parametrize("form", ["{}", "```sql\n{}"])
def test_a_damaged_query_is_found_whole_and_not_as_its_sound_start(form, sql):
    assert found(form.format(sql)) == [sql]
    assert find_code(form.format(sql))[0].is_damaged


def test_a_query_whose_fence_never_closes_may_be_cut_off():
    assert find_code("```sql\nSELECT name FROM us")[0].is_damaged


def test_a_log_of_queries_gives_one_for_each_line():
    line = "10:00:00 INFO exec SELECT id, name FROM users WHERE id = 7 took 3 ms\n"
    assert found(line * 200) == ["SELECT id, name FROM users WHERE id = 7"] * 200


def test_what_trips_the_parser_is_still_an_anchor():
    sql = "SELECT TOP 5 HASHBYTES('MD5') FROM t"
    assert found(fence(sql)) == [sql]


def test_other_code_keeps_its_bytes():
    code = "    if a:\n\treturn '```'  \n    pass"
    assert found(f"````python\n{code}\n````") == [code]


CODE = [fence(QUERIES[0]), f"`{QUERIES[1]}`", fence("def total(x):\n    return zork(x)", "python")]
PIECES = st.lists(st.sampled_from([*CODE, "Some words about the harbour. " * 9]), max_size=12)


def is_whole_or_absent(text):
    for code in CODE:
        text = text.replace(code, "")
    return not any(part in text for part in ("`", "SELECT", "select", "count(", "30", "zork"))


@given(PIECES, st.integers(32, 300))
def test_clipping_never_cuts_code(tokenizer, pieces, limit):
    clipped = clip("\n".join(pieces), limit, tokenizer)
    assert tokenizer.count(clipped) <= limit
    assert is_whole_or_absent(clipped)


@given(PIECES)
def test_a_segment_never_cuts_code(pieces):
    assert all(is_whole_or_absent(segment.text) for segment in segments("\n".join(pieces)))


def test_clipping_keeps_code_before_prose(tokenizer):
    prose = "Some words about the harbour. " * 200
    assert CODE[0] in clip(f"{prose}\n{CODE[0]}\n{prose}", 120, tokenizer)


@given(st.text("SELECT FROM select from`'\";(\n)a*=~，", max_size=60))
def test_any_text_gives_spans_in_order(text):
    edges = [e for c in find_code(text) for e in (c.frame[0], c.start, c.end, c.frame[1])]
    assert edges == sorted(edges)
