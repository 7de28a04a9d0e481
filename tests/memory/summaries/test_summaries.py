from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.app.chat.snapshot import take_snapshot
from ctxchat.app.llm.errors import ModelError
from ctxchat.memory.assembly.plan import MAX_NODES
from ctxchat.memory.core.errors import CancelledError, CtxchatError
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.core.protocols import Completion
from ctxchat.memory.language.text import without_code
from ctxchat.memory.strategies import select
from ctxchat.memory.summaries import written
from ctxchat.memory.summaries.extractive import passages, summarise
from ctxchat.memory.summaries.points import SpeakerText
from support import add, blocks, chatter, prompt_for, say

RULE = "Never alter ledger_2019"
TRIP = (
    "We fly to Lisbon on 12 May with Marta, and there is a lot still to arrange before then.",
    "Lisbon in May is mild. The Alfama district is close to the river and easy to walk around.",
    "Which tram goes up to the castle from the old town, and is it worth the wait?",
    "Tram 28 climbs through Alfama to the castle. It is crowded after ten, so go early.",
)
FAITHFUL = "The user flies to Lisbon on 12 May with Marta. Tram 28 climbs through Alfama."


def spans(assistant, chat):
    return select(assistant.view(chat)).plan.spans


def compactions(assistant, chat, exchanges):
    """After each exchange, how many messages are summarised."""
    covered = []
    for n in range(exchanges):
        add(assistant.workspace, chat, *chatter(1, n))
        covered.append(select(assistant.view(chat)).plan.covered)
    return covered


@pytest.fixture
def trip(workspace, chat):
    """A chat whose first four messages are due to be summarised by the model."""
    settings = {"summaries": "model", "compact_after_messages": 5, "keep_recent": 2}
    workspace.change_settings(chat, settings)
    add(workspace, chat, *TRIP, *chatter(1))
    return chat


@pytest.mark.parametrize("strategy", ["pinned", "summary"])
def test_an_early_rule_is_in_every_prompt(assistant, workspace, chat, strategy):
    settings = {"strategy": strategy, "budget": 1024, "compact_after_messages": 8}
    workspace.change_settings(chat, settings)
    say(assistant, chat, "Hello.")
    say(assistant, chat, f"{RULE}.")
    for text in chatter(20):
        prompt = say(assistant, chat, text).prompt
        assert RULE in prompt.text
    assert blocks(prompt, "summary")[-1]["messages"][-1] > 5 * 8


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ([RuntimeError("boom")], "the model failed: boom"),
        ([ModelError("it died")], "the model failed: it died"),
        ("", "empty"),
        ("The user flies to Lisbon on 12 May with Marta and", "mid-sentence"),
        ("Sure thing!", "empty"),
        ("Here is your summary.", "little to do"),
        (FAITHFUL.replace("12", "14"), "does not mention 14"),
        (FAITHFUL.replace("Marta", "Joana"), "does not mention joana"),
        (f"Porto is lovely. {FAITHFUL}", "does not mention porto"),
        ("The district is close to the river and the castle.", "left out"),
    ],
)
def test_a_failed_summary_gives_way_to_the_extractive(assistant, engine, trip, script, reason):
    (before,) = blocks(prompt_for(assistant, trip), "summary")
    engine.default = script
    assistant.digest(trip)
    (after,) = blocks(prompt_for(assistant, trip), "summary")
    assert after["text"] == before["text"]
    assert "Lisbon" in after["text"]
    assert after["why"].startswith("extractive; ")
    assert reason in after["why"]
    assert [m.content for m in assistant.workspace.history(trip)[:4]] == list(TRIP)


def test_long_summaries_get_bounded_attempts(assistant, engine, trip):
    engine.default = " ".join(TRIP * 2)
    assistant.digest(trip)
    assistant.digest(trip)
    assert len(engine.requests) == written.ATTEMPTS
    (summary,) = assistant.view(trip).summaries.for_spans(spans(assistant, trip))
    assert "too long" in summary.note
    assert 0 < summary.tokens <= summary.span.tokens / 2


def test_a_faithful_summary_by_the_model_is_used_without_its_thinking(assistant, engine, trip):
    engine.scripts = ["Sure thing!", f"<think>Paris, 99?</think>{FAITHFUL}"]
    assistant.digest(trip)
    (block,) = blocks(prompt_for(assistant, trip), "summary")
    assert block["text"].endswith(f":\n{FAITHFUL}")
    assert block["why"] == "model"
    assert all(background for *_, background in engine.requests)


