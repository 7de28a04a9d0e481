import stat
import threading

import psutil
import pytest
import sqlite_utils
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.app.chat.workspace import Workspace
from ctxchat.memory.core.errors import CtxchatError, StoreError
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.edits import SummaryEdit
from ctxchat.memory.store.log import Log
from ctxchat.memory.store.schema import migrations
from ctxchat.memory.summaries.edits import SummaryEdits
from support import add, chatter, say


def test_only_the_owner_can_read_the_files(assistant, chat, home):
    say(assistant, chat, "Hello.")
    assert stat.S_IMODE(home.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in home.glob("chats.db*")} == {0o600}


def test_deleting_a_chat_empties_an_index_of_many_segments(workspace, chat, home):
    add(workspace, chat, "Never mention Quetzalcoatl.", "OK.")
    for text in chatter(40):
        add(workspace, chat, text)
    workspace.delete(chat)
    assert not any(b"uetzalcoatl" in path.read_bytes() for path in home.glob("chats.db*"))


def test_a_finished_reply_cannot_be_rewritten(assistant, workspace, chat):
    reply = say(assistant, chat, "Hello.").reply
    workspace.log.extend_reply(reply, "Forged.", "complete")
    assert workspace.history(chat)[-1].content == "Noted."


def test_a_newer_database_is_refused(workspace):
    with workspace.db.write() as db:
        db["_sqlite_migrations"].insert({"migration_set": "ctxchat", "name": "future"})
    with pytest.raises(StoreError, match="newer ctxchat"):
        Workspace()


def test_a_damaged_database_is_named_and_left_alone(home):
    home.mkdir()
    (home / "chats.db").write_bytes(b"not a database" * 100)
    with pytest.raises(StoreError, match=r"chats\.db.*backup"):
        Workspace()
    assert (home / "chats.db").read_bytes() == b"not a database" * 100


def test_a_shared_title_is_not_guessed(workspace):
    ids = [workspace.chats.create("Trip").id for _ in range(2)]
    with pytest.raises(CtxchatError, match=f"use an id: {ids[1]}, {ids[0]}"):
        workspace.chats.get("trip")


@given(st.lists(st.integers(0, 50), max_size=25), st.randoms())
def test_any_path_is_the_chain_of_its_parents(workspace, parents, random):
    log, chat, chains = Log(workspace.db), workspace.chats.create().id, [()]
    for choice in parents:
        chain = chains[choice % len(chains)]
        chains.append((*chain, log.append(chat, chain[-1] if chain else None, "user", "x")))
    for chain in random.sample(chains, len(chains)):
        assert log.path(chain[-1].id if chain else None) == chain


def test_a_summary_edit_of_the_first_format_is_kept(tmp_path):
    old = sqlite_utils.Database(tmp_path / "chats.db")
    migrations.apply(old, stop_before="add_probes")
    old.executescript(
        """
        INSERT INTO chats VALUES ('a', '', 7, '', '{}', '', '');
        INSERT INTO messages VALUES (7, 'a', NULL, 1, 'user', 'Hello', 'complete', '');
        INSERT INTO summary_edits VALUES (1, 'a', 1, 1, 7, 5, 'A greeting.');
        """
    )
    old.close()
    edits = SummaryEdits(Database(tmp_path / "chats.db")).read("a")
    assert edits == [SummaryEdit(1, 1, 7, 5, "A greeting.", after=7)]


def test_threads_that_have_ended_leave_no_connections(workspace):
    before = psutil.Process().num_fds()
    for _ in range(30):
        thread = threading.Thread(target=workspace.chats.all)
        thread.start()
        thread.join()
    assert psutil.Process().num_fds() < before + 10
