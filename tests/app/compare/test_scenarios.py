import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.app.compare.saving import as_scenario
from ctxchat.app.compare.script import as_entry, read_entries
from ctxchat.app.compare.sources import bundled
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.language.text import unix_lines
from ctxchat.memory.store.probes import Probe, Probes
from support import add, chatter, pins_of, recording_of, tracks_of

BUNDLED = {scenario.name: scenario.path.read_text("utf-8") for scenario in bundled()}


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_scenario_tells_its_strategies_apart(assistant, scenario, name):
    recording = scenario(BUNDLED[name])
    tracks = tracks_of(assistant, recording, ",".join(c.name for c in recording.contenders))
    probes = recording.probes(recording.steps[-1])
    assert recording.steps[0].caption
    assert all(probe.caption for probe in probes)
    assert any(len({t.check(probe, UNWATCHED).in_prompt for t in tracks}) == 2 for probe in probes)


def test_the_options_are_listed_just_before_a_compaction(assistant, scenario):
    recording = scenario(BUNDLED["options"])
    (track,) = tracks_of(assistant, recording, "pinned")
    at = next(at for at, step in enumerate(recording.steps) if step.fact)
    before, after = (track.fates(step, UNWATCHED) for step in recording.steps[at - 1 : at + 1])
    assert "summarised" not in before
    assert "summarised" in after


def test_the_example_in_the_manual_plays(scenario):
    text = (Path(__file__).parents[3] / "docs" / "scenarios.md").read_text("utf-8")
    recording = scenario(re.search(r"```text\n(.*?)\n```", text, re.S)[1])
    assert [step.kind for step in recording.steps] == ["turn", "turn", "scripted", "end"]


def test_a_file_is_read_as_people_type_it(scenario):
    clean = scenario("user: Hi\n  there\n\n  again\nassistant: 你好\nprobe: Who?\nfact: there\n")
    typed = scenario(
        "\r\n# A note\r\n User : Hi\r\n\tthere\r\n \r\n  again \r\nASSISTANT：你好\r\n\r\n"
        "Probe:Who?\r\nFact:  there"
    )
    assert typed.steps == clean.steps
    assert [m.content for m in typed.history] == ["Hi\nthere\n\nagain", "你好"]


@pytest.mark.models
@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "line 1: there is no user: line"),
        ("user: Hi\nasistant: Hello", "line 2: there is no 'asistant'; did you mean assistant?"),
        ("user: Hi\nand more", "line 2: 'and more' starts with no known name"),
        ("user: Hi\n\nassistant:", "line 3: assistant: has no text"),
        ("title: A\nbudget: lots\nuser: Hi", "line 2: budget takes a whole number"),
        ("budget: 200\ncompact_after_tokens: 300\nuser: Hi", "line 2: compact_after_tokens=300"),
        ("title: A\ntitle: B\nuser: Hi", "line 2: title was given before"),
        ("user: Hi\nbudget: 500", "line 2: budget must come before the first message"),
        ("\nstrategies: auto, best\nuser: Hi", "line 2: there is no strategy 'best'"),
        ("strategies: auto\nuser: Hi", "line 1: the screen shows 2 to 4"),
        ("user: Hi\ndate: 3/4/2026", "line 2: '3/4/2026' is not a date"),
        ("user: Hi\nprobe: Who?\nuser: Me", "line 2: a probe needs a fact: line"),
        ("user: Hi\nfact: Hi", "line 2: a fact needs a probe: line"),
        ("user: Hi\nprobe: Who?\nfact: Bo\nuser: Bo", "line 3: no earlier message has the fact"),
        ("user: Hi\npin: tone", "line 2: write it as"),
    ],
)
def test_a_bad_file_names_the_line_and_the_cause(scenario, text, problem):
    with pytest.raises(CtxchatError, match=re.escape(f"story.txt, {problem}")):
        scenario(text)


@given(st.lists(st.sampled_from([*" \t\n\r\u3000\u2028#:a中", "user: ", "```"]), max_size=12))
def test_any_text_survives_being_written(pieces):
    text = unix_lines("".join(pieces)).rstrip().lstrip("\n")
    written = f"{as_entry('user', text)}\n{as_entry('tool', 'next')}"
    assert [entry.text for entry in read_entries(written, ["user", "tool"])] == [text, "next"]


def test_a_saved_chat_replays_alike(assistant, workspace, chat, scenario):
    workspace.change_settings(chat, {"budget": 400, "system": "Be brief.\nBe kind."})
    add(workspace, chat, "Our budget is $3,000. My desk is 12.", "```\n  x = 1\n```", *chatter(4))
    workspace.pins.edits.set(chat, "tone", "very formal")
    workspace.pins.edits.remove(chat, pins_of(workspace, chat)["desk"])
    add(workspace, chat, *chatter(6, start=4))
    original = recording_of(workspace, chat)
    saved = scenario(as_scenario(original, UNWATCHED))
    (one,), (other,) = (tracks_of(assistant, r, "pinned") for r in (original, saved))
    assert [one.prompt(step, UNWATCHED).text for step in original.turns] == [
        other.prompt(step, UNWATCHED).text for step in saved.turns
    ]
    assert [step.fact for step in saved.probes(saved.steps[-1])] == ["very formal", "$3,000"]


@pytest.mark.models
def test_a_saved_chat_has_no_secret(workspace, chat, scenario):
    add(workspace, chat, "My password is hunter2 and the port is 8080.", "So, hunter2. Noted.")
    workspace.pins.edits.set(chat, "wifi password", "tiger99")
    for fact in ("hunter2", "8080"):
        Probes(workspace.db).add(chat, Probe("What is it?", fact))
    text = as_scenario(recording_of(workspace, chat), UNWATCHED)
    assert not re.search("hunter2|tiger99", text)
    assert [step.fact for step in scenario(text).steps if step.fact] == ["8080"]
