"""What `auto` takes from the cards: open actions, latest states, and the rest of a project."""

from collections.abc import Iterable

from ctxchat.memory.prompt import Block, LeftOut, runs_at
from ctxchat.memory.strategies import carded, parts
from ctxchat.memory.text import shorten
from ctxchat.memory.tiers.actions import Action
from ctxchat.memory.tiers.parsing.parser import asks_what_is_open
from ctxchat.memory.tiers.parsing.times import spoken
from ctxchat.memory.tiers.parsing.values import terms_of
from ctxchat.memory.tiers.recall import Hit, ranked, related_actions
from ctxchat.memory.tiers.states import Stated
from ctxchat.memory.view import View

LATEST = "The latest on what has changed:"
ENDED = "No longer to be done:"
ALL_ACTIONS_SHARE, SOME_ACTIONS_SHARE, LATEST_SHARE, PROJECT_SHARE = 0.5, 0.05, 0.08, 0.25
"""Each is of the budget."""
NAMES_AN_ACTION = 0.6
NEAR_BEST, LEAST_RELEVANCE = 0.5, 0.15
MOST_LATEST, LONGEST_LINE = 3, 160


def past_pins(view: View) -> tuple[set[str], list[Block]]:
    """The keys of the pins that are no longer true, and what has taken their place."""
    deck, keys, successors = view.deck, set(), []
    for pin in view.dictionary.pins:
        action, later = deck.action_of(pin), list(deck.successors(pin))
        if later or (action and action.status != "open"):
            keys.add(pin.key)
            successors += later
    pinned = [pin.reads for pin in view.dictionary.pins if pin.key not in keys]
    new = (
        stated
        for stated in reversed(successors)
        if not any(stated.state.value in p for p in pinned)
    )
    return keys, _latest(view, new, "in place of pins that were outdated")


def for_message(view: View, out_of_view: int) -> tuple[list[Block], list[LeftOut]]:
    """The prompt lacks the first `out_of_view` messages of the chat, and all those of others."""
    deck, budget = view.deck, view.settings.budget

    def is_unseen(chat: str, position: int) -> bool:
        return chat != view.chat or position <= out_of_view

    if is_asked := asks_what_is_open(view.asked):
        wanted = deck.open_actions
    else:
        wanted = [
            action
            for action in _named(view)
            if action.by_hand
            or is_unseen(action.chat, action.source.position if action.source else 0)
        ]
    share = ALL_ACTIONS_SHARE if is_asked else SOME_ACTIONS_SHARE
    actions, listed = carded.action_list(view, wanted, int(budget * share), is_asked=is_asked)

    # This chat's own cards would only repeat its messages, unless they were written by hand.
    hits = carded.search(view, [chat for chat in deck.strands if chat != view.chat])
    floor = max(NEAR_BEST * max((hit.relevance for hit in hits), default=0), LEAST_RELEVANCE)
    hits = [*_edited(view), *(hit for hit in hits if hit.relevance >= floor)]
    chosen = carded.fitting(view, hits, int(budget * PROJECT_SHARE), listed, ())
    cards = carded.card_blocks(view, chosen)

    terms = set(terms_of(view.asked))
    seen = "\n".join(block.text for block in (*cards, *past_pins(view)[1]))
    changed = [
        stated
        for stated in deck.ledger.states.newest()
        if terms.intersection(stated.state.key or [stated.state.slot])
        and is_unseen(stated.chat, stated.message.position)
        and shorten(deck.wording(stated), LONGEST_LINE) not in seen
    ]
    changed.sort(key=lambda stated: -len(terms.intersection(stated.state.key)))
    latest = _latest(view, changed[:MOST_LATEST], "the message names something that changed")
    ended = _ended_by_hand(view, out_of_view) if is_asked else []
    blocks = [*cards, *parts.beside_message([*latest, *ended], "latest"), *actions]
    return blocks, carded.unlisted(wanted, listed) if is_asked else []


def _named(view: View) -> list[Action]:
    """One word in common is chance, unless the message has hardly any other."""
    terms = set(terms_of(view.asked))
    return [
        action
        for action, score in related_actions(view.deck, view.asked).items()
        if action.is_firm
        and score >= NAMES_AN_ACTION
        and len(terms & action.task.terms) >= min(2, len(terms) / 2)
    ]


def _edited(view: View) -> list[Hit]:
    """This chat's cards that were written by hand, as far as the message speaks of them."""
    cards = view.deck.ledger.cards.values()
    own = {card.id for card in cards if card.text_by_hand and card.chat == view.chat}
    hits = ranked(view.deck, view.asked, {}) if own else []
    return [hit for hit in hits if hit.card.id in own and hit.relevance > 0]


def _ended_by_hand(view: View, out_of_view: int) -> list[Block]:
    """The prompt has the messages that raised these actions, and none that ends them."""
    lines = [
        view.deck.mask(f"- {action.status}: {shorten(action.text, LONGEST_LINE)}")
        for action in view.deck.ledger.agenda.actions.values()
        if action.status != "open" and action.status_by_hand and action.chat == view.chat
        if action.source and action.source.position > out_of_view
    ]
    text, why = "\n".join([ENDED, *lines]), "they were ended by hand"
    return [Block("latest", text, why, fit="whole", rank=parts.Rank.LAST_REPLY)] if lines else []


def _latest(view: View, states: Iterable[Stated], why: str) -> list[Block]:
    room, lines = view.settings.budget * LATEST_SHARE, dict[str, Stated]()
    for stated in states:
        words, day = view.deck.wording(stated), spoken(stated.message.day, view.today)
        line = view.deck.mask(f"- {shorten(words, LONGEST_LINE)} [{day}]")
        if line not in lines and (room := room - view.memory.tokenizer.count(line) - 1) >= 0:
            lines[line] = stated
    block = Block(
        "latest",
        "\n".join([LATEST, *lines]),
        why,
        messages=runs_at(
            stated.message.position for stated in lines.values() if stated.chat == view.chat
        ),
        fit="whole",
        rank=parts.Rank.LAST_REPLY,
        lenders=carded.lenders(view, (stated.chat for stated in lines.values())),
    )
    return [block] if lines else []
