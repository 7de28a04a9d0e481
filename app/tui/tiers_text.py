"""A card or an action drawn as a row, and in detail."""

from collections.abc import Iterator

from textual.content import Content

from ctxchat.app.tui.text import MUTED, one_line, plain
from ctxchat.memory.cards.listing import Listed
from ctxchat.memory.cards.scored import ScoredCards
from ctxchat.memory.core.prompt import label
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.language.dates import spoken

COLOURS = {"working": "$text-success", "task": "$text-primary", "archive": "$text-accent"}
MARKS = {"open": "☐", "overdue": "☐", "possible": "?", "done": "☑", "cancelled": "☒"}
BAR = 4


def heading(title: str, count: int, colour: str = "$text-warning") -> Content:
    return plain(title, f"bold {colour}") + plain(f"  {count}", MUTED)


def action_row(action: Action, scored_cards: ScoredCards) -> Content:
    standing = action.standing(scored_cards.today)
    colour = {"open": "$text-warning", "overdue": "$text-error"}.get(standing, MUTED)
    due = spoken(action.due, scored_cards.today) if action.due and action.status == "open" else ""
    text = one_line(scored_cards.mask(action.text), MUTED * (colour == MUTED))
    return plain(f" {MARKS[standing]} {due:<18}", colour) + text


def card_row(listed: Listed, scored_cards: ScoredCards) -> Content:
    card, colour = listed.card, COLOURS[listed.score.tier]
    mark = "■" if card.tier_by_hand or card.text_by_hand else "●" if listed.text else "○"
    where = (
        label(card.messages)
        if card.chat == scored_cards.chat
        else scored_cards.branches[card.chat].title
    )
    return Content.assemble(
        plain(f" {mark} {listed.score.total:5.2f} ", colour),
        one_line(where, MUTED).truncate(11, ellipsis=True, pad=True),
        " ",
        one_line(listed.body)
        if listed.text
        else one_line(listed.replaced[0][0], f"strike {MUTED}"),
    )


def about_action(action: Action, scored_cards: ScoredCards) -> Iterator[Content]:
    yield plain(scored_cards.mask(action.line(scored_cards.today)), "bold")
    facts = [action.standing(scored_cards.today).capitalize()]
    if source := action.source:
        chat = (
            ""
            if action.chat == scored_cards.chat
            else f" of {scored_cards.branches[action.chat].title}"
        )
        day = spoken(source.day, scored_cards.today)
        facts += [f"from #{source.position}{chat} ({source.role}, {day})"]
        facts += [f"confidence {action.confidence:.1f}"]
    facts += ["set by hand"] * (action.by_hand or action.status_by_hand)
    yield one_line(", ".join(facts), MUTED)
    if by := action.ended_by:
        yield one_line(f"Changed by {by.role}: {scored_cards.mask(by.text[:400])}", MUTED)


def about_card(listed: Listed) -> Iterator[Content]:
    for name, text in listed.fields.items():
        if text and name not in ("source", "scope", "updated"):
            yield plain(f"{name:<11}", MUTED) + one_line(text)
    if "source" in listed.fields:
        frame = (f"{n} {listed.fields[n]}" for n in ("scope", "updated") if listed.fields[n])
        yield plain(f"{'source':<11}", MUTED) + one_line(
            ", ".join([listed.fields["source"], *frame])
        )
    for was, now in listed.replaced:
        yield (
            plain(f"{'replaced':<11}", MUTED)
            + one_line(was, "strike")
            + one_line(f"→ {now}").pad_left(1)
        )
    if listed.text:
        repaired = f"; {listed.repaired} put back" * bool(listed.repaired)
        yield plain(f"{'quality':<11}{listed.quality}{repaired}", MUTED)
    strengths = ", ".join(f"{index} {value:g}" for index, value in listed.card.strengths.items())
    yield plain(f"{'strengths':<11}{strengths}", MUTED)


def score_lines(listed: Listed) -> Iterator[Content]:
    score, colour = listed.score, COLOURS[listed.score.tier]
    by_hand = " by hand" * bool(listed.card.tier_by_hand)
    yield plain(f"{score.tier + by_hand:<26}{score.total:5.2f}", f"bold {colour}")
    for name, value, weight in score.factors:
        filled = round(abs(value) * BAR)
        yield Content.assemble(
            (f"{name:<12}", MUTED),
            ("━" * filled, colour if value * weight >= 0 else "$text-error"),
            ("·" * (BAR - filled), "$border-blurred"),
            (f" × {weight:5.2f}  ", MUTED),
            f"{value * weight + 0:5.2f}",
        )
