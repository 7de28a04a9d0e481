"""`first_release.db` is what ctxchat 0.1.0 made of the files in `samples/`."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.exchange.importer import import_files
from ctxchat.memory.store.chats import Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log
from support import add, pins_of

HERE = Path(__file__).parent
# The first release refused Open WebUI's outer export.
FILES = [path for path in sorted(HERE.glob("samples/*")) if path.name != "openwebui-export.json"]
LOST = {
    "Boiler manual": "[file boiler-manual.pdf]",
    "Allotment rules": "Hoses are off between noon and four.",
    "Heat pump report": "Oversized radiators matter more",
    "Bake sale notice": "The bake sale opens at 9 in the gymnasium.",
    "Packing list": "- head torch",
    "What is a quince?": "\nA hard yellow fruit.",
    "When do swifts arrive?": "In early May.",
}


@pytest.fixture
def old(home):
    home.mkdir(exist_ok=True)
    shutil.copy(HERE / "first_release.db", home / "chats.db")
    with closing(Workspace()) as workspace:
        assert len(workspace.chats.all()) == 11
        yield workspace


def active_branches(db):
    return {
        chat.title: (chat.settings, [(m.role, m.content) for m in Log(db).path(chat.head)])
        for chat in Chats(db).all()
    }


def rows(workspace):
    return workspace.db.rows("SELECT * FROM messages ORDER BY id")


def import_twice(workspace):
    before = rows(workspace)
    assert len(import_files(workspace.db, FILES).imported) == len(workspace.chats.all()) == 11
    after, chats = rows(workspace), workspace.chats.all()
    assert after[: len(before)] == before
    assert import_files(workspace.db, FILES).imported == []
    assert (rows(workspace), workspace.chats.all()) == (after, chats)


@pytest.mark.models
def test_untouched_chats_become_what_a_first_import_gives(old, tmp_path):
    import_twice(old)
    with closing(Database(tmp_path / "fresh.db")) as fresh:
        import_files(fresh, FILES)
        assert active_branches(old.db) == active_branches(fresh)
    assert old.history(old.chats.get("Ferns").id)[1].created_at == "2025-10-09T08:53:20+00:00"
    assert "custom instructions" in pins_of(old, old.chats.get("Boiler manual").id)


def test_a_chat_that_went_on_keeps_its_branch_and_gets_the_lost_text_there(old):
    for chat in old.chats.all():
        add(old, chat.id, "Said here.", "Answered here.")
    before = {chat.id: old.history(chat.id) for chat in old.chats.all()}
    import_twice(old)
    for chat, branch in before.items():
        assert old.history(chat)[: len(branch)] == branch
    for title, lost in LOST.items():
        chat = old.chats.get(title).id
        records = old.history(chat)[len(before[chat]) :]
        assert sum(lost in record.content for record in records) == 1
        assert {record.role for record in records} == {"tool"}
    ferns = old.chats.get("Ferns")
    assert (old.history(ferns.id), ferns.settings) == (before[ferns.id], {"system": "Be brief."})


def test_a_chat_with_hand_edits_keeps_the_branch_that_they_are_about(old):
    chat = old.chats.get("Packing list").id
    old.pins.edits.set(chat, "trip", "Skye")
    before = old.history(chat)
    import_twice(old)
    *kept, record = old.history(chat)
    assert (tuple(kept), "- head torch" in record.content) == (before, True)


def test_chats_that_were_garbled_alike_each_get_their_own_text(old):
    alike = old.db.rows("SELECT chat FROM messages WHERE content = '[text]' AND role = 'user'")
    import_twice(old)
    replies = [old.history(chat)[-1].content for (chat,) in alike]
    assert replies == ["In early May.", "In August.", "In Africa.", "Only to nest."]


def test_a_completed_chat_is_not_taken_for_another_that_would_be_garbled_alike(old, tmp_path):
    import_twice(old)
    text = (HERE / "samples/typed-parts-value.jsonl").read_text().replace("swifts", "terns")
    (other := tmp_path / "other.jsonl").write_text(text.split("\n")[0])
    import_files(old.db, [other])
    assert len(old.chats.all()) == 12
