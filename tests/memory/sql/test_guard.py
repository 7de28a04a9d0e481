import pytest

from ctxchat.memory.sql.equivalence.verdict import check_equivalence
from ctxchat.memory.sql.guard import Guard, UnrestorableCodeError, has_prose
from ctxchat.memory.sql.watermark import has_mark, watermarked
from support import add, blocks, chatter, fence, prompt_for

JOINED = (
    "SELECT u.name FROM users u JOIN orders o ON o.buyer = u.id WHERE o.total > 50 AND u.age < 30"
)
CHINESE = "select 名称 from 城市 where 省份 = '浙江' or 人口 > 100"
COUNTED = "SELECT count(*) FROM books"
SOURCE = "\n".join(map(fence, (JOINED, CHINESE, COUNTED)))


@pytest.mark.parametrize("sql", [JOINED, CHINESE, COUNTED, f"{COUNTED} UNION {COUNTED} ORDER BY 1"])
def test_a_mark_keeps_the_meaning_and_needs_its_key(sql):
    copy = watermarked(sql, "key")
    assert check_equivalence(sql, copy).is_proved
    assert has_mark(copy, "key")
    assert has_mark(copy.replace(" FROM ", "\n  from "), "key")
    assert not has_mark(copy, "other key")
    assert not has_mark(sql, "key")


@pytest.mark.parametrize(
    ("old", "new"), [("50", "5"), ("<", "<="), ("name", "id"), ("JOIN", "LEFT JOIN")]
)
def test_any_change_breaks_the_mark(old, new):
    assert not has_mark(watermarked(JOINED, "key").replace(old, new, 1), "key")


def test_a_query_that_cannot_be_verified_goes_unmarked():
    text = fence("SELECT RANK() OVER (ORDER BY a) FROM t")
    assert Guard("key").mark(text) == text


def test_chinese_names_and_values_are_not_prose():
    assert not has_prose(watermarked(CHINESE, "key"), [CHINESE])
    assert has_prose("select 名称 from 城市 where 省份是浙江的那些", [CHINESE])
    assert has_prose("SELECT the names of those users", [JOINED])


@pytest.fixture
def guard():
    guard = Guard("key")
    guard.mark(SOURCE)
    return guard


def test_an_intact_copy_gives_way_to_the_original(guard):
    copy = watermarked(JOINED, "key").replace(" WHERE", "\nWHERE")
    assert guard.restore(f"They ran {copy}.", SOURCE) == (f"They ran\n{fence(JOINED)}", [])


@pytest.mark.parametrize(
    ("written", "meant", "step", "damage"),
    [
        (["SELECT 1"] * 3, [JOINED, CHINESE, COUNTED], "position", "its watermark was gone"),
        (["SELECT name FROM orders, users"], [JOINED], "tables", "its watermark was gone"),
        (["select 名称 from 城市 where 在浙江"], [CHINESE], "tables", "prose stood in it"),
        (["the number of all the titles we hold now"], [COUNTED], "length", "prose stood in it"),
    ],
)
def test_restoration_takes_three_steps(guard, written, meant, step, damage):
    text, restorations = guard.restore("\n".join(map(fence, written)), SOURCE)
    assert text == "\n".join(map(fence, meant))
    assert set(restorations) == {(damage, step)}


@pytest.mark.parametrize(
    "written", [fence("SELECT 1"), "They kept o.total > 50 only.", "It ends FROM."]
)
def test_what_cannot_be_restored_is_refused(guard, written):
    with pytest.raises(UnrestorableCodeError):
        guard.restore(written, SOURCE)


def test_of_two_refinements_the_one_that_was_written_is_restored():
    guard, (first, second) = Guard("key"), (fence(f"SELECT a FROM t WHERE x = {n}") for n in "12")
    guard.mark(source := f"{first}\nNo.\n{second}")
    assert guard.restore(second, source)[0] == second


def test_other_code_is_checked_by_its_bytes():
    guard, source = Guard("key"), fence("print( 1 )", "python")
    assert guard.mark(source) == source
    assert guard.restore(source, source) == (source, [])
    text, (restoration,) = guard.restore(fence("print(1)", "python"), source)
    assert (text, restoration.damage) == (source, "its bytes changed")


@pytest.fixture
def summarised(assistant, workspace, chat, engine):
    """From what the model writes to the summary block that is sent."""
    workspace.change_settings(chat, {"summaries": "model", "seed": 1, "compact_after_messages": 8})
    talk = "The buyers who are young and place large orders are the ones to write to first. " * 4
    add(workspace, chat, "Find young buyers with large orders.", f"{talk}\n{fence(JOINED)}")
    add(workspace, chat, "Thanks.", "Welcome.", *chatter(3))

    def summarised(written):
        engine.default = written
        assert "yet to write" in blocks(prompt_for(assistant, chat), "summary")[0]["why"]
        assistant.digest(chat)
        return blocks(prompt_for(assistant, chat), "summary")[0]

    return summarised


def test_the_model_gets_the_mark_and_the_prompt_the_original(summarised, engine, reference):
    block = summarised(f"The user wants young buyers with large orders.\n{fence(JOINED[:60])}")
    assert block["why"].startswith("model; code restored by position")
    assert block["text"].endswith(fence(JOINED))
    given = reference.detokenize(engine.requests[0][0]).decode()
    assert "o.buyer" not in given
    assert ".buyer" in given


def test_a_summary_that_the_judge_denies_is_not_sent(summarised, engine):
    engine.judged = lambda ids: (-5.0, 5.0)
    block = summarised("The user wants no young buyers with large orders.")
    assert "disagrees" in block["why"]
    assert "no young" not in block["text"]
