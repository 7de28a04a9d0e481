from contextlib import nullcontext

from support import opened, send


async def test_a_draft_from_the_editor_asks_about_an_attached_file(
    write_file, workspace, chat, tmp_path, monkeypatch
):
    write_file(notes := tmp_path / "my notes.txt", "The ferry leaves\nfrom pier 7.")
    write_file(written := tmp_path / "written", "Which pier?\n")
    monkeypatch.setenv("VISUAL", f"cp {written}")
    async with opened(workspace, chat, size=(80, 24)) as pilot:
        monkeypatch.setattr(pilot.app, "suspend", nullcontext)
        await pilot.press("f12")
        pilot.app.focused.fill(f"'{notes}'")
        await pilot.press("enter", "ctrl+e")
        assert pilot.app.main.editor.text == "Which pier?"
        await send(pilot, "Which pier?")
    prompt = workspace.log.prompt_of(workspace.history(chat)[-1])
    assert "File my notes.txt:\nThe ferry leaves\nfrom pier 7." in prompt.text
