"""The chat screen, with all that opens from it."""

from textual import on
from textual.binding import Binding

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.compare.contenders import Contender
from ctxchat.app.tui.chat_screen import ChatScreen
from ctxchat.app.tui.chats_screen import ChatsScreen
from ctxchat.app.tui.keys import named
from ctxchat.app.tui.panes_screen import PanesScreen
from ctxchat.app.tui.text import reported, tell
from ctxchat.app.tui.work_forms import RecordForm, attach_form
from ctxchat.app.tui.workers import (
    ModelLoaded,
)
from ctxchat.memory.cards.corrections import rate_reply
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.estimate import EstimatingTokenizer
from ctxchat.memory.core.messages import Message
from ctxchat.memory.store.audit import Audit


class MainScreen(ChatScreen):
    BINDINGS = named(
        "chat",
        Binding("ctrl+n", "new_chat", "New chat", show=False),
        Binding("ctrl+o", "chats", "Chats", tooltip="Switch, rename or delete chats"),
        Binding("ctrl+f", "search", "Search", priority=True, tooltip="Find messages in all chats"),
        Binding("ctrl+s", "settings", "Settings", tooltip="This chat's strategy, limits, sampling"),
        Binding(
            "f6", "compare", "Compare", priority=True, tooltip="Replay it through other strategies"
        ),
        Binding("f8", "graph", "Graph", show=False, priority=True, tooltip="What depends on what"),
        Binding("f9", "audit", "Audit", show=False, priority=True, tooltip="Every compression"),
        Binding("ctrl+t", "tiers", "Tiers", priority=True, tooltip="Open actions, stage and cards"),
        Binding(
            "ctrl+g", "record", "Record", show=False, tooltip="Add a tool's result, or a state"
        ),
        Binding(
            "f12", "attach", "Attach", show=False, tooltip="Attach a text file or a SQLite file"
        ),
        Binding("ctrl+l", "choose_model", "Choose model", show=False),
    )

    def __init__(self, workspace: Workspace, chat: str, model: str | None) -> None:
        super().__init__(workspace, chat)
        self._model = model
        self._contenders: list[Contender] = []

    def on_mount(self) -> None:
        self.call_after_refresh(self._start)

    def _start(self) -> None:
        if self._model:
            self.work.load_model(self._model)
        else:
            self.action_choose_model()

    async def action_new_chat(self) -> None:
        await self.open(None)

    def action_chats(self) -> None:
        async def chosen(chat: str | None) -> None:
            if chat or not self.workspace.chats.exists(self.chat):
                await self.open(chat)
            else:
                await self._show_chat()

        self.app.push_screen(ChatsScreen(self.workspace, self.chat, self._delete), chosen)

    def action_search(self) -> None:
        from ctxchat.app.tui.search_screen import SearchScreen  # Kept out of start-up.
        from ctxchat.memory.search.all_chats import Result

        async def chosen(result: Result | None) -> None:
            if result:
                with reported(self):
                    await self._go_to(result.chat.id, result.message)

        self.app.push_screen(SearchScreen(self.workspace, self.chat, self.work), chosen)

    async def _go_to(self, chat: str, message: Message) -> None:
        log = self.workspace.log
        if not log.leads_to(message, self.workspace.chats.get(chat).head):
            self._require_idle()
            log.switch_to(chat, message.id)
            tell(self, "It is on another branch, which is now the active one; ←→ change branch.")
        await self.open(chat)
        await self.conversation.go_to(message.position)
        self.action_pane("conversation")

    def action_compare(self) -> None:
        from ctxchat.app.tui.compare.screen import CompareScreen  # Kept out of start-up.

        with reported(self):
            screen = CompareScreen.of_chat(
                self._assistant,
                self.chat,
                self.editor.text,
                self.conversation.selected,
                self._contenders,
            )
            self.app.push_screen(screen)

    def action_graph(self) -> None:
        from ctxchat.app.tui.graph_dialog import GraphDialog  # Kept out of start-up.

        with reported(self):
            dialog = GraphDialog(self._assistant, self.chat, self.editor.text)
            self.app.push_screen(dialog, lambda _: self._update_memory())

    def action_tiers(self) -> None:
        from ctxchat.app.tui.tiers_dialog import TiersDialog  # Kept out of start-up.

        tokenizer = (
            self.work.assistant.memory.tokenizer if self.work.assistant else EstimatingTokenizer()
        )
        dialog = TiersDialog(self.workspace, self.chat, tokenizer)
        self.app.push_screen(dialog, lambda _: self._update_memory())

    def action_record(self) -> None:
        self.app.push_screen(RecordForm(self.workspace, self.chat), lambda _: self._catch_up())

    def action_attach(self) -> None:
        form = attach_form(self.workspace, self.chat)
        self.app.push_screen(form, lambda _: self._show_chat())

    def action_rate(self, is_good: bool) -> None:
        if reply := self.conversation.selected:
            with reported(self):
                tell(self, rate_reply(self.workspace.db, self.chat, reply, is_good=is_good))
            self._update_memory()

    def action_audit(self) -> None:
        from ctxchat.app.tui.audit_dialog import MOST_LISTED, AuditDialog  # Kept out of start-up.

        with reported(self):
            entries = Audit(self.workspace.db, self.chat).entries(MOST_LISTED)
            self.app.push_screen(AuditDialog(entries))

    @property
    def _assistant(self) -> Assistant:
        if not self.work.assistant:
            raise CtxchatError("this needs a model's tokenizer; press Ctrl+L to choose one")
        return self.work.assistant

    def _delete(self, chat: str) -> None:
        self.work.stop(chat)
        self.workspace.delete(chat)

    def action_settings(self) -> None:
        from ctxchat.app.tui.settings_screen import SettingsScreen  # Kept out of start-up.

        with reported(self):
            screen = SettingsScreen(self.workspace, self.chat, self.work.assistant)
            self.app.push_screen(screen, lambda _: self._update_memory())

    def action_choose_model(self, problem: str = "") -> None:
        from ctxchat.app.tui.models_screen import ModelsScreen  # Kept out of start-up.

        def chosen(name: str | None) -> None:
            if name:
                self.work.load_model(name, remember=True)
            else:  # The embedder may have come.
                self._update_memory()

        self.app.push_screen(ModelsScreen(problem, self.work.has_model), chosen)

    @on(ModelLoaded)
    def _model_loaded(self, event: ModelLoaded) -> None:
        if event.error:
            self.action_choose_model(str(event.error))
        else:
            self._update_memory()


CHAT_SCREENS = (PanesScreen, ChatScreen, MainScreen)
"""Each adds its keys to those of the one before."""
