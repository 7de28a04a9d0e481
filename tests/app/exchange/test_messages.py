import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.app.exchange.export import as_openai
from support import add, archive_of, blocks, chatter, markdown_of, pins_of, prompt_for, say

MESSAGES = [
    {"role": "user", "content": "Où? 预算\u2028五千"},
    {"role": "assistant", "content": "Ici."},
]
LINE = json.dumps({"messages": MESSAGES}, ensure_ascii=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "chats"),
    [
        (LINE, 1),
        (json.dumps(MESSAGES, indent=2), 1),
        (f"[{LINE}, {LINE}]", 2),
        (f"{LINE}\r\n\r\n{LINE}\r\n", 2),
        ("\n".join(map(json.dumps, MESSAGES)), 1),
        (LINE.replace('"role": "user"', '"Role": "USER"'), 1),
    ],
    ids=["object", "array", "objects", "lines", "message lines", "letter case"],
)
def test_every_shape_gives_the_same_messages(workspace, load, text, chats, encoding):
    report = load(text.encode(encoding))
    assert report.skipped == []
    exported = [as_openai(workspace.db, chat) for chat in report.imported]
    assert exported == [{"messages": MESSAGES}] * chats


def test_broken_lines_are_skipped_with_place_and_reason(load):
    wrong_role = LINE.replace("user", "wizard")
    report = load("\n".join([LINE, LINE[:30], wrong_role, '{"messages": []}', "7", LINE]))
    assert len(report.imported) == 2
    assert [s.where.split(", ")[-1] for s in report.skipped] == [f"line {n}" for n in (2, 3, 4, 5)]
    assert "'wizard'" in report.skipped[1].reason


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (json.dumps(MESSAGES, indent=2)[:-9].encode(), "not valid JSON at line"),
        (
            f"{json.dumps(MESSAGES[0])}\n{{oops\n{json.dumps(MESSAGES[1])}".encode(),
            "not valid JSON",
        ),
        ('{"messages": "é"}'.encode("latin-1"), "save it as UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_read_whole_imports_nothing(load, data, reason):
    report = load(data)
    assert report.imported == []
    assert [reason in skipped.reason for skipped in report.skipped] == [True]


def test_system_text_parts_and_tools_reach_the_prompt(assistant, load):
    call = {"function": {"name": "weather", "arguments": '{"city": "Oslo"'}}
    parts = [{"type": "text", "text": "Is it cold?"}, {"type": "image_url", "image_url": {}}]
    messages = [
        {"role": "developer", "content": "Speak like a sailor."},
        {"role": "user", "content": parts},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": "-3 C"},
    ]
    (chat,) = load(json.dumps(messages)).imported
    prompt = prompt_for(assistant, chat.id)
    assert prompt.text.count("Speak like a sailor.") == 1
    assert [block["text"] for block in blocks(prompt, "recent")] == [
        "Is it cold?\n[image_url]",
        '[called weather({"city": "Oslo")]',
        "[tool] -3 C",
    ]


def test_our_own_export_brings_back_branches_settings_and_hand_edits(
    assistant, workspace, chat, load
):
    workspace.change_settings(chat, {"budget": 900, "strategy": "pinned"})
    workspace.log.rewrite(chat, add(workspace, chat, "Our budget is $5.", "First."), "Second.")
    workspace.pins.edits.lock(chat, pins_of(workspace, chat)["budget"], True)
    add(workspace, chat, "Our budget is $6.", "OK.", *chatter(14))
    assistant.edit_summary(chat, assistant.digest(chat).plan.spans[0], "Lamps.")
    reply = say(assistant, chat, "Thanks.")
    workspace.chats.save_draft(chat, "half a thought")
    before, old = prompt_for(assistant, chat), workspace.chats.get(chat)
    events, archive = workspace.dictionary(chat).events, json.dumps(archive_of(workspace, old.id))
    assert load(archive).imported == []
    workspace.delete(chat)

    (copy,) = load(archive).imported
    assert prompt_for(assistant, copy.id) == before
    assert workspace.log.prompt_of(workspace.history(copy.id)[-1]) == reply.prompt
    assert (copy.created_at, workspace.chats.draft(copy.id)) == (old.created_at, "half a thought")
    assert [(e.pin.value, e.by_hand, e.at) for e in workspace.dictionary(copy.id).events] == [
        (e.pin.value, e.by_hand, e.at) for e in events
    ]
    assert load(archive).imported == []
    assert "First." in [message.content for message in workspace.log.all_messages(copy.id)]


@pytest.mark.models
def test_markdown_closes_a_fence_that_was_cut_off(workspace, chat):
    add(workspace, chat, "Hello.", "```\nx = 1")
    assert markdown_of(workspace, chat).endswith("```\nx = 1\n```")


message = st.fixed_dictionaries(
    {"role": st.sampled_from(["system", "user", "assistant", "tool"]), "content": st.text()}
)


@pytest.mark.models
@given(st.lists(message, min_size=1, max_size=6))
def test_what_is_imported_is_exported_unchanged(workspace, load, messages):
    (chat,) = load(json.dumps({"messages": messages})).imported
    archive = json.dumps(archive_of(workspace, chat.id))
    workspace.delete(chat.id)
    (again,) = load(archive).imported
    assert as_openai(workspace.db, again) == {"messages": messages}
    workspace.delete(again.id)
