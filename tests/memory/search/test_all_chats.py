import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.search.all_chats import search
from ctxchat.memory.search.embeddings import Embeddings
from support import add, chatter, pins_of, run, run_json, say


def texts(workspace, text, **options):
    return [result.message.text for result in search(workspace.db, text, 10, **options).results]


@pytest.mark.models
@pytest.mark.parametrize("text", ["迁移", "orders", "ORDER", "表", "迁移orders"])
def test_search_finds_both_scripts(workspace, chat, text):
    add(workspace, chat, "明天迁移orders表", "好的。", "必须先备份orders表。", "好的。")
    assert "明天迁移orders表" in texts(workspace, text)
    assert any("备份orders表" in pin.full_value for pin in pins_of(workspace, chat).values())


@pytest.mark.parametrize("text", ["cafe", "CAFÉ", "$3500", "ledger_2019", "migrating", "to be"])
def test_spelling_variants_match(workspace, chat, text):
    add(workspace, chat, said := "The café is to be $3,500; migrate ledger_2019.", "Noted.")
    assert texts(workspace, text) == [said]


def test_all_words_come_before_some_and_chats_can_be_told_apart(workspace, chat):
    other = workspace.chats.create().id
    add(workspace, chat, "Lamp, lamp, lamp.", *chatter(5))
    add(workspace, other, "A green lamp stood in a long hall full of many other things.")
    assert texts(workspace, "green lamp")[0].startswith("A green lamp")
    assert len(texts(workspace, "green lamp", chat=other)) == 1


def test_meaning_finds_what_shares_no_word(workspace, chat, embedders):
    add(workspace, chat, *chatter(3), "My dog is ill.")
    embeddings = Embeddings(workspace.db, embedders("default"))
    assert texts(workspace, "sick puppy") == []
    assert texts(workspace, "sick puppy", embeddings=embeddings) == ["My dog is ill."]


def test_a_streamed_reply_is_found_whole_and_without_its_thinking(assistant, engine, chat):
    engine.scripts = [["<think>Xanadu</think>Take", " the ferry."]]
    say(assistant, chat, "How?")
    assert texts(assistant.workspace, "ferry") == ["Take the ferry."]
    assert texts(assistant.workspace, "Xanadu") == []


@given(st.text(st.sampled_from("ab \"'*^:(){}-+,.\0é迁²½ǅ٣ANDOR"), max_size=12))
def test_a_query_stays_text(workspace, chat, text):
    add(workspace, chat, text)
    try:
        assert search(workspace.db, text, 1).exact_count == 1
    except CtxchatError as error:
        assert "nothing to search for" in str(error)


@pytest.mark.models
def test_the_command_says_where_each_message_is(workspace, chat):
    first = add(workspace, chat, "Take the ferry.")
    workspace.log.rewrite(chat, first, "Take the early ferry.")
    found = {row["text"]: row for row in run_json("search", "ferry")}
    assert {(row["chat"], row["message"]) for row in found.values()} == {(chat, 1)}
    assert not found["Take the ferry."]["active_branch"]
    assert found["Take the early ferry."]["active_branch"]
    assert "nothing to search for" in run("search", "?!", ok=False).stderr
