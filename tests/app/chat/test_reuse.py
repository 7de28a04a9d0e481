"""Which changes to a chat allow the cache from before them to be spliced."""

import pytest

from support import add, chatter, pins_of, say

pytestmark = pytest.mark.usefixtures("compacting", "splicing")


@pytest.fixture
def still_allowed(assistant, engine, workspace, chat):
    """Take a turn, and return a function that says whether a later turn may splice from it."""
    add(workspace, chat, "Our budget is $3,000.", "Noted.", *chatter(14))
    workspace.pins.edits.set(chat, "tone", "formal")
    say(assistant, chat, "Hello.")
    sources = engine.reuse.splicing.sources

    def check():
        say(assistant, chat, "Go on.")
        return sources <= engine.reuse.splicing.allowed

    return check


def test_new_messages_and_a_corrected_pin_keep_the_cache_useful(workspace, chat, still_allowed):
    workspace.pins.edits.set(chat, "tone", "casual")
    workspace.pins.edits.set(chat, "language", "French")
    add(workspace, chat, "Make the budget $3,500.", "Noted.", *chatter(6))
    assert still_allowed()


@pytest.mark.parametrize("change", ["delete", "forget", "branch", "system", "project"])
def test_whatever_takes_text_away_rules_the_cache_out(workspace, chat, still_allowed, change):
    match change:
        case "delete":
            workspace.pins.edits.remove(chat, pins_of(workspace, chat)["tone"])
        case "forget":
            add(workspace, chat, "Forget the budget.", "OK.")
        case "branch":
            workspace.log.rewrite(chat, workspace.history(chat)[-2], "Goodbye.")
        case "system":
            workspace.change_settings(chat, {"system": "Be brief."})
        case "project":
            for member in (chat, workspace.chats.create().id):
                workspace.set_project(member, "Museum")
    assert not still_allowed()


@pytest.mark.parametrize("strategy", ["pinned", "window", "tiered"])
def test_a_named_strategy_is_read_exactly(assistant, engine, workspace, chat, strategy):
    workspace.change_settings(chat, {"strategy": strategy})
    add(workspace, chat, *chatter(20))
    assistant.digest(chat)
    say(assistant, chat, "Hello.")
    assert (engine.reuse.splicing, engine.lines) == (None, [])
