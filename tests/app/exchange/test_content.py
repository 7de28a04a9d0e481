import json
from pathlib import Path

import pytest

from support import pins_of

SAMPLES = Path(__file__).with_name("samples")
FERNS = ["Be brief.", "Name a hardy fern.", "Hart's tongue."]
TEXTS = {
    "chatgpt-attachment-and-instructions.json": [
        "What does this say about the valve?\n\n[file boiler-manual.pdf]",
        "It opens at three bar.",
    ],
    "chatgpt-canvas.json": [
        "Draft the allotment rules in a canvas.",
        "Canvas Allotment rules:\n# Allotment rules\n\n"
        "Hoses are off between noon and four. Sheds stay under two metres.",
        "Successfully created text document 'Allotment rules' with textdoc_id 'abc1'.",
        "The draft is in the canvas.",
    ],
    "chatgpt-deep-research.json": [
        "Research heat pumps for stone cottages.",
        "# Report\n\nOversized radiators matter more than wall insulation.",
        "Thanks for the report.",
    ],
    "claude-artifact-update.json": [
        "Write a notice for the bake sale.",
        "The bake sale opens at 9 in the library.\n\nHere it is.",
        "Pick a bigger room.",
        "Artifact Notice, as updated:\nThe bake sale opens at 9 in the gymnasium.\n\nUpdated.",
    ],
    "claude-create-file.json": [
        "Make me a packing list file.",
        "File packing.md:\n# Packing\n- head torch\n- gaiters\n- spare laces\n\n\n"
        "I've made the file.",
    ],
    "jan-messages.jsonl": ["What is a quince?", "A hard yellow fruit."],
    "openwebui-export.json": FERNS,
    "openwebui-inner-chat.json": FERNS,
    "typed-parts-value.jsonl": ["When do swifts arrive?", "In early May."],
}


@pytest.fixture
def sample(load):
    return lambda name: load((SAMPLES / name).read_bytes())


@pytest.fixture
def texts(workspace):
    """The texts of every branch of a report's first chat."""
    return lambda report: [m.content for m in workspace.log.all_messages(report.imported[0].id)]


def chatgpt(*messages):
    mapping = {
        str(n): {"parent": str(n - 1), "message": {"author": {"role": "assistant"}, **message}}
        for n, message in enumerate(messages)
    }
    return {"id": "c", "mapping": mapping}


def canvas(action, **call):
    return {"recipient": f"canmore.{action}_textdoc", "content": {"text": json.dumps(call)}}


def outcome(**canvas):
    return {"author": {"role": "tool"}, "metadata": {"canvas": canvas}}


def claude(*messages):
    """Each message is the number of its parent, and then its blocks."""
    return {
        "chat_messages": [
            {"sender": "assistant", "parent_message_uuid": str(parent), "content": blocks}
            for parent, *blocks in messages
        ]
    }


def tool(**given):
    return {"type": "tool_use", "input": given}


@pytest.mark.parametrize("name", TEXTS)
def test_a_sample_gives_all_its_text_once(workspace, sample, name):
    chat = sample(name).imported[0]
    assert [message.content for message in workspace.history(chat.id)] == TEXTS[name]
    assert sample(name).imported == []


@pytest.mark.models
def test_custom_instructions_are_pins_and_a_missing_file_is_counted(workspace, sample):
    report = sample("chatgpt-attachment-and-instructions.json")
    pins = pins_of(workspace, report.imported[0].id)
    assert pins["about the user"].value == "I am a plumber."
    assert pins["custom instructions"].value == "Always give pressures in bar."
    assert report.left_out == {"contents of files, pictures and sounds": 1}


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("jan-messages.jsonl", ["20+00:00", "20.001000+00:00"]),
        ("openwebui-inner-chat.json", ["20+00:00", "20+00:00", "25+00:00", "29+00:00"]),
    ],
)
def test_every_branch_has_its_own_times(workspace, sample, name, times):
    (chat,) = sample(name).imported
    stored = [message.created_at for message in workspace.log.all_messages(chat.id)]
    assert stored == [f"2025-10-09T08:53:{time}" for time in times]


@pytest.mark.parametrize(
    ("pattern", "replacement", "multiple", "result"),
    [
        (".*", r'print("\n")', True, r'print("\n")'),
        (r"(\d) pm", r"\1:30 pm", False, "Open 1:30 pm.\nShut 4 pm."),
        (r"(\d) pm", r"\1:30 pm", True, "Open 1:30 pm.\nShut 4:30 pm."),
        ("Open.*Shut", r"C:\docs", False, r"C:\docs 4 pm."),
    ],
)
def test_a_canvas_update_gives_the_new_version(load, texts, pattern, replacement, multiple, result):
    update = {"pattern": pattern, "replacement": replacement, "multiple": multiple}
    created = canvas("create", name="Hours", content="Open 1 pm.\nShut 4 pm.")
    report = load(chatgpt(created, canvas("update", updates=[update])))
    assert texts(report)[-1] == f"Canvas Hours, as updated:\n{result}"


