"""Whatever is called equivalent agrees in real SQLite, on data as untidy as SQLite allows."""

# A case in a table reads best on one line.
# ruff: noqa: E501

import random
import re
import sqlite3
from collections import Counter
from contextlib import closing, suppress

import pytest

from ctxchat.memory.sql.equivalence.schema import read_schema
from ctxchat.memory.sql.equivalence.verdict import check_equivalence

COLUMNS = "a INTEGER, b INTEGER, r REAL, s TEXT"
DECLARED = f"CREATE TABLE t ({COLUMNS}, d DATE, n); CREATE TABLE u ({COLUMNS}, d DATE, n);"
STRICT = ";".join(f"CREATE TABLE {t} ({COLUMNS}, d TEXT, n INT) STRICT" for t in "tu")
NUMBERS = [0, 1, 1, 2, 5, 10, -1, 2**53 + 1, 2**63 - 1, 0.1, 0.2, 0.3, 1.0, 1.5, 1e16, 9e999]
CELLS = [None, None, *NUMBERS, "", "1", "1.0", "9", "a", "A", "v", "2026-01-01"]


def result(db, sql):
    """`repr` tells 5 from 5.0."""
    return Counter(map(repr, db.execute(sql)))


def one_table(columns, *rows):
    return f"CREATE TABLE t ({columns}); INSERT INTO t VALUES {', '.join(rows)};"


REALS = one_table("r REAL", "(0.1)", "(0.2)", "(0.3)", "(1e16)", "(-1e16)")
MIXED = one_table("a INTEGER, s TEXT", "(1, '1')", "(1.5, 'b')", "('', 'a')")
HUGE = "CREATE TABLE t (a INTEGER PRIMARY KEY); INSERT INTO t VALUES (9223372036854775807);"
NOCASE = one_table("s COLLATE NOCASE, x", "('a', 'A')", "('A', 'b')")
TWO = "CREATE TABLE t (a INT); CREATE TABLE u (a INT); INSERT INTO t VALUES (1), (2); INSERT INTO u VALUES (2), (1);"
# Each has a database that tells the queries apart, whether the prover gets its schema, and a word
# of the reason for `unknown`, unless the prover finds a counterexample or refuses the syntax.
WITNESSED = [
    (REALS, True, "SELECT r FROM t WHERE r+0.1+0.2 = r+0.3", "SELECT r FROM t WHERE r IS NOT NULL", "rounds"),
    (REALS, True, "SELECT r * 3 / 3.0 FROM t", "SELECT r FROM t", "rounds"),
    (REALS, True, "SELECT 0.1 + 0.2 = 0.3", "SELECT 1", ""),
    (REALS, True, "SELECT 0.1 = 0.10000000000000001", "SELECT 0", ""),
    (REALS, True, "SELECT SUM(r) FROM t", "SELECT SUM(r) FROM (SELECT r FROM t WHERE r > 1 OR r < 0 UNION ALL SELECT r FROM t WHERE r BETWEEN 0 AND 1)", "rounds"),
    (REALS, True, "SELECT AVG(r) FROM (SELECT r FROM t UNION ALL SELECT 0.5)", "SELECT AVG(r) FROM (SELECT 0.5 AS r UNION ALL SELECT r FROM t)", ""),
    (one_table("r REAL", "(9e999)"), True, "SELECT r - r IS NULL FROM t", "SELECT r IS NULL FROM t", "rounds"),
    (HUGE, True, "SELECT a + 1 - 1 FROM t", "SELECT a FROM t", "overflow"),
    (HUGE, True, "SELECT a * 1.0 = a FROM t", "SELECT 1 FROM t", "rounds"),
    (one_table("a INTEGER, r REAL", "(9007199254740992, 9007199254740992)"), True, "SELECT a + 1 IN (SELECT r) FROM t", "SELECT a + 1 = r FROM t", ""),
    (MIXED, True, "SELECT 5", "SELECT 5.0", "5.0"),
    (MIXED, True, "SELECT a FROM t WHERE a > 1", "SELECT a FROM t WHERE a >= 2", "STRICT"),
    (MIXED, True, "SELECT a FROM t WHERE a", "SELECT a FROM t WHERE a <> 0", "STRICT"),
    (MIXED, True, "SELECT a + 0 FROM t", "SELECT a FROM t", "STRICT"),
    (MIXED, True, "SELECT CAST(a AS INTEGER) FROM t", "SELECT a FROM t", "STRICT"),
    (MIXED, True, "SELECT CAST(a AS LONG) FROM t", "SELECT CAST(a AS BIGINT) FROM t", ""),
    (MIXED, True, "SELECT a FROM t WHERE +a = '1'", "SELECT a FROM t WHERE a = '1'", ""),
    (MIXED, True, "SELECT NULLIF(s, 1) FROM t", "SELECT IIF(s = 1, NULL, s) FROM t", ""),
    (MIXED, True, "SELECT a IS (TRUE) FROM t", "SELECT a IS 1 FROM t", ""),
    (MIXED, True, "SELECT a + a || s FROM t", "SELECT (a + a) || s FROM t", ""),
    (MIXED, True, "SELECT m = '1' AND m = a FROM t, (SELECT MIN(a) m FROM t)", "SELECT a = '1' AND m = a FROM t, (SELECT MIN(a) m FROM t)", ""),
    (one_table("s STRING", "('1')"), True, "SELECT s FROM t WHERE s = '1'", "SELECT '1' FROM t WHERE s = '1'", ""),
    ("CREATE TABLE t (y ANY) STRICT; INSERT INTO t VALUES (1.0), ('1');", True, "SELECT y FROM t WHERE y = 1", "SELECT 1 FROM t WHERE y = 1", ""),
    ("CREATE TABLE t (y ANY) STRICT; INSERT INTO t VALUES (1);", True, "SELECT y FROM t WHERE y = 1", "SELECT y FROM t WHERE y = '1'", ""),
    (one_table("d DATE", "(1.5)"), True, "SELECT d FROM t WHERE d = '1.50' AND d = '1.5'", "SELECT d FROM t WHERE 0", ""),
    (TWO, True, "SELECT t.a FROM t, u WHERE t.a + u.a <> 3 LIMIT 1", "SELECT t.a FROM u, t WHERE t.a + u.a <> 3 LIMIT 1", "orders"),
    (TWO, True, "SELECT DISTINCT a FROM u LIMIT 1", "SELECT a FROM u UNION SELECT a FROM u LIMIT 1", "orders"),
    (TWO, True, "SELECT (SELECT a FROM t UNION ALL SELECT a FROM u)", "SELECT (SELECT a FROM u UNION ALL SELECT a FROM t)", ""),
    (TWO, True, "SELECT random()", "SELECT random()", "each time"),
    (one_table("s, v", "('x', 'x')"), False, 'SELECT s FROM t WHERE s = "v"', "SELECT s FROM t WHERE s = 'v'", "double quotes"),
    (MIXED, False, 'SELECT "v" FROM t', 'SELECT "V" FROM t', "double quotes"),
    (MIXED, False, "SELECT a FROM t WHERE s = 1", "SELECT a FROM t WHERE s = 1.0", "types"),
    (one_table("s TEXT", "('5')"), False, "SELECT s FROM t WHERE s > 9 AND s > 10", "SELECT s FROM t WHERE s > 10", "types"),
    (NOCASE, False, "SELECT s FROM t WHERE s = 'a'", "SELECT 'a' FROM t WHERE s = 'a'", "collations"),
    (NOCASE, False, "SELECT s FROM t WHERE s = x", "SELECT s FROM t WHERE x = s", "collations"),
    (NOCASE, False, "SELECT DISTINCT s FROM t", "SELECT DISTINCT COALESCE(s, s) FROM t", "collations"),
    (one_table("É, é", "(1, 2)"), False, "SELECT É FROM t", "SELECT é FROM t", "letter"),
]  # fmt: skip


