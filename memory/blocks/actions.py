"""The block that lists open actions."""

from collections.abc import Sequence
from itertools import groupby

from ctxchat.memory.assembly.assembler import separator_tokens
from ctxchat.memory.assembly.room import Room
from ctxchat.memory.blocks.messages import beside_message, other_chats
from ctxchat.memory.core.prompt import Block, CardUse, LeftOut, runs_at
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.view import View

OPEN_HEADING, MAYBE_HEADING = "These are still to be done:", "Perhaps also:"
INSTRUCTION = "Answer by listing all that is still to be done."
"""Without this instruction, a small model often answers the last exchange again."""


def action_list(
    view: View, actions: Sequence[Action], tokens: int, *, is_asked: bool
) -> tuple[list[Block], list[Action]]:
    """Return the block that lists the open actions, and the actions that fitted in `tokens`.

    `is_asked` says whether the message asks what is open.
    """
    scored_cards, room = view.cards, Room(tokens, view.tokenizer.count)
    headings = f"{OPEN_HEADING}\n{MAYBE_HEADING}\n{INSTRUCTION if is_asked else ''}"
    room.reserve(headings, gap=separator_tokens(view.tokenizer))
    lines: dict[Action, str] = {}
    for action in actions:
        one_line = " ".join(action.line(scored_cards.today).split())
        line = scored_cards.mask(f"- {one_line}")
        if room.take(line):
            lines[action] = line
    if not lines:
        return [], []
    listed = sorted(lines, key=lambda action: not action.is_firm)
    text = "\n".join(
        line
        for is_firm, group in groupby(listed, key=lambda action: action.is_firm)
        for line in (OPEN_HEADING if is_firm else MAYBE_HEADING, *map(lines.__getitem__, group))
    )
    if is_asked and OPEN_HEADING in text:
        text += f"\n\n{INSTRUCTION}"
    sources = (a.source.position for a in listed if a.source and a.chat == scored_cards.chat)
    cards = {scored_cards.ledger.card_of.get(action.id[0], 0) for action in listed} - {0}
    block = Block(
        "actions",
        text,
        "the message asks what is open" if is_asked else "open actions, the most relevant first",
        messages=runs_at(sources),
        cards=tuple(CardUse(card, ("action",)) for card in sorted(cards)),
        source_chats=other_chats(view, (action.chat for action in listed)),
    )
    return beside_message([block], "actions"), listed


def actions_left_out(wanted: Sequence[Action], listed: Sequence[Action]) -> list[LeftOut]:
    missing = sum(action.is_firm for action in set(wanted).difference(listed))
    why = f"{missing} open {'action has' if missing == 1 else 'actions have'} no room; raise budget"
    return [LeftOut("actions", why)] if missing else []
