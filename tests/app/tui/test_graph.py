from support import add, chatter, interleave, opened, screen_text, send, until


async def test_the_graph_shows_what_is_kept_and_what_a_node_depends_on(workspace, chat):
    interleave(workspace, chat)
    async with opened(workspace, chat) as pilot:
        pilot.app.main.editor.fill("go back to the late flights")
        await pilot.press("f8")
        await until(lambda: "It depends on" in screen_text(pilot.app))
        assert "○ #1    intent     List the singers." in screen_text(pilot.app)
        await pilot.press("k", "down", "down")
        text = screen_text(pilot.app)
        assert "● #9    intent     Which flights were late?" in text
        assert "#3 intent (" in text
        assert "○ #1 " not in text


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
        assert all(word in screen_text(pilot.app) for word in ("theme", "prompt", "prune"))
