import json

import pytest

from ctxchat.app.exchange.archive import restore
from ctxchat.memory.cards.corrections import Corrections, rate_reply
from ctxchat.memory.core.errors import SettingsError
from ctxchat.memory.store.audit import Audit
from support import add, archive_of, blocks, chatter, prompt_for, say


@pytest.fixture
def weeks(workspace, chat, tell):
    tell(chat, "Our contact is Ana Lund. The deadline is 30 March.", "assistant: Noted.", ago=40)
    tell(chat, "I need to renew the barcode licence.", "assistant: Noted.", ago=35)
    tell(chat, "I must book the site survey.", "assistant: Noted.", ago=30)
    tell(chat, "writeback: Site survey booked.", "writeback: Deadline moved to 13 April.", ago=20)
    add(workspace, chat, *chatter(20))
    tell(chat, "state: stage: rollout", "tool: Scanner 7 has 12% battery", "Hm.", "assistant: Yes?")
    return chat


def card_with(workspace, chat, words):
    scored_cards = workspace.cards(chat)
    card = next(c for c in scored_cards.ledger.cards.values() if words in c.parts[0].message.text)
    return scored_cards, card


def tier_of(workspace, chat, words):
    scored_cards, card = card_with(workspace, chat, words)
    return scored_cards.score(card).tier


def test_cards_are_tiered_by_score_and_assembled_in_order(assistant, workspace, weeks):
    tiers = [tier_of(workspace, weeks, words) for words in ("Scanner", "barcode", "Ana Lund")]
    assert tiers == ["working", "task", "archive"]
    scored_cards, card = card_with(workspace, weeks, "Ana Lund")
    Corrections(workspace.db, scored_cards).move(card_with(workspace, weeks, "13 April")[1], "task")
    prompt = prompt_for(assistant, weeks, "Who is our contact, and what is the deadline?")
    kinds = list(dict.fromkeys(block.kind for block in prompt.blocks))
    assert kinds[-6:] == ["stage", "working", "task", "archive", "actions", "message"]
    assert list(scored_cards.draft(card).fields) == [
        "entity",
        "conclusion",
        "source",
        "scope",
        "updated",
    ]


@pytest.mark.models
def test_weights_and_cutoffs_are_settings(workspace, weeks):
    workspace.change_settings(weeks, {"tier_dependency": 0.6})
    assert tier_of(workspace, weeks, "barcode") == "working"
    workspace.change_settings(weeks, {"task_cutoff": 0.1})
    assert tier_of(workspace, weeks, "Ana Lund") == "task"
    with pytest.raises(SettingsError, match="task_cutoff"):
        workspace.change_settings(weeks, {"task_cutoff": 0.9})


@pytest.mark.parametrize("strategy", ["tiered", "auto"])
def test_open_actions_and_the_latest_state_reach_the_prompt(assistant, workspace, weeks, strategy):
    workspace.change_settings(weeks, {"strategy": strategy})
    (listed,) = blocks(prompt_for(assistant, weeks, "What is still open?"), "actions")
    assert [line for line in listed["text"].split("\n") if line.startswith("-")] == [
        "- I need to renew the barcode licence"
    ]
    prompt = prompt_for(assistant, weeks, "When is the deadline?")
    assert "13 April" in prompt.text
    for block in prompt.as_json()["blocks"]:
        if "30 March" in block["text"] and block["kind"] != "summary":
            assert strategy == "auto"
            assert "30 March [outdated, now 13 April]" in block["text"]


@pytest.mark.parametrize(
    ("asked", "is_sent"),
    [("When is the report due?", True), ("Who reports on rugby games?", False)],
)
def test_auto_sends_an_action_only_if_it_is_named(assistant, workspace, chat, tell, asked, is_sent):
    workspace.change_settings(chat, {"strategy": "auto", "embedder": "off"})
    tell(chat, "I need to finish the report.", "assistant: Noted.", ago=9)
    add(workspace, chat, *chatter(40))
    assert bool(blocks(prompt_for(assistant, chat, asked), "actions")) == is_sent


def test_a_task_that_is_only_implied_is_listed_until_it_is_done(assistant, chat, tell):
    def listed():
        return str(blocks(prompt_for(assistant, chat, "What is still open?"), "actions"))

    implied = "Nobody has booked the gutter repair yet"
    tell(chat, f"Lovely day. {implied}.", "I need to call the bank.", "assistant: Noted.", ago=9)
    assert implied in listed()
    tell(chat, "The gutter repair is booked now.")
    assert implied not in listed()
    assert "call the bank" in listed()


def test_a_later_value_in_other_words_comes_with_the_old_one(assistant, workspace, chat, tell):
    workspace.change_settings(chat, {"embedder": "off"})
    tell(chat, "The launch is pencilled for 6 October.", "assistant: Noted.", ago=60)
    tell(chat, "We go out on 20 October.", "assistant: Noted.", ago=50)
    for day, other in enumerate(("My dentist", "The car service", "The school play"), start=1):
        tell(chat, f"{other} is on {day} December.", "assistant: Noted.", ago=45 - day)
    add(workspace, chat, *chatter(20))
    cards = blocks(prompt_for(assistant, chat, "When is the launch?"), "archive")
    text = "".join(card["text"] for card in cards)
    assert "20 October" in text
    assert "dentist" not in text


