from contextlib import ExitStack

import pytest
from textual.widgets import Input, Select

from ctxchat.app.tui.compare.demo_app import DemoApp
from ctxchat.app.tui.editor import Editor
from ctxchat.memory.store.probes import Probe, Probes
from support import HOLD, add, chatter, opened, screen_text, see, until


@pytest.fixture
def long_chat(workspace, chat):
    workspace.change_settings(chat, {"budget": 400, "compact_after_messages": 6})
    add(workspace, chat, "Our budget is $3,000. [/b]", "Noted.", *chatter(11))
    return chat


async def shown(pilot, *keys):
    """The screen, once all that these keys set off is drawn."""
    await pilot.press(*keys)
    screen = pilot.app.screen
    player = screen.player
    await until(lambda: not (player.is_busy or player.is_playing) and screen.scene is player.scene)
    await pilot.pause()
    return screen_text(pilot.app)


async def test_stepping_through_a_chat_leaves_it_as_it_was(workspace, long_chat, engine):
    async with opened(workspace, long_chat, size=(150, 60)) as pilot:
        before = workspace.chats.all(), workspace.history(long_chat)
        text = await shown(pilot, "f6")
        assert "turn 12 of 12" in text
        assert all(part in text for part in ("✗ $3,000", "✓ $3,000", "◆ pinned #1", "<|im_start|>"))

        text = await shown(pilot, "home")
        assert "user Our budget is $3,000. [/b]" in text
        assert "exhibit" not in text
        assert "turn 11 of 12" in await shown(pilot, "pagedown")
        assert "after all 12 turns" in await shown(pilot, "space")
        assert "Messages #1–24" in await shown(pilot, "m")

        await pilot.press("escape", "escape")
        assert pilot.app.screen is pilot.app.main
        assert (workspace.chats.all(), workspace.history(long_chat)) == before
        assert engine.requests == []


async def test_it_opens_at_the_selected_message_or_the_draft(workspace, long_chat):
    async with opened(workspace, long_chat, size=(80, 24)) as pilot:
        await pilot.press("up", "up", "up")
        assert "turn 11 of 12" in await shown(pilot, "f6")
        await pilot.press("escape", "escape", *"Why")
        assert "draft Why" in await shown(pilot, "f6")


async def test_one_strategy_can_stand_twice_with_other_settings(workspace, long_chat):
    async with opened(workspace, long_chat) as pilot:
        await shown(pilot, "f6")
        await pilot.press("s")
        pilot.app.screen.query(Select).last().value = "window"
        pilot.app.screen.query(Input).last().value = "budget=7"
        await pilot.press("ctrl+s")
        assert "budget takes a whole number" in screen_text(pilot.app).lower()
        pilot.app.screen.query(Input).last().value = "budget=900"
        assert "of 900 tokens" in await shown(pilot, "ctrl+s")
        assert "window:budget=900" in await shown(pilot, "escape", "f6")


async def test_answers_come_on_request_and_can_be_stopped(workspace, long_chat, engine):
    engine.scripts = ["First [b]reply.", ["Second", HOLD]]
    async with opened(workspace, long_chat) as pilot:
        await shown(pilot, "f6")
        await pilot.press("a")
        await see(pilot, "Answer: Second")
        text = await shown(pilot, "escape")
        assert "Answer: First [b]reply." in text
        assert "Second" not in text
        assert engine.requests[0][0] == pilot.app.screen.scene.columns[0].prompt.ids


async def test_a_probe_is_written_checked_and_deleted(workspace, long_chat, engine):
    async with opened(workspace, long_chat) as pilot:
        await shown(pilot, "f6")
        await pilot.press("n")
        question, fact = pilot.app.screen.query(Editor)
        question.fill("When was exhibit 2 restored?")
        fact.fill("1902")
        await pilot.press("enter")
        await see(pilot, "No earlier message has the fact")
        fact.fill("1802")
        assert "not in the prompt" in await shown(pilot, "enter")
        assert Probes(workspace.db).read(long_chat) == [Probe(question.text, "1802")]

        engine.default = "In 1802."
        await shown(pilot, "p")
        assert "✓ in the answer" in await shown(pilot, "a")
        assert "1802" not in (await shown(pilot, "d")).replace(engine.default, "")
        assert Probes(workspace.db).read(long_chat) == []


async def test_a_page_is_saved_but_over_no_other_file(workspace, long_chat, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with opened(workspace, long_chat) as pilot:
        await shown(pilot, "f6")
        await shown(pilot, "p", "a")
        await shown(pilot, "w", "enter")
        assert "In the answer" in (tmp_path / "comparison.html").read_text("utf-8")
        await pilot.press("w", "enter")
        await see(pilot, "does not exist yet")


async def test_leaving_during_a_save_says_that_it_stopped(
    workspace, long_chat, engine, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    async with opened(workspace, long_chat) as pilot:
        await shown(pilot, "f6")
        await shown(pilot, "p", "a")
        engine.default = [HOLD]
        await pilot.press("w", "enter")
        await until(engine.holding.is_set)
        assert "Stopped before the file was written" in await shown(pilot, "escape")
    assert not (tmp_path / "comparison.html").exists()


async def test_an_empty_chat_has_nothing_to_compare(workspace, chat):
    async with opened(workspace, chat) as pilot:
        await pilot.press("f6")
        await see(pilot, "no message of yours")


async def test_one_key_plays_a_demo_from_the_menu_to_its_verdict(assistant, engine, workspace):
    with ExitStack() as files:
        app = DemoApp(assistant, files, None, None, answers=False, price=None)
        async with app.run_test(size=(120, 40)) as pilot:
            await pilot.press("down", "space")
            texts = [await shown(pilot)]
            while not app.screen.player.is_at_end:
                texts.append(await shown(pilot, "space"))
            assert "To save room" in texts[0]
            assert "The model was given this fact by" in texts[2]
            assert "Needed facts that the model was given" in texts[-1]
            await pilot.press("space")
            assert "Choose a story" in screen_text(app)
    assert engine.requests == workspace.chats.all() == []
