"""What goes wrong on a real machine gets a cause and a remedy, and loses nothing."""

import json
import resource
import subprocess

import pytest

from benchmarks.robustness.kills import KINDS, Round
from support import CTXCHAT, add, chatter, run

pytestmark = pytest.mark.models


@pytest.mark.parametrize("number", range(len(KINDS)), ids=map("-".join, KINDS))
def test_a_kill_at_a_random_point_loses_nothing(number, tmp_path):
    assert Round(number, tmp_path).problems() == []


def test_a_full_disk_is_named_and_the_import_goes_on_later(workspace, chat, tmp_path):
    add(workspace, chat, "Keep me.")
    said = [{"messages": [{"role": "user", "content": text * 200}]} for text in chatter(60)]
    (file := tmp_path / "chats.json").write_text(json.dumps(said))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    failed = subprocess.run([CTXCHAT, "import", file], capture_output=True, preexec_fn=limit)
    assert failed.returncode == 1
    assert b"free some disk space" in failed.stderr.splitlines()[-1]
    assert len(workspace.chats.all()) < 121
    run("import", file)
    assert len(workspace.chats.all()) == 121
    assert workspace.history(chat)[0].content == "Keep me."


def test_a_folder_that_cannot_be_written_is_named():
    # Permissions do not stop root, but nobody can make a folder in a device.
    error = run("list", ok=False, CTXCHAT_HOME="/dev/null/chats").stderr
    assert "/dev/null/chats" in error
    assert "writable, or set CTXCHAT_HOME" in error
