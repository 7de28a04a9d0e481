"""Themes, keys, $EDITOR and attached files."""

from contextlib import nullcontext

import pytest
from textual.filter import Monochrome, NoColor

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui.dialogs import Form
from ctxchat.app.tui.keymap import groups, load_keymap
from ctxchat.app.tui.themes import load_themes
from ctxchat.memory.core.errors import SettingsError
from support import opened, screen_text, send, settled


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")


async def test_a_theme_and_keys_of_the_users_own(home, chat):
    write(home / "themes/paper.toml", 'dark = false\nprimary = "#aa3300"')
    write(home / "config.toml", 'theme = "paper"')
    keys = 'draft = {send = "Ctrl+S", new_line = "enter"}\nchat.settings = ["f10"]\npins.add = "*"'
    write(home / "keys.toml", keys)
    async with opened(workspace := Workspace(), chat) as pilot:
        assert (pilot.app.current_theme.primary, pilot.app.current_theme.dark) == ("#aa3300", False)
        await pilot.press("a", "enter", "b", "ctrl+s")
        await settled(pilot)
        assert workspace.history(chat)[0].content == "a\nb"
        await pilot.press("f1")
        assert "f10      This chat's strategy" in screen_text(pilot.app)
        await pilot.press("escape", "f2", "asterisk")
        assert isinstance(pilot.app.screen, Form)


async def test_broken_files_are_named_and_the_chat_still_opens(home, chat):
    write(home / "themes/paper.toml", 'primary = "#aa33zz"')
    write(home / "config.toml", 'theme = "paper"')
    write(home / "keys.toml", "[chat\n")
    async with opened(Workspace(), chat) as pilot:
        notices = " ".join(notice.message for notice in pilot.app._notifications)
        assert "paper.toml: primary is '#aa33zz'" in notices
        assert "keys.toml" in notices
        assert pilot.app.theme == "dark"
    assert Workspace().config.theme == "paper"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('primery = "red"', "no primery"),
        ("primary = 3", "primary"),
        ('[variables]\nblock-cursor-text-style = "wavy"', "a style such as"),
    ],
)
def test_a_broken_theme_is_explained(home, text, cause):
    write(home / "themes/mine.toml", text)
    themes, (problem,) = load_themes()
    assert cause in problem
    assert "mine" not in [theme.name for theme in themes]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[chat]\nserch = "f10"', "no command chat.serch"),
        ('[chat]\nsearch = "control-k"', "is no key"),
        ('[chat]\nsearch = "/"', "could no longer be typed"),
        ('[chat]\nchats = "ctrl+w"', "edits the draft"),
        ('[chat]\nsearch = "ctrl+s"', "the key of chat.settings"),
        ('[chat]\nsearch = "f10"\n[pins]\nadd = "f10"', "given to both"),
    ],
)
def test_a_key_that_would_not_work_is_explained(home, text, cause):
    write(home / "keys.toml", text)
    with pytest.raises(SettingsError, match=cause):
        load_keymap()


def test_the_names_in_keys_toml_stay_as_they_are(snapshot):
    names = [binding.id for group in groups() for binding in group.bindings]
    assert len(set(names)) == len(names)
    assert " ".join(names) == snapshot


async def test_a_draft_from_the_editor_asks_about_an_attached_file(
    workspace, chat, tmp_path, monkeypatch
):
    write(notes := tmp_path / "my notes.txt", "The ferry leaves\nfrom pier 7.")
    write(written := tmp_path / "written", "Which pier?\n")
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


async def test_no_color_is_heeded(workspace, chat, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with opened(workspace, chat) as pilot:
        assert any(isinstance(one, Monochrome | NoColor) for one in pilot.app.get_line_filters())
