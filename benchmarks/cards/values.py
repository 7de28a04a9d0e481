"""Measures how many labelled values the cards keep, and the cards' size. No chat model runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import partial

from benchmarks.data import Row, messages_of, squeeze
from benchmarks.pins.scores import stated_and_replaced
from benchmarks.run import Run
from benchmarks.scratch import scratch_assistant, store_chat
from benchmarks.table import Table, share_of
from ctxchat.app.chat.assistant import Assistant

SETS = {"sgd": "SGD", "multiwoz": "MultiWOZ"}
DIALOGUES_A_CHAT = 20


def measure(run: Run) -> Iterator[Table]:
    """How many of the values in booking dialogues are in the cards, and in how many tokens."""
    rows = []
    with scratch_assistant(run.model) as assistant:
        for name in run.chosen(["sgd"]):
            dialogues = run.subset(run.sets.rows(name), quick=DIALOGUES_A_CHAT)
            kept, card_tokens = [], 0
            for start in range(0, len(dialogues), DIALOGUES_A_CHAT):
                chat = dialogues[start : start + DIALOGUES_A_CHAT]
                outcomes, tokens = run.saved((chat, date.today()), partial(score, assistant, chat))
                kept += outcomes
                card_tokens += tokens
            count = assistant.memory.tokenizer.count
            chat_tokens = sum(count(message["content"]) for message in messages_of(dialogues))
            rows.append([SETS.get(name, name), share_of(kept), f"{card_tokens / chat_tokens:.3f}"])
    yield Table(["Set", "Values in the cards", "The cards' share of the tokens"], rows)


def score(assistant: Assistant, dialogues: Sequence[Row]) -> tuple[list[bool], int]:
    """Return whether each value is in the cards of its own dialogue, and all the cards' tokens.

    The dialogues are joined into a chat, one a day up to today.
    """
    days = [date.today() - timedelta(ago) for ago in reversed(range(len(dialogues)))]
    messages = [
        message | {"created_at": f"{day}T12:00:00"}
        for row, day in zip(dialogues, days, strict=True)
        for message in row["messages"]
    ]
    cards = assistant.view(store_chat(assistant.workspace, messages)).cards
    tokens, text_by_day = 0, defaultdict(str)
    for card in cards.ledger.cards.values():
        draft = cards.draft(card)
        tokens += assistant.memory.tokenizer.count(cards.mask(draft.text))
        # The card's own date is left out, since it could match a value by accident.
        text_by_day[card.day] += squeeze(cards.mask(draft.plain_text)) + "\0"
    kept = [
        any(spelling in text_by_day[day] for spelling in spellings)
        for row, day in zip(dialogues, days, strict=True)
        for spellings in stated_and_replaced(row)[0]
    ]
    return kept, tokens
