"""The forms that add a record or a file to a chat, and that put it in a project."""

from functools import partial
from pathlib import Path

from textual import on
from textual.app import ComposeResult
from textual.widgets import Label, Select

from ctxchat.app.chat.attaching import attach_file
from ctxchat.app.chat.records import add_record
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui.dialogs import Action, Form
from ctxchat.app.tui.editor import Editor
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import RecordRole
from ctxchat.memory.core.progress import Progress

KINDS: dict[str, RecordRole] = {
    "A change of task state, or a stage": "state",
    "A write-back from another system": "writeback",
    "A tool's result": "tool",
}


class RecordForm(Action):
    AUTO_FOCUS = "Editor"

    def __init__(self, workspace: Workspace, chat: str) -> None:
        super().__init__("Add a record", "enter save · tab kind · ctrl+j new line · esc cancel")
        self._add = partial(add_record, workspace, chat, progress=Progress(_refuse_to_wait))
        self._kind = Select(KINDS.items(), allow_blank=False, compact=True)

    def body(self) -> ComposeResult:
        yield self._kind
        yield Label("It goes into the chat and its cards, and gets no reply.")
        yield Editor(placeholder="Ticket WH-4471: resolved")

    @on(Editor.Submitted)
    def _submit(self, event: Editor.Submitted) -> None:
        self.finish(lambda: self._add(self._kind.selection or "state", event.text))


def attach_form(workspace: Workspace, chat: str) -> Form:
    def save(path: str) -> None:
        if path := path.strip().strip("'\""):  # A terminal quotes a file that is dropped on it.
            attach_file(workspace, chat, Path(path.replace("\\ ", " ")), Progress(_refuse_to_wait))
        else:
            workspace.attachments.detach(chat)

    attached = workspace.attachments.read(chat)
    label = f"Path; leave it empty to let go of {attached.path.name}" if attached else "Path"
    return Form("Attach a text file to read, or a SQLite file to query", {label: ""}, save)


def project_form(workspace: Workspace, chat: str) -> Form:
    projects = dict.fromkeys(other.project for other in workspace.chats.all() if other.project)
    label = "Project; leave it empty for none"
    if projects:
        label += f". You have: {', '.join(list(projects)[:5])}"
    fields = {label: workspace.chats.get(chat).project}
    return Form("Share pins and cards", fields, partial(workspace.set_project, chat))


def _refuse_to_wait(*_: object) -> None:
    """Raise at the report that work is waiting for a reply to end, as the screen would hang."""
    raise CtxchatError("a reply is being written in this chat; try again when it has ended")
