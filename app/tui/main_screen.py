"""The chat screen. It passes keys and the workers' results on to its parts, and opens dialogs.

Most dialogs are imported when they are first opened, which keeps them out of start-up.
"""

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen

from ctxchat.app.chat.external_editor import edit_text
from ctxchat.app.chat.snapshot import Snapshot
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.compare.contenders import Contender
from ctxchat.app.tui import workers
from ctxchat.app.tui.chats_screen import ChatsScreen
from ctxchat.app.tui.dialogs import Form
from ctxchat.app.tui.draft import Draft
from ctxchat.app.tui.editor import Editor
from ctxchat.app.tui.key_line import KeyLine
from ctxchat.app.tui.keys import named
from ctxchat.app.tui.open_chat import OpenChat
from ctxchat.app.tui.pane import MemoryPane
from ctxchat.app.tui.panes import Panes
from ctxchat.app.tui.scheduler import Scheduler
from ctxchat.app.tui.status_bar import StatusBar
from ctxchat.app.tui.text import in_the_terminal, notify, one_line, reported, tell_failure
from ctxchat.app.tui.typing_pace import TypingPace
from ctxchat.app.tui.work_forms import RecordForm, attach_form
from ctxchat.memory.cards.corrections import rate_reply
from ctxchat.memory.core.estimate import EstimatingTokenizer
from ctxchat.memory.facts.pins.dictionary import Dictionary
from ctxchat.memory.language.text import unix_lines

FRAME_SECONDS = 0.25
"""Drawing takes processor time from the model, so a reply is drawn four times a second."""
WATCH_SECONDS = 1
"""How often the screen looks for messages that another program has added."""


