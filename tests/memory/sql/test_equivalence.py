import sqlite3
from contextlib import closing

import pytest

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.sql.equivalence.schema import read_schema
from ctxchat.memory.sql.equivalence.verdict import check_equivalence

DDL = """
CREATE TABLE d (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE e (id INTEGER, dept INTEGER NOT NULL REFERENCES d, pay INTEGER, name TEXT, PRIMARY KEY (id));
CREATE TABLE t (a INTEGER, b INTEGER);
CREATE TABLE u (a INTEGER, b INTEGER);
"""
SCHEMA = read_schema(DDL)


def pairs(text):
    return [line.strip().split(" || ") for line in text.strip().split("\n")]


PROVED = """
SELECT a FROM t WHERE a > 1 AND b = 2 || SELECT x.a FROM t x WHERE 2 = b AND NOT a <= 1
SELECT t.a FROM t JOIN u USING (b) || SELECT t.a FROM u, t WHERE t.b = u.b
SELECT t.a FROM t LEFT JOIN u ON t.a = u.a WHERE u.b > 0 || SELECT t.a FROM t, u WHERE t.a = u.a AND u.b > 0
SELECT a FROM t WHERE a IN (SELECT b FROM u) || SELECT a FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.b = t.a)
SELECT DISTINCT a FROM t || SELECT a FROM t GROUP BY 1
SELECT a FROM t GROUP BY a HAVING COUNT(*) > 10 || SELECT a FROM t GROUP BY a HAVING COUNT(*) >= 11
WITH v AS (SELECT a, b FROM t) SELECT a FROM v ORDER BY b LIMIT 50 || SELECT a FROM t ORDER BY b ASC LIMIT 50
SELECT upper(name) FROM e WHERE name LIKE 'a%' || SELECT UPPER(e.name) FROM e WHERE 1 = 1 AND name LIKE "a%"
"""
BOUNDED = """
SELECT DISTINCT id, pay FROM e || SELECT id, pay FROM e
SELECT e.pay FROM e JOIN d ON e.dept = d.id || SELECT pay FROM e
SELECT a FROM t UNION SELECT a FROM t || SELECT DISTINCT a FROM t
SELECT MAX(a) FROM t || SELECT MAX(m) FROM (SELECT MAX(a) m FROM t GROUP BY b)
"""
DIFFERENT = """
SELECT a FROM t || SELECT DISTINCT a FROM t
SELECT a FROM t || SELECT a, b FROM t
SELECT a FROM t WHERE a = a || SELECT a FROM t
SELECT COUNT(a) FROM t || SELECT COUNT(*) FROM t
SELECT a FROM t WHERE a NOT IN (SELECT a FROM u) || SELECT a FROM t WHERE NOT EXISTS (SELECT 1 FROM u WHERE u.a = t.a)
SELECT t.a FROM t LEFT JOIN u ON t.a = u.a || SELECT t.a FROM t JOIN u ON t.a = u.a
SELECT a FROM t EXCEPT SELECT a FROM u || SELECT a FROM t INTERSECT SELECT a FROM u
SELECT a FROM t ORDER BY a || SELECT a FROM t ORDER BY a DESC
SELECT a FROM t ORDER BY a || SELECT a FROM t
SELECT a FROM t ORDER BY a LIMIT 1 || SELECT MIN(a) FROM t
SELECT a FROM t ORDER BY a LIMIT 2 || SELECT a FROM t ORDER BY a LIMIT 2 OFFSET 1
SELECT a / 2 FROM t || SELECT a / 2.0 FROM t
SELECT SUM(a) / 2 FROM t || SELECT SUM(a * 1.0) / 2 FROM t
SELECT id FROM e WHERE name LIKE '%x%' || SELECT id FROM e WHERE name LIKE 'x%'
SELECT id FROM e WHERE name = '王' || SELECT id FROM e WHERE name = '李'
SELECT a FROM t GROUP BY a HAVING COUNT(*) > 2 ORDER BY a || SELECT a FROM t GROUP BY a HAVING COUNT(*) > 2 ORDER BY a DESC
"""
UNKNOWN = """
SELECT a FROM t GROUP BY a HAVING COUNT(*) > 10 || SELECT a FROM t GROUP BY a HAVING COUNT(*) > 20
SELECT a FROM t GROUP BY a HAVING COUNT(*) < 10 || SELECT a FROM t GROUP BY a
SELECT COUNT(*) / 10 FROM t || SELECT COUNT(*) / 20 FROM t
SELECT a FROM t GROUP BY a HAVING a = 0 OR SUM(1) > 30 || SELECT DISTINCT a FROM t WHERE a = 0
SELECT COUNT(*) FROM t EXCEPT SELECT 10 || SELECT COUNT(*) FROM t EXCEPT SELECT 20
SELECT a FROM t ORDER BY a LIMIT 10 || SELECT a FROM t ORDER BY a LIMIT 20
SELECT * FROM (SELECT a FROM t ORDER BY a) LIMIT 1 || SELECT * FROM (SELECT a FROM t ORDER BY a DESC) LIMIT 1
SELECT RANK() OVER (ORDER BY a) FROM t || SELECT RANK() OVER (ORDER BY b) FROM t
SELECT a FROM t WHERE random() = random() || SELECT a FROM t
SELECT a FROM t WHERE || SELECT a FROM t
SELECT missing FROM t || SELECT a FROM t
DELETE FROM t || DELETE FROM u
SELECT a FROM t GROUP BY a HAVING COUNT(b) > 0.9 * COUNT(*) || SELECT a FROM t GROUP BY a HAVING COUNT(b) = COUNT(*)
SELECT a FROM t GROUP BY a HAVING AVG(b IS NULL) > 0.9 || SELECT a FROM t GROUP BY a HAVING AVG(b IS NULL) > 0.95
SELECT a FROM t WHERE (SELECT COUNT(*) - 10 FROM t) || SELECT a FROM t
SELECT 1e || SELECT 2
"""
# Each pair can differ in SQLite, whether or not the solver finds how.
SUBTLE = """
SELECT COALESCE(SUM(a), 0.0) / COUNT(*) FROM t || SELECT COALESCE(SUM(a) * 1.0, 0) / COUNT(*) FROM t
SELECT IIF(b > 0, a, 0.0) / 2 FROM t || SELECT IIF(b > 0, a * 1.0, 0) / 2 FROM t
SELECT b AS a, COUNT(*) FROM t GROUP BY a || SELECT b AS a, COUNT(*) FROM t GROUP BY b
SELECT b FROM t WHERE b = `a` || SELECT b FROM t WHERE b = 'a'
SELECT b FROM t WHERE "b" > "a" || SELECT b FROM t WHERE "b" > 'a'
SELECT id FROM e ORDER BY name || SELECT id FROM e ORDER BY name + 0
WITH x AS (SELECT a FROM u), u AS (SELECT 1 AS a) SELECT a FROM x || SELECT a FROM u
SELECT b FROM t WHERE a + 0 = '1' || SELECT b FROM t WHERE a = '1'
SELECT id FROM e WHERE 1 IN (name, 2) AND name <> 'a' || SELECT id FROM e WHERE 1 = name AND name <> 'a'
SELECT a AS b, b FROM t ORDER BY b || SELECT a, b FROM t ORDER BY t.b
SELECT a FROM t GROUP BY (1) || SELECT a FROM t GROUP BY 1 + 0
SELECT mod(a * 1.5, 2) FROM t || SELECT (a * 1.5) % 2 FROM t
SELECT 0x10 || SELECT x'10'
SELECT a = b IN (0) FROM t || SELECT a = (b IN (0)) FROM t
"""


