"""Comparisons with real llama.cpp, and through the installed command."""

import json

import pytest

from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.strategies import STRATEGIES
from support import add, chatter, recording_of, run, run_json, say, tracks_of

pytestmark = pytest.mark.models


def test_tokens_anew_are_those_that_llama_cpp_evaluates(real, workspace, chat):
    settings = {"max_reply": 6, "temperature": 0, "budget": 600, "compact_after_messages": 8}
    workspace.change_settings(chat, settings)
    add(workspace, chat, *chatter(12))
    said = ["Hello.", "Go on.", "When was exhibit 3 restored?", *["Thanks.", "Lovely."] * 2]
    turns = [say(real, chat, text) for text in said]
    assert any(turn.prompt.has_recall for turn in turns)

    (track,) = tracks_of(real, recording_of(workspace, chat), "auto")
    track.measure(12 + len(said), UNWATCHED)
    # The first finds llama.cpp's cache empty, as the messages before it were never sent.
    for turn, size in zip(turns[1:], track.sizes[13:], strict=True):
        assert size.tokens == turn.prompt.tokens
        assert abs(size.evaluated - turn.evaluated_tokens) <= 2


def test_a_demo_gives_a_page_and_leaves_no_chat(tmp_path):
    assert len(run_json("demo")) == 6
    report = run_json("demo", "trip", "--html", tmp_path / "trip.html", "--price", "$3")
    kept = {row["strategy"]: row["facts_kept"] for row in report["strategies"]}
    assert list(kept) == list(STRATEGIES)
    assert kept["auto"] > kept["window"]
    assert "at $3.00 for a million" in " ".join((tmp_path / "trip.html").read_text("utf-8").split())
    assert run_json("list") == []


def test_the_real_model_answers_from_what_it_was_given(workspace, chat):
    add(workspace, chat, "The parrot is called Zebulon.", "What a fine name.", *chatter(5))
    report = run_json(
        *("compare", chat, "--strategies", "full,window:budget=128", "--answers"),
        *("--probe", "What is the parrot called?", "Zebulon", "--set", "max_reply=16"),
    )
    checks = [row["probes"][0] for row in report["strategies"]]
    assert [(c["in_prompt"], c["in_answer"]) for c in checks] == [(True, True), (False, False)]


def test_files_are_compared_and_never_overwritten(workspace, chat, tmp_path):
    add(workspace, chat, "Our budget is $3,000.", "Noted.")
    story, exported = tmp_path / "story.txt", tmp_path / "chat.json"
    story.write_text(run("export", chat, "--format", "scenario").stdout, "utf-16", newline="\r\n")
    exported.write_text(json.dumps(run_json("export", chat, "--format", "openai")), "utf-8-sig")
    tables = {run("compare", f, "--strategies", "pinned,window").stdout for f in (story, exported)}
    assert len(tables) == 1
    assert "1 of 1" in tables.pop()
    assert "would overwrite" in run("compare", story, "--html", story, ok=False).stderr
    assert "no chat or file" in run("compare", tmp_path / "missing", ok=False).stderr
