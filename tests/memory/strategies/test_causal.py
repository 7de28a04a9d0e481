import msgspec
import pytest

from ctxchat.app.chat.turn import take_turn
from ctxchat.app.llm.errors import ModelError
from ctxchat.memory.blocks.graph import graph_layout
from ctxchat.memory.core.errors import CancelledError
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.store.audit import Audit
from ctxchat.memory.strategies import STRATEGIES
from support import LINES, add, blocks, chatter, fence, interleave, prompt_for, say

PLAN = (
    "Plant the Bramley by the south wall in March. It needs sun for most of the day. "
    "Dig the hole twice as wide as the roots, and water it every week in the first summer. "
) * 6
GIST = "Plant the Bramley by the south wall in March, and water it every week."


@pytest.fixture
def analysis(workspace, chat):
    workspace.change_settings(chat, {"strategy": "causal", "budget": 1024})
    interleave(workspace, chat)
    add(workspace, chat, *chatter(14))
    return chat


def lines_in(prompt):
    return [sum(answer in prompt.text for _, answer in line) for line in LINES]


@pytest.mark.parametrize("strategy", ["causal", "auto"])
@pytest.mark.parametrize(
    ("message", "line"),
    [
        ('Let\'s go on from "Only those over 40."', 0),
        ("go back to the late flights", 1),
        ("回到球队的问题", 2),
    ],
)
@pytest.mark.usefixtures("compacting")
def test_a_whole_line_comes_back_and_the_others_stay_out(
    assistant, analysis, strategy, message, line
):
    assistant.workspace.change_settings(analysis, {"strategy": strategy})
    assert lines_in(prompt_for(assistant, analysis, message)) == [3 * (n == line) for n in range(3)]


def test_a_rule_is_always_sent_and_a_replaced_value_is_marked(assistant, workspace, chat):
    workspace.change_settings(chat, {"strategy": "causal"})
    add(
        workspace,
        chat,
        "Never alter ledger_2019.",
        "OK.",
        "The budget for the fence is $500.",
        "OK.",
    )
    add(workspace, chat, "Make that $700.", "OK.", *chatter(8))
    assert "ledger_2019" in prompt_for(assistant, chat).text
    prompt = prompt_for(assistant, chat, "Go back to: The budget for the fence is $500.")
    assert any("$500 [outdated" in block["text"] for block in blocks(prompt, "recall"))


def test_consolidation_merges_weighs_and_forms_themes(assistant, workspace, analysis):
    add(workspace, analysis, "Older ones again?", fence("select age, name from singers"))
    add(workspace, analysis, "And again?", fence("SELECT s.age, s.name FROM singers AS s"))
    before = graph_layout(assistant.view(analysis)).pruned.graph
    assistant.consolidate(analysis)
    graph = graph_layout(assistant.view(analysis)).pruned.graph
    assert graph.revision.merged == {"anchor:50": "anchor:48"}
    assert "anchor:50" not in graph.nodes
    assert graph.revision.members["theme:3"] == ["intent:3", "intent:9", "intent:15"]
    assert graph.links != before.links
    themes = [e for e in Audit(workspace.db, analysis).entries() if e.kind == "theme"]
    assert themes[0].steps == [("solver", "passed"), ("judge", "passed"), ("store", "written")]


def test_a_theme_that_fails_a_check_is_not_stored(assistant, workspace, analysis, engine):
    engine.judged = lambda ids: (0.0, 1.0)
    assistant.consolidate(analysis)
    assert {
        msgspec.msgpack.decode(text)
        for (text,) in workspace.db.rows("SELECT value FROM derived WHERE kind = 'graph text'")
    } == {""}
    assert lines_in(prompt_for(assistant, analysis, "go back to the late flights")) == [0, 3, 0]


def test_consolidation_yields_at_once_and_leaves_nothing_half_done(assistant, workspace, analysis):
    progress = Progress(lambda what, *_: "Weighing" in what and progress.cancel())
    with pytest.raises(CancelledError):
        assistant.consolidate(analysis, progress)
    assert not workspace.db.rows("SELECT * FROM graph_revisions")


@pytest.fixture
def garden(workspace, chat):
    workspace.change_settings(chat, {"strategy": "causal", "budget": 1024, "summaries": "model"})
    add(workspace, chat, "Where should the apple tree go?", PLAN * 4, *chatter(2))
    return chat


