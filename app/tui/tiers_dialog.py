"""The tiers view: open actions, the stage and the cards, with the keys that correct them."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Label, OptionList, Static
from textual.widgets.option_list import Option

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui import tiers_text
from ctxchat.app.tui.dialogs import Form
from ctxchat.app.tui.keys import named
from ctxchat.app.tui.text import MUTED, notify, one_line, plain, reported
from ctxchat.app.tui.waiting import Waiting
from ctxchat.app.tui.work_forms import project_form
from ctxchat.memory.blocks.cards import HEADINGS
from ctxchat.memory.cards.corrections import Corrections
from ctxchat.memory.cards.listing import ListedCard, list_cards
from ctxchat.memory.cards.scored import ScoredCards
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.core.protocols import Tokenizer
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.store.edits import TIERS, Tier

MAX_CARDS, MAX_ACTIONS, MAX_ENDED = 500, 500, 30
ACTION_KEYS = "x done or not · e edit · d remove"
CARD_KEYS = "1 2 3 tier, 0 by score · + - rate · e edit · d remove"
OTHER_KEYS = "a add action · s stage · p project · u undo · esc close"


class _Loaded(NamedTuple):
    scored_cards: ScoredCards
    project: str
    cards: list[ListedCard]


class TiersDialog(Waiting):
    BINDINGS = named(
        "tiers",
        Binding("x", "toggle_done", "Done", tooltip="Mark the action as done, or open it again"),
        Binding("a", "add", "Add", tooltip="Add an action"),
        Binding("e", "edit", "Edit", tooltip="Edit the card or the action"),
        Binding("d,delete", "remove", "Remove", tooltip="Take it out of memory"),
        Binding("1", "move('working')", "Working", tooltip="Keep the card in working memory"),
        Binding("2", "move('task')", "Task", tooltip="In task memory"),
        Binding("3", "move('archive')", "Archive", tooltip="In the archive"),
        Binding("0", "move(None)", "By score", tooltip="Leave its tier to its score"),
        Binding("plus", "rate(True)", "Good", tooltip="Mark the card as good"),
        Binding("minus", "rate(False)", "Bad", tooltip="Mark it as bad"),
        Binding("s", "stage", "Stage", tooltip="Set the stage, or take the one suggested"),
        Binding("p", "project", "Project", tooltip="Put this chat in a project, or take it out"),
        Binding("u", "undo", "Undo"),
    )

    def __init__(self, workspace: Workspace, chat: str, tokenizer: Tokenizer) -> None:
        super().__init__("Tiers", OTHER_KEYS)
        self._workspace, self._chat, self._tokenizer = workspace, chat, tokenizer
        self._list = OptionList(compact=True)
        self._loaded: _Loaded | None = None
        self._items: list[Action | ListedCard | None] = []

    def body(self) -> ComposeResult:
        yield Label(id="load")
        yield Label(classes="waiting")
        yield self._list
        with Horizontal(id="detail"):
            with VerticalScroll(can_focus=False):
                yield Static(id="about")
            yield Static(id="score")
        yield Label(id="keys")

    def work(self, progress: Progress) -> _Loaded:
        scored_cards = self._workspace.cards(self._chat, progress)
        cards = list_cards(scored_cards, self._tokenizer, progress, MAX_CARDS)
        return _Loaded(scored_cards, self._workspace.chats.get(self._chat).project, cards)

    async def show(self, outcome: _Loaded) -> None:
        before, index = self._highlighted, self._list.highlighted or 0
        self._loaded = outcome
        self.query_one("#load", Label).update(_stage_and_project(outcome))
        rows = list(_rows(outcome))
        self._items = [item for item, _ in rows]
        self._list.set_options(Option(row, disabled=item is None) for item, row in rows)
        # The cursor follows a card to its new tier, but stays among the actions still open.
        cards = [item.card.id if isinstance(item, ListedCard) else None for item in self._items]
        if isinstance(before, ListedCard) and before.card.id in cards:
            index = cards.index(before.card.id)
        selectable = [row for row, item in enumerate(self._items) if item]
        # Of two rows that are equally near, the lower one is taken.
        self._list.highlighted = min(
            reversed(selectable), key=lambda row: abs(row - index), default=None
        )
        self._show_detail()

    @property
    def _highlighted(self) -> Action | ListedCard | None:
        return None if self._list.highlighted is None else self._items[self._list.highlighted]

    @on(OptionList.OptionHighlighted)
    def _show_detail(self) -> None:
        item = self._highlighted
        about: Iterable[Content] = ()
        score: Iterable[Content] = ()
        keys = ""
        if isinstance(item, ListedCard):
            about, score = tiers_text.about_card(item), tiers_text.score_lines(item)
            keys = CARD_KEYS
        elif item and self._loaded:
            about = tiers_text.about_action(item, self._loaded.scored_cards)
            keys = ACTION_KEYS
        self.query_one("#about", Static).update(Content("\n").join(about))
        self.query_one("#score", Static).update(Content("\n").join(score))
        self.query_one("#keys", Label).update(keys)

    def _correct(self, change: Callable[[Corrections], object]) -> None:
        if self._loaded:
            with reported(self):
                change(Corrections(self._workspace.db, self._loaded.scored_cards))
            self.start()

    def _ask(self, title: str, fields: dict[str, str], save: Callable[..., object]) -> None:
        """Open a form that calls `save` with the `Corrections` and then the fields' texts."""
        if self._loaded:
            corrections = Corrections(self._workspace.db, self._loaded.scored_cards)
            self.app.push_screen(
                Form(title, fields, partial(save, corrections)), lambda _: self.start()
            )

    def action_toggle_done(self) -> None:
        if isinstance(action := self._highlighted, Action):
            self._correct(
                lambda edits: edits.set_status(
                    action, "done" if action.status == "open" else "open"
                )
            )

    def action_add(self) -> None:
        self._ask("New action", {"What has to be done, and by when": ""}, Corrections.add_action)

    @on(OptionList.OptionSelected)
    def action_edit(self) -> None:
        match self._highlighted:
            case ListedCard(card=card, body=body):
                self._ask(
                    "Edit card", {"Text": body}, lambda edits, text: edits.rewrite(card, text)
                )
            case Action() as action:
                fields = {
                    "Due, such as 2027-03-31 or Friday": str(action.due or ""),
                    "Action": action.text,
                }
                self._ask(
                    "Edit action",
                    fields,
                    lambda edits, due, text: edits.edit_action(action, text, due),
                )

    def action_remove(self) -> None:
        match self._highlighted:
            case ListedCard(card=card):
                self._correct(lambda edits: edits.remove(card))
            case Action() as action:
                self._correct(lambda edits: edits.set_status(action, "removed"))
            case _:
                return
        notify(self, "Removed. Press u to undo.")

    def action_move(self, tier: Tier | None) -> None:
        if isinstance(listed := self._highlighted, ListedCard):
            self._correct(lambda edits: edits.move(listed.card, tier))

    def action_rate(self, is_good: bool) -> None:
        if isinstance(listed := self._highlighted, ListedCard):
            self._correct(lambda edits: edits.rate(listed.card, is_good=is_good))

    def action_stage(self) -> None:
        if self._loaded:
            ledger = self._loaded.scored_cards.ledger
            fields = {"Stage of the work": ledger.suggested_stage or ledger.stage}
            self._ask("Stage", fields, Corrections.set_stage)

    def action_project(self) -> None:
        self.app.push_screen(project_form(self._workspace, self._chat), lambda _: self.start())

    def action_undo(self) -> None:
        self._correct(lambda edits: notify(self, f"Undid {edits.undo()}."))


