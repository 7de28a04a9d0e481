"""The compressed texts of the graph: the gist of a long message, and the summary of a theme."""

from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.messages import SPEAKERS, Message
from ctxchat.memory.core.prompt import runs_at
from ctxchat.memory.core.protocols import Generator, Tokenizer
from ctxchat.memory.graph.graph import Graph, Node
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.sql.find import replace_code
from ctxchat.memory.store.audit import Audit
from ctxchat.memory.store.derived import DerivedCache
from ctxchat.memory.store.scope import Scope
from ctxchat.memory.summaries.compressor import Compressed, Compressor
from ctxchat.memory.summaries.extractive import summarise
from ctxchat.memory.summaries.points import SpeakerText

VERSION = 1
GIST_SHARE, THEME_SHARE, SMALLEST_LIMIT = 0.08, 0.15, 32


class GraphTexts:
    def __init__(self, scope: Scope, anchors: Sequence[Anchor]) -> None:
        self._scope = scope
        self._anchors = anchors
        self._tokenizer = scope.tokenizer
        # A text that failed its checks is stored as an empty one, so it is not tried again.
        self._cache = DerivedCache(scope.db, "graph text", VERSION, str)
        self._gist_limit = max(int(scope.settings.budget * GIST_SHARE), SMALLEST_LIMIT)
        self._theme_limit = max(int(scope.settings.budget * THEME_SHARE), SMALLEST_LIMIT)

    def gist(self, message: Message) -> str:
        """Return the model's verified gist of the message, or else its prose, cut down if long."""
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
        waiting = [m for m in long if m.status != "partial" and self._stored([m]) is None]
        for message in scope.progress.each("Compressing messages", waiting):
            source = [SpeakerText(SPEAKERS[message.role], _prose(message.text))]
            if self._tokenizer.count(source[0].text) > self._gist_limit:
                result = compressor.compress(source, self._gist_limit)
                if not self._log_and_store("gist", [message], result, compressor):
                    return

    def write_themes(self, graph: Graph, generator: Generator) -> None:
        scope = self._scope
        compressor = Compressor(generator, self._tokenizer, scope.settings)
        for theme in scope.progress.each("Checking themes", graph.revision.themes):
            messages = self.messages(theme, graph)
            if self._stored(messages) is None:
                source = [SpeakerText(SPEAKERS[message.role], message.text) for message in messages]
                draft = "" if scope.settings.summaries == "model" else self._draft(source, messages)
                result = compressor.compress(source, self._theme_limit, draft)
                if not self._log_and_store("theme", messages, result, compressor):
                    return

    def _draft(self, source: Sequence[SpeakerText], messages: Sequence[Message]) -> str:
        """Return an extractive summary, and the last code of the messages if that is short."""
        ids, half = {message.id for message in messages}, self._theme_limit // 2
        codes = [f"\n{a.fenced}" for a in self._anchors if a.message.id in ids][-1:]
        code = codes[0] if codes and self._tokenizer.count(codes[0]) <= half else ""
        room = self._theme_limit - self._tokenizer.count(code) - 1
        return summarise(source, room, self._tokenizer) + code or "(nothing of note)"

    def _log_and_store(
        self, kind: str, messages: Sequence[Message], result: Compressed, compressor: Compressor
    ) -> bool:
        """Log the attempt and store its text. If the model failed, only log, and return False."""
        scope = self._scope
        outcome = "written" if result.is_verified else "the nodes stand as they were"
        result.steps.append(("store", outcome))
        before = sum(map(scope.counts.count, messages))
        runs = runs_at(message.position for message in messages)
        entry = result.entry(kind, runs, before, self._tokenizer, scope.settings)
        key, audit = self._key(messages), Audit(scope.db, scope.chat)
        with scope.db.write(derived=True):
            if not (compressor.failure and audit.has(key)):
                audit.add(key, entry if result.is_verified else replace(entry, after=before))
            if not compressor.failure:
                self._cache.put(messages[-1].id, result.text if result.is_verified else "", key)
        return not compressor.failure

    def _stored(self, messages: Sequence[Message]) -> str | None:
        return self._cache.get(messages[-1].id, self._key(messages))

    def _key(self, messages: Sequence[Message]) -> str:
        ids, settings = [message.id for message in messages], self._scope.settings
        return stable_hash(ids, settings.budget, settings.summaries, self._tokenizer.id)


def _prose(text: str) -> str:
    return replace_code(text, "…").strip("… \n")


@lru_cache(maxsize=1024)
def _extract(text: str, limit: int, tokenizer: Tokenizer) -> str:
    prose = _prose(text)
    is_short = len(prose) < 16 * limit and tokenizer.count(prose) <= limit
    return prose if is_short else summarise([SpeakerText("", prose)], limit, tokenizer)
