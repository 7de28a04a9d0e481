"""One open chat: its turns, and what the panes show of it."""

from contextlib import suppress

from textual import on
from textual.binding import Binding
from textual.timer import Timer

from ctxchat.app.chat.external_editor import edit_text
from ctxchat.app.chat.snapshot import Snapshot
from ctxchat.app.chat.turn import Finished
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui.dialogs import Form
from ctxchat.app.tui.draft import Draft
from ctxchat.app.tui.editor import Editor
from ctxchat.app.tui.keys import named
from ctxchat.app.tui.pane import MemoryPane
from ctxchat.app.tui.panes_screen import PanesScreen
from ctxchat.app.tui.text import in_the_terminal, one_line, reported, tell, tell_failure
from ctxchat.app.tui.typing_pace import TypingPace
from ctxchat.app.tui.workers import (
    Digested,
    MemoryRead,
    Recalled,
    TurnEnded,
    TurnSent,
    Workers,
    WorkFailed,
    Working,
)
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import Message
from ctxchat.memory.facts.pins.dictionary import Dictionary
from ctxchat.memory.language.text import unix_lines

FRAME_SECONDS = 0.25
"""Drawing takes processor time from the model, so a reply is drawn four times a second."""
TYPING_SECONDS = 0.15
WATCH_SECONDS = 1
IDLE_SECONDS = 20


