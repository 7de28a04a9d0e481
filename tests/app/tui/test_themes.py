import pytest
from textual.filter import Monochrome, NoColor

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui.themes import load_themes
from support import opened


async def test_a_users_theme_takes_what_it_leaves_out_from_a_built_in_one(write_file, home, chat):
    write_file(home / "themes/paper.toml", 'dark = false\nprimary = "#aa3300"')
    write_file(home / "config.toml", 'theme = "paper"')
    async with opened(Workspace(), chat) as pilot:
        theme = pilot.app.current_theme
        assert (theme.primary, theme.dark) == ("#aa3300", False)
        assert theme.background == pilot.app.get_theme("light").background


async def test_broken_files_are_named_and_the_chat_still_opens(write_file, home, chat):
    write_file(home / "themes/paper.toml", 'primary = "#aa33zz"')
    write_file(home / "config.toml", 'theme = "paper"')
    write_file(home / "keys.toml", "[chat\n")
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
def test_a_broken_theme_is_explained(write_file, home, text, cause):
    write_file(home / "themes/mine.toml", text)
    themes, (problem,) = load_themes()
    assert cause in problem
    assert "mine" not in [theme.name for theme in themes]


async def test_no_color_is_heeded(workspace, chat, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with opened(workspace, chat) as pilot:
        assert any(
            isinstance(line_filter, Monochrome | NoColor)
            for line_filter in pilot.app.get_line_filters()
        )
