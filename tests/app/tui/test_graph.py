from support import add, chatter, interleave, opened, screen_text, see, send, until


async def test_the_graph_shows_what_is_kept_and_what_a_node_depends_on(workspace, chat):
    interleave(workspace, chat)
    async with opened(workspace, chat) as pilot:
        pilot.app.main.editor.fill("go back to the late flights")
        await pilot.press("f8")
        await see(pilot, "It depends on", "○ #1    intent     List the singers.")
        await pilot.press("k", "down", "down")
        await see(pilot, "● #9    intent     Which flights were late?", "#3 intent (")
        assert "○ #1 " not in screen_text(pilot.app)


async def test_an_idle_screen_consolidates_and_the_audit_shows_it(workspace, chat, monkeypatch):
    monkeypatch.setattr("ctxchat.app.tui.scheduler.IDLE_SECONDS", 0.3)
    workspace.change_settings(chat, {"strategy": "causal"})
    interleave(workspace, chat)
    add(workspace, chat, *chatter(1))
    async with opened(workspace, chat, (80, 24)) as pilot:
        await until(
            lambda: len(workspace.db.rows("SELECT * FROM derived WHERE kind = 'graph text'")) == 3
        )
        await send(pilot, "Thanks")
        await pilot.press("f9")
        await pilot.pause()
        await see(pilot, "theme", "prompt", "prune")
