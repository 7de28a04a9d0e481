import io
import json
import re
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.app.exchange import files
from ctxchat.app.exchange.importer import import_files
from support import add, pins_of, run, run_json

SAID = [("user", "Où? 预算"), ("assistant", "Second.")]


def node(parent, role=None, *parts, time=1_700_000_000, **fields):
    content = {"content_type": "text", "parts": list(parts)}
    message = {"author": {"role": role}, "create_time": time, "content": content, **fields}
    return {"parent": parent, "message": message if role else None}


def chatgpt(id_="c1", current="b", **more):
    hidden = {"is_visually_hidden_from_conversation": True}
    mapping = {
        "b": node("think", "assistant", "Second.【1†source】", time=1_700_000_009),
        "client-created-root": node(None),
        "rules": node(
            "client-created-root", "user", content={"content_type": "user_editable_context"}
        ),
        "hidden": node("rules", "system", "Secret rules", metadata=hidden),
        "q": node("hidden", "user", {"content_type": "audio_transcription", "text": "Où? 预算"}),
        "a": node("q", "assistant", "First.", time=1_700_000_005),
        "call": node("q", "assistant", "search(x)", recipient="browser"),
        "think": node("call", "assistant", content={"content_type": "thoughts", "thoughts": []}),
    }
    return {"id": id_, "title": "Trip", "current_node": current, "mapping": mapping | more}


def claude():
    def message(uuid, parent, sender, text, *blocks):
        return {
            "uuid": uuid,
            "parent_message_uuid": parent,
            "sender": sender,
            "text": text,
            "content": blocks,
        }

    thinking, text = {"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Second."}
    messages = [
        message("q", "00000000-0000-4000-8000-000000000000", "human", "Où? 预算"),
        message("a", "q", "assistant", "First."),
        message("b", "q", "assistant", "Hm. Second.", thinking, text),
    ]
    return {"uuid": "c1", "name": "Trip", "created_at": None, "chat_messages": messages}


def sharegpt():
    first, second = ({"from": "gpt", "value": text} for text in ("First.", "Second."))
    return {
        "conversations": [{"from": "human", "value": "Où? 预算"}],
        "chosen": second,
        "rejected": first,
    }


TAVERN = [
    {
        "user_name": "unused",
        "character_name": "unused",
        "chat_metadata": {"note_prompt": "Be terse"},
    },
    {"name": "Me", "is_user": True, "send_date": "June 19, 2023 2:20pm", "mes": "Où? 预算"},
    {"name": "System", "is_user": False, "is_system": True, "mes": "Hidden."},
    {
        "name": "Bo",
        "is_user": False,
        "send_date": "2024-6-5 @14h 56m 50s 682ms",
        "mes": "Second.",
        "swipes": ["First.", "Second, before its edit."],
        "swipe_id": 1,
    },
]
FILES = {
    "chatgpt": json.dumps([chatgpt()], indent=1),
    "chatgpt, wrapped": json.dumps({"conversations": [chatgpt(current=None)]}),
    "claude": json.dumps([claude()], indent=1),
    "sharegpt": json.dumps([sharegpt()], indent=1),
    "sillytavern": "\n".join(map(json.dumps, TAVERN)),
}
SAVED = {
    "clean": str.encode,
    "marked": lambda text: text.encode("utf-8-sig"),
    "notepad": lambda text: (
        ("\n" + text.replace("\n", "\n\n")).replace("\n", "\r\n").encode("utf-16")
    ),
    "capitals": lambda text: re.sub(
        r'"(?!rules|hidden|call|think)\w{4,}":|"(?:user|human|assistant|gpt|text|thoughts)"',
        lambda word: word[0].upper(),
        text,
    ).encode(),
}