def test_an_update_goes_to_the_canvas_that_the_tool_names_unless_it_failed(load, texts):
    first, second = (canvas("create", name=name, content=f"{name} x") for name in "AB")
    update = canvas("update", updates=[{"pattern": "x", "replacement": "y"}])
    made = [first, outcome(textdoc_id="a"), second, outcome(textdoc_id="b")]
    report = load(chatgpt(*made, update, outcome(is_failure=True), update, outcome(textdoc_id="a")))
    assert texts(report) == ["Canvas A:\nA x", "Canvas B:\nB x", "Canvas A, as updated:\nA y"]


@pytest.mark.parametrize("pattern", ["absent", "(", "(a|aa)+$"])
def test_an_edit_that_cannot_be_applied_keeps_its_text(load, texts, pattern):
    update = canvas("update", updates=[{"pattern": pattern, "replacement": "New words"}])
    report = load(chatgpt(canvas("create", content="a" * 60 + "!"), update))
    assert texts(report)[-1] == f"[an edit that could not be applied]\n{pattern}\n[to]\nNew words"


def test_chatgpt_text_in_unusual_places_is_kept(load, texts):
    hidden = {"is_visually_hidden_from_conversation": True}
    reader = {"role": "tool", "name": "file_search"}
    report = load(
        chatgpt(
            {"recipient": "canmore.create_textdoc", "content": {"text": '{"content": "Cut o'}},
            {"content": {"content_type": "new_kind", "output_str": "Two rows."}},
            {"author": reader, "metadata": hidden, "content": {"parts": ["Page one."]}},
        )
    )
    assert texts(report) == ['{"content": "Cut o', "Two rows.", "Page one."]


def test_each_branch_edits_its_own_version_of_an_artifact(load, texts):
    record = claude(
        (0, tool(id="n", title="N", content="a b c")),
        (1, tool(id="n", old_str="a", new_str="A"), tool(id="n", old_str="b", new_str="B")),
        (1, tool(id="n", old_str="c", new_str="C")),
        (2, tool(id="n", command="rewrite", content="x y"), tool(id="n", old_str="x ")),
    )
    versions = [text.rpartition("\n")[2] for text in texts(load(record))]
    assert versions == ["a b c", "A B c", "a b C", "y"]


@pytest.mark.parametrize(("given", "name"), [({}, "Notice"), ({"title": "Poster"}, "Poster")])
def test_a_rewrite_renames_an_artifact_only_if_it_has_a_title(load, texts, given, name):
    record = claude(
        (0, tool(id="n", title="Notice", content="a")),
        (1, tool(id="n", command="rewrite", content="b", **given)),
        (2, tool(id="n", old_str="b", new_str="c")),
    )
    assert texts(load(record))[-1] == f"Artifact {name}, as updated:\nc"


def test_a_created_file_is_edited_but_not_by_a_call_that_failed(load, texts):
    edit, failed = tool(path="/a/b.txt", old_str="1", new_str="2"), {"is_error": True}
    created = tool(path="/a/b.txt", file_text="1 1")
    record = claude((0, created), (1, edit, {"type": "tool_result", **failed}), (2, edit))
    assert texts(load(record)) == ["File b.txt:\n1 1", "File b.txt, as updated:\n2 1"]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda part: {"messages": [{"role": "user", "content": [part]}]},
        lambda part: {"conversations": [{"from": "human", "value": [part]}]},
        lambda part: [{"mes": [part]}],
        lambda part: chatgpt({"content": {"parts": [part]}}),
        lambda part: claude((0, part)),
        lambda part: {"history": {"messages": {"a": {"role": "user", "content": [part]}}}},
    ],
    ids=["openai", "sharegpt", "sillytavern", "chatgpt", "claude", "openwebui"],
)
@pytest.mark.parametrize(
    "part",
    [
        {"type": "text", "value": "Dock 14 it is"},
        {"type": "text", "text": {"value": "Dock 14 it is"}},
        {"type": "document", "source": {"data": "Dock 14 it is"}},
    ],
    ids=["value", "nested", "unknown"],
)
def test_the_text_of_any_part_is_kept_in_any_format(load, texts, wrap, part):
    assert "Dock 14 it is" in texts(load(wrap(part)))[0]


def test_text_that_has_no_place_is_named(load, texts):
    parts = [{"type": "reasoning", "value": "Let me see."}, {"type": "text", "value": "Yes."}]
    message = {"role": "assistant", "id": "m-1", "content": parts, "aside": "A side note."}
    report = load({"system": "Be brief.", "messages": [message]})
    assert texts(report) == ["Be brief.", "Yes."]
    assert report.left_out == {"pieces of reasoning": 1, 'text in the field "aside"': 1}


def test_a_marked_up_link_stays_in_its_sentence(load, texts):
    text = (
        "Book at \ue200url\ue202Rail site\ue202https://rail.example\ue201 or at "
        "\ue200url\ue202the desk\ue202turn0search1\ue201. \ue200cite\ue202turn0search1\ue201"
    )
    report = load(chatgpt({"content": {"content_type": "text", "parts": [text]}}))
    assert texts(report) == ["Book at [Rail site](https://rail.example) or at the desk."]