def gist_of(assistant, chat):
    prompt = prompt_for(assistant, chat, "Back to: Where should the apple tree go?")
    return blocks(prompt, "recall")[1]["text"]


def test_a_models_gist_is_sent_only_once_it_is_verified(assistant, garden, engine):
    engine.default = GIST
    assert GIST not in gist_of(assistant, garden)
    assistant.digest(garden)
    assert gist_of(assistant, garden) == GIST


def test_a_length_error_halves_the_input_a_bounded_number_of_times(assistant, garden, engine):
    too_long = [ModelError("Requested tokens exceed context window")]
    engine.default = too_long
    assistant.digest(garden)
    assert len(engine.requests) == 3
    assert "Bramley" in gist_of(assistant, garden)
    engine.scripts, engine.default = [too_long], GIST
    assistant.digest(garden)
    assert gist_of(assistant, garden) == f"{GIST}\n{GIST}"


@pytest.mark.parametrize("strategy", sorted(set(STRATEGIES) - {"full"}))
def test_every_strategy_logs_its_compressions_and_a_preview_logs_none(
    assistant, analysis, strategy
):
    workspace = assistant.workspace
    workspace.change_settings(analysis, {"strategy": strategy, "budget": 512})
    said = "Thanks, that is lovely to hear. Our budget is $3,000. How far will that go, roughly?"
    add(
        workspace,
        analysis,
        said,
        "It should go a long way, if you book early.",
        *chatter(2, start=90),
    )
    prompt_for(assistant, analysis)
    assert not Audit(workspace.db, analysis).entries()
    turn = say(assistant, analysis, "And the budget?")
    *summaries, sent = Audit(workspace.db, analysis).entries()
    assert (sent.strategy, sent.kind, sent.after) == (strategy, "prompt", turn.prompt.tokens)
    assert sent.ratio < 0.6
    assert bool(summaries) == (strategy in ("auto", "pinned", "tiered", "summary"))
    assert all(entry.after < entry.before and entry.steps for entry in summaries)


def test_the_audit_counts_restored_anchors(assistant, workspace, chat, engine):
    workspace.change_settings(chat, {"summaries": "model", "compact_after_messages": 8})
    add(workspace, chat, "the apple tree?", f"{PLAN}\n{LINES[0][0][1]}", "ok", "ok", *chatter(3))
    engine.default = f"{GIST}\n{fence('SELECT nme FROM singers')}"
    assistant.digest(chat)
    entry = Audit(workspace.db, chat).entries()[-1]
    assert entry.repaired == 1
    assert [name for name, _ in entry.steps] == ["model", "solver", "words", "judge"]


@pytest.mark.parametrize(
    ("message", "lines"),
    [
        ("Which airline is #2 by number of late flights?", [0, 3, 0]),
        ("Show me #3 again", [0, 3, 0]),
        ("What was the first query?", [3, 0, 0]),
        ("Let's go back to the singers and the flights", [3, 3, 0]),
        ("Summarise everything we have discussed so far", [3, 3, 3]),
    ],
)
def test_other_ways_to_refer_to_a_line(assistant, analysis, message, lines):
    assistant.workspace.change_settings(analysis, {"budget": 2048})
    assert lines_in(prompt_for(assistant, analysis, message)) == lines


def test_subjects_in_prose_are_lines_too(assistant, workspace, chat):
    workspace.change_settings(chat, {"strategy": "causal"})
    add(
        workspace, chat, "Help me plan a trip to Lisbon.", "Start in the Alfama, then ride tram 28."
    )
    add(workspace, chat, "Is a day in Sintra worth it?", "Yes, the train from Lisbon is quick.")
    add(workspace, chat, "How do I make sourdough bread?", "Mix flour, water, salt and starter.")
    add(workspace, chat, "What oven temperature?", "Bake the loaf at 240 degrees.", *chatter(3))
    text = prompt_for(assistant, chat, "Let's go back to the Lisbon trip").text
    assert ("Sintra" in text, "oven" in text) == (True, False)


def test_a_stopped_turn_is_logged(assistant, workspace, analysis):
    events = take_turn(assistant, analysis, "And the next exhibit?")
    assert [next(events), next(events)][1] == "Noted."
    events.close()
    assert [entry.kind for entry in Audit(workspace.db, analysis).entries()] == ["prompt"]
