import pytest

from support import add, fence, make_shop, opened, screen_text, see, settled


@pytest.mark.parametrize("size", [(140, 42), (80, 24)])
async def test_attach_and_run_with_one_key(workspace, chat, tmp_path, size):
    add(workspace, chat, "Who are [they]?", fence("SELECT name FROM customers"))
    async with opened(workspace, chat, size) as pilot:
        await pilot.press("f7")
        await see(pilot, "Who are [they]?")
        await pilot.press("a")
        pilot.app.screen.focused.fill(str(make_shop(tmp_path)))
        await pilot.press("enter")
        await settled(pilot)
        assert "customers(id" in pilot.app.main.snapshot.prompt.text
        assert "Ada" not in screen_text(pilot.app)
        await pilot.press("r")
        await see(pilot, "3 rows", "Ada", "[bold]王")
        await pilot.press("escape", "i")
        assert pilot.app.main.editor.text == "query #2 "


async def test_a_suggestion_is_kept_only_by_enter(workspace, chat):
    add(
        workspace,
        chat,
        "Which totals are over 20?",
        fence("SELECT total FROM orders WHERE total >"),
    )
    async with opened(workspace, chat) as pilot:
        for key, state in (("escape", "damaged"), ("enter", "repaired")):
            await pilot.press("f7", "f")
            await see(pilot, "unverified suggestion")
            await pilot.press(key)
            await settled(pilot)
            assert workspace.anchors.in_branch(chat, workspace.history(chat))[0].states == [state]
