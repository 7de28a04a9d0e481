"""How `auto` keeps the start of its prompt the same."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxchat.app.chat.read_ahead import read_ahead
from ctxchat.memory.core.prompt import shared_length
from ctxchat.memory.strategies import build_prompt
from ctxchat.memory.view import Prefill
from support import add, blocks, chatter, prompt_for, recalled, say

pytestmark = pytest.mark.usefixtures("compacting")

QUESTION = "Which exhibits were restored in 1803 and 1811?"


def system_turn(assistant, chat):
    return prompt_for(assistant, chat, "").text.partition("<|im_end|>")[0]


def test_a_new_pin_joins_the_prefix_at_the_next_compaction(assistant, workspace, chat):
    add(workspace, chat, *chatter(13))
    before = system_turn(assistant, chat)
    add(workspace, chat, "Our budget is $3,000.", "Noted.")
    assert system_turn(assistant, chat) == before
    assert any("budget" in block.pins for block in prompt_for(assistant, chat).blocks)

    add(workspace, chat, *chatter(10, start=13))
    assert "- budget: $3,000" in system_turn(assistant, chat)


def test_a_correction_and_an_edit_do_not_wait(assistant, workspace, chat):
    add(workspace, chat, "Our budget is $3,000.", "Noted.", *chatter(12))
    add(workspace, chat, "Make the budget $3,500.", "Noted.")
    workspace.pins.edits.set(chat, "tone", "formal")
    assert "- budget: $3,500\n- tone: formal" in system_turn(assistant, chat)


def test_a_relevant_pin_stands_beside_the_message(assistant, workspace, chat):
    add(workspace, chat, "I'm allergic to peanuts.", "OK.", "My desk is 12.", "OK.", *chatter(20))
    *_, beside, _ = prompt_for(assistant, chat, "Suggest a nutty snack.").as_json()["blocks"]
    assert (beside["kind"], beside["messages"]) == ("pins", [1])


def test_a_new_pin_is_sent_when_its_source_makes_room(assistant, workspace, chat):
    workspace.change_settings(chat, {"budget": 900})
    add(workspace, chat, *chatter(62))
    while len(blocks(prompt_for(assistant, chat, ""), "recent")) > 8:
        add(workspace, chat, *chatter(1, start=70))
    add(workspace, chat, "Never alter ledger_2019.", "Noted.", *chatter(3, start=80))
    assert "ledger_2019" not in system_turn(assistant, chat)

    prompt = prompt_for(assistant, chat, "When was each bronze lamp restored?")
    assert any("made room" in item.why for item in prompt.left_out)
    assert len(blocks(prompt, "recent")) == 2
    assert "Never alter ledger_2019" in blocks(prompt, "pins")[0]["text"]
    assert prompt.text.startswith(system_turn(assistant, chat))


def test_many_new_pins_cannot_refuse_a_turn(assistant, workspace, chat):
    workspace.change_settings(chat, {"budget": 300})
    for _ in range(2):
        add(workspace, chat, " ".join(f"My gadget{n} is 7{n}5." for n in range(60)))
        assert prompt_for(assistant, chat, "word " * 200).tokens <= 300


def test_new_pins_that_find_no_room_are_reported(assistant, workspace, chat, reader):
    workspace.change_settings(chat, {"budget": 900})
    add(workspace, chat, *chatter(62))
    while len(blocks(prompt_for(assistant, chat, ""), "recent")) > 8:
        add(workspace, chat, *chatter(1, start=70))
    marked = " ".join(f"{{{{My gadget{n} is 7{n}5|g{n} fact|gadget{n}}}}}." for n in range(14))
    stated = reader.script("user", marked, unsure=False)
    add(workspace, chat, stated, "Noted.", *chatter(1, start=80))

    prompt = prompt_for(assistant, chat, "When was each bronze lamp restored?")
    sent = {key for block in prompt.blocks for key in block.pins}
    assert 0 < len(sent) < 14
    assert any(item.why.startswith(f"{14 - len(sent)} wait") for item in prompt.left_out)


def test_what_is_read_ahead_starts_the_next_prompt(assistant, engine, workspace, chat):
    add(workspace, chat, *chatter(40))
    for text in ("Thanks.", "Lovely.", "Go on."):
        read_ahead(assistant, chat)
        ids = say(assistant, chat, text).prompt.ids
        assert shared_length(engine.read[-1], ids) == len(engine.read[-1]) > len(ids) - 12


def test_the_baselines_are_not_read_ahead(assistant, engine, workspace, chat):
    workspace.change_settings(chat, {"strategy": "window"})
    read_ahead(assistant, chat, "Hello")
    assert engine.read == []


def test_what_was_read_for_a_draft_keeps_its_place(assistant, engine, workspace, chat):
    add(workspace, chat, *chatter(40))
    assistant.digest(chat)
    prefill = read_ahead(assistant, chat, "When was each bronze lamp ")
    text = "When was each bronze lamp from the harbour restored?"
    plain = prompt_for(assistant, chat, text)
    sent = say(assistant, chat, text, prefill=prefill).prompt
    assert shared_length(engine.read[-1], sent.ids) > shared_length(engine.read[-1], plain.ids)


def test_what_the_model_did_not_reach_is_not_kept(assistant, engine, workspace, chat):
    add(workspace, chat, *chatter(40))
    assistant.digest(chat)
    prefill = read_ahead(assistant, chat, "When was each bronze lamp ")
    engine.tokens_read, plain = 0, prompt_for(assistant, chat, QUESTION)
    assert recalled(say(assistant, chat, QUESTION, prefill=prefill).prompt) == recalled(plain)


def test_room_is_not_kept_for_a_draft_that_is_gone(assistant, workspace, chat):
    add(workspace, chat, *chatter(40))
    prompt = build_prompt(assistant.view(chat, "Thanks.", prefill=Prefill((3, 4), made_room=True)))
    assert prompt == prompt_for(assistant, chat, "Thanks.")


@settings(max_examples=30)
@given(st.lists(st.integers(1, 78), unique=True, max_size=40), st.booleans())
def test_reading_ahead_never_costs_a_recalled_message(assistant, workspace, chat, read, made_room):
    if not workspace.history(chat):
        add(workspace, chat, *chatter(40))
        assistant.digest(chat)
    prompt = build_prompt(assistant.view(chat, QUESTION, prefill=Prefill(tuple(read), made_room)))
    assert set(recalled(prompt)) >= set(recalled(prompt_for(assistant, chat, QUESTION))) != set()
    sent = [*recalled(prompt), *(block["messages"][0] for block in blocks(prompt, "recent"))]
    assert len(sent) == len(set(sent))
    assert prompt.tokens <= prompt.budget
