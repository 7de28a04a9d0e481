"""The blocks that are made of a project's cards."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ctxchat.memory.assembly.assembler import separator_tokens
from ctxchat.memory.assembly.room import Room
from ctxchat.memory.blocks.messages import beside_message, other_chats
from ctxchat.memory.cards.compress import Draft
from ctxchat.memory.cards.recall import Hit, rank_cards
from ctxchat.memory.core.prompt import Block, CardUse
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.search.query import queries_for
from ctxchat.memory.store.edits import TIERS
from ctxchat.memory.view import View

HEADINGS = {"working": "Working memory:", "task": "Task memory:", "archive": "Archive:"}
MAX_NEAREST = 60
EMBED_AT_ONCE = 64
LONGEST_SHARE = 0.4
"""A card that takes more than this share of the room for cards is shortened."""


class ChosenCard(NamedTuple):
    hit: Hit
    draft: Draft
    text: str


def search_cards(view: View, chats: Collection[str]) -> list[Hit]:
    """Return the cards of these chats that match the new message, the best first."""
    if not chats:
        return []
    query, scored_cards = queries_for(view.asked, view.history)[0], view.cards
    cosines: dict[int, float] = {}
    for branch in (scored_cards.branches[chat] for chat in chats if not query.is_small_talk):
        embeddings = view.embeddings_of(branch.chat)
        if embeddings and branch.history:
            embedded = embeddings.branch_vectors(branch.history, view.progress, EMBED_AT_ONCE)
            by_message = embedded.cosines(embeddings.embed([query.text], view.progress)[0])
            for index in (-by_message).argsort(kind="stable")[:MAX_NEAREST]:  # NaN sorts last.
                message = branch.history[index]
                if by_message[index] > 0 and scored_cards.ledger.has_notes(message):
                    cosines[message.id] = float(by_message[index])
    return [hit for hit in rank_cards(scored_cards, query.text, cosines) if hit.card.chat in chats]


def fitting_cards(
    view: View,
    hits: Iterable[Hit],
    tokens: int,
    listed: Collection[Action],
    in_view: Collection[int],
) -> list[ChosenCard]:
    """Return the best cards that fit in `tokens`.

    Their texts omit what the prompt has already: the actions that are `listed`, and the messages
    whose ids are `in_view`.
    """
    scored_cards, count = view.cards, view.tokenizer.count
    query_terms = set(terms_of(view.asked))
    room = Room(tokens, count)
    room.reserve(*HEADINGS.values())
    longest, chosen = room.left * LONGEST_SHARE, []
    for hit in hits:
        if room.left <= 0:
            break
        draft = scored_cards.draft(hit.card).without(
            lambda e: e.action in listed or e.message in in_view
        )
        if count(draft.text) > longest:  # A long card keeps the entries closest to the message.
            best = sorted(
                draft.entries, key=lambda e: -len(query_terms.intersection(terms_of(e.note.text)))
            )
            while len(best) > 1 and count(draft.text) > longest:
                del best[len(best) * 3 // 4 :]
                draft = draft.without(lambda entry: entry not in best)  # noqa: B023
        text = scored_cards.mask(draft.text)
        if text and room.take(text, gap=separator_tokens(view.tokenizer)):
            chosen.append(ChosenCard(hit, draft, text))
    return chosen


def card_blocks(view: View, chosen: Sequence[ChosenCard]) -> list[Block]:
    """Return a block for each card, by tier and then in order of time, under its tier's heading."""
    blocks = []
    for tier in TIERS:
        in_tier = [card for card in chosen if card.draft.tier == tier]
        in_tier.sort(key=lambda card: card.hit.card.last_message_number)
        for index, (hit, _, text) in enumerate(in_tier):
            block = Block(
                tier,
                text if index else f"{HEADINGS[tier]}\n{text}",
                hit.why,
                messages=hit.card.messages if hit.card.chat == view.chat else (),
                cards=(CardUse(hit.card.id, hit.indexes),),
                source_chats=other_chats(view, [hit.card.chat]),
            )
            blocks += beside_message([block], tier)
    return blocks
