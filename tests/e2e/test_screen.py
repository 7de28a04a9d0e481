"""The screen with real llama.cpp."""

import psutil
import pytest

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.llm import engine
from ctxchat.app.llm.wire import Generate
from ctxchat.app.tui.app import ChatApp
from ctxchat.app.tui.editor import Editor
from support import add, chatter, opened, see, send, settled, until

pytestmark = pytest.mark.models


def sent_to_the_model(monkeypatch):
    """The requests for text, as they are written to the model's process."""
    requests, write = [], engine.send

    def spy(pipe, line):
        if isinstance(line, Generate) and line.sampling:
            requests.append(line)
        write(pipe, line)

    monkeypatch.setattr(engine, "send", spy)
    return requests


async def test_an_edited_pin_reaches_the_model_after_compactions_and_a_restart(
    workspace, chat, reference, monkeypatch
):
    requests = sent_to_the_model(monkeypatch)
    workspace.change_settings(chat, {"compact_after_messages": 4, "max_reply": 12, "seed": 1})
    async with opened(workspace) as pilot:
        await send(pilot, "Our budget is $3,000.")
        for n in range(7):
            await send(pilot, f"Name a thing to see in city number {n}.")
        assert len(pilot.app.main.snapshot.summaries) >= 3
        await pilot.press("f2", "e")
        pilot.app.screen.query(Editor).last().fill("4,217 euros")
        await pilot.press("enter")
        await settled(pilot)

    async with opened(Workspace()) as pilot:
        await send(pilot, "What can we spend?")
    reply = workspace.history(chat)[-1]
    assert (reply.position, reply.role) == (18, "assistant")
    assert reply.content
    assert "- budget: 4,217 euros" in reference.detokenize(requests[-1].ids).decode()
    assert requests[-1].ids == workspace.log.prompt_of(reply).ids


async def test_send_switch_and_quit_while_a_summary_runs(workspace, chat, monkeypatch):
    requests = sent_to_the_model(monkeypatch)
    workspace.change_settings(chat, {"summaries": "model", "max_reply": 8})
    add(workspace, chat, *chatter(150))
    async with ChatApp(workspace, chat, "smollm2-135m").run_test() as pilot:
        main = pilot.app.main
        await until(lambda: any(request.background for request in requests))
        await pilot.press(*"Hi", "enter", "ctrl+n")
        await until(lambda: len(workspace.history(chat)) == 302 and not main.work.turn)
        assert main.work.busy
        assert main.chat != chat
        assert workspace.history(main.chat) == ()
        model = psutil.Process(main.work.assistant.engine.child.pid)
        await pilot.press("ctrl+q")
    assert pilot.app.return_code == 0
    assert not model.is_running()


async def test_the_first_start_offers_models_and_the_next_when_one_fails(
    workspace, model_path, empty_machine, hub, monkeypatch
):
    monkeypatch.delenv("CTXCHAT_MODEL")
    async with ChatApp(workspace, None, None).run_test(size=(140, 42)) as pilot:
        await see(pilot, "1.1 GB")
        await pilot.press("enter")
        await see(pilot, "404")
        assert pilot.app.screen.query_one("OptionList").highlighted == 2  # The next smaller one.

        hub.body = model_path.read_bytes()
        await pilot.press("up", "up", "enter")
        await until(lambda: "embedder" in pilot.app.screen.query_one("#step").content)
        await pilot.press("escape")  # The chat model is used without it.
        await until(lambda: pilot.app.main.snapshot)
        await settled(pilot)
    assert Workspace().config.model == "qwen2.5-1.5b"