def zipped(**members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return data.getvalue()


def branch(workspace, chat):
    return [(message.role, message.content) for message in workspace.history(chat.id)]


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_its_branches_once_however_it_was_saved(workspace, load, name, saved):
    (chat,) = load(SAVED[saved](FILES[name]), "no-hint.txt").imported
    assert branch(workspace, chat) == SAID
    assert [m.content for m in workspace.log.all_messages(chat.id)][1:] == ["First.", "Second."]
    again = load(FILES[name])
    assert (again.imported, [skipped.chat for skipped in again.skipped]) == ([], [chat.id])


def test_a_zip_with_numbered_files_and_a_broken_conversation(workspace, tmp_path):
    circle = {"id": "c3", "mapping": {"x": node("y", "user", "X"), "y": node("x", "user", "Y")}}
    members = {
        "user.json": "never read",
        "export/conversations-010.json": [chatgpt("c4")],
        "export/conversations-002.json": [chatgpt(), {"title": "Lost", "create_time": 1}, circle],
        "__MACOSX/._conversations-002.json": "junk",
    }
    (path := tmp_path / "export.zip").write_bytes(zipped(**members))
    first = run_json("import", path)
    assert [(chat["title"], chat["messages"]) for chat in first["imported"]] == [("Trip", 2)] * 2
    assert [(s["where"].split("/")[-1], s["reason"]) for s in first["skipped"]] == [
        ("conversations-002.json, item 2", 'it is from ChatGPT, but has no "mapping" of messages'),
        ("conversations-002.json, item 3", "it has no messages"),
    ]
    assert first["left_out"] == {"hidden messages": 4, "tool calls": 2, "pieces of reasoning": 2}
    assert "imported: 0. Here already: 2. Skipped: 2." in run("import", path).stderr
    assert [chat.updated_at[:10] for chat in workspace.chats.all()] == ["2023-11-14"] * 2


def test_a_newer_export_adds_only_what_is_new_and_keeps_what_was_done_here(workspace, load):
    (chat,) = load([chatgpt()]).imported
    workspace.chats.rename(chat.id, "Mine")
    newer = chatgpt(current="c", c=node("b", "user", "More."))
    assert load([newer]).added == {chat.id: 1}
    assert branch(workspace, chat) == [*SAID, ("user", "More.")]

    add(workspace, chat.id, "Said here.")
    newest = chatgpt(current="d", c=newer["mapping"]["c"], d=node("c", "assistant", "Said there."))
    (grown,) = load([newest]).imported
    assert (grown.title, branch(workspace, chat)[-1][1]) == ("Mine", "Said here.")
    assert workspace.log.all_messages(chat.id)[-1].content == "Said there."
    assert load([chatgpt()]).imported == []


def test_chats_without_ids_grow_too_but_never_merge_with_others(workspace, load):
    hello = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    one, other = ([*hello, {"role": "user", "content": text}] for text in ("One", "Other"))
    (chat,) = load(hello).imported
    grown, new = load([one, other]).imported
    assert (grown.id, grown.length, new.length) == (chat.id, 3, 3)
    assert load([other, one]).imported == load(hello).imported == []
    assert load([*hello, {"role": "user", "content": "A third"}]).imported[0].id != chat.id


def test_html_and_fractions_that_were_meant_stay(workspace, load):
    said = ["A red box?", '<div class="box">Hello</div>', "1 / 2 + 1 / 4 = ?", "3 / 4"]
    lines = [{"from": "gpt" if n % 2 else "human", "value": text} for n, text in enumerate(said)]
    (chat,) = load({"conversations": lines}).imported
    assert [text for _, text in branch(workspace, chat)] == said


def test_a_folder_is_searched_and_a_group_that_grows_is_one_chat(workspace, tmp_path):
    lines = [{"name": name, "mes": "Hi", "send_date": 1} for name in ("Al", "Al", "Bo")]
    (folder := tmp_path / "chats" / "group").mkdir(parents=True)
    for length in (2, 3):
        (folder / f"{length}.jsonl").write_text("\n".join(map(json.dumps, lines[:length])))
    (chat,) = import_files(workspace.db, [folder.parent]).imported
    assert [m.content for m in workspace.log.all_messages(chat.id)] == ["Hi", "Hi", "Bo: Hi"]


@pytest.mark.models
def test_attachments_html_groups_and_notes(workspace, load):
    files_ = [{"file_name": "a.txt", "extracted_content": "Dock 14"}]
    record = {"chat_messages": [{"sender": "human", "text": "See", "attachments": files_}]}
    assert branch(workspace, *load([record]).imported) == [("user", "See\n\nFile a.txt:\nDock 14")]

    html = '<div class="markdown"><p>a_b &lt; 2</p><pre><div>python<button>Copy code</button></div><code>x = 1\n</code></pre></div>'  # noqa: E501
    lines = [{"from": "human", "value": "2 / 2Is <b> bold?"}, {"from": "gpt", "value": html}]
    assert branch(workspace, *load([{"conversations": lines}]).imported) == [
        ("user", "Is <b> bold?"),
        ("assistant", "a_b < 2\n\n```python\nx = 1\n```"),
    ]

    group = [{"name": name, "is_user": False, "mes": {"message": "Hi"}} for name in ("Al", "Bo")]
    (chat,) = load("\n".join(map(json.dumps, group)), "Party.jsonl").imported
    assert (chat.title, [text for _, text in branch(workspace, chat)]) == (
        "Party",
        ["Hi", "Bo: Hi"],
    )

    (chat,) = load(FILES["sillytavern"]).imported
    assert pins_of(workspace, chat.id)["author's note"].value == "Be terse"
    assert [m.created_at for m in workspace.history(chat.id)] == [
        "2023-06-19T14:20:00",
        "2024-06-05T14:56:50",
    ]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (zipped(**{"conversations.json": " " * 3000}), "it is over"),
        (zipped(**{f"conversations-{n}.json": " " * 1500 for n in range(4)}), "unpack to over"),
        (zipped(**{"conversations.json": [claude()]})[:-30], "download it again"),
        (zipped(**{"photo.png": ""}), "holds no conversations.json"),
        (b'{"messages": ' + b"[" * 150 + b"]" * 150 + b"}", "the limit is 100 levels"),
        (b'{"format": "ctxchat-2"}', "newer ctxchat"),
    ],
    ids=range(6),
)
def test_what_is_past_a_limit_or_damaged_is_refused_with_the_cause(load, monkeypatch, data, reason):
    monkeypatch.setattr(files, "MAX_BYTES", 2000)
    monkeypatch.setattr(files, "MAX_UNPACKED", 5000)
    report = load(data, "export.zip" if data.startswith(b"PK") else "export.json")
    assert (report.imported, [reason in skipped.reason for skipped in report.skipped]) == (
        [],
        [True],
    )


ODD = st.sampled_from([None, True, 7, 1e300, "", "x", "\ud800", [], [None], {}, {"text": []}])


@given(
    st.sampled_from([chatgpt, claude, sharegpt, lambda: json.loads(json.dumps(TAVERN))]), st.data()
)
def test_a_field_of_any_type_is_read_or_skipped_and_never_breaks_the_store(
    workspace, load, make, data
):
    record = place = json.loads(json.dumps(make()))
    while True:
        key = data.draw(
            st.sampled_from(list(place) if isinstance(place, dict) else range(len(place)))
        )
        if (
            not (place[key] and isinstance(place[key], dict | list))
            or data.draw(st.integers(0, 3)) == 0
        ):
            break
        place = place[key]
    place[key] = data.draw(ODD)
    report = load(record)
    assert report.imported or report.skipped
    for chat in workspace.chats.all():
        assert len(workspace.history(chat.id)) == chat.length > 0
        workspace.delete(chat.id)
