"""The installed command, in its own process."""

import json
import re
from pathlib import Path

import click
import pytest

from ctxchat.app.cli.main import cli
from ctxchat.memory.core.settings import NAMES
from support import add, chatter, run, run_json

pytestmark = pytest.mark.models

DOCS = Path(__file__).parents[3] / "docs"


def test_import_list_export_and_rm(tmp_path):
    messages = [{"role": "user", "content": "Plan a trip"}, {"role": "assistant", "content": "OK"}]
    (tmp_path / "a.jsonl").write_text(json.dumps({"messages": messages}) + "\n{broken\n")
    report = run_json("import", tmp_path / "a.jsonl", tmp_path / "missing.json")
    (imported,) = report["imported"]
    assert (imported["title"], imported["messages"]) == ("Plan a trip", 2)
    assert [set(skipped) for skipped in report["skipped"]] == [{"where", "reason", "chat"}] * 2
    assert [chat["chat"] for chat in run_json("list")] == [imported["chat"]]
    assert run_json("export", "plan a trip", "--format", "openai") == {"messages": messages}
    run("rm", imported["chat"])
    assert run_json("list") == []


def test_pins_by_hand(workspace, chat):
    add(workspace, chat, "Our budget is $3,000.")
    run("pins", "set", chat, "floor", "-5 degrees")
    fields = ("key", "value", "quote", "message", "locked")
    assert [[pin[f] for f in fields] for pin in run_json("pins", "list", chat)] == [
        ["budget", "$3,000", "Our budget is $3,000.", 1, False],
        ["floor", "-5 degrees", None, None, True],
    ]
    run("pins", "rm", chat, "BUDGET")
    history = run_json("pins", "history", chat)
    assert [event["value"] for event in history] == ["$3,000", "-5 degrees", None]
    run("pins", "undo", chat)
    assert run_json("pins", "lock", chat, "budget")["locked"]


def test_conflicts_history_order_and_copies(workspace, chat):
    run("pins", "set", chat, "budget", "$10")
    add(workspace, chat, "Our budget is $3,000. My desk is 12.")
    assert run_json("pins", "list", chat)[0]["conflict"]["value"] == "$3,000"
    assert run_json("pins", "settle", chat, "budget", "message")["value"] == "$3,000"
    run("pins", "restore", chat, 1)
    run("pins", "order", chat, "desk")
    other = workspace.chats.create().id
    run("pins", "copy", chat, other)
    assert [pin["value"] for pin in run_json("pins", "list", other)] == ["12", "$10"]


def test_pins_are_edited_as_one_file_and_a_mistake_changes_nothing(workspace, chat):
    add(workspace, chat, "Our budget is $3,000.")
    assert run_json("pins", "edit", chat, VISUAL="perl -pi -e s/3,000/5/") == {"changed": 1}
    result = run("pins", "edit", chat, ok=False, VISUAL="perl -pi -e s/^budget:/budget/")
    assert "line 4: it has no colon" in result.stderr
    assert [pin["value"] for pin in run_json("pins", "list", chat)] == ["$5"]


def test_prompt_and_one_off_settings_leave_the_chat_alone(workspace, chat, tmp_path):
    add(workspace, chat, *chatter(20))
    run("settings", chat, "budget=900", "system=Say a=b.", "embedder=off")
    (tmp_path / "lines.txt").write_text("One?\r\n\r\nTwo?\r\n", encoding="utf-16")
    prompts = run_json("--set", "budget=300", "prompt", chat, "--each", tmp_path / "lines.txt")
    assert [p["blocks"][-1]["text"] for p in prompts] == ["One?", "Two?"]
    assert all(p["tokens"] <= p["budget"] == 300 and "Say a=b." in p["text"] for p in prompts)
    assert run_json("settings", chat)["budget"] == 900
    (row,) = run_json("digest")
    assert row["messages"] == 40 > row["summarised"] > 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["prompt", "nowhere"], "no chat 'nowhere'"),
        (["ask", "--chat", "nowhere", "Hi"], "no chat 'nowhere'"),
        (["ask", "Hi", "--model", "nothing.gguf"], "no model or GGUF file"),
        (["ask", "Hi", "--set", "budget"], "KEY=VALUE"),
        (["ask", "Hi", "--set", "system=" + "word " * 5000], "does not fit"),
        (["ask", "--each", "nothing.txt"], "No such file"),
        (["ask"], "empty"),
        (["ask", "caf\udce9"], "not valid UTF-8"),
        (["frobnicate"], "No such command"),
        ([], "needs a terminal"),
    ],
    ids=range(10),
)
def test_an_error_is_one_line_and_leaves_no_chat(workspace, arguments, cause):
    result = run(*arguments, ok=False)
    (line,) = result.stderr.splitlines()
    assert cause in line
    assert result.stdout == ""
    assert workspace.chats.all() == []


def test_tables_show_escape_sequences_as_text(workspace):
    workspace.chats.create("[/INST] \x1b[2J")
    assert "[/INST] ␛[2J" in run("list").stdout


def test_doctor_runs_the_model_and_fails_without_one():
    assert all(check["ok"] for check in run_json("doctor"))
    checks = run_json("doctor", "--model", "nothing", ok=False)
    assert [check["check"] for check in checks if not check["ok"]] == ["model"]


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def test_every_command_takes_json_and_is_documented():
    text = (DOCS / "commands.md").read_text()
    for name, command in commands(cli):
        assert any("--json" in option.opts for option in command.params), name
        assert re.search(f"`{name}[ `]", text), name


def test_every_setting_is_documented():
    text = (DOCS / "settings.md").read_text()
    assert [name for name in NAMES if not re.search(f"(?m)^\\| [^|]*`{name}`", text)] == []
