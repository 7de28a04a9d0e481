"""How `auto` keeps the start of its prompt the same."""

import pytest

from ctxchat.app.chat.read_ahead import read_ahead
from ctxchat.memory.core.prompt import shared_length
from support import add, blocks, chatter, prompt_for, recalled, say

pytestmark = pytest.mark.usefixtures("compacting")

QUESTION = "Which exhibits were restored in 1803 and 1811?"
CROWDING = "When was each bronze lamp restored?" + " ." * 200
"""A question that is so long that its recall does not fit beside the recent messages."""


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

    prompt = prompt_for(assistant, chat, CROWDING)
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

    prompt = prompt_for(assistant, chat, CROWDING)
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


def test_a_draft_is_read_ahead_as_it_will_be_sent(assistant, engine, workspace, chat):
    add(workspace, chat, *chatter(40))
    assistant.digest(chat)
    read_ahead(assistant, chat, QUESTION)
    prompt = say(assistant, chat, QUESTION).prompt
    assert recalled(prompt)
    assert shared_length(engine.read[-1], prompt.ids) == len(engine.read[-1]) > prompt.tokens - 8


@pytest.mark.usefixtures("splicing")
def test_each_recalled_line_was_offered_for_saving(assistant, engine, workspace, chat):
    workspace.log.append(chat, None, "user", "Hello.", created_at="2024-03-09T10:00:00")
    add(workspace, chat, "Hello.", *chatter(40))
    assistant.digest(chat)
    say(assistant, chat, QUESTION)
    lines = engine.reuse.splicing.lines
    assert any("restored in 1803" in line.text and line.context for line in lines)
    assert set(lines) <= set(engine.lines)


def test_the_past_ends_just_before_the_new_turn(assistant, engine, workspace, chat):
    add(workspace, chat, *chatter(40))
    plain = prompt_for(assistant, chat, "Thanks.").ids
    shared = shared_length(plain, say(assistant, chat, "When was exhibit 3 restored?").prompt.ids)
    assert shared - 3 <= engine.reuse.past <= shared