@pytest.mark.parametrize(("script", "has_schema", "a", "b", "word"), WITNESSED)
def test_queries_that_differ_in_sqlite_are_not_equivalent(script, has_schema, a, b, word):
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(script)
        assert result(db, a) != result(db, b)
    found = check_equivalence(a, b, read_schema(script) if has_schema else None)
    assert found.verdict != "equivalent"
    assert word in found.reason


@pytest.mark.parametrize(
    ("ddl", "a", "b"),
    [
        (STRICT, "SELECT a FROM t WHERE a > 1", "SELECT a FROM t WHERE a + 1 >= 3"),
        (STRICT, "SELECT SUM(t.a) FROM t, u", "SELECT SUM(t.a) FROM u, t"),
        (DECLARED, "SELECT r * a + 0.5 FROM t", "SELECT 0.5 + a * r FROM t"),
        (DECLARED, "SELECT b FROM t WHERE a = 3 AND b = a + 5", "SELECT 8 FROM t WHERE a = 3 AND b = 8"),
        (DECLARED, "SELECT a FROM t WHERE d > '2026-01' AND d > '2025-01'", "SELECT a FROM t WHERE d > '2026-01'"),
        (DECLARED, 'SELECT s FROM t WHERE s = "v"', "SELECT s FROM t WHERE s = 'v'"),
        (DECLARED, "SELECT t.a FROM t, u ORDER BY 1 LIMIT 3", "SELECT t.a FROM u, t ORDER BY 1 LIMIT 3"),
        ("", 'SELECT AVG(r) FROM t WHERE s = "v" AND a > 1', 'SELECT AVG(x.r) FROM t x WHERE 1 < a AND s = "v"'),
        ("", "SELECT a FROM t WHERE a BETWEEN 1 AND 5", "SELECT a FROM t WHERE NOT (a < 1 OR a > 5)"),
    ],
)  # fmt: skip
def test_what_sqlite_keeps_is_still_proved(ddl, a, b):
    assert check_equivalence(a, b, read_schema(ddl) if ddl else None).is_proved


