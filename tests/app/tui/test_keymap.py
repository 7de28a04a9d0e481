import pytest

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui.dialogs import Form
from ctxchat.app.tui.keymap import groups, load_keymap
from ctxchat.memory.core.errors import SettingsError
from support import opened, see, settled


async def test_a_users_keys_work_and_are_shown_in_the_help(write_file, home, chat):
    keys = 'draft = {send = "Ctrl+S", new_line = "enter"}\nchat.settings = ["f10"]\npins.add = "*"'
    write_file(home / "keys.toml", keys)
    async with opened(workspace := Workspace(), chat) as pilot:
        await pilot.press("a", "enter", "b", "ctrl+s")
        await settled(pilot)
        assert workspace.history(chat)[0].content == "a\nb"
        await pilot.press("f1")
        await see(pilot, "f10      This chat's strategy")
        await pilot.press("escape", "f2", "asterisk")
        assert isinstance(pilot.app.screen, Form)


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
def test_a_key_that_would_not_work_is_explained(write_file, home, text, cause):
    write_file(home / "keys.toml", text)
    with pytest.raises(SettingsError, match=cause):
        load_keymap()


def test_the_names_in_keys_toml_stay_as_they_are(snapshot):
    names = [binding.id for group in groups() for binding in group.bindings]
    assert len(set(names)) == len(names)
    assert " ".join(names) == snapshot
