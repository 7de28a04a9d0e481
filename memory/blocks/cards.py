"""The blocks that are made of a project's cards."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ctxchat.memory.assembly.assembler import separator_tokens
from ctxchat.memory.assembly.room import Room
from ctxchat.memory.blocks.messages import beside_message, other_chats
from ctxchat.memory.cards.compress import Draft
from ctxchat.memory.cards.recall import Hit, ranked
from ctxchat.memory.core.prompt import Block, Use
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.search.query import readings
from ctxchat.memory.store.edits import TIERS
from ctxchat.memory.view import View

HEADINGS = {"working": "Working memory:", "task": "Task memory:", "archive": "Archive:"}
MOST_NEAREST = 60
EMBED_AT_ONCE = 64
LONGEST_SHARE = 0.4
"""Of the room for cards, for one of them."""


class ChosenCard(NamedTuple):
    hit: Hit
    draft: Draft
    text: str


def search_cards(view: View, chats: Collection[str]) -> list[Hit]:
    """The cards of these chats that the indexes give for the message."""
    if not chats:
        return []
    query, scored_cards = readings(view.asked, view.history)[0], view.cards
    cosines: dict[int, float] = {}
    for branch in (scored_cards.branches[chat] for chat in chats if not query.is_small_talk):
        embeddings = view.embeddings_of(branch.chat)
        if embeddings and branch.history:
            embedded = embeddings.of_branch(branch.history, view.progress, EMBED_AT_ONCE)
            found = embedded.cosines(embeddings.embed([query.text], view.progress)[0])
            for index in (-found).argsort(kind="stable")[:MOST_NEAREST]:  # NaN sorts last.
                message = branch.history[index]
                if found[index] > 0 and scored_cards.ledger.has_notes(message):
                    cosines[message.id] = float(found[index])
    return [hit for hit in ranked(scored_cards, query.text, cosines) if hit.card.chat in chats]


def fitting_cards(
    view: View,
    hits: Iterable[Hit],
    tokens: int,
    listed: Collection[Action],
    in_view: Collection[int],
) -> list[ChosenCard]:
    """The best cards that fit, less the actions that are `listed` and the messages `in_view`."""
    scored_cards, count = view.cards, view.tokenizer.count
    asked = set(terms_of(view.asked))
    room = Room(tokens, count)
    room.reserve(*HEADINGS.values())
    longest, chosen = room.left * LONGEST_SHARE, []
    for hit in hits:
        if room.left <= 0:
            break
        draft = scored_cards.draft(hit.card).without(
            lambda e: e.action in listed or e.message in in_view
        )
        if count(draft.text) > longest:  # Of a long one, what the message speaks of goes.
            best = sorted(
                draft.entries, key=lambda e: -len(asked.intersection(terms_of(e.note.text)))
            )
            while len(best) > 1 and count(draft.text) > longest:
                del best[len(best) * 3 // 4 :]
                draft = draft.without(lambda entry: entry not in best)  # noqa: B023
        text = scored_cards.mask(draft.text)
        if text and room.take(text, gap=separator_tokens(view.tokenizer)):
            chosen.append(ChosenCard(hit, draft, text))
    return chosen


def card_blocks(view: View, chosen: Sequence[ChosenCard]) -> list[Block]:
    """Working, task and archive memory, each in the order of time."""
    blocks = []
    for tier in TIERS:
        own = sorted((c for c in chosen if c.draft.tier == tier), key=lambda c: c.hit.card.heard_at)
        found = (
            Block(
                tier,
                f"{HEADINGS[tier]}\n" * (index == 0) + text,
                hit.why,
                messages=hit.card.messages if hit.card.chat == view.chat else (),
                cards=(Use(hit.card.id, hit.indexes),),
                source_chats=other_chats(view, [hit.card.chat]),
            )
            for index, (hit, _, text) in enumerate(own)
        )
        blocks += beside_message(found, tier)
    return blocks
