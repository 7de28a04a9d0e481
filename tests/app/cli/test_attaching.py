import pytest

from ctxchat.app.chat.attaching import attach_file
from ctxchat.memory.core.errors import CtxchatError
from support import prompt_for, run_json

pytestmark = pytest.mark.models


def test_a_text_file_goes_with_the_question(tmp_path):
    (notes := tmp_path / "notes.md").write_text("Pier 7.\r\n", encoding="utf-16")
    turn = run_json("ask", "--file", notes, "Which pier?", "--set", "max_reply=1")
    assert "File notes.md:\nPier 7." in turn["prompt"]["text"]


@pytest.mark.usefixtures("reader")
def test_of_a_long_file_the_part_that_is_asked_about_is_sent(assistant, workspace, chat, tmp_path):
    lines = [f"Shelf {n} holds the ledgers of the year {1500 + n}." for n in range(400)]
    lines[217] = "The ferry leaves from pier 7."
    (notes := tmp_path / "notes.txt").write_text("\n".join(lines))
    parts = attach_file(workspace, chat, notes)
    assert "".join(part.content.partition("\n")[2] for part in parts) == notes.read_text()
    assert "pier 7" in prompt_for(assistant, chat, "Where does the ferry leave from?").text


@pytest.mark.parametrize("data", [b"", b"\x89PNG\r\n\x1a\n", b"ab\0\0cd\0ef", b"%PDF-1.4 text"])
def test_a_file_without_text_is_refused(workspace, chat, tmp_path, data):
    (file := tmp_path / "file").write_bytes(data)
    with pytest.raises(CtxchatError, match="save it as"):
        attach_file(workspace, chat, file)
    assert not workspace.history(chat)