def _stage_and_project(loaded: _Loaded) -> Content:
    ledger = loaded.scored_cards.ledger
    suggestion = f"  suggested: {ledger.suggested_stage}" if ledger.suggested_stage else ""
    others = len(loaded.scored_cards.branches) - 1
    shared = f", with {others} other {'chat' if others == 1 else 'chats'}" if others else ""
    return Content.assemble(
        ("Stage ", MUTED),
        one_line(ledger.stage or "not set", "bold $text"),
        plain(suggestion, "$text-warning"),
        ("    Project ", MUTED),
        one_line(loaded.project or "none", "bold $text"),
        (shared, MUTED),
    )


def _rows(loaded: _Loaded) -> Iterator[tuple[Action | ListedCard | None, Content]]:
    """Yield each row with the action or card that it shows, or with None if it is a heading."""
    scored_cards = loaded.scored_cards
    firm_count = sum(action.is_firm for action in scored_cards.open_actions)
    yield None, tiers_text.heading("Open actions", firm_count)
    for action in scored_cards.open_actions[:MAX_ACTIONS]:
        yield action, tiers_text.action_row(action, scored_cards)
    for tier in TIERS:
        cards = [listed for listed in loaded.cards if listed.score.tier == tier]
        title = HEADINGS[tier].rstrip(":")
        yield None, tiers_text.heading(title, len(cards), tiers_text.COLOURS[tier])
        for listed in cards:
            yield listed, tiers_text.card_row(listed, scored_cards)
    actions = reversed(scored_cards.facts.actions.values())
    if ended := [action for action in actions if action.status in ("done", "cancelled")]:
        yield None, tiers_text.heading("Ended actions", len(ended), MUTED)
        for action in ended[:MAX_ENDED]:
            yield action, tiers_text.action_row(action, scored_cards)