def test_a_summary_that_was_cut_off_is_rejected(tokenizer):
    cut_off = Completion(FAITHFUL, finished=False)
    assert written.find_problem(cut_off, " ".join(TRIP), set(), 100, tokenizer) == "it was too long"


def test_redo_asks_the_model_again(assistant, engine, trip):
    engine.scripts = ["", "", FAITHFUL]
    assistant.digest(trip)
    assistant.redo_summary(trip, *spans(assistant, trip))
    assistant.digest(trip)
    assert FAITHFUL in prompt_for(assistant, trip).text


def test_tight_thresholds_do_not_compact_every_turn(assistant, workspace, chat):
    for n in range(8):
        workspace.pins.edits.set(chat, f"rule {n}", "keep the lights on")
    (pins,) = blocks(prompt_for(assistant, chat), "pins")
    workspace.change_settings(chat, {"compact_after_tokens": pins["tokens"] + 5})
    covered = compactions(assistant, chat, 20)
    changed = [a != b for a, b in pairwise(covered)]
    assert any(changed)
    assert not any(a and b for a, b in pairwise(changed))


def test_a_long_import_is_summarised_whole_in_chunks(assistant, engine, workspace, chat):
    workspace.change_settings(chat, {"summaries": "model"})
    add(workspace, chat, *chatter(300))
    seen = []

    def stop_early(what, done, total):
        seen.append((what, total))
        if what == "Summarising" and done == 10:
            progress.cancel()

    progress = Progress(stop_early)
    with pytest.raises(CancelledError):
        assistant.digest(chat, progress)
    at_first, seen[:] = seen[-1][1], []
    assistant.digest(chat, Progress(lambda what, done, total: seen.append((what, total))))
    assert next(total for what, total in seen if what == "Summarising") == at_first - 11

    assert max(len(ids) for ids, *_ in engine.requests) <= 2048
    prompt = prompt_for(assistant, chat).as_json()
    kinds = ("summary", "recent", "message")
    covered = [n for b in prompt["blocks"] if b["kind"] in kinds for n in b["messages"]]
    assert covered == list(range(1, 602))


def test_the_message_threshold_keeps_recent_messages_verbatim(assistant, workspace, chat):
    workspace.change_settings(chat, {"compact_after_messages": 10, "keep_recent": 4})
    assert compactions(assistant, chat, 6) == [0, 0, 0, 0, 0, 6]
    recent = blocks(prompt_for(assistant, chat, "Take the second one."), "recent")
    assert [block["text"] for block in recent] == list(chatter(3, start=3))


def test_the_token_threshold_acts_by_itself(assistant, workspace, chat):
    workspace.change_settings(chat, {"compact_after_tokens": 200, "keep_recent": 2})
    covered = compactions(assistant, chat, 6)
    loads = [
        sum(map(assistant.memory.counts.count, workspace.history(chat)[: 2 * n]))
        for n in range(1, 7)
    ]
    assert [bool(n) for n in covered] == [load > 200 for load in loads]
    assert covered[-1]


def test_nodes_roll_up_so_that_the_prompt_stays_bounded(assistant, workspace, chat):
    workspace.change_settings(chat, {"strategy": "pinned", "compact_after_messages": 8})
    add(workspace, chat, *chatter(600))
    top = spans(assistant, chat)
    assert len(top) == MAX_NODES
    assert top[0].children
    prompt = prompt_for(assistant, chat)
    assert not prompt.left_out
    assert sum(block["tokens"] for block in blocks(prompt, "summary")) < 2048 * 0.25


def test_an_edit_survives_roll_ups_and_other_settings(assistant, workspace, chat):
    workspace.change_settings(chat, {"compact_after_messages": 8})
    add(workspace, chat, *chatter(6))
    assistant.edit_summary(chat, spans(assistant, chat)[0], "We chose the blue lamp.")
    add(workspace, chat, *chatter(60, start=6))
    for overrides in (
        {},
        {"strategy": "summary"},
        {"compact_after_messages": 13},
        {"compact_after_messages": 500, "budget": 7000, "compact_after_tokens": 7000},
    ):
        workspace.overrides = overrides
        summaries = "".join(b["text"] for b in blocks(prompt_for(assistant, chat), "summary"))
        assert summaries.count("We chose the blue lamp.") == 1
        assert "xhibit 0 " not in summaries


