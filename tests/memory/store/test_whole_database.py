"""A database with a row in every table: deleted for good, and opened by later versions."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from ctxchat.app.chat.records import add_record
from ctxchat.app.chat.workspace import Workspace
from ctxchat.memory.cards.corrections import Corrections, rate_reply
from ctxchat.memory.search.all_chats import search
from ctxchat.memory.store.origins import Origins
from ctxchat.memory.store.probes import Probe, Probes
from ctxchat.memory.strategies import STRATEGIES
from support import (
    add,
    archive_of,
    chatter,
    fence,
    interleave,
    make_shop,
    prompt_for,
    say,
)

FORMATS = Path(__file__).with_name("formats")
"""A database of each released format, beside the export that it gave. Never change one."""
WORD = "Quetzalcoatl"


def fill(assistant, folder):
    """Two chats of a project. Only the first has the word, and it has it everywhere."""
    workspace = assistant.workspace
    chat = workspace.chats.create(WORD, {"system": f"Serve {WORD}.", "budget": 600}).id
    other = workspace.chats.create("Other", {"strategy": "tiered"}).id
    for one in (chat, other):
        workspace.set_project(one, "Temples")
    query = f"SELECT name FROM {WORD} WHERE age >"
    add(workspace, chat, f"Our contact is {WORD}. I need to call {WORD}.", fence(query))
    add(
        workspace,
        chat,
        "Older?",
        fence(f"{query} 30"),
        "Again?",
        fence(query.replace("age >", "30 < age")),
    )
    interleave(workspace, chat)
    workspace.log.rewrite(chat, add(workspace, chat, f"An abandoned {WORD}."), "Hello.")
    add(workspace, chat, "Hello.", *chatter(12))
    add_record(workspace, chat, "writeback", f"The price of {WORD} changed to $48")
    workspace.pins.edits.set(chat, "god", WORD)
    workspace.attachments.attach(chat, make_shop(folder))
    anchor = workspace.anchors.in_branch(chat, workspace.history(chat))[0]
    workspace.anchors.repair(chat, anchor, f"{query} 5")
    Probes(workspace.db).add(chat, Probe("Who is our contact?", WORD))
    Origins(workspace.db).add(chat, ["chatgpt:1"])
    corrections = Corrections(workspace.db, workspace.cards(chat))
    corrections.add_action(f"Write to {WORD}", "2031-01-02")
    corrections.set_stage(f"{WORD} rises")
    assistant.edit_summary(chat, assistant.digest(chat).plan.spans[0], f"We met {WORD}.")
    for strategy in ("causal", "tiered", "auto"):
        workspace.change_settings(chat, {"strategy": strategy})
        reply = say(assistant, chat, f"What is the price of {WORD}?").reply
        assistant.digest(chat)
        assistant.consolidate(chat)
    rate_reply(workspace.db, chat, reply, is_good=True)
    assert WORD in say(assistant, other, "What is still open?").prompt.text
    workspace.chats.save_draft(chat, f"Dear {WORD}")
    return chat, other


def tables_with_rows(db):
    listed = db.rows(
        "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT GLOB '*sqlite_*'"
    )
    return {name: bool(db.rows(f"SELECT 1 FROM {name} LIMIT 1")) for (name,) in listed}


def test_deleting_a_chat_leaves_none_of_its_text(assistant, workspace, home, tmp_path, monkeypatch):
    monkeypatch.setattr("ctxchat.memory.store.fold.SAVE_AFTER", 1)
    chat, other = fill(assistant, tmp_path)
    assert [name for name, has in tables_with_rows(workspace.db).items() if not has] == []
    for one in (chat, other):
        (workspace.states_folder(one) / "state").write_text(WORD)

    workspace.delete(chat)
    files = [path for path in home.rglob("*") if path.is_file()]
    assert [path for path in files if WORD[1:].encode() in path.read_bytes()] == []
    assert WORD not in workspace.log.prompt_of(workspace.history(other)[-1]).text  # It is packed.
    assert WORD not in prompt_for(assistant, other, "What is still open?").text
    workspace.delete(other)
    assert not any(tables_with_rows(workspace.db).values())
    assert workspace.db.rows("SELECT * FROM keywords") == []


def holds(now, then):
    """A later version may add fields."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.models
@pytest.mark.parametrize("file", sorted(FORMATS.glob("*.db")), ids=lambda file: file.stem)
def test_a_database_of_each_format_opens_whole(file, home, request):
    home.mkdir()
    shutil.copy(file, home / "chats.db")
    with closing(Workspace()) as workspace:
        for then in json.loads(file.with_suffix(".json").read_text("utf-8")):
            chat = workspace.chats.get(then["title"])
            now = json.loads(json.dumps(archive_of(workspace, chat.id)))
            assert now["prompts"].keys() == set(then.pop("prompts"))
            del then["pins"]  # They are derived, and a later reader may find others.
            assert [key for key in then if not holds(now[key], then[key])] == []
        assert search(workspace.db, "abandoned", 5).exact_count == 1
        assert workspace.attachments.read(workspace.chats.get(WORD).id).tables
    assistant = request.getfixturevalue("assistant")
    chat = assistant.workspace.chats.get(WORD).id
    for strategy in STRATEGIES:
        assistant.workspace.change_settings(chat, {"strategy": strategy, "budget": 4000})
        assert WORD in say(assistant, chat, "Who is our contact?").prompt.text