def test_what_a_tier_leaves_out_is_put_back_below_the_threshold(workspace, chat, tell, tokenizer):
    tell(chat, "There is a risk that Norvik might leave. I must call the bank.")
    scored_cards, card = card_with(workspace, chat, "Norvik")
    Corrections(workspace.db, scored_cards).move(card, "archive")

    def measured(**settings):
        workspace.change_settings(chat, settings)
        scored_cards, card = card_with(workspace, chat, "Norvik")
        quality = scored_cards.quality(draft := scored_cards.draft(card), tokenizer)
        return quality.retention, quality.coverage, len(draft.restored)

    assert measured() == (1, 1, 2)
    assert measured(min_retention=0) == (0, 1, 1)
    assert measured(min_coverage=0) == (0, 0, 0)


def test_quality_is_in_the_audit_log_for_cards_and_summaries(assistant, workspace, weeks):
    say(assistant, weeks, "Who is our contact?")
    workspace.change_settings(weeks, {"strategy": "pinned"})
    say(assistant, weeks, "Thanks.")
    entries = [entry for entry in Audit(workspace.db, weeks).entries() if entry.kind != "prompt"]
    assert {entry.kind for entry in entries} == {"card", "summary"}
    assert all(entry.quality.ratio == pytest.approx(entry.ratio) for entry in entries)
    assert min(e.quality.retention for e in entries if e.kind == "card") >= 0.9
    # The summaries leave their facts to the pins, which count as keeping them.
    assert {e.quality.retention for e in entries if e.kind == "summary"} == {1}


def test_feedback_a_tool_result_and_a_finished_action_move_cards(assistant, workspace, weeks, tell):
    reply = say(assistant, weeks, "Who is our contact?").reply
    assert tier_of(workspace, weeks, "Ana Lund") == "archive"
    for is_good, tier, strength in (
        (True, "task", 1.25),
        (True, "task", 1.25),
        (False, "archive", 0.75),
    ):
        rate_reply(workspace.db, weeks, reply, is_good=is_good)
        scored_cards, card = card_with(workspace, weeks, "Ana Lund")
        assert (scored_cards.score(card).tier, card.strengths["meaning"]) == (tier, strength)
        assert card.strengths["stage"] == 1

    before = scored_cards.score(card).total
    tell(weeks, "tool: Directory lookup found Ana Lund")
    scored_cards, card = card_with(workspace, weeks, "Ana Lund")
    assert scored_cards.score(card).total > before
    assert card.strengths["entity"] == 1.25

    before = card_with(workspace, weeks, "barcode")[1].strengths["action"]
    tell(weeks, "Renewed the barcode licence.")
    scored_cards, card = card_with(workspace, weeks, "barcode")
    assert (scored_cards.score(card).tier, card.strengths["action"]) == ("archive", before - 0.25)


def test_an_edited_card_is_sent_as_it_was_typed_and_a_removed_one_never(
    assistant, workspace, weeks
):
    scored_cards, card = card_with(workspace, weeks, "Ana Lund")
    corrections = Corrections(workspace.db, scored_cards)
    corrections.rewrite(card, "Bo Reyes signs for them")
    corrections.remove(card_with(workspace, weeks, "Scanner")[1])
    assert (
        "Bo Reyes signs for them [edited" in prompt_for(assistant, weeks, "And the scanner?").text
    )
    assert "battery" not in prompt_for(assistant, weeks, "And the scanner?").text
    corrections.undo()
    assert "battery" in prompt_for(assistant, weeks, "And the scanner?").text


def test_a_long_record_gives_what_the_message_asks_about(assistant, chat, tell):
    rows = "\n".join(f"Aisle {n} has {n + 100} pallets of Brand{n}." for n in range(50))
    tell(chat, f"tool: {rows}", "Hm.", "assistant: Yes?")
    assert "has 133 pallets" in prompt_for(assistant, chat, "How many pallets of Brand33?").text


def test_an_export_brings_back_records_corrections_and_feedback(assistant, workspace, weeks):
    rate_reply(
        workspace.db, weeks, say(assistant, weeks, "Who is our contact?").reply, is_good=True
    )
    corrections = Corrections(workspace.db, workspace.cards(weeks))
    corrections.add_action("Call the bank", "2031-01-02")
    corrections.set_status(corrections.action("3.1"), "done")
    before = prompt_for(assistant, weeks, "Who is our contact?")
    archive = json.dumps(archive_of(workspace, weeks))
    workspace.delete(weeks)
    copy = restore(workspace.db, json.loads(archive)).chat
    after = prompt_for(assistant, copy, "Who is our contact?")
    assert after.as_json() == before.as_json()


@pytest.mark.parametrize("strategy", ["auto", "tiered"])
def test_hand_edits_reach_the_model(assistant, workspace, chat, tell, strategy):
    workspace.change_settings(chat, {"strategy": strategy})
    tell(chat, "The price is $54 a seat.", "assistant: Noted.", "writeback: price changed to $48")
    tell(chat, "I need to send the quote.", "assistant: Noted.")
    corrections = Corrections(workspace.db, workspace.cards(chat))
    corrections.rewrite(corrections.card("3"), "Price is $50 a seat")
    corrections.set_status(corrections.action("4.1"), "done")
    prompt = prompt_for(assistant, chat, "What is the price?")
    assert "Price is $50 a seat" in prompt.text
    assert "- price changed to $48" not in prompt.text
    text = prompt_for(assistant, chat, "What is still open?").text
    assert "send the quote" not in text or "done: I need to send the quote" in text