@pytest.mark.parametrize(
    ("ddl", "is_proved"),
    [
        ("CREATE TABLE t (k INTEGER PRIMARY KEY)", True),
        ("CREATE TABLE t (k TEXT PRIMARY KEY) WITHOUT ROWID", True),
        ("CREATE TABLE t (k INT PRIMARY KEY)", False),
        ("CREATE TABLE t (k TEXT PRIMARY KEY)", False),
    ],
)
def test_no_proof_rests_on_a_primary_key_that_sqlite_lets_be_null(ddl, is_proved):
    found = check_equivalence(
        "SELECT k FROM t WHERE k IS NOT NULL", "SELECT k FROM t", read_schema(ddl)
    )
    assert (found.is_proved, "keys hold" in found.reason) == (is_proved, not is_proved)


# Rewritings that a textbook allows. X, Y and Z are values, and P and Q are conditions.
VALUE_LAWS = """
X + Y + Z | X + (Y + Z)
X + Y | Y + X
X * Y | Y * X
X + Y - Y | X + 0 * Y
X * 1 | X
X * 2 | X + X
X * 1.0 / 2 | X * 0.5
- -X | X
CAST(X AS INTEGER) | X
CAST(X AS TEXT) | X
COALESCE(X, X) | X
(SELECT X) | X
IIF(X = Y, X, NULL) | IIF(X = Y, Y, NULL)
NULLIF(X, Y) | IIF(X = Y, NULL, X)
CASE X WHEN Y THEN 1 END | IIF(X = Y, 1, NULL)
X = Y | Y = X
X < Y | Y > X
X <= Y | X < Y OR X = Y
X > 1 | X >= 2
X = 1 | X = 1.0
X IN (Y, Z) | X = Y OR X = Z
X BETWEEN Y AND Z | X >= Y AND X <= Z
X = Y AND Y = Z | X = Y AND X = Z AND Y = Z
X = Y AND X < Z | X = Y AND Y < Z
X < Y | X - Y < 0
NOT X | X = 0
X IS Y | COALESCE(X = Y, X IS NULL AND Y IS NULL)
X = Y | COALESCE(X, X) = Y
X = Y | (SELECT X) = Y
X IN (SELECT Y) | X = Y
"""
QUERY_LAWS = """
SELECT X FROM t WHERE P AND Q | SELECT X FROM t WHERE Q AND P
SELECT SUM(X) FROM t WHERE P | SELECT SUM(IIF(P, X, NULL)) FROM t
SELECT SUM(X) FROM t, u | SELECT SUM(X) FROM u, t
SELECT MAX(X) FROM t, u WHERE t.a = u.a | SELECT MAX(X) FROM u, t WHERE t.a = u.a
SELECT X, COUNT(*) FROM t, u WHERE t.a <> u.b | SELECT X, COUNT(*) FROM u, t WHERE t.a <> u.b
SELECT X FROM t, u WHERE t.a <> u.b LIMIT 1 | SELECT X FROM u, t WHERE t.a <> u.b LIMIT 1
SELECT X FROM t ORDER BY (Y) + 0 LIMIT 1 | SELECT X FROM t ORDER BY COALESCE(Y, Y) LIMIT 1
SELECT DISTINCT X FROM t | SELECT X FROM t GROUP BY 1
SELECT DISTINCT X FROM t | SELECT X FROM t UNION SELECT X FROM t
SELECT DISTINCT X FROM t LIMIT 1 | SELECT X FROM t GROUP BY 1 LIMIT 1
SELECT X FROM t UNION SELECT Y FROM t | SELECT Y FROM t UNION SELECT X FROM t
SELECT X FROM t INTERSECT SELECT Y FROM t | SELECT Y FROM t INTERSECT SELECT X FROM t
SELECT x FROM (SELECT X x, Y y FROM t) WHERE x = y | SELECT X FROM t WHERE X = Y
SELECT x FROM (SELECT X x FROM t UNION ALL SELECT Y FROM t) WHERE x = 1 | SELECT X FROM t WHERE X = 1 UNION ALL SELECT Y FROM t WHERE Y = 1
SELECT x FROM (SELECT X x FROM t UNION ALL SELECT Y FROM t), u | SELECT X FROM t, u UNION ALL SELECT Y FROM t, u
SELECT X FROM t WHERE Y IN (SELECT u.s FROM u) | SELECT X FROM t WHERE EXISTS (SELECT 1 FROM u WHERE Y = u.s)
"""
LAWS = [
    *(" | ".join(f"SELECT {side} FROM t" for side in law.split(" | ")) for law in VALUE_LAWS.strip().split("\n")),
    *QUERY_LAWS.strip().split("\n"),
]  # fmt: skip


