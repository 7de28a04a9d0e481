"""The compressed forms of the graph: a long message's gist, and a line's theme."""

from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from ctxchat.memory.causal.graph import Graph, Node
from ctxchat.memory.causal.store import VerifiedTexts
from ctxchat.memory.digest import digest
from ctxchat.memory.messages import SPEAKERS, Message
from ctxchat.memory.prompt import runs_at
from ctxchat.memory.protocols import Generator, Tokenizer
from ctxchat.memory.sql.find import without_anchors
from ctxchat.memory.store.audit import Audit
from ctxchat.memory.summaries.compressor import Compressed, Compressor
from ctxchat.memory.summaries.extractive import Passage, summarise
from ctxchat.memory.view import View

GIST_SHARE, THEME_SHARE, SMALLEST = 0.08, 0.15, 32


class Texts:
    def __init__(self, view: View) -> None:
        self._view = view
        self._tokenizer = view.memory.tokenizer
        self._stored = VerifiedTexts(view.memory.db, view.chat)
        self._gist_limit = max(int(view.settings.budget * GIST_SHARE), SMALLEST)
        self._theme_limit = max(int(view.settings.budget * THEME_SHARE), SMALLEST)

    def gist(self, message: Message) -> str:
        """Its prose: whole if that is short, else the model's verified text, else an extract."""
        written = self._view.settings.summaries == "model" and self._stored.get(
            self._key(message.id)
        )
        return written or _extract(message.text, self._gist_limit, self._tokenizer)

    def theme(self, theme: Node, graph: Graph) -> str:
        return self._stored.get(self._key([m.id for m in self.messages(theme, graph)])) or ""

    def messages(self, theme: Node, graph: Graph) -> list[Message]:
        steps = (graph.steps[graph.index[member]] for member in graph.revision.members[theme.id])
        return [message for step in steps for message in step.messages(self._view.history)]

    def write_gists(self, generator: Generator) -> None:
        view = self._view
        if view.settings.summaries != "model":
            return
        compressor = Compressor(generator, self._tokenizer, view.settings)
        long = [m for m in view.history if view.memory.counts.of(m) > 2 * self._gist_limit]
        waiting = [m for m in long if self._stored.get(self._key(m.id)) is None]
        for done, message in enumerate(m for m in waiting if m.status != "partial"):
            view.progress.report("Compressing messages", done, len(waiting))
            source = [Passage(SPEAKERS[message.role], _prose(message.text))]
            if self._tokenizer.count(source[0].text) > self._gist_limit:
                made = compressor.compress(source, self._gist_limit)
                if not self._keep("gist", self._key(message.id), [message], made, compressor):
                    return

    def write_themes(self, graph: Graph, generator: Generator) -> None:
        view = self._view
        compressor = Compressor(generator, self._tokenizer, view.settings)
        for done, theme in enumerate(graph.revision.themes):
            view.progress.report("Checking themes", done, len(graph.revision.themes))
            messages = self.messages(theme, graph)
            if self._stored.get(key := self._key([m.id for m in messages])) is None:
                source = [Passage(SPEAKERS[message.role], message.text) for message in messages]
                draft = "" if view.settings.summaries == "model" else self._draft(source, messages)
                made = compressor.compress(source, self._theme_limit, draft)
                if not self._keep("theme", key, messages, made, compressor):
                    return

    def _draft(self, source: Sequence[Passage], messages: Sequence[Message]) -> str:
        """An extract, and the query that the line ended with, if that leaves room for one."""
        ids, half = {message.id for message in messages}, self._theme_limit // 2
        codes = [f"\n{a.fenced}" for a in self._view.anchors if a.message.id in ids][-1:]
        code = "".join(code for code in codes if self._tokenizer.count(code) <= half)
        room = self._theme_limit - self._tokenizer.count(code) - 1
        return summarise(source, room, self._tokenizer) + code or "(nothing of note)"

    def _keep(
        self, kind: str, key: str, messages: Sequence[Message], made: Compressed, by: Compressor
    ) -> bool:
        """False if the model failed, in which case nothing is settled."""
        view = self._view
        made.steps.append(
            ("store", "written" if made.is_verified else "the nodes stand as they were")
        )
        before = sum(map(view.memory.counts.of, messages))
        runs = runs_at(message.position for message in messages)
        entry = made.entry(kind, runs, before, self._tokenizer, view.settings)
        audit = Audit(view.memory.db, view.chat)
        with view.memory.db.write(derived=True):
            if not (by.failure and audit.has(key)):
                audit.add(key, entry if made.is_verified else replace(entry, after=before))
            if not by.failure:
                self._stored.put(key, made.text if made.is_verified else "")
        return not by.failure

    def _key(self, source: object) -> str:
        settings = self._view.settings
        return digest(source, settings.budget, settings.summaries, self._tokenizer.id)


def _prose(text: str) -> str:
    return without_anchors(text, "…").strip("… \n")


@lru_cache(maxsize=1024)
def _extract(text: str, limit: int, tokenizer: Tokenizer) -> str:
    prose = _prose(text)
    is_short = len(prose) < 16 * limit and tokenizer.count(prose) <= limit
    return prose if is_short else summarise([Passage("", prose)], limit, tokenizer)