class MainScreen(Screen[None]):
    AUTO_FOCUS = "#draft"
    BINDINGS = named(
        "chat",
        # With priority, a key typed straight after one of these four already goes to the pane.
        Binding("f2", "pane('pins')", "Pins", show=False, priority=True),
        Binding("f3", "pane('summaries')", "Summaries", show=False, priority=True),
        Binding("f4", "pane('prompt')", "Prompt", show=False, priority=True),
        Binding("f7", "pane('anchors')", "Anchors", show=False, priority=True),
        Binding("f5", "zoom", "Zoom", show=False, tooltip="Let one pane fill the screen, or undo"),
        Binding("escape", "escape", "Stop", show=False, tooltip="Back to the draft; there, stop"),
        Binding(
            "ctrl+r", "regenerate", "Regenerate", show=False, tooltip="Another reply, or a retry"
        ),
        Binding(
            "ctrl+e",
            "edit_draft",
            "Edit draft",
            show=False,
            priority=True,
            tooltip="Write the draft in $EDITOR",
        ),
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
        super().__init__()
        self._workspace = workspace
        self._first_model = model
        self._contenders: list[Contender] = []
        """The columns of the last comparison, with which the next one opens."""
        self.work = workers.Workers(workspace, self.post_message)
        self.panes = Panes(workspace, lambda: self.work.assistant)
        self.conversation = self.panes.conversation
        self.editor = self.panes.editor
        self._status = StatusBar(self.work)
        self._open_chat = OpenChat(workspace, self.work, chat)
        self._draft = Draft(self._open_chat, self.editor, workspace.chats)
        self._scheduler = Scheduler(self._open_chat, self.editor, self.work)
        self._pace = TypingPace(self.editor, self._save_and_preview, self._scheduler.prefill)

    @property
    def chat(self) -> str:
        return self._open_chat.id

    @property
    def snapshot(self) -> Snapshot | None:
        return self.panes.snapshot

    def compose(self) -> ComposeResult:
        yield self.panes
        yield self._status
        yield KeyLine()

    def on_mount(self) -> None:
        self._draft.restore()
        self._scheduler.start()
        self.set_interval(FRAME_SECONDS, self._draw_frame)
        self.set_interval(WATCH_SECONDS, self._show_new_messages)
        self.call_after_refresh(self._start)  # The editor is drawn before anything slow.

    async def _start(self) -> None:
        if self._first_model:
            self.work.load_model(self._first_model)
        else:
            self.action_choose_model()
        await self._show_chat()

    def on_unmount(self) -> None:
        self.work.close()
        with reported(self):
            self._draft.save()

    # Showing the chat

    async def open(self, chat: str | None) -> None:
        """Switch to this chat, or to an empty one if it is None."""
        with reported(self), self.app.batch_update():
            self._draft.save()
            self._open_chat.switch_to(chat)
            self._draft.restore()
            self._status.last_reply = None
            self._show_memory(workers.MemoryRead(self.chat, Dictionary(), None))
            await self._show_chat()
            self.panes.focus_draft()

    async def _show_chat(self, *, stay: bool = False) -> None:
        """Draw the active branch, and go to its end unless told to `stay`."""
        with reported(self):
            self.conversation.border_title = one_line(self._workspace.chats.get(self.chat).name)
            if (turn := self._open_chat.turn) and turn.sent:
                history = self._workspace.log.path(turn.sent.message.id)
                await self.conversation.show(self.chat, history, live=True)
            else:
                history = self._workspace.history(self.chat)
                await self.conversation.show(self.chat, history, stay=stay)
            self._scheduler.update_memory()

    async def _show_new_messages(self) -> None:
        if not self.work.turn and self._open_chat.has_moved_from(self.conversation.head):
            await self._show_chat(stay=True)

    async def _draw_frame(self) -> None:
        if turn := self._open_chat.turn:
            await self.conversation.stream(turn.reply)
        self._status.draw()

    # Messages from the widgets

    @on(MemoryPane.Edited)
    def _memory_edited(self) -> None:
        self._scheduler.update_memory()

    @on(Editor.Changed, "#draft")
    def _draft_changed(self) -> None:
        self._scheduler.postpone_consolidation()
        self._pace.text_changed()

    def _save_and_preview(self) -> None:
        with reported(self):
            self._draft.save()
        # Drawing a preview as well as a reply would delay the keys. One follows the reply.
        if not self._open_chat.turn:
            self._scheduler.preview()

    @on(Editor.Submitted)
    def _submit(self, event: Editor.Submitted) -> None:
        if event.text.strip():
            with reported(self):
                self._open_chat.send(event.text)
                self.panes.focus_draft()
                # Keys that were typed after Enter stay, as the start of the next draft.
                self.editor.fill(self.editor.text.removeprefix(event.text))

    # Messages from the workers

    @on(workers.ModelLoaded)
    def _model_loaded(self, event: workers.ModelLoaded) -> None:
        if event.error:
            self.action_choose_model(str(event.error))
        else:
            self._scheduler.update_memory()

    @on(workers.TurnSent)
    async def _turn_sent(self, event: workers.TurnSent) -> None:
        for item in event.prompt.left_out:
            if item.kind == "message":
                notify(self, f"The whole message is stored, but {item.why}.", "warning")
        if event.turn.chat == self.chat:
            self._save_and_preview()
            await self._show_chat()
        else:
            with reported(self):
                self._draft.forget(event.turn)

    @on(workers.TurnEnded)
    async def _turn_ended(self, event: workers.TurnEnded) -> None:
        turn = event.turn
        self.work.turn = None
        if not self._workspace.chats.exists(turn.chat):
            return
        if turn.chat == self.chat:
            self._status.last_reply = turn.finished
            self._draft.give_back(turn)
            await self._show_chat(stay=True)
        else:
            self.work.digest(turn.chat)
            self._scheduler.update_memory()  # The open chat's digest waited for the reply.

    @on(workers.MemoryRead)
    def _show_memory(self, event: workers.MemoryRead) -> None:
        if event.chat == self.chat:
            snapshot = event.snapshot
            self.panes.show_memory(event, is_replying=bool(self.work.turn))
            self._status.strategy = snapshot.view.settings.strategy if snapshot else ""
            self._scheduler.consolidates = bool(snapshot and snapshot.consolidates)

    @on(workers.Digested)
    def _digested(self, event: workers.Digested) -> None:
        if event.chat == self.chat:
            self._scheduler.after_digest()

    @on(workers.PreviewOutdated)
    def _preview_again(self, event: workers.PreviewOutdated) -> None:
        if event.chat == self.chat:
            self._scheduler.preview()

    @on(workers.Working)
    def _show_progress(self, event: workers.Working) -> None:
        self._status.progress = event.what

    @on(workers.WorkFailed)
    def _show_failure(self, event: workers.WorkFailed) -> None:
        # Work for a chat fails if the chat is deleted meanwhile, which needs no notice.
        is_about_open_chat = event.chat in ("", self.chat, workers.CONSOLIDATING)
        if is_about_open_chat or self._workspace.chats.exists(event.chat):
            tell_failure(self, event.error)

    # Keys for the panes and the draft

    def action_pane(self, name: str) -> None:
        self.panes.focus_pane(name)

    def action_zoom(self) -> None:
        self.panes.toggle_zoom()

    def action_diff(self) -> None:
        self.panes.toggle_prompt_diff()

    def action_escape(self) -> None:
        if not self.panes.is_at_draft:
            self.panes.focus_draft()
        elif self.work.turn:
            self.work.turn.progress.cancel()
        else:
            self.work.stop()

    def action_edit_draft(self) -> None:
        with in_the_terminal(self):
            self.editor.fill(unix_lines(edit_text(self.editor.text, ".md")).rstrip("\n"))
        self.panes.focus_draft()

    # Keys for the selected message

    def action_regenerate(self) -> None:
        with reported(self):
            self._open_chat.regenerate(self.conversation.selected)
            self.panes.focus_draft()

    def action_edit_message(self) -> None:
        if not (message := self.conversation.selected):
            return

        def save(text: str) -> None:
            self._open_chat.edit(message, text)
            if message.role == "user":
                self.panes.focus_draft()
            elif text != message.content:
                self.call_later(self._show_chat)

        title = f"Edit #{message.position}; the old text stays on its own branch"
        self.app.push_screen(Form(title, {"Message": message.content}, save))

    async def action_branch(self, step: int) -> None:
        with reported(self):
            message = self.conversation.selected
            if message and self._open_chat.switch_version(message, step):
                await self._show_chat()
                await self.conversation.go_to(message.position)

    def action_pin_text(self) -> None:
        message = self.conversation.selected
        if text := self.get_selected_text() or (message and message.text):
            self.panes.pins.action_add(text, message)

    def action_rate(self, is_good: bool) -> None:
        if reply := self.conversation.selected:
            with reported(self):
                notify(self, rate_reply(self._workspace.db, self.chat, reply, is_good=is_good))
            self._scheduler.update_memory()

    # Keys that open another chat, a dialog or a screen

    async def action_new_chat(self) -> None:
        await self.open(None)

    def action_chats(self) -> None:
        def delete(chat: str) -> None:
            self.work.stop(chat)
            self._workspace.delete(chat)

        async def closed(chosen: str | None) -> None:
            if chosen or not self._workspace.chats.exists(self.chat):
                await self.open(chosen)
            else:
                await self._show_chat()

        self.app.push_screen(ChatsScreen(self._workspace, self.chat, delete), closed)

    def action_search(self) -> None:
        from ctxchat.app.tui.search_screen import SearchScreen
        from ctxchat.memory.search.all_chats import Result

        async def closed(result: Result | None) -> None:
            if not result:
                return
            with reported(self):
                if self._open_chat.activate_branch(result.chat.id, result.message):
                    notify(
                        self,
                        "It is on another branch, which is now the active one; ←→ change branch.",
                    )
                await self.open(result.chat.id)
                await self.panes.go_to_message(result.message.position)

        self.app.push_screen(SearchScreen(self._workspace, self.chat, self.work), closed)

    def action_settings(self) -> None:
        from ctxchat.app.tui.settings_screen import SettingsScreen

        with reported(self):
            self._push_memory_dialog(
                SettingsScreen(self._workspace, self.chat, self.work.assistant)
            )

    def action_compare(self) -> None:
        from ctxchat.app.tui.compare.screen import screen_for_chat

        with reported(self):
            assistant, selected = self.work.require_assistant(), self.conversation.selected
            self.app.push_screen(
                screen_for_chat(assistant, self.chat, self.editor.text, selected, self._contenders)
            )

    def action_graph(self) -> None:
        from ctxchat.app.tui.graph_dialog import GraphDialog

        with reported(self):
            assistant = self.work.require_assistant()
            self._push_memory_dialog(GraphDialog(assistant, self.chat, self.editor.text))

    def action_audit(self) -> None:
        from ctxchat.app.tui.audit_dialog import AuditDialog

        with reported(self):
            self.app.push_screen(AuditDialog(self._workspace, self.chat))

    def action_tiers(self) -> None:
        from ctxchat.app.tui.tiers_dialog import TiersDialog

        assistant = self.work.assistant
        tokenizer = assistant.memory.tokenizer if assistant else EstimatingTokenizer()
        self._push_memory_dialog(TiersDialog(self._workspace, self.chat, tokenizer))

    def action_record(self) -> None:
        form = RecordForm(self._workspace, self.chat)
        self.app.push_screen(form, lambda _: self._show_new_messages())

    def action_attach(self) -> None:
        self.app.push_screen(attach_form(self._workspace, self.chat), lambda _: self._show_chat())

    def action_choose_model(self, problem: str = "") -> None:
        from ctxchat.app.tui.models_screen import ModelsScreen

        def closed(name: str | None) -> None:
            if name:
                self.work.load_model(name, remember=True)
            else:  # The embedder may have been downloaded, which changes pins and recall.
                self._scheduler.update_memory()

        self.app.push_screen(ModelsScreen(problem, self.work.has_model), closed)

    def _push_memory_dialog(self, dialog: Screen[bool]) -> None:
        """Open a dialog that can change the chat's memory, and update the panes when it closes."""
        self.app.push_screen(dialog, lambda _: self._scheduler.update_memory())