class ChatScreen(PanesScreen):
    BINDINGS = named(
        "chat",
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
    )

    def __init__(self, workspace: Workspace, chat: str) -> None:
        super().__init__(workspace, lambda: self.work.assistant)
        self.workspace = workspace
        self.chat = chat
        self.work = Workers(workspace, self.post_message)
        self.snapshot: Snapshot | None = None
        self._draft = Draft(self.editor, workspace.chats, self.work)
        self._last: Finished | None = None
        self._working = ""
        self._typing: Timer | None = None
        self._pace = TypingPace(self, self._read_ahead)

    def on_mount(self) -> None:
        self._draft.restore(self.chat)
        self.set_interval(FRAME_SECONDS, self._draw_frame)
        self.set_interval(WATCH_SECONDS, self._catch_up)
        self._idle = self.set_interval(IDLE_SECONDS, self._consolidate)
        self.call_after_refresh(self._show_chat)  # The editor is ready before anything slow.

    def on_unmount(self) -> None:
        self.work.close()
        with reported(self):
            self._draft.save(self.chat)

    # Showing the chat

    async def open(self, chat: str | None) -> None:
        """Switch to this chat, or to an empty one."""
        with reported(self), self.app.batch_update():
            self._draft.save(self.chat)
            self.work.leave(self.chat)
            self.chat, self._last = chat or self.workspace.chats.blank().id, None
            self.workspace.chats.touch(self.chat)
            self._draft.restore(self.chat)
            self._show_memory(MemoryRead(self.chat, Dictionary(), None))
            await self._show_chat()
            self.back_to_draft()

    async def _show_chat(self, *, stay: bool = False) -> None:
        with reported(self):
            self.conversation.border_title = one_line(self.workspace.chats.get(self.chat).name)
            turn = self.work.turn
            if turn and turn.sent and turn.chat == self.chat:
                history = self.workspace.log.path(turn.sent.message.id)
                await self.conversation.show(self.chat, history, live=True)
            else:
                await self.conversation.show(
                    self.chat, self.workspace.history(self.chat), stay=stay
                )
            self._update_memory()

    async def _catch_up(self) -> None:
        """Another program may have added a record, or a turn."""
        with suppress(CtxchatError):  # It was deleted. That is reported when it is next used.
            if (
                not self.work.turn
                and self.workspace.chats.get(self.chat).head != self.conversation.head
            ):
                await self._show_chat(stay=True)

    @on(MemoryPane.Edited)
    def _update_memory(self) -> None:
        self.work.read_memory(self.chat, self.editor.text)
        if not self.work.turn:
            self.work.digest(self.chat)

    @on(Digested)
    def _digested(self, event: Digested) -> None:
        if event.chat == self.chat:
            self._read_ahead()
            self._idle.reset()

    def _consolidate(self) -> None:
        if not self.work.busy and self.snapshot and self.snapshot.consolidates:
            self.work.consolidate(self.chat)

    def _read_ahead(self) -> None:
        self.work.read_ahead(self.chat, self.editor.text.strip() and self.editor.text)

    @on(Recalled)
    def _recalled(self, event: Recalled) -> None:
        if event.chat == self.chat:
            self.work.read_memory(self.chat, self.editor.text)

    @on(MemoryRead)
    def _show_memory(self, event: MemoryRead) -> None:
        if event.chat != self.chat:
            return
        snapshot = self.snapshot = event.snapshot
        self.pins.show(self.chat, event.dictionary, snapshot.pins_in_prompt if snapshot else None)
        self.summaries.show(snapshot)
        self.anchors.show(self.chat, event.anchors, event.attached, snapshot)
        self.prompt.show(snapshot)
        self.conversation.warn(snapshot.breaches if snapshot and not self.work.turn else [])
        self.conversation.mark(*(snapshot.verbatim_from() if snapshot else (0, "")))

    async def _draw_frame(self) -> None:
        turn, assistant = self.work.turn, self.work.assistant
        if turn and turn.chat == self.chat:
            await self.conversation.stream(turn.reply)
        if not self.work.busy or (turn and turn.sent):
            self._working = ""
        activity = self._working or ("Replying" if turn else "")
        self.status.show(
            self.snapshot.view.settings.strategy if self.snapshot else "",
            assistant.name if assistant else "loading…" if self.work.has_model else "no model",
            self._last,
            activity and f"{activity} · esc stops",
        )

    @on(Working)
    def _show_progress(self, event: Working) -> None:
        self._working = event.what

    @on(WorkFailed)
    def _show_failure(self, event: WorkFailed) -> None:
        if event.chat and event.chat != self.chat and not self.workspace.chats.exists(event.chat):
            return
        tell_failure(self, event.error)

    # The draft

    @on(Editor.Changed, "#draft")
    def _draft_changed(self) -> None:
        self._idle.reset()
        self.work.stop_consolidating()
        self._pace.typed(self.editor.text)
        # A throttle and not a debounce, so that the preview moves while typing goes on.
        if not self._typing:
            self._typing = self.set_timer(TYPING_SECONDS, self._typed)

    def _typed(self) -> None:
        self._typing = None
        with reported(self):
            self._draft.save(self.chat)
        # Beside a reply, drawing a preview too would delay the keys. One follows at its end.
        if not (self.work.turn and self.work.turn.chat == self.chat):
            self.work.read_memory(self.chat, self.editor.text)

    def action_edit_draft(self) -> None:
        with in_the_terminal(self):
            self.editor.fill(unix_lines(edit_text(self.editor.text, ".md")).rstrip("\n"))
        self.back_to_draft()

    # Turns

    @on(Editor.Submitted)
    def _submit(self, event: Editor.Submitted) -> None:
        if event.text.strip():
            with reported(self):
                self._send(event.text)
                self.editor.fill(self.editor.text.removeprefix(event.text))

    def _send(self, text: str, instead_of: Message | None = None) -> None:
        self._require_idle()
        if not self.work.has_model:
            raise CtxchatError("no model is loaded; press Ctrl+L to choose one")
        self.work.send(self.chat, text, instead_of)
        self.back_to_draft()

    def _require_idle(self) -> None:
        if self.work.turn:
            raise CtxchatError("a reply is being written; wait for it, or press Esc to stop it")

    @on(TurnSent)
    async def _sent(self, event: TurnSent) -> None:
        for item in event.turn.sent.prompt.left_out if event.turn.sent else ():
            if item.kind == "message":
                tell(self, f"The whole message is stored, but {item.why}.", "warning")
        if event.turn.chat == self.chat:
            self._typed()
            await self._show_chat()
        else:
            with reported(self):
                self._draft.sent_elsewhere(event.turn)

    @on(TurnEnded)
    async def _ended(self, event: TurnEnded) -> None:
        turn, self.work.turn = event.turn, None
        if not self.workspace.chats.exists(turn.chat):
            return
        if turn.chat != self.chat:
            self.work.digest(turn.chat)
            return
        self._last = turn.finished
        self._draft.give_back(turn)
        await self._show_chat(stay=True)

    def action_escape(self) -> None:
        if not self.editor.has_focus or not self.conversation.has_class("current"):
            self.back_to_draft()
        elif self.work.turn:
            self.work.turn.progress.cancel()
        else:
            self.work.stop()

    def action_regenerate(self) -> None:
        with reported(self):
            history = self.workspace.history(self.chat)
            if selected := self.conversation.selected:
                history = history[: selected.position]
            if not (asked := next((m for m in reversed(history) if m.role == "user"), None)):
                raise CtxchatError("there is no message to reply to yet")
            self._send(asked.content, asked)

    def action_edit_message(self) -> None:
        if not (message := self.conversation.selected):
            return

        def save(text: str) -> None:
            self._require_idle()
            if not text.strip():
                raise CtxchatError("the message is empty; type something, or press Esc")
            if message.role == "user":
                self._send(text, message)
            elif text != message.content:
                self.workspace.log.rewrite(self.chat, message, text)
                self.call_later(self._show_chat)

        title = f"Edit #{message.position}; the old text stays on its own branch"
        self.app.push_screen(Form(title, {"Message": message.content}, save))

    async def action_branch(self, step: int) -> None:
        if not (message := self.conversation.selected):
            return
        with reported(self):
            self._require_idle()
            versions = self.workspace.log.children(self.chat, message.parent)
            if 0 <= (index := versions.index(message.id) + step) < len(versions):
                self.workspace.log.switch_to(self.chat, versions[index])
                await self._show_chat()
                await self.conversation.go_to(message.position)
