"""A card or an action drawn as a row, and in detail."""

from collections.abc import Iterator

from textual.content import Content

from ctxchat.app.tui.text import MUTED, one_line, plain
from ctxchat.memory.cards.listing import ListedCard
from ctxchat.memory.cards.scored import ScoredCards
from ctxchat.memory.core.prompt import runs_label
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.language.dates import short_date

COLOURS = {"working": "$text-success", "task": "$text-primary", "archive": "$text-accent"}
MARKS = {"open": "☐", "overdue": "☐", "possible": "?", "done": "☑", "cancelled": "☒"}
BAR_CELLS = 4


def heading(title: str, count: int, colour: str = "$text-warning") -> Content:
    return plain(title, f"bold {colour}") + plain(f"  {count}", MUTED)


def action_row(action: Action, scored_cards: ScoredCards) -> Content:
    standing = action.display_status(scored_cards.today)
    colour = {"open": "$text-warning", "overdue": "$text-error"}.get(standing, MUTED)
    due = (
        short_date(action.due, scored_cards.today) if action.due and action.status == "open" else ""
    )
    text = one_line(scored_cards.mask(action.text), MUTED if colour == MUTED else "")
    return plain(f" {MARKS[standing]} {due:<18}", colour) + text


def card_row(listed: ListedCard, scored_cards: ScoredCards) -> Content:
    card, colour = listed.card, COLOURS[listed.score.tier]
    mark = "■" if card.tier_by_hand or card.text_by_hand else "●" if listed.text else "○"
    if card.chat == scored_cards.chat:
        source = runs_label(card.messages)
    else:
        source = scored_cards.branches[card.chat].title
    if listed.text:
        text = one_line(listed.body)
    else:  # All of the card's notes were replaced, so the first is shown struck out.
        text = one_line(listed.replaced[0][0], f"strike {MUTED}")
    return Content.assemble(
        plain(f" {mark} {listed.score.total:5.2f} ", colour),
        one_line(source, MUTED).truncate(11, ellipsis=True, pad=True),
        " ",
        text,
    )


def about_action(action: Action, scored_cards: ScoredCards) -> Iterator[Content]:
    yield plain(scored_cards.mask(action.line(scored_cards.today)), "bold")
    facts = [action.display_status(scored_cards.today).capitalize()]
    if source := action.source:
        message = f"#{source.position}"
        if action.chat != scored_cards.chat:
            message += f" of {scored_cards.branches[action.chat].title}"
        facts.append(
            f"from {message} ({source.role}, {short_date(source.day, scored_cards.today)})"
        )
        facts.append(f"confidence {action.confidence:.1f}")
    if action.by_hand or action.status_by_hand:
        facts.append("set by hand")
    yield one_line(", ".join(facts), MUTED)
    if ending := action.ended_by:
        yield one_line(f"Changed by {ending.role}: {scored_cards.mask(ending.text[:400])}", MUTED)


def about_card(listed: ListedCard) -> Iterator[Content]:
    fields = listed.fields
    for name, text in fields.items():
        if text and name not in ("source", "scope", "updated"):
            yield _field_name(name) + one_line(text)
    if "source" in fields:
        details = (f"{name} {fields[name]}" for name in ("scope", "updated") if fields[name])
        yield _field_name("source") + one_line(", ".join([fields["source"], *details]))
    for was, now in listed.replaced:
        yield _field_name("replaced") + one_line(was, "strike") + " " + one_line(f"→ {now}")
    if listed.text:
        repaired = f"; {listed.repaired} put back" if listed.repaired else ""
        yield _field_name("quality") + plain(f"{listed.quality}{repaired}", MUTED)
    strengths = ", ".join(f"{index} {value:g}" for index, value in listed.card.strengths.items())
    yield _field_name("strengths") + plain(strengths, MUTED)


def _field_name(name: str) -> Content:
    return plain(f"{name:<11}", MUTED)


def score_lines(listed: ListedCard) -> Iterator[Content]:
    score, colour = listed.score, COLOURS[listed.score.tier]
    by_hand = " by hand" if listed.card.tier_by_hand else ""
    yield plain(f"{score.tier + by_hand:<26}{score.total:5.2f}", f"bold {colour}")
    for name, value, weight in score.factors:
        filled = round(abs(value) * BAR_CELLS)
        yield Content.assemble(
            (f"{name:<12}", MUTED),
            ("━" * filled, colour if value * weight >= 0 else "$text-error"),
            ("·" * (BAR_CELLS - filled), "$border-blurred"),
            (f" × {weight:5.2f}  ", MUTED),
            f"{value * weight + 0:5.2f}",  # Adding 0 turns -0.0 into 0.0.
        )
