import pytest

from ctxchat.app.chat.turn import Sent, take_turn
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.llm.errors import ModelError
from ctxchat.memory.core.errors import CtxchatError
from support import say


def stored(chat):
    """What another program would find on disk now."""
    return [(m.content, m.status) for m in Workspace().history(chat)]


def test_the_message_is_committed_before_the_model_starts(assistant, engine, chat):
    events = take_turn(assistant, chat, "Hello.")
    assert isinstance(next(events), Sent)
    assert stored(chat) == [("Hello.", "complete")]
    assert engine.requests == []


def test_a_reply_is_on_disk_while_it_streams_and_after_a_stop(assistant, engine, chat):
    engine.scripts = [["One", " two", " three"]]
    events = take_turn(assistant, chat, "Count.")
    next(events), next(events)
    assert stored(chat)[1] == ("One", "partial")
    next(events)
    events.close()
    assert stored(chat)[1] == ("One two", "stopped")


def test_the_stored_prompt_is_the_one_that_the_model_got(assistant, engine, workspace, chat):
    finished = say(assistant, chat, "Hello.")
    workspace.pins.edits.set(chat, "tone", "formal")
    assert workspace.log.prompt_of(finished.reply) == finished.prompt
    assert finished.prompt.ids == engine.requests[0][0]


def test_sending_again_after_a_failure_does_not_repeat_the_message(assistant, engine, chat):
    engine.scripts = [[ModelError("it died")]]
    with pytest.raises(ModelError):
        say(assistant, chat, "Hello.")
    say(assistant, chat, "Hello.")
    assert [content for content, _ in stored(chat)] == ["Hello.", "Noted."]


def test_regenerating_with_a_fixed_seed_takes_the_next_one(assistant, engine, workspace, chat):
    workspace.change_settings(chat, {"seed": 7})
    say(assistant, chat, "Hello.")
    say(assistant, chat, "Hello.", instead_of=workspace.history(chat)[0])
    assert [sampling.seed for _, sampling, _ in engine.requests] == [7, 8]


@pytest.mark.parametrize(
    ("text", "cause"), [(" \n", "empty"), ("x" * 2_000_001, "limit")], ids=range(2)
)
def test_an_unusable_message_is_refused(assistant, chat, text, cause):
    with pytest.raises(CtxchatError, match=cause):
        say(assistant, chat, text)
    assert stored(chat) == []
