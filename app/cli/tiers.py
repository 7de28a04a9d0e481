"""`tiers` and `actions`, with their subcommands."""

import click

from ctxchat.app.cli.common import Call, ProgressLine, chat_argument, note, records, shared_options
from ctxchat.app.exchange.cards import action_json, card_json
from ctxchat.memory.cards.corrections import Corrections
from ctxchat.memory.cards.listing import list_cards
from ctxchat.memory.cards.scored import ScoredCards
from ctxchat.memory.store.edits import TIERS, Status, Tier

card_argument = click.argument("card")
due_option = click.option("--due", metavar="DAY", help="Such as 2027-03-31 or Friday.")


def corrections_for(call: Call, chat: str) -> Corrections:
    return Corrections(call.workspace.db, _scored_cards(call, chat))


@click.group()
def tiers() -> None:
    """See and correct the cards and the stage of a chat and its project."""


@tiers.command("list")
@chat_argument
@shared_options
def list_tiers(call: Call, chat: str) -> None:
    """List the cards by tier, with their scores and their quality."""
    scored_cards = _scored_cards(call, chat)
    corrections = Corrections(call.workspace.db, scored_cards)
    with ProgressLine() as progress:
        cards = list_cards(scored_cards, call.memory.tokenizer, progress)
    rows = [
        {
            "card": corrections.name_of(listed.card),
            "tier": listed.score.tier + (" (by hand)" if listed.card.tier_by_hand else ""),
            "score": f"{listed.score.total:.2f}",
            "ratio": f"{listed.quality.ratio:.2f}",
            "facts": f"{listed.quality.retention:.0%}",
            "actions": f"{listed.quality.coverage:.0%}",
            "text": listed.text.removeprefix("- "),
        }
        for listed in cards
        if listed.text
    ]
    if not rows and not call.as_json:
        note("No cards yet. They are made of what you and other systems report.")
    data = {"cards": [card_json(corrections.name_of(listed.card), listed) for listed in cards]}
    call.result(_stages(scored_cards) | data, records(rows))


@tiers.command()
@chat_argument
@click.argument("name", required=False)
@shared_options
def stage(call: Call, chat: str, name: str | None) -> None:
    """Show the stage of the work, or set it. An empty NAME clears it."""
    if name is not None:
        corrections_for(call, chat).set_stage(name)
    stages = _stages(_scored_cards(call, chat))
    if stages["suggested_stage"] and not call.as_json:
        note(f"The text suggests: {stages['suggested_stage']}")
    call.result(stages, stages["stage"] or "No stage is set.")


@tiers.command()
@chat_argument
@card_argument
@click.argument("tier", type=click.Choice([*TIERS, "auto"], case_sensitive=False))
@shared_options
def move(call: Call, chat: str, card: str, tier: str) -> None:
    """Keep a card in one tier, or with `auto` leave that to its score."""
    corrections = corrections_for(call, chat)
    chosen: Tier | None = next((name for name in TIERS if name == tier), None)
    corrections.move(corrections.card(card), chosen)
    call.result({"card": card, "tier": chosen}, "")


@tiers.command("edit", context_settings={"ignore_unknown_options": True})
@chat_argument
@card_argument
@click.argument("text")
@shared_options
def edit_card(call: Call, chat: str, card: str, text: str) -> None:
    """Put your own words on a card. Nothing automatic will change them."""
    corrections = corrections_for(call, chat)
    corrections.rewrite(corrections.card(card), text)
    call.result({"card": card, "text": text}, "")


@tiers.command("rm")
@chat_argument
@card_argument
@shared_options
def remove_card(call: Call, chat: str, card: str) -> None:
    """Take a card out of memory. Its messages and its actions stay."""
    corrections = corrections_for(call, chat)
    corrections.remove(corrections.card(card))
    call.result({"removed": card}, "")


@tiers.command()
@chat_argument
@shared_options
def undo(call: Call, chat: str) -> None:
    """Take back the latest change to a card, an action or the stage, or the latest feedback."""
    undone = corrections_for(call, chat).undo()
    call.result({"undone": undone}, f"Undid {undone}.")


@click.group()
def actions() -> None:
    """See and correct what is still to be done in a chat and its project."""


@actions.command("list")
@chat_argument
@click.option("--all", "with_ended", is_flag=True, help="Also those that have ended.")
@shared_options
def list_actions(call: Call, chat: str, with_ended: bool) -> None:
    """List the open actions, the soonest due first."""
    scored_cards = _scored_cards(call, chat)
    names = Corrections(call.workspace.db, scored_cards).action_names
    listed = list(scored_cards.open_actions)
    if with_ended:
        listed += [action for action in names if action.status != "open"]
    rows = [
        {
            "action": names[action],
            "status": action.display_status(scored_cards.today),
            "due": action.due or "",
            "text": scored_cards.mask(action.text),
        }
        for action in listed
    ]
    if not rows and not call.as_json:
        note("No action is open. Add one with `ctxchat actions add`.")
    call.result(
        [action_json(names[action], action, scored_cards) for action in listed], records(rows)
    )


@actions.command()
@chat_argument
@click.argument("text")
@due_option
@shared_options
def add(call: Call, chat: str, text: str, due: str | None) -> None:
    """Add an action."""
    corrections_for(call, chat).add_action(text, due or "")
    call.result({"added": text}, "")


@actions.command("edit")
@chat_argument
@click.argument("action")
@click.argument("text", required=False)
@due_option
@shared_options
def edit_action(call: Call, chat: str, action: str, text: str | None, due: str | None) -> None:
    """Change an action's words or its due date, which also confirms a possible one."""
    corrections = corrections_for(call, chat)
    corrections.edit_action(corrections.action(action), text, due)
    call.result({"edited": action}, "")


def _add_status_command(name: str, status: Status, about: str) -> None:
    @actions.command(name, help=about)
    @chat_argument
    @click.argument("action")
    @shared_options
    def command(call: Call, chat: str, action: str) -> None:
        corrections = corrections_for(call, chat)
        corrections.set_status(corrections.action(action), status)
        call.result({"action": action, "status": status}, "")


_add_status_command("done", "done", "Mark an action as done.")
_add_status_command("reopen", "open", "Open an action again. Only you can then end it.")
_add_status_command("rm", "removed", "Remove what is no action.")


def _scored_cards(call: Call, chat: str) -> ScoredCards:
    with ProgressLine() as progress:
        return call.workspace.cards(call.workspace.chats.get(chat).id, progress)


def _stages(scored_cards: ScoredCards) -> dict[str, str | None]:
    return {
        "stage": scored_cards.ledger.stage or None,
        "suggested_stage": scored_cards.ledger.suggested_stage or None,
    }
