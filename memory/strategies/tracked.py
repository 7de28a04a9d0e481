"""What `auto` takes from the cards: open actions, latest states, and the rest of a project."""

from collections.abc import Iterable

from ctxchat.memory.prompt import Block, LeftOut, runs_at
from ctxchat.memory.strategies import carded, parts
from ctxchat.memory.text import shorten
from ctxchat.memory.tiers.parsing.parser import asks_what_is_open
from ctxchat.memory.tiers.parsing.times import spoken
from ctxchat.memory.tiers.parsing.values import terms_of
from ctxchat.memory.tiers.recall import related_actions
from ctxchat.memory.tiers.states import Held
from ctxchat.memory.view import View

LATEST = "The latest on what has changed:"
ALL_ACTIONS_SHARE, SOME_ACTIONS_SHARE, LATEST_SHARE, PROJECT_SHARE = 0.5, 0.05, 0.08, 0.25
"""Each is of the budget."""
NAMES_AN_ACTION = 0.6
NEAR_BEST, LEAST_RELEVANCE = 0.5, 0.15
MOST_LATEST = 3


def past_pins(view: View) -> tuple[set[str], list[Block]]:
    """The keys of the pins that are no longer true, and what has taken their place."""
    deck, keys, successors = view.deck, set(), []
    for pin in view.dictionary.pins:
        action, later = deck.action_of(pin), list(deck.successors(pin))
        if later or (action and action.status != "open"):
            keys.add(pin.key)
            successors += later
    pinned = [pin.reads for pin in view.dictionary.pins if pin.key not in keys]
    new = (held for held in reversed(successors) if not any(held.state.value in p for p in pinned))
    return keys, _latest(view, new, "in place of pins that were outdated")


def beside_message(view: View, out_of_view: int) -> tuple[list[Block], list[LeftOut]]:
    """The prompt lacks the first `out_of_view` messages of the chat, and all those of others."""
    deck, budget = view.deck, view.settings.budget

    def is_unseen(chat: str, position: int) -> bool:
        return chat != view.chat or position <= out_of_view

    if is_asked := asks_what_is_open(view.asked):
        wanted = deck.open_actions
    else:
        related = related_actions(deck, view.asked).items()
        named = (action for action, score in related if score >= NAMES_AN_ACTION and action.is_firm)
        wanted = [
            a for a in named if a.by_hand or is_unseen(a.chat, a.source.position if a.source else 0)
        ]
    share = ALL_ACTIONS_SHARE if is_asked else SOME_ACTIONS_SHARE
    actions, listed = carded.action_list(view, wanted, int(budget * share), is_asked=is_asked)

    cards: list[Block] = []
    if others := [chat for chat in deck.strands if chat != view.chat]:
        hits = carded.search(view, others)
        floor = max(NEAR_BEST * max((hit.relevance for hit in hits), default=0), LEAST_RELEVANCE)
        hits = [hit for hit in hits if hit.relevance >= floor]
        chosen = carded.fitting(view, hits, int(budget * PROJECT_SHARE), listed, ())
        cards = carded.card_blocks(view, chosen)

    terms, seen = set(terms_of(view.asked)), "\n".join(block.text for block in cards)
    changed = [
        held
        for held in deck.ledger.states.newest()
        if terms.intersection(held.state.key or [held.state.slot])
        and is_unseen(held.chat, held.message.position)
        and held.note.text not in seen
    ]
    changed.sort(key=lambda held: -len(terms.intersection(held.state.key)))
    latest = _latest(view, changed[:MOST_LATEST], "the message names something that changed")
    blocks = [*cards, *parts.beside_message(latest, "latest"), *actions]
    return blocks, carded.unlisted(wanted, listed) if is_asked else []


def _latest(view: View, states: Iterable[Held], why: str) -> list[Block]:
    room, lines = view.settings.budget * LATEST_SHARE, dict[str, Held]()
    for held in states:
        line = view.deck.mask(
            f"- {shorten(held.note.text, 160)} [{spoken(held.message.day, view.today)}]"
        )
        if line not in lines and (room := room - view.memory.tokenizer.count(line) - 1) >= 0:
            lines[line] = held
    block = Block(
        "latest",
        "\n".join([LATEST, *lines]),
        why,
        messages=runs_at(
            held.message.position for held in lines.values() if held.chat == view.chat
        ),
        fit="whole",
        rank=parts.Rank.LAST_REPLY,
        lenders=carded.lenders(view, (held.chat for held in lines.values())),
    )
    return [block] if lines else []
