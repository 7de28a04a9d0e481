"""llama.cpp's cache under `auto`: kept through detours, filled ahead, and saved."""

import os
import signal
from contextlib import closing

import msgspec
import pytest

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.read_ahead import read_ahead
from ctxchat.app.llm import embedder
from ctxchat.app.llm.catalogue import EMBEDDER
from ctxchat.app.llm.errors import ModelError
from ctxchat.app.llm.runner import Runner
from ctxchat.app.llm.wire import CacheLane, Generate, Runtime, Sampling, Text
from ctxchat.app.tui.prompt_text import coloured
from ctxchat.memory.core.progress import UNWATCHED
from support import MODEL, add, chatter, recalled, say, wait_until

pytestmark = pytest.mark.models

GREEDY = Sampling(6, 0, 1, 1, 0)


@pytest.fixture(autouse=True)
def short_replies(workspace, chat):
    workspace.change_settings(chat, {"max_reply": 8, "temperature": 0, "budget": 800})


def in_the_background(real):
    """Returns once the model has done this, and so all that it was given to read before."""
    list(real.engine.generate(range(300, 340), GREEDY, UNWATCHED.check, background=True))


def test_once_the_budget_is_full_most_turns_evaluate_only_their_tail(real, workspace, chat):
    add(workspace, chat, *chatter(40))
    turns = [say(real, chat, f"I walked {n} miles today.") for n in range(20)]
    assert sum(turn.evaluated_tokens < 30 for turn in turns) >= 15
    assert min(turn.prompt.tokens for turn in turns) > 250


def test_a_background_call_costs_the_next_turn_nothing(real, workspace, chat):
    other = workspace.chats.create(settings=workspace.chats.get(chat).settings).id
    evaluated = []
    for where, between in ((chat, lambda: None), (other, lambda: in_the_background(real))):
        add(workspace, where, *chatter(3))
        say(real, where, "Hello.")
        between()
        evaluated.append(say(real, where, "Go on.").evaluated_tokens)
    assert evaluated[1] == evaluated[0] < 20


def test_after_an_edit_and_after_recall_the_prefix_is_read_ahead(real, workspace, chat):
    add(workspace, chat, "The boat to Skomer left at noon.", "Good.", *chatter(30))
    real.engine.start()
    workspace.pins.edits.set(chat, "tone", "formal")
    for text in ("Thanks.", "When was exhibit 3 restored?", "Thanks."):
        read_ahead(real, chat)
        in_the_background(real)
        turn = say(real, chat, text)
        assert bool(recalled(turn.prompt)) == text.endswith("?")
        assert recalled(turn.prompt) or turn.evaluated_tokens < 12


@pytest.mark.usefixtures("splicing")
def test_recall_and_a_corrected_pin_are_spliced_and_marked(workspace, chat):
    add(workspace, chat, "The boat to Skomer left at noon.", "Good.", *chatter(22))
    workspace.pins.edits.set(chat, "tone", "formal")
    with closing(Assistant.load(workspace, MODEL)) as assistant:
        assistant.engine.start()
        assistant.digest(chat)
        read_ahead(assistant, chat)
        wait_until(lambda: assistant.engine.is_idle)
        asked = say(assistant, chat, "When was exhibit 3 restored?")
        workspace.pins.edits.set(chat, "tone", "casual")
        corrected = say(assistant, chat, "Thanks.")
    assert "restored in 1803" in "".join(workspace.log.prompt_of(asked.reply).as_json()["spliced"])
    assert asked.evaluated_tokens < 60
    assert corrected.evaluated_tokens < corrected.prompt.tokens / 3
    underlined = coloured(corrected.prompt, reasons=False).spans
    assert any(span.style == "underline" for span in underlined)


def test_a_reopened_chat_starts_warm_and_its_state_goes_with_it(workspace, chat, home):
    add(workspace, chat, *chatter(4))
    turns = []
    for text in ("Hello.", "Go on."):
        with closing(Assistant.load(workspace, MODEL)) as assistant:
            turns.append(say(assistant, chat, text))
    assert turns[1].reused_tokens >= turns[0].prompt.tokens
    (state,) = home.glob("states/*/*")
    assert state.stat().st_mode & 0o077 == 0

    with closing(Assistant.load(workspace, MODEL)) as assistant:
        say(assistant, chat, "More.")
        workspace.delete(chat)
    assert list(home.glob("states/**/*")) == []


def test_a_chat_s_state_holds_nothing_of_another(workspace, chat, home):
    other = workspace.chats.create().id
    with closing(Assistant.load(workspace, MODEL)) as assistant:
        secret = say(assistant, chat, "Zebra marmalade.").prompt.ids
        read_ahead(assistant, other)  # Its whole prompt is the start of the first chat's.
        in_the_background(assistant)
    (state,) = home.glob(f"states/{other}*/*")
    ids, *_ = msgspec.json.decode(state.read_bytes().partition(b"\n")[0])
    assert len(ids) < len(secret) - 8


def reply(runner, folder, ids):
    folder.mkdir(exist_ok=True)
    started, *events = runner.run(Generate(0, ids, GREEDY, lane=CacheLane(str(folder))), bool)
    runner.close()
    return started.reused, [event.text for event in events if isinstance(event, Text)]


def test_a_saved_state_gives_the_same_reply_and_a_damaged_one_is_ignored(model_path, tmp_path):
    ids, folder = list(range(1000, 1060)), tmp_path / "a"
    _, cold = reply(Runner(model_path, Runtime()), folder, ids)
    assert reply(Runner(model_path, Runtime()), folder, ids) == (59, cold)

    (state,) = folder.iterdir()
    data = state.read_bytes()
    for damaged in (data[:5000], data[:5000] + bytes(1000) + data[6000:]):
        state.write_bytes(damaged)
        assert reply(Runner(model_path, Runtime()), folder, ids) == (0, cold)


def test_saved_states_keep_to_their_cap(model_path, tmp_path):
    runner = Runner(model_path, Runtime(states_mb=3))  # Each of these takes 1.4 MB.
    for n in range(3):
        reply(runner, tmp_path / f"chat {n}", list(range(1000 + n, 1060 + n)))
    assert sorted(path.parent.name for path in tmp_path.glob("chat*/*")) == ["chat 1", "chat 2"]


def test_a_dead_embedder_is_explained_and_a_retry_works(embedders):
    shared = embedders("default")
    shared.embed(["Is it there?"], UNWATCHED.check)
    os.kill(embedders.process.child.pid, signal.SIGKILL)
    with pytest.raises(ModelError, match="the embedder process ended"):
        shared.embed(["Never embedded before."], UNWATCHED.check)
    assert shared.embed(["Never embedded before."], UNWATCHED.check).shape == (1, 384)


def test_the_setting_names_an_embedder_by_its_folder(workspace, chat, tmp_path):
    (tmp_path / "Mine").symlink_to(EMBEDDER.path)
    workspace.change_settings(chat, {"embedder": str(tmp_path / "Mine")})
    assert embedder.embedder_folder(workspace.settings(chat).embedder) == tmp_path / "Mine"
    with pytest.raises(ModelError, match="neither a folder nor in the Hugging Face cache"):
        workspace.change_settings(chat, {"embedder": "nobody/nothing"})