@pytest.mark.parametrize(("a", "b"), pairs(PROVED))
def test_proved(a, b):
    assert check_equivalence(a, b, SCHEMA).is_proved


@pytest.mark.parametrize(("a", "b"), pairs(BOUNDED))
def test_checked_up_to_a_bound(a, b):
    found = check_equivalence(a, b, SCHEMA)
    assert (found.verdict, found.bound) == ("equivalent", 4)


@pytest.mark.parametrize("schema", [SCHEMA, None])
@pytest.mark.parametrize(("a", "b"), pairs(DIFFERENT))
def test_a_counterexample_holds_in_sqlite(a, b, schema):
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(check_equivalence(a, b, schema).counterexample.script)
        assert db.execute(a).fetchall() != db.execute(b).fetchall()


@pytest.mark.parametrize(("a", "b"), pairs(UNKNOWN))
def test_what_cannot_be_told_is_unknown(a, b):
    found = check_equivalence(a, b, SCHEMA, seconds=3)
    assert (found.verdict, bool(found.reason)) == ("unknown", True)


@pytest.mark.parametrize("schema", [SCHEMA, None])
@pytest.mark.parametrize(("a", "b"), pairs(SUBTLE))
def test_a_subtle_difference_is_never_called_equivalent(a, b, schema):
    assert check_equivalence(a, b, schema, seconds=3).verdict != "equivalent"