def test_an_edit_is_listed_and_can_be_dropped_under_any_settings(assistant, workspace, chat):
    workspace.change_settings(chat, {"strategy": "summary"})
    add(workspace, chat, *chatter(40))
    assistant.edit_summary(chat, *spans(assistant, chat), "Lamps.")
    workspace.change_settings(chat, {"strategy": "pinned"})
    (listed,) = take_snapshot(assistant.view(chat)).summaries
    assert [b["text"] for b in blocks(prompt_for(assistant, chat), "summary")] == [
        "Summary of earlier messages (#1–80):\nLamps."
    ]
    assistant.redo_summary(chat, listed.span)
    assert "Lamps." not in prompt_for(assistant, chat).text


def test_a_failure_of_the_model_is_not_remembered_for_good(assistant, engine, trip):
    engine.scripts = [[ModelError("it died")], FAITHFUL]
    assistant.digest(trip)
    assistant.digest(trip)
    assert FAITHFUL in prompt_for(assistant, trip).text


@pytest.mark.usefixtures("compacting")
def test_redo_drops_an_edit(assistant, workspace, chat):
    add(workspace, chat, *chatter(14))
    before, (span,) = prompt_for(assistant, chat), spans(assistant, chat)
    assistant.edit_summary(chat, span, "Lamps.")
    assert blocks(prompt_for(assistant, chat), "summary")[0]["why"] == "by hand"
    assistant.redo_summary(chat, span)
    assert prompt_for(assistant, chat) == before


@pytest.mark.parametrize(("text", "cause"), [(" ", "empty"), ("word " * 2000, "half the budget")])
@pytest.mark.usefixtures("compacting")
def test_an_unusable_edit_is_refused(assistant, workspace, chat, text, cause):
    add(workspace, chat, *chatter(14))
    with pytest.raises(CtxchatError, match=cause):
        assistant.edit_summary(chat, spans(assistant, chat)[0], text)


def test_a_summary_has_a_line_for_each_point_and_nothing_pasted(tokenizer):
    log = "ERROR: upload failed\nTraceback (most recent call last):\nKeyError: 'sku'"
    reply = (
        "Good question! The header row is missing, because the export drops it.\n\n"
        "1. **Add the header** by hand before each upload.\n"
        "2. **Name the columns** in the reader, which needs no change to the files.\n\n"
        "Hope this helps!"
    )
    source = [SpeakerText("User", f"{log}\n\nuploads from the warehouse fail")]
    assert summarise([*source, SpeakerText("Assistant", reply)], 200, tokenizer).split("\n") == [
        "User: uploads from the warehouse fail",
        "Assistant: The header row is missing, because the export drops it.",
        "Assistant: 1. Add the header; 2. Name the columns",
    ]


@pytest.mark.parametrize(
    ("speaker", "text", "kept"),
    [
        ("Assistant", "- The Hilton costs $1,250 a night\n- The Ibis costs $90", "$1,250"),
        ("User", "I'm allergic to nuts! What can I cook tonight?", "allergic to nuts"),
        ("User", "WARNING: I am allergic to nuts", "allergic to nuts"),
        ("User", "我叫王明,住在北京,对花生过敏", "花生过敏"),
        ("User", "> you said Friday\nNo, it is Monday.\n> and 3pm\nNo, 4pm.", "Monday"),
    ],
)
def test_a_summary_neither_cuts_a_figure_nor_loses_typed_words(tokenizer, speaker, text, kept):
    assert kept in summarise([SpeakerText(speaker, text)], 200, tokenizer)


@pytest.mark.parametrize(("strategy", "times"), [("pinned", 0), ("summary", 1)])
def test_a_summary_leaves_to_the_pins_what_they_say(assistant, workspace, chat, strategy, times):
    workspace.change_settings(chat, {"strategy": strategy, "compact_after_messages": 8})
    add(workspace, chat, "Our budget is $3,000.", "Noted.", *chatter(5))
    prompt = prompt_for(assistant, chat)
    assert sum("$3,000" in block["text"] for block in blocks(prompt, "summary")) == times
    assert "$3,000" in prompt.text


prose = st.lists(st.sampled_from([*" ".join(TRIP).split(), "\n", "预算五千。", "$3,500.25"])).map(
    " ".join
)


@given(st.lists(prose, max_size=8), st.integers(24, 200))
def test_an_extractive_summary_fits_and_invents_nothing(tokenizer, texts, limit):
    summary = summarise([SpeakerText("User", text) for text in texts], limit, tokenizer)
    assert tokenizer.count(summary) <= limit
    source = "".join(without_code(text) for text in texts)
    for passage in passages(summary):
        assert all(word.removesuffix("…") in source for word in passage.text.split())
