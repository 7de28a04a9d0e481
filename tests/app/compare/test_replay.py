"""One chat through several strategies."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxchat.app.compare.contenders import read_contenders
from ctxchat.app.compare.page import as_page
from ctxchat.app.compare.verdict import notes, verdict
from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.blocks.messages import new_message
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.core.prompt import Block
from ctxchat.memory.store.probes import Probe, Probes
from ctxchat.memory.strategies import STRATEGIES, build_prompt
from ctxchat.memory.summaries.edits import SummaryEdits
from support import (
    add,
    archive_of,
    chatter,
    copy_of,
    recalled,
    recording_of,
    report_of,
    tracks_of,
)

SMALL = {"budget": 400, "compact_after_messages": 6}
SAID = [
    "Our budget is $3,000.",
    "Make the budget $3,500.",
    "When was exhibit 1 restored?",
    "I'm allergic to peanuts.",
    "Thanks.",
    *list(chatter(3))[::2],
]


@pytest.fixture
def long_chat(workspace, chat):
    workspace.change_settings(chat, SMALL)
    add(workspace, chat, "Our budget is $3,000.", "Noted.", *chatter(14))
    return chat


def by_name(report):
    return {result.name: result for result in report.results}


@settings(max_examples=6)
@given(st.lists(st.tuples(st.sampled_from(SAID), st.booleans()), min_size=6, max_size=9))
def test_a_replayed_turn_is_what_would_have_been_sent_then(assistant, workspace, turns):
    chat, live = workspace.chats.create(settings=SMALL).id, []
    for number, (text, edits) in enumerate(turns):
        if edits:
            workspace.pins.edits.set(chat, "tone", f"style {number}")
            spans = assistant.digest(chat).plan.spans
            if spans and not SummaryEdits(workspace.db).read(chat):
                assistant.edit_summary(chat, spans[0], f"Written at turn {number}.")
        for name in STRATEGIES:
            workspace.overrides = {"strategy": name}
            live.append(build_prompt(assistant.view(chat, text)))
        workspace.overrides = {}
        add(workspace, chat, text, f"Exhibit {number} was restored in {1900 + number}.")

    recording = recording_of(workspace, chat)
    tracks = tracks_of(assistant, recording)
    backwards = [t.prompt(step, UNWATCHED) for step in recording.turns[::-1] for t in tracks[::-1]]
    assert backwards[::-1] == live


@pytest.mark.usefixtures("compacting")
def test_yesterday_is_the_day_before_the_replayed_message(assistant, workspace, chat):
    texts, parent = chatter(20), None
    for n, text in enumerate(texts):
        role, at = ("user", "assistant")[n % 2], f"2020-01-{1 + n // 8 * 4:02}T12:00"
        parent = workspace.log.append(chat, parent, role, text, created_at=at)
    workspace.log.append(
        chat, parent, "user", "What did we talk about yesterday?", created_at="2020-01-06T12:00"
    )
    recording = recording_of(workspace, chat)
    (track,) = tracks_of(assistant, recording, "auto")
    found = recalled(track.prompt(recording.turns[-1], UNWATCHED))
    assert len(set(found) & set(range(9, 17))) > len(found) / 2


def test_comparing_changes_nothing_and_runs_no_model(assistant, engine, workspace, long_chat):
    workspace.change_settings(long_chat, {"summaries": "model"})
    before = workspace.chats.all(), archive_of(workspace, long_chat)
    report = report_of(assistant, recording_of(workspace, long_chat))
    assert (
        workspace.chats.all(),
        archive_of(workspace, long_chat),
    ) == before
    assert engine.requests == engine.read == []
    assert "Summaries are extractive" in notes(report)[0]


def test_model_summaries_are_written_when_asked_for(assistant, engine, workspace, chat):
    add(workspace, chat, *chatter(2))
    engine.default = "Exhibit 0 is a bronze lamp, restored in 1800."
    recording = recording_of(workspace, chat)
    (track,) = tracks_of(assistant, recording, "summary:summaries=model")
    assert engine.default in track.prompt(recording.turns[1], UNWATCHED).text


def test_the_map_shows_every_fate(assistant, workspace, long_chat):
    add(workspace, long_chat, "When was exhibit 3 restored?")
    results = by_name(report_of(assistant, recording_of(workspace, long_chat)))
    auto, window = results["auto"].fates, results["window"].fates
    assert len(auto) == 30
    assert (auto[0], auto[1], auto[9], auto[-1]) == ("pinned", "summarised", "recalled", "verbatim")
    assert (window[0], window[-1]) == ("gone", "verbatim")
    assert set(results["full"].fates) == {"gone"}


def test_the_prompt_and_the_answer_are_checked_apart(assistant, engine, workspace, long_chat):
    engine.scripts = ["I forget.", "<think>Hm.</think>It is 3000 dollars."]
    recording = recording_of(workspace, long_chat)
    report = report_of(assistant, recording, "pinned,window,full", answers=True)
    assert [probe.fact for probe in report.probes] == ["$3,000"]
    assert [(c.in_prompt, c.in_answer, c.answer) for r in report.results for c in r.checks] == [
        (True, False, "I forget."),
        (False, True, "It is 3000 dollars."),
        (False, False, ""),
    ]


@pytest.mark.models
def test_probes_wait_until_their_fact_is_stated(workspace, long_chat):
    Probes(workspace.db).add(long_chat, Probe("When was the last lamp restored?", "1813"))
    recording = recording_of(workspace, long_chat)
    facts = [[probe.fact for probe in recording.probes(step)] for step in recording.steps]
    assert (facts[0], facts[1], facts[-2], facts[-1]) == (
        [],
        ["$3,000"],
        ["$3,000"],
        ["1813", "$3,000"],
    )
    with pytest.raises(CtxchatError, match="no earlier message has the fact '1913'"):
        recording.checked_probe("When?", "1913", 30)


@pytest.mark.models
def test_written_probes_are_exported_and_deleted_with_their_chat(workspace, long_chat):
    probes, probe = Probes(workspace.db), Probe("How much?", "$3,000")
    probes.add(long_chat, probe)
    copy = copy_of(workspace, long_chat)
    workspace.delete(long_chat)
    assert (probes.read(long_chat), probes.read(copy)) == ([], [probe])


def test_a_new_strategy_appears_by_itself(assistant, workspace, long_chat, monkeypatch):
    def choose(view):
        """Only the opening."""
        first = [Block("opening", m.text, "", "user", ((1, 1),)) for m in view.history[:1]]
        gist = [Block("card", "Lamps.", "", "user", ((2, 3),))] * (len(view.history) > 3)
        return Selection([*first, *gist, new_message(view)])

    monkeypatch.setitem(STRATEGIES, "opening", choose)
    report = report_of(assistant, recording_of(workspace, long_chat))
    result = by_name(report)["opening"]
    assert (result.kept, result.fates[:4]) == (1, ["recalled", "summarised", "summarised", "gone"])
    assert "Only the opening." in as_page(report)


def test_the_verdict_follows_the_figures_and_not_the_name(assistant, workspace, long_chat):
    recording = recording_of(workspace, long_chat)
    assert "`pinned` did best" in verdict(report_of(assistant, recording, "window,pinned,full"))[0]

    recording.extra_probes = [Probe("Say it again.", "restored in 1809")]
    said = verdict(report_of(assistant, recording, "auto,window:budget=4000,full"))
    assert "`window:budget=4000` did best" in said[0]
    assert "2 of 2 with `window:budget=4000`; 1 with `auto`; 0 with `full`" in said[1]
    assert "With `full`, " in said[-1]


def test_a_chat_with_a_cut_message_is_not_called_short(assistant, workspace, chat):
    add(workspace, chat, "Hello.", "Hi.", "Thanks.")
    short = verdict(report_of(assistant, recording_of(workspace, chat), "window,pinned"))
    add(workspace, chat, "Go on.", "word " * 3000)
    cut = verdict(report_of(assistant, recording_of(workspace, chat), "window,pinned"))
    assert ["short enough" in said[0] for said in (short, cut)] == [True, False]


def test_a_strategy_that_cannot_run_is_reported_with_the_rest(assistant, workspace, long_chat):
    workspace.overrides["embedder"] = "off"
    report = report_of(assistant, recording_of(workspace, long_chat))
    assert "needs an embedder" in as_page(report)
    assert by_name(report)["auto"].is_complete


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("auto:budget=1,024", ["auto:budget=1024"]),
        ("auto,window", ["auto", "window"]),
        (" Auto, WINDOW ,auto,", ["auto", "window"]),
        ("pinned:budget=512:keep_recent=0 pinned", ["pinned:budget=512:keep_recent=0", "pinned"]),
        ("pinned budget = 512, keep_recent=0", ["pinned:budget=512:keep_recent=0"]),
    ],
)
def test_strategies_are_read_as_people_type_them(text, names):
    assert [contender.name for contender in read_contenders(text)] == names


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("auto,nope", "no strategy 'nope'"),
        ("budget=512", "needs a strategy before it"),
        ("auto:budget=many", "budget takes a whole number"),
        (",", "no strategy is named"),
    ],
)
def test_a_bad_list_of_strategies_says_why(text, cause):
    with pytest.raises(CtxchatError, match=cause):
        read_contenders(text)
