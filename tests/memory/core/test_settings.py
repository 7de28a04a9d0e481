import pytest

from ctxchat.app.chat.config import config_path, save_choice
from ctxchat.app.chat.workspace import Workspace
from ctxchat.memory.core.errors import SettingsError


@pytest.mark.parametrize(
    ("changes", "explanation"),
    [
        ({"keep_recent": 10, "compact_after_messages": 10}, "nothing to summarise"),
        ({"compact_after_tokens": 5000}, "within budget=2048"),
        ({"budget": "10"}, "budget takes a whole number from 128"),
        ({"budget": "lots"}, "not 'lots'"),
        ({"temperature": "nan"}, "temperature takes"),
        ({"budgte": 1}, "did you mean budget"),
        ({"strategy": "magic"}, "choose from"),
    ],
)
def test_impossible_settings_are_explained_when_set(workspace, chat, changes, explanation):
    with pytest.raises(SettingsError, match=explanation):
        workspace.change_settings(chat, {"max_reply": 9, **changes})
    assert workspace.chats.get(chat).settings == {}


@pytest.mark.parametrize("changes", [{"max_reply": 9000}, {"system": "word " * 3000}], ids=range(2))
def test_settings_that_the_model_cannot_meet_are_refused(assistant, workspace, chat, changes):
    with pytest.raises(SettingsError, match="leaves no room"):
        workspace.change_settings(chat, changes, check=assistant.check)


def test_the_token_threshold_follows_the_budget_unless_set(workspace, chat):
    workspace.change_settings(chat, {"budget": "4096"})
    assert workspace.settings(chat).token_threshold == 2048
    workspace.change_settings(chat, {"compact_after_tokens": "300"})
    assert workspace.settings(chat).token_threshold == 300
    workspace.change_settings(chat, {"compact_after_tokens": "unset"})
    assert workspace.settings(chat).token_threshold == 2048


def test_an_override_beats_the_chat_which_beats_the_file(workspace, chat):
    config_path().write_text("budget = 300\nmax_reply = 30\nseed = 3\r\n", encoding="utf-8-sig")
    workspace.change_settings(chat, {"budget": 400, "max_reply": 40})
    settings = Workspace({"budget": "500"}).settings(chat)
    assert (settings.budget, settings.max_reply, settings.seed) == (500, 40, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("budget = ", "line 1|end of document"),
        ("bugdet = 1", "budget"),
        ("[llama]\nthread = 1", "thread"),
    ],
)
def test_a_broken_configuration_is_named(workspace, text, cause):
    config_path().write_text(text)
    with pytest.raises(SettingsError, match=rf"config\.toml.*({cause})"):
        Workspace()


def test_saving_a_choice_keeps_the_rest_of_the_file(workspace):
    config_path().write_text("# mine\nbudget = 300\n\n[llama]\nthreads = 1\n")
    save_choice("theme", "light")
    config = Workspace().config
    assert (config.theme, config.defaults, config.llama.threads) == ("light", {"budget": 300}, 1)
    assert config_path().read_text().startswith("# mine\n")