def test_a_chain_of_views_that_doubles_is_refused():
    views = ", ".join(f"v{n + 1} AS (SELECT x.a FROM v{n} x, v{n} y)" for n in range(30))
    sql = f"WITH v0 AS (SELECT a FROM t), {views} SELECT a FROM v30"
    assert "subqueries" in check_equivalence(sql, "SELECT a FROM t", SCHEMA).reason


def test_a_time_out_is_unknown():
    assert str(check_equivalence(*pairs(BOUNDED)[0], SCHEMA, seconds=0)) == "unknown: time ran out"


def test_without_a_schema_nothing_is_assumed_of_keys_or_other_columns():
    assert check_equivalence(*pairs(BOUNDED)[0]).verdict == "different"
    assert (
        check_equivalence("SELECT * FROM t WHERE a = 1", "SELECT a FROM t WHERE a = 1").verdict
        == "different"
    )
    assert check_equivalence(
        "SELECT x FROM p, q WHERE y < z", "SELECT x FROM q, p WHERE NOT y >= z"
    ).is_proved


def test_keys_are_read_from_other_dialects():
    table = read_schema(
        "CREATE TABLE `T` (`id` INT AUTO_INCREMENT, `n` VARCHAR(9) NULL, `m` INT) ENGINE=InnoDB;"
        "ALTER TABLE T ADD CONSTRAINT k PRIMARY KEY (id); CREATE UNIQUE INDEX i ON T (n, m);"
    )["t"]
    assert (table.primary, table.unique, table.not_null) == (("id",), [("n", "m")], set())
    assert table.columns == {"id": "integer", "n": "text", "m": "integer"}
    with pytest.raises(CtxchatError, match="no table"):
        read_schema("SELECT 1")


@pytest.mark.parametrize(
    ("spelled", "affinity"),
    [
        ("UNSIGNED BIG INT", "integer"),
        ("VARYING CHARACTER(255)", "text"),
        ("native character(70)", "text"),
        ("FLOATING POINT", "integer"),
        ("SOME OTHER THING", "numeric"),
    ],
)
def test_a_type_of_several_words_has_the_affinity_that_sqlite_gives_it(spelled, affinity):
    ddl = f"""CREATE TABLE t (a {spelled} PRIMARY KEY, -- It's the key.
        "b c" {spelled} NOT NULL DEFAULT ', x y z', d INT, UNIQUE (d))"""
    table = read_schema(ddl)["t"]
    assert table.affinities == {"a": affinity, "b c": affinity, "d": "integer"}
    assert (table.primary, table.not_null, table.enforced) == (("a",), {"b c"}, set())
