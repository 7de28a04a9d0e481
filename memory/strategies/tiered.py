import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ctxchat.memory.assembly.assembler import estimate
from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.blocks.actions import action_list, actions_left_out
from ctxchat.memory.blocks.cards import ChosenCard, card_blocks, fitting_cards, search_cards
from ctxchat.memory.blocks.messages import (
    HAND_SET_REMEDY,
    beside_message,
    block_tokens,
    messages_left_out,
    new_message,
    other_chats,
    preamble,
    verbatim,
)
from ctxchat.memory.blocks.pins import dictionary_blocks, mentioned_pin_blocks
from ctxchat.memory.cards.asking import asks_what_is_open
from ctxchat.memory.cards.recall import Hit, related_actions
from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.messages import EXCHANGE, Message
from ctxchat.memory.core.prompt import Block
from ctxchat.memory.language.dates import full_date
from ctxchat.memory.language.grammar import pattern
from ctxchat.memory.store.audit import PASSED, AuditEntry
from ctxchat.memory.view import View

MIN_SHARE = 0.6
"""Actions and cards get this share of the budget, even if a long last reply must be cut."""
ACTIONS_SHARE = 0.5
"""Actions get this share of that room, or all of it if the message asks what is open."""
LONGEST_QUESTION = 200
NEAR_BEST, MIN_RELEVANCE, NAMED_RELEVANCE = 0.4, 0.05, 0.25
MAX_VERBATIM = 2 * EXCHANGE


def choose(view: View) -> Selection:
    """Open actions and cards from working, task and archive memory, recalled under the budget."""
    scored_cards, tokenizer, budget = view.cards, view.tokenizer, view.settings.budget
    # Pins for tasks and for the details of requests are left to the cards and the list of actions.
    passing_keys = {pin.key for pin in view.dictionary.pins if pin.is_temporary}
    dictionary, waiting = dictionary_blocks(view, without=passing_keys)
    pins, unsent_pins = mentioned_pin_blocks(view, waiting)
    start, last_exchange = [*preamble(view), *dictionary], _last_exchange(view)
    recent = [
        replace(b, text=scored_cards.mask(b.text))
        for b in verbatim(last_exchange, "the last exchange", "clip")
    ]
    heading, end = _heading(view), [*pins, new_message(view)]
    least_room = min(
        int(budget * MIN_SHARE), budget - estimate([*start, *heading, *end], tokenizer)
    )
    room = max(budget - estimate([*start, *recent, *heading, *end], tokenizer), least_room)

    hits, is_asked = search_cards(view, scored_cards.branches), asks_what_is_open(view.asked)
    may_ask = pattern("<may_ask_what_is_open>").search(view.asked[:LONGEST_QUESTION])
    wants_all = is_asked or bool(may_ask and all(hit.relevance < NAMED_RELEVANCE for hit in hits))
    wanted = [action for action in scored_cards.open_actions if wants_all or action.is_firm]
    if not wants_all:
        related = related_actions(scored_cards, view.asked)
        wanted.sort(key=lambda action: -related.get(action, 0))
    share = 1 if wants_all else ACTIONS_SHARE
    actions, listed = action_list(view, wanted, int(room * share), is_asked=is_asked)
    room -= block_tokens(view, actions)

    hits = _worth_sending(view, hits, is_asked=is_asked)
    chosen = fitting_cards(view, hits, room, listed, {message.id for message in last_exchange})
    cards = card_blocks(view, chosen)

    blocks = [*start, *recent, *heading, *cards, *actions, *end]
    left_out = messages_left_out(view, blocks, "their cards were not recalled")
    if is_asked:
        left_out += actions_left_out(wanted, listed)
    total = len(scored_cards.ledger.cards)
    steps = [("recall", f"{len(chosen)} of {total:,} cards, {len(listed)} actions")]
    return Selection(
        blocks,
        HAND_SET_REMEDY,
        [*left_out, *unsent_pins],
        steps=steps,
        compressions=lambda: _audit_entries(view, chosen),
    )


def _worth_sending(view: View, hits: Sequence[Hit], *, is_asked: bool) -> list[Hit]:
    """Return the hits that are relevant enough, with the cards that were written by hand first.

    If the message asks what is open, cards would distract from the list, so the threshold is that
    for a card which the message names.
    """
    best = max((hit.relevance for hit in hits), default=0)
    floor = NAMED_RELEVANCE if is_asked else max(NEAR_BEST * best, MIN_RELEVANCE)
    return [
        hit
        for hit in sorted(hits, key=lambda hit: not hit.card.text_by_hand)
        if hit.relevance >= floor
        or hit.card.text_by_hand
        or (not is_asked and view.cards.score(hit.card).tier == "working")
    ]


def _last_exchange(view: View) -> Sequence[Message]:
    """Return the last exchange and any records since, without what a later message outdated."""
    tail = view.history[-MAX_VERBATIM:]
    start = max((n for n, message in enumerate(tail) if message.role == "user"), default=0)
    current: list[Message] = []
    is_outdated = False
    for message in tail[start:]:
        if message.role != "assistant":  # A reply goes with its message.
            is_outdated = any(
                view.cards.is_past(f.id) for f in view.facts.by_message.get(message.id, ())
            )
        if not is_outdated:
            current.append(message)
    return current


def _heading(view: View) -> list[Block]:
    stage = view.cards.ledger.stage
    text = f"Today is {full_date(view.today)}."
    if stage:
        text += f" Stage of the work: {stage}."
    source_chats = other_chats(view, [view.cards.ledger.stage_from or view.chat])
    block = Block(
        "stage", text, "what the cards' dates and stages count from", source_chats=source_chats
    )
    return beside_message([block], "stage")


def _audit_entries(view: View, chosen: Sequence[ChosenCard]) -> Iterator[tuple[str, AuditEntry]]:
    """Yield a key and an entry for each card of this chat. Other chats log their own cards."""
    tokenizer = view.tokenizer
    for card in (choice.hit.card for choice in chosen if choice.hit.card.chat == view.chat):
        began = time.perf_counter()
        draft = view.cards.draft(card)
        quality, repaired = view.cards.quality(draft, tokenizer), len(draft.restored)
        before = sum(tokenizer.count(part.message.text) for part in card.parts)
        steps = [("tier", draft.tier), ("check", f"{repaired} put back" if repaired else PASSED)]
        counts = (before, tokenizer.count(draft.text), tokenizer.counts_by)
        seconds = time.perf_counter() - began
        entry = AuditEntry(
            "tiered", "card", card.messages, *counts, seconds, steps, repaired, quality
        )
        yield stable_hash(card.id, draft.tier, draft.plain_text), entry
