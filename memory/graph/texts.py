"""The compressed forms of the graph: a long message's gist, and a line's theme."""

from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from ctxchat.memory.core.digest import digest
from ctxchat.memory.core.messages import SPEAKERS, Message
from ctxchat.memory.core.prompt import runs_at
from ctxchat.memory.core.protocols import Generator, Tokenizer
from ctxchat.memory.graph.graph import Graph, Node
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.sql.find import without_anchors
from ctxchat.memory.store.audit import Audit
from ctxchat.memory.store.derived import DerivedCache
from ctxchat.memory.store.scope import Scope
from ctxchat.memory.summaries.compressor import Compressed, Compressor
from ctxchat.memory.summaries.extractive import Passage, summarise

VERSION = 1
GIST_SHARE, THEME_SHARE, SMALLEST = 0.08, 0.15, 32


class GraphTexts:
    def __init__(self, scope: Scope, anchors: Sequence[Anchor]) -> None:
        self._scope = scope
        self._anchors = anchors
        self._tokenizer = scope.tokenizer
        # An empty text is one that failed its checks, so that the nodes stand as they are.
        self._cache = DerivedCache(scope.db, "graph text", VERSION, str)
        self._gist_limit = max(int(scope.settings.budget * GIST_SHARE), SMALLEST)
        self._theme_limit = max(int(scope.settings.budget * THEME_SHARE), SMALLEST)

    def gist(self, message: Message) -> str:
        """Its prose: whole if that is short, else the model's verified text, else an extract."""
        written = self._scope.settings.summaries == "model" and self._stored([message])
        return written or _extract(message.text, self._gist_limit, self._tokenizer)

    def theme(self, theme: Node, graph: Graph) -> str:
        return self._stored(self.messages(theme, graph)) or ""

    def messages(self, theme: Node, graph: Graph) -> list[Message]:
        steps = (graph.steps[graph.index[member]] for member in graph.revision.members[theme.id])
        return [message for step in steps for message in step.messages(self._scope.history)]

    def write_gists(self, generator: Generator) -> None:
        scope = self._scope
        if scope.settings.summaries != "model":
            return
        compressor = Compressor(generator, self._tokenizer, scope.settings)
        long = [m for m in scope.history if scope.counts.count(m) > 2 * self._gist_limit]
        waiting = [m for m in long if self._stored([m]) is None]
        for done, message in enumerate(m for m in waiting if m.status != "partial"):
            scope.progress.report("Compressing messages", done, len(waiting))
            source = [Passage(SPEAKERS[message.role], _prose(message.text))]
            if self._tokenizer.count(source[0].text) > self._gist_limit:
                made = compressor.compress(source, self._gist_limit)
                if not self._keep("gist", [message], made, compressor):
                    return

    def write_themes(self, graph: Graph, generator: Generator) -> None:
        scope = self._scope
        compressor = Compressor(generator, self._tokenizer, scope.settings)
        for done, theme in enumerate(graph.revision.themes):
            scope.progress.report("Checking themes", done, len(graph.revision.themes))
            messages = self.messages(theme, graph)
            if self._stored(messages) is None:
                source = [Passage(SPEAKERS[message.role], message.text) for message in messages]
                draft = "" if scope.settings.summaries == "model" else self._draft(source, messages)
                made = compressor.compress(source, self._theme_limit, draft)
                if not self._keep("theme", messages, made, compressor):
                    return

    def _draft(self, source: Sequence[Passage], messages: Sequence[Message]) -> str:
        """An extract, and the query that the line ended with, if that leaves room for one."""
        ids, half = {message.id for message in messages}, self._theme_limit // 2
        codes = [f"\n{a.fenced}" for a in self._anchors if a.message.id in ids][-1:]
        code = "".join(code for code in codes if self._tokenizer.count(code) <= half)
        room = self._theme_limit - self._tokenizer.count(code) - 1
        return summarise(source, room, self._tokenizer) + code or "(nothing of note)"

    def _keep(
        self, kind: str, messages: Sequence[Message], made: Compressed, by: Compressor
    ) -> bool:
        """False if the model failed, in which case nothing is settled."""
        scope = self._scope
        made.steps.append(
            ("store", "written" if made.is_verified else "the nodes stand as they were")
        )
        before = sum(map(scope.counts.count, messages))
        runs = runs_at(message.position for message in messages)
        entry = made.entry(kind, runs, before, self._tokenizer, scope.settings)
        key, audit = self._key(messages), Audit(scope.db, scope.chat)
        with scope.db.write(derived=True):
            if not (by.failure and audit.has(key)):
                audit.add(key, entry if made.is_verified else replace(entry, after=before))
            if not by.failure:
                self._cache.put(messages[-1].id, made.text if made.is_verified else "", key)
        return not by.failure

    def _stored(self, messages: Sequence[Message]) -> str | None:
        return self._cache.get(messages[-1].id, self._key(messages))

    def _key(self, messages: Sequence[Message]) -> str:
        ids, settings = [message.id for message in messages], self._scope.settings
        return digest(ids, settings.budget, settings.summaries, self._tokenizer.id)


def _prose(text: str) -> str:
    return without_anchors(text, "…").strip("… \n")


@lru_cache(maxsize=1024)
def _extract(text: str, limit: int, tokenizer: Tokenizer) -> str:
    prose = _prose(text)
    is_short = len(prose) < 16 * limit and tokenizer.count(prose) <= limit
    return prose if is_short else summarise([Passage("", prose)], limit, tokenizer)