def rewritten_pair(law, chance):
    def value():
        constants = ["1", "2.0", "0.1", "'1'", "'a'"]
        columns = ["t.a", "t.b", "t.r", "t.s", "t.d", "t.n"]
        return chance.choice([*columns, *columns, *constants, "(t.a + 1)", "lower(t.s)"])

    def condition():
        return f"{value()} {chance.choice(['=', '<', '>='])} {value()}"

    parts = {"X": value(), "Y": value(), "Z": value(), "P": condition(), "Q": condition()}
    return re.sub(r"\b[XYZPQ]\b", lambda name: parts[name[0]], law).split(" | ")


def random_query(pick):
    def value():
        return pick(["t.a", "t.b", "t.a + 1", "COALESCE(t.a, 0)", "1", "NULL"])

    def test():
        inner = f"FROM u x WHERE {pick(['1', 'x.a = t.a', 'x.b IS NOT NULL'])}"
        return pick(["", "NOT "]) + pick(
            [
                f"{value()} {pick(['=', '<', '>=', 'IS'])} {value()}",
                f"{value()} IN (SELECT x.b {inner})",
                f"EXISTS (SELECT 1 {inner})",
                f"t.a < (SELECT {pick(['MAX', 'COUNT'])}(x.a) {inner})",
            ]
        )

    join = pick(["", "", " JOIN u ON t.a = u.a", " LEFT JOIN u ON t.a = u.a"])
    where = pick(["1", test(), f"{test()} {pick(['AND', 'OR'])} {test()}"])
    aggregate = f"{pick(['COUNT', 'SUM', 'MIN', 'AVG'])}({pick(['', 'DISTINCT '])}t.b)"
    result, group = pick(
        [(value(), ""), (aggregate, ""), (aggregate, " GROUP BY t.a"), ("t.a", " GROUP BY t.a")]
    )
    tail = pick(
        ["", "", " UNION SELECT a FROM u", " EXCEPT SELECT b FROM u", " ORDER BY 1 LIMIT 1"]
    )
    return f"SELECT {pick(['', 'DISTINCT '])}{result} FROM t{join} WHERE {where}{group}{tail}"


def random_pair(seed):
    """Two queries that differ in one of the choices that made them."""

    def picker(odd_one):
        chance, turns = random.Random(seed), iter(range(1000))
        return lambda options: options[
            (chance.randrange(60) + (next(turns) == odd_one)) % len(options)
        ]

    first = random_query(picker(None))
    others = {random_query(picker(n)) for n in range(60)} - {first}
    return first, random.Random(seed).choice(sorted(others))


def any_schema(chance):
    types = ["INTEGER", "REAL", "TEXT", "TEXT COLLATE NOCASE", ""]
    tables = (", ".join(f"{name} {chance.choice(types)}" for name in "abrsdn") for _ in "tu")
    return "CREATE TABLE t ({}); CREATE TABLE u ({});".format(*tables)


def check_against_sqlite(a, b, ddl, chance):
    found = check_equivalence(a, b, read_schema(ddl) if ddl else None, seconds=1)
    for _ in range(100 if found.verdict == "equivalent" else 0):
        with closing(sqlite3.connect(":memory:")) as db:
            db.executescript(ddl or any_schema(chance))
            cells = chance.sample(CELLS, 5)  # A few values make for ties and matches.
            for table in chance.choices("tu", k=10):
                # A STRICT table refuses a value of the wrong type, so each is set on its own.
                row = db.execute(f"INSERT INTO {table} DEFAULT VALUES").lastrowid
                for column in "abrsdn":
                    with suppress(sqlite3.IntegrityError):
                        sql = f"UPDATE {table} SET {column} = ? WHERE rowid = ?"
                        db.execute(sql, (chance.choice(cells), row))
            with suppress(sqlite3.OperationalError):  # A SUM of integers overflowed.
                assert result(db, a) == result(db, b), (a, b, str(found), list(db.iterdump()))
    return found.verdict


@pytest.mark.parametrize("ddl", [DECLARED, STRICT, ""], ids=["declared", "strict", "no schema"])
def test_rewritings_called_equivalent_agree_in_sqlite(ddl):
    chance = random.Random(0)
    verdicts = [check_against_sqlite(*rewritten_pair(law, chance), ddl, chance) for law in LAWS]
    assert verdicts.count("equivalent") >= 10


@pytest.mark.parametrize("seed", range(60))
def test_near_queries_called_equivalent_agree_in_sqlite(seed):
    check_against_sqlite(*random_pair(seed), DECLARED, random.Random(seed))
