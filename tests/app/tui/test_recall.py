import asyncio

import pytest

from ctxchat.app.tui.typing_pace import PAUSE_SECONDS
from support import add, chatter, opened, recalled, see, settled, until


async def test_search_opens_the_message_in_its_chat_and_on_its_branch(workspace, chat):
    other = workspace.chats.create("Wales").id
    first = add(workspace, other, "We saw [b]puffins[/b] on Skomer.")
    workspace.log.rewrite(other, first, "We saw seals.")
    async with opened(workspace, chat) as pilot:
        await pilot.press("ctrl+f", *"puffin")
        await see(pilot, "by keyword and meaning", "We saw [b]puffins[/b] on Skomer.")
        await pilot.press("enter")
        await until(lambda: pilot.app.main.conversation.selected == first)
        assert pilot.app.main.chat == other


@pytest.mark.usefixtures("compacting")
async def test_a_draft_is_recalled_for_and_read_ahead_once(workspace, chat, engine):
    add(workspace, chat, *chatter(30))
    async with opened(workspace, chat, size=(160, 70)) as pilot:
        main = pilot.app.main
        main.editor.fill("When was exhibit 3 restored?")
        await until(lambda: recalled(main.snapshot.prompt))
        await settled(pilot)
        await see(pilot, "likely: meaning")
        previewed, readings = main.snapshot.prompt, len(engine.read)
        assert previewed.ids[: len(engine.read[-1])] == engine.read[-1]

        # Nothing is awaited here. The time passes to show that an idle draft starts no more work.
        await asyncio.sleep(3 * PAUSE_SECONDS)
        assert len(engine.read) == readings
        await pilot.press("enter")
        await settled(pilot)
    assert engine.requests[-1][0] == previewed.ids


async def test_a_pin_edit_is_read_ahead(workspace, chat, engine, reference):
    add(workspace, chat, "Our budget is $3,000.", "OK.")
    async with opened(workspace, chat) as pilot:
        await until(lambda: engine.read)
        assert b"- budget" not in reference.detokenize(engine.read[-1])
        await pilot.press("f2", "l")
        await until(lambda: b"- budget: $3,000" in reference.detokenize(engine.read[-1]))
