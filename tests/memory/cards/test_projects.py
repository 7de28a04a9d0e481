import pytest

from ctxchat.memory.core.prompt import ERASED_MARK
from ctxchat.memory.strategies import STRATEGIES
from support import blocks, pins_of, prompt_for, say

ASKED = "What is still open, what is our budget, and which dock does Zanzibar Freight use?"


@pytest.fixture
def other(workspace, chat, tell):
    other = workspace.chats.create("Kickoff").id
    tell(other, "Our budget is $3,000. Never alter ledger_2019.", "assistant: Noted.", ago=9)
    tell(
        other, "I need to renew the barcode licence.", "tool: Zanzibar Freight uses dock 14", ago=1
    )
    for one in (other, chat):
        workspace.set_project(one, "Move" if one == other else " move ")
    return other


@pytest.mark.parametrize("strategy", ["tiered", "auto"])
def test_a_project_shares_pins_actions_and_cards_but_no_working_memory(
    assistant, workspace, chat, other, strategy
):
    workspace.change_settings(chat, {"strategy": strategy})
    prompt = prompt_for(assistant, chat, ASKED)
    assert all(text in prompt.text for text in ("$3,000", "ledger_2019", "barcode", "dock 14"))
    assert not blocks(prompt, "working")
    assert {n for block in prompt.as_json()["blocks"] for n in block["messages"]} == {1}


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_nothing_crosses_outside_a_project(assistant, workspace, chat, other, strategy):
    workspace.change_settings(chat, {"strategy": strategy})
    prompt_for(assistant, chat, ASKED)
    workspace.set_project(other, "Another")
    text = prompt_for(assistant, chat, ASKED).text
    assert not any(word in text for word in ("3,000", "ledger", "barcode", "dock 14"))


@pytest.mark.models
def test_a_later_chat_ends_actions_and_changes_pins_for_all(workspace, chat, other, tell):
    tell(
        chat, "Our budget is now $4,000.", "Renewed the barcode licence.", "I am allergic to nuts."
    )
    tell(other, "I am allergic to milk.", "Drop the rule about ledger_2019.")
    for one in (chat, other):
        assert not workspace.cards(one).open_actions
        values = sorted(pin.value for pin in pins_of(workspace, one).values())
        assert values == ["$4,000", "I am allergic to milk", "I am allergic to nuts"]


@pytest.mark.models
def test_a_shared_pin_is_corrected_from_any_chat(workspace, chat, other, tell):
    edits = workspace.pins.edits
    edits.set(chat, "spend", "$1", pins_of(workspace, chat)["budget"])
    edits.remove(chat, pins_of(workspace, chat)["ledger_2019"])
    tell(other, "Our budget is now $9.")
    for one in (chat, other):
        pins = {key: pin.value for key, pin in pins_of(workspace, one).items()}
        assert pins == {"spend": "$1", "to do": "I need to renew the barcode licence"}
        assert workspace.dictionary(one).conflicts["spend"].value == "$9"
    assert edits.undo(chat) == 'ledger_2019 in "Kickoff"'
    assert "ledger_2019" in pins_of(workspace, chat)


@pytest.mark.parametrize("strategy", ["tiered", "auto", "causal"])
def test_deleting_a_chat_removes_what_came_from_it(assistant, workspace, chat, other, strategy):
    workspace.change_settings(chat, {"strategy": strategy})
    workspace.pins.edits.lock(chat, pins_of(workspace, chat)["budget"])
    turn = say(assistant, chat, ASKED)
    assistant.digest(chat)
    state = workspace.states_folder(chat) / "state"
    state.write_text("cached")
    workspace.delete(other)

    kept = workspace.log.prompt_of(turn.reply)
    assert ERASED_MARK in kept.text
    assert blocks(kept, "message")[0]["text"] == ASKED
    stored = b"".join(path.read_bytes() for path in workspace.db.path.parent.glob("chats.db*"))
    for text in (stored.decode("latin-1"), kept.text, prompt_for(assistant, chat, ASKED).text):
        assert not any(word in text for word in ("3,000", "ledger_2019", "barcode", "dock 14"))
    workspace.states_folder(chat)  # The next turn asks for a folder again.
    assert not state.parent.exists()  # A model that still holds the old cache cannot save it.
    assert not any(kept.ids)
