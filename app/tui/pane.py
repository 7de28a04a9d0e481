"""What the panes that show memory share."""

from dataclasses import dataclass

from textual.containers import Vertical
from textual.message import Message


class MemoryPane(Vertical):
    DEFAULT_CLASSES = "pane"

    class Edited(Message):
        """The user changed the chat's memory."""

    @dataclass
    class SourceWanted(Message):
        """The user wants to see the message at this position."""

        position: int

    def edited(self, changed: bool | None = True) -> None:
        """Announce an edit. As a dialog's callback, it is given whether the dialog saved."""
        if changed:
            self.post_message(self.Edited())
