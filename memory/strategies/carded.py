"""The blocks that are made of a project's cards and open actions."""

from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from ctxchat.memory.assembler import separator_tokens
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.language.values import terms_of
from ctxchat.memory.prompt import Block, LeftOut, Use, runs_at
from ctxchat.memory.recall.query import readings
from ctxchat.memory.strategies import parts
from ctxchat.memory.tiers.compress import Draft
from ctxchat.memory.tiers.edits import TIERS
from ctxchat.memory.tiers.recall import Hit, ranked
from ctxchat.memory.view import View

HEADINGS = {"working": "Working memory:", "task": "Task memory:", "archive": "Archive:"}
OPEN, MAYBE = "These are still to be done:", "Perhaps also:"
LIST_THEM = "Answer by listing all that is still to be done."
"""Without it, a small model often takes up the last exchange again."""
MOST_NEAREST = 60
EMBED_AT_ONCE = 64
LONGEST_SHARE = 0.4
"""Of the room for cards, for one of them."""


class Chosen(NamedTuple):
    hit: Hit
    draft: Draft
    text: str


def search(view: View, chats: Collection[str]) -> list[Hit]:
    """The cards of these chats that the indexes give for the message."""
    if not chats:
        return []
    query, deck = readings(view.asked, view.history)[0], view.deck
    cosines: dict[int, float] = {}
    for strand in (deck.strands[chat] for chat in chats if not query.is_small_talk):
        embeddings = view.embeddings_of(strand.chat)
        if embeddings and strand.history:
            embedded = embeddings.of(strand.history, view.progress, EMBED_AT_ONCE)
            found = embedded.cosines(embeddings.embed([query.text], view.progress)[0])
            for index in (-found).argsort(kind="stable")[:MOST_NEAREST]:  # NaN sorts last.
                message = strand.history[index]
                if found[index] > 0 and deck.ledger.has_notes(message):
                    cosines[message.id] = float(found[index])
    return [hit for hit in ranked(deck, query.text, cosines) if hit.card.chat in chats]


def action_list(
    view: View, actions: Sequence[Action], room: int, *, is_asked: bool
) -> tuple[list[Block], list[Action]]:
    """As many of the actions as fit, and those. The list goes last, next to the message."""
    deck, count = view.deck, view.memory.tokenizer.count
    lines: dict[Action, str] = {}
    room -= size_of(view, f"{OPEN}\n{MAYBE}\n{LIST_THEM if is_asked else ''}")
    for action in actions:
        line = deck.mask(f"- {' '.join(action.line(deck.today).split())}")
        if (size := count(line) + 1) <= room:
            lines[action], room = line, room - size
    listed = sorted(lines, key=lambda action: not action.is_firm)
    text = "\n".join(
        line
        for is_firm, group in groupby(listed, key=lambda action: action.is_firm)
        for line in (OPEN if is_firm else MAYBE, *map(lines.__getitem__, group))
    )
    own = (a.source.position for a in listed if a.source and a.chat == deck.chat)
    cards = {deck.ledger.card_of.get(action.id[0], 0) for action in listed} - {0}
    block = Block(
        "actions",
        text + f"\n\n{LIST_THEM}" * (is_asked and OPEN in text),
        "the message asks what is open" if is_asked else "open actions, the most relevant first",
        messages=runs_at(own),
        cards=tuple(Use(card, ("action",)) for card in sorted(cards)),
        lenders=lenders(view, (action.chat for action in listed)),
    )
    return parts.beside_message([block] * bool(listed), "actions"), listed


def unlisted(wanted: Sequence[Action], listed: Sequence[Action]) -> list[LeftOut]:
    missing = sum(action.is_firm for action in set(wanted).difference(listed))
    why = f"{missing} open {'action has' if missing == 1 else 'actions have'} no room; raise budget"
    return [LeftOut("actions", why)] if missing else []


def fitting(
    view: View, hits: Iterable[Hit], room: int, listed: Collection[Action], in_view: Collection[int]
) -> list[Chosen]:
    """The best cards that fit, less the actions that are `listed` and the messages `in_view`."""
    deck, count = view.deck, view.memory.tokenizer.count
    asked = set(terms_of(view.asked))
    room -= sum(count(heading) + 1 for heading in HEADINGS.values())
    longest, chosen = room * LONGEST_SHARE, []
    for hit in hits:
        if room <= 0:
            break
        draft = deck.draft(hit.card).without(lambda e: e.action in listed or e.message in in_view)
        if count(draft.text) > longest:  # Of a long one, what the message speaks of goes.
            best = sorted(
                draft.entries, key=lambda e: -len(asked.intersection(terms_of(e.note.text)))
            )
            while len(best) > 1 and count(draft.text) > longest:
                del best[len(best) * 3 // 4 :]
                draft = draft.without(lambda entry: entry not in best)  # noqa: B023
        text = deck.mask(draft.text)
        if text and (size := size_of(view, text)) <= room:
            chosen.append(Chosen(hit, draft, text))
            room -= size
    return chosen


def card_blocks(view: View, chosen: Sequence[Chosen]) -> list[Block]:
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
                lenders=lenders(view, [hit.card.chat]),
            )
            for index, (hit, _, text) in enumerate(own)
        )
        blocks += parts.beside_message(found, tier)
    return blocks


def size_of(view: View, *texts: str) -> int:
    """The tokens that these take as blocks."""
    tokenizer = view.memory.tokenizer
    return sum(tokenizer.count(text) + separator_tokens(tokenizer) for text in texts)


def lenders(view: View, chats: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(chats) - {view.chat}))
