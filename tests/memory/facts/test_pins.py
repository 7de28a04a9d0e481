import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.facts.pins.edits import typed_pin
from ctxchat.memory.facts.pins.sheet import as_sheet, read_sheet
from support import add, pins_of

pytestmark = pytest.mark.models


def values(workspace, chat):
    return {key: pin.value for key, pin in pins_of(workspace, chat).items()}


def test_a_pin_quotes_its_source(workspace, chat):
    add(workspace, chat, "Hello.", "Hi.", "Thanks! Our budget is $3,000. What can we do?")
    pin = pins_of(workspace, chat)["budget"]
    assert (pin.value, pin.quote, pin.message) == ("$3,000", "Our budget is $3,000.", 3)


def test_a_later_value_replaces_the_earlier_and_both_are_in_the_history(workspace, chat):
    add(workspace, chat, "Our budget is $3,000.", "OK.", "The budget is now $3,500.")
    assert values(workspace, chat) == {"budget": "$3,500"}
    events = workspace.dictionary(chat).events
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


@pytest.mark.parametrize(
    ("key", "value", "said", "theirs"),
    [
        ("budget", "$10", "Our budget is $4,000.", "$4,000"),
        ("batch limit", "500 rows", "Make the batch limit 200.", "200 rows"),
        ("style", "never use tabs", "Always use tabs.", "Always use tabs"),
        ("pool", "required", "Forget the pool.", ""),
    ],
)
@pytest.mark.parametrize("take", [True, False])
def test_a_contradiction_is_a_conflict_until_settled(
    workspace, chat, key, value, said, theirs, take
):
    mine = workspace.pins.edits.set(chat, key, value)
    add(workspace, chat, said)
    conflict = workspace.dictionary(chat).conflicts[key]
    assert (conflict.full_value, conflict.quote) == (theirs, said)
    assert values(workspace, chat) == {key: value}

    workspace.pins.edits.restore(chat, conflict if take else mine, mine)
    settled = workspace.dictionary(chat)
    assert not settled.conflicts
    assert [pin.full_value for pin in settled.pins if pin.locked] == list(
        filter(None, [theirs if take else value])
    )


def test_agreeing_with_a_locked_pin_is_no_conflict(workspace, chat):
    workspace.pins.edits.set(chat, "budget", "$10")
    add(workspace, chat, "Our budget is $70.", "OK.", "Make that 10 dollars.")
    assert not workspace.dictionary(chat).conflicts


def test_history_follows_a_pin_through_a_change_of_key(workspace, chat):
    add(workspace, chat, "I prefer window seats.", "OK.", "Actually I prefer aisle seats.")
    dictionary = workspace.dictionary(chat)
    (pin,) = dictionary.pins
    _, oldest = dictionary.history_of(pin.key)
    workspace.pins.edits.restore(chat, oldest.pin, dictionary.successor(oldest))
    assert values(workspace, chat) == {oldest.pin.key: "I prefer window seats"}


def test_hand_set_pins_and_hard_constraints_come_first_unless_reordered(workspace, chat):
    add(workspace, chat, "Never use tabs. My desk is 12. Files must be under 5 MB.")
    workspace.pins.edits.set(chat, "tone", "formal")

    def order():
        return [pin.value.split()[-1] for pin in workspace.dictionary(chat).by_priority]

    assert order() == ["formal", "tabs", "MB", "12"]
    workspace.pins.edits.record(chat, [], ["desk"])
    assert order() == ["12", "formal", "tabs", "MB"]


def test_copied_pins_leave_their_quotes_behind_and_yield_to_locked_ones(workspace, chat):
    add(workspace, chat, "Our budget is $3,000. Never use tabs.")
    other = workspace.chats.create().id
    workspace.pins.edits.set(other, "budget", "$10")
    workspace.pins.edits.copy(
        other, workspace.dictionary(chat).pins, workspace.dictionary(other).pins
    )
    assert values(workspace, other) == {"budget": "$10", "tabs": "Never use tabs"}
    assert not any(pin.quote for pin in pins_of(workspace, other).values())


def test_a_copied_pin_does_not_replace_another_fact_of_the_same_key(workspace, chat):
    other = workspace.chats.create().id
    add(workspace, chat, "I'm allergic to peanuts.")
    add(workspace, other, "I'm allergic to penicillin.")
    workspace.pins.edits.copy(
        other, workspace.dictionary(chat).pins, workspace.dictionary(other).pins
    )
    assert list(values(workspace, other).values()) == [
        "I'm allergic to penicillin",
        "I'm allergic to peanuts",
    ]


def test_a_sheet_changes_adds_removes_and_reorders():
    pins = [typed_pin(*pair) for pair in (("a", "1"), ("b: c", "2"), ("d", "3"))]
    changes, order = read_sheet("## note\nd: 3\n\nb: c: two\n  lines\n新：值\n", pins)
    assert [(c.key, c.pin and c.pin.value) for c in changes] == [
        ("b: c", "two\nlines"),
        ("新", "值"),
        ("a", None),
    ]
    assert order == ["d", "b: c", "新"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\noops", "line 2: it has no colon"),
        ("a: 1\nA: 2", "line 2 repeats"),
        ("a:", "needs a value"),
    ],
)
def test_a_mistake_in_a_sheet_names_its_line(text, cause):
    with pytest.raises(CtxchatError, match=cause):
        read_sheet(text, [])


awkward = st.text("ab:# \n\\：", min_size=1).filter(str.strip)


@given(
    st.lists(st.builds(typed_pin, awkward, awkward), unique_by=lambda pin: pin.key.split(":")[0])
)
def test_an_untouched_sheet_changes_nothing(pins):
    assert read_sheet(as_sheet(pins), pins) == ([], None)
