import pytest

from ctxchat.memory.errors import CtxchatError
from support import add, pins_of


def values(workspace, chat):
    return {key: pin.value for key, pin in pins_of(workspace, chat).items()}


def test_a_pin_quotes_its_source(workspace, chat):
    add(workspace, chat, "Hello.", "Hi.", "Thanks! Our budget is $3,000. What can we do?")
    pin = pins_of(workspace, chat)["budget"]
    assert (pin.value, pin.quote, pin.message) == ("$3,000", "Our budget is $3,000.", 3)


def test_a_later_value_replaces_the_earlier_and_both_are_in_the_history(workspace, chat):
    add(workspace, chat, "Our budget is $3,000.", "OK.", "The budget is now $3,500.")
    assert values(workspace, chat) == {"budget": "$3,500"}
    events = workspace.pins.events(chat, workspace.history(chat))
    assert [event.pin.value for event in events] == ["$3,000", "$3,500"]


def test_nothing_automatic_changes_a_pin_set_by_hand(workspace, chat):
    workspace.pins.edits.set(chat, "Budget", "$10")
    add(workspace, chat, "Our budget is $3,000.")
    assert values(workspace, chat) == {"Budget": "$10"}


def test_an_unlocked_pin_follows_later_messages_only(workspace, chat):
    pin = workspace.pins.edits.set(chat, "budget", "$10")
    add(workspace, chat, "Our budget is $3,000.", "OK.")
    workspace.pins.edits.lock(chat, pin, False)
    assert values(workspace, chat) == {"budget": "$10"}
    add(workspace, chat, "Our budget is $4,000.")
    assert values(workspace, chat) == {"budget": "$4,000"}


def test_a_deleted_pin_returns_only_from_a_new_message(workspace, chat):
    add(workspace, chat, "Our budget is $3,000.", "OK.")
    workspace.pins.edits.remove(chat, pins_of(workspace, chat)["budget"])
    add(workspace, chat, "Hello.", "Hi.")
    assert values(workspace, chat) == {}
    add(workspace, chat, "Our budget is $4,000.")
    assert values(workspace, chat) == {"budget": "$4,000"}


def test_a_pin_set_by_hand_belongs_to_every_branch(workspace, chat):
    add(workspace, chat, "Hello.", "Hi.", "Go on.")
    workspace.pins.edits.set(chat, "tone", "formal")
    workspace.log.rewrite(chat, workspace.history(chat)[0], "Good morning.")
    assert values(workspace, chat) == {"tone": "formal"}


def test_an_unlocked_pin_goes_with_its_branch(workspace, chat):
    first = add(workspace, chat, "Never use Python.")
    for locked in (True, False):
        workspace.pins.edits.lock(chat, *pins_of(workspace, chat).values(), locked)
    workspace.log.rewrite(chat, first, "Hello there.")
    assert values(workspace, chat) == {}


def test_undo_takes_back_one_whole_edit_at_a_time(workspace, chat):
    add(workspace, chat, "Our budget is $3,000.")
    edits = workspace.pins.edits
    renamed = edits.set(chat, "limit", "$5", replacing=pins_of(workspace, chat)["budget"])
    edits.remove(chat, renamed)
    edits.undo(chat)
    assert values(workspace, chat) == {"limit": "$5"}
    edits.undo(chat)
    assert values(workspace, chat) == {"budget": "$3,000"}
    with pytest.raises(CtxchatError, match="nothing to undo"):
        edits.undo(chat)


def test_pins_stay_in_their_chat(workspace, chat):
    add(workspace, chat, "Our budget is $3,000.")
    workspace.pins.edits.set(chat, "tone", "formal")
    assert len(values(workspace, chat)) == 2
    assert values(workspace, workspace.chats.create().id) == {}
