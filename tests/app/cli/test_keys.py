import tomllib

from ctxchat.app.tui.keymap import load_keymap
from support import run


def test_the_list_of_keys_is_a_key_file(home):
    listed = run("keys").stdout
    assert tomllib.loads(listed)["draft"]["send"] == ["enter"]
    home.mkdir(exist_ok=True)
    (home / "keys.toml").write_text(listed)
    assert load_keymap() == {}
