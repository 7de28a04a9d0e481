"""The blocks that `auto` takes from the cards: open actions, changes, and other chats' cards."""

from collections.abc import Iterable

from ctxchat.memory.assembly.room import Room
from ctxchat.memory.blocks.actions import action_list, actions_left_out
from ctxchat.memory.blocks.cards import card_blocks, fitting_cards, search_cards
from ctxchat.memory.blocks.messages import beside_message, other_chats
from ctxchat.memory.cards.asking import asks_what_is_open
from ctxchat.memory.cards.recall import Hit, rank_cards, related_actions
from ctxchat.memory.core.prompt import Block, LeftOut, runs_at
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.facts.fact import Fact
from ctxchat.memory.language.dates import short_date
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.text import shorten
from ctxchat.memory.view import View

LATEST_HEADING = "The latest on what has changed:"
ENDED_HEADING = "No longer to be done:"
ALL_ACTIONS_SHARE, SOME_ACTIONS_SHARE, LATEST_SHARE, PROJECT_SHARE = 0.5, 0.05, 0.08, 0.25
"""These are shares of the budget."""
MIN_ACTION_SCORE = 0.45
NEAR_BEST, MIN_RELEVANCE = 0.5, 0.15
MAX_LATEST, LONGEST_LINE = 3, 160


def work_blocks(view: View, out_of_view: int) -> tuple[list[Block], list[LeftOut]]:
    """Return the blocks of cards, changes and actions, and a report of actions without room.

    They tell what the prompt lacks: the first `out_of_view` messages of this chat, and all messages
    of the project's other chats.
    """
    scored_cards, budget = view.cards, view.settings.budget

    def is_unseen(chat: str, position: int) -> bool:
        return chat != view.chat or position <= out_of_view

    if is_asked := asks_what_is_open(view.asked):
        wanted = scored_cards.open_actions
    else:
        wanted = [
            action
            for action in _mentioned_actions(view)
            if action.by_hand
            or is_unseen(action.chat, action.source.position if action.source else 0)
        ]
    share = ALL_ACTIONS_SHARE if is_asked else SOME_ACTIONS_SHARE
    actions, listed = action_list(view, wanted, int(budget * share), is_asked=is_asked)

    # This chat's own cards would only repeat its messages, unless they were written by hand.
    hits = search_cards(view, [chat for chat in scored_cards.branches if chat != view.chat])
    floor = max(NEAR_BEST * max((hit.relevance for hit in hits), default=0), MIN_RELEVANCE)
    hits = [*_edited_cards(view), *(hit for hit in hits if hit.relevance >= floor)]
    chosen = fitting_cards(view, hits, int(budget * PROJECT_SHARE), listed, ())
    cards = card_blocks(view, chosen)

    seen = "\n".join(block.text for block in cards)
    changed = [
        fact
        for fact in _changed_facts(view)
        if fact.message
        and is_unseen(fact.chat, fact.message.position)
        and shorten(scored_cards.wording(fact), LONGEST_LINE) not in seen
    ]
    latest = _latest_blocks(view, changed[:MAX_LATEST])
    ended = _ended_by_hand(view, out_of_view) if is_asked else []
    blocks = [*cards, *beside_message([*latest, *ended], "latest"), *actions]
    return blocks, actions_left_out(wanted, listed) if is_asked else []


def _changed_facts(view: View) -> list[Fact]:
    """Return what now holds for each changed fact that the message mentions, the best first.

    A fact that is pinned is left out, since its pin states it.
    """
    terms, shared = set(terms_of(view.asked)), dict[Fact, int]()
    for old, now in view.facts.replacements():
        if now.chain not in view.facts.pins and (common := terms & (old.terms | now.terms)):
            shared[now] = max(shared.get(now, 0), len(common))
    return sorted(shared, key=lambda fact: -shared[fact])


def _mentioned_actions(view: View) -> list[Action]:
    """Return the open actions that the message mentions.

    One shared word may be a coincidence, so it is enough only if the message has hardly any other.
    """
    terms = set(terms_of(view.asked))
    return [
        action
        for action, score in related_actions(view.cards, view.asked).items()
        if action.is_firm
        and score >= MIN_ACTION_SCORE
        and len(terms & action.terms) >= min(2, len(terms) / 2)
    ]


def _edited_cards(view: View) -> list[Hit]:
    """Return this chat's cards that were written by hand and are relevant to the message."""
    cards = view.cards.ledger.cards.values() if view.card_edits else ()
    edited_ids = {card.id for card in cards if card.text_by_hand and card.chat == view.chat}
    hits = rank_cards(view.cards, view.asked, {}) if edited_ids else []
    return [hit for hit in hits if hit.card.id in edited_ids and hit.relevance > 0]


def _ended_by_hand(view: View, out_of_view: int) -> list[Block]:
    """Return a block of the actions that were ended by hand, whose messages are still in view.

    No message says that they ended, so the model would take them to be open.
    """
    lines = [
        view.cards.mask(f"- {action.status}: {shorten(action.text, LONGEST_LINE)}")
        for action in view.facts.actions.values()
        if action.status != "open" and action.status_by_hand and action.chat == view.chat
        if action.source and action.source.position > out_of_view
    ]
    text, why = "\n".join([ENDED_HEADING, *lines]), "they were ended by hand"
    return [Block("latest", text, why)] if lines else []


def _latest_blocks(view: View, facts: Iterable[Fact]) -> list[Block]:
    room = Room(view.settings.budget * LATEST_SHARE, view.tokenizer.count)
    lines: dict[str, tuple[str, int]] = {}
    for fact in facts:
        assert fact.message
        words, day = view.cards.wording(fact), short_date(fact.message.day, view.today)
        line = view.cards.mask(f"- {shorten(words, LONGEST_LINE)} [{day}]")
        if line not in lines and room.take(line):
            lines[line] = (fact.chat, fact.message.position)
    block = Block(
        "latest",
        "\n".join([LATEST_HEADING, *lines]),
        "the message names something that changed",
        messages=runs_at(position for chat, position in lines.values() if chat == view.chat),
        source_chats=other_chats(view, (chat for chat, _ in lines.values())),
    )
    return [block] if lines else []
