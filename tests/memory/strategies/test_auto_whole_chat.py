"""`auto` sends the whole chat for as long as it fits."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.memory.core.errors import DoesNotFitError
from support import add, blocks, chatter, prompt_for

SAID = ["Our budget is $3,000.", "Noted.", "I need to call the bank.", "Fine.", "Thanks. " * 30]
ASKED = ["What is our budget?", "What is still open?", "Go on."]


def sent_whole(prompt):
    return [block["text"] for block in blocks(prompt, "recent")]


def test_a_chat_past_both_usual_thresholds_is_sent_whole(assistant, workspace, chat):
    texts = list(chatter(32))
    add(workspace, chat, *texts)
    prompt = prompt_for(assistant, chat)
    assert prompt.tokens > 1300
    assert sent_whole(prompt) == texts
    assert not blocks(prompt, "summary")


@given(st.lists(st.sampled_from(SAID), max_size=30), st.sampled_from(ASKED), st.integers(-2, 30))
def test_whenever_full_can_send_the_chat_so_does_auto(assistant, workspace, texts, asked, spare):
    chat = workspace.chats.create(settings={"strategy": "full"}).id
    add(workspace, chat, *texts)
    budget = max(prompt_for(assistant, chat, asked).tokens + spare, 128)
    workspace.change_settings(chat, {"budget": budget})
    try:
        expected = sent_whole(prompt_for(assistant, chat, asked))
    except DoesNotFitError:
        expected = None
    workspace.change_settings(chat, {"strategy": "auto"})
    prompt = prompt_for(assistant, chat, asked)
    assert prompt.tokens <= budget
    assert expected in (None, sent_whole(prompt))


@pytest.mark.parametrize(
    ("settings", "is_summarised"),
    [
        ({"compact_after_messages": 24}, True),
        ({"compact_after_tokens": 500}, True),
        ({"compact_after_messages": 100}, False),
        ({"compact_after_tokens": 1900}, False),
        ({"strategy": "pinned"}, True),
        ({"strategy": "pinned", "compact_after_messages": 100}, True),
        ({"strategy": "pinned", "compact_after_tokens": 1900}, True),
    ],
    ids=str,
)
def test_thresholds_hold_where_set_and_under_pinned(
    assistant, workspace, chat, settings, is_summarised
):
    workspace.change_settings(chat, settings)
    add(workspace, chat, *chatter(32))
    assert bool(blocks(prompt_for(assistant, chat), "summary")) == is_summarised


def test_a_pin_set_by_hand_goes_ahead_of_the_whole_chat(assistant, workspace, chat):
    add(workspace, chat, *chatter(32))
    workspace.pins.edits.set(chat, "style", "plain " * 800)
    prompt = prompt_for(assistant, chat)
    assert "style: plain" in prompt.text
    assert blocks(prompt, "summary")
