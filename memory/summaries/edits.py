"""Summaries that the user wrote. Each stands for its messages on every branch that has them."""

from ctxchat.memory.assembly.plan import Span
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import on_path
from ctxchat.memory.core.protocols import Tokenizer
from ctxchat.memory.store.edit_log import EditLog
from ctxchat.memory.store.edits import SummaryEdit
from ctxchat.memory.store.scope import Scope
from ctxchat.memory.summaries.cache import StoredSummary, summary_cache


class SummaryEdits(EditLog[SummaryEdit]):
    kind, stored_as = "summary", SummaryEdit

    def in_force(self, scope: Scope) -> list[SummaryEdit]:
        """Return the branch's edits in order, without those that a later edit covers."""
        edits: list[SummaryEdit] = []
        for edit in self.read(scope.chat, scope.replayed):
            if on_path(scope.history, edit.last, edit.last_id):
                edits = [*(old for old in edits if not is_inside(old, edit)), edit]
        return sorted(edits, key=lambda edit: edit.first)

    def write(self, chat: str, span: Span, text: str, tokenizer: Tokenizer, budget: int) -> None:
        """Put the user's text in place of a summary. It is capped, since every prompt has it."""
        if not text.strip():
            raise CtxchatError("a summary cannot be empty; write a few words, or redo it")
        most = budget // 2
        if (tokens := tokenizer.count(text)) > most:
            raise CtxchatError(
                f"this summary has {tokens:,} tokens, over half the budget; shorten it to {most:,}"
            )
        after = self.newest_message(chat)
        edit = SummaryEdit(span.first, span.last, span.last_id, span.tokens, text.strip(), after)
        self.add(chat, edit)

    def redo(self, chat: str, span: Span) -> None:
        """Drop the user's edit of this span, its summary, and those that were made from it."""
        with self._db.write():
            self._remove(chat, span.first, span.last_id)
            summary_cache(self._db).remove_where(chat, lambda stored: is_inside(span, stored))

    def add(self, chat: str, edit: SummaryEdit) -> None:
        """Store the edit, in place of any earlier edit of the same messages."""
        with self._db.write():
            self._remove(chat, edit.first, edit.last_id)
            super().add(chat, edit)

    def _remove(self, chat: str, first: int, last_id: int) -> None:
        self.remove_where(chat, lambda edit: (edit.first, edit.last_id) == (first, last_id))


def is_inside(inner: Span | SummaryEdit, outer: Span | SummaryEdit | StoredSummary) -> bool:
    return outer.first <= inner.first and inner.last <= outer.last
