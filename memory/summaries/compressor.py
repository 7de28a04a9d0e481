"""Compresses a source by extraction or by the model. Whatever the model does, there is a result."""

import re
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from ctxchat.memory.core.errors import CancelledError
from ctxchat.memory.core.prompt import Runs
from ctxchat.memory.core.protocols import Completion, Generator, Tokenizer
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.sql.find import find_code
from ctxchat.memory.sql.guard import Restoration
from ctxchat.memory.store.audit import Entry, Step
from ctxchat.memory.summaries.asker import Asker
from ctxchat.memory.summaries.extractive import Passage, summarise
from ctxchat.memory.summaries.written import RejectedError, Writer

MODEL_FAILED = "the model failed"
MOST_HALVINGS = 2
_TOO_LONG = re.compile(r"length|too (?:long|many)|exceed|context (?:window|size)", re.I)


@dataclass
class Compressed:
    text: str = ""
    method: str = "extractive"
    note: str = ""
    is_verified: bool = False
    restored: list[Restoration] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    began: float = field(default_factory=time.perf_counter)

    def entry(
        self, kind: str, messages: Runs, before: int, tokenizer: Tokenizer, settings: Settings
    ) -> Entry:
        after, seconds = tokenizer.count(self.text), time.perf_counter() - self.began
        counts = (before, after, tokenizer.counts_by)
        return Entry(
            settings.strategy, kind, messages, *counts, seconds, self.steps, len(self.restored)
        )


def extract(source: Sequence[Passage], limit: int, tokenizer: Tokenizer) -> Compressed:
    made = Compressed(steps=[("extract", "done")])
    made.text = summarise(source, limit, tokenizer)
    return made


class Compressor:
    def __init__(self, generator: Generator, tokenizer: Tokenizer, settings: Settings) -> None:
        self._asker = Asker(generator, tokenizer, settings)
        self.failure = ""
        """Once the model has failed, it is not asked again."""

    def compress(self, source: Sequence[Passage], limit: int, draft: str = "") -> Compressed:
        """The model's text, or else an extract. Given a `draft`, the model only checks that."""
        made = Compressed(method="extractive" if draft else "model", note=self.failure)
        try:
            if not self.failure:
                made.text = (
                    self._written(source, limit, draft, made, MOST_HALVINGS) if source else ""
                )
                made.note, made.is_verified = "; ".join(map(str, made.restored)), True
                return made
        except RejectedError as error:
            made.note = f"the model's was rejected: {error}"
        except CancelledError:
            raise
        except Exception as error:  # Whatever broke, the chat must keep a summary.
            made.note = self.failure = f"{MODEL_FAILED}: {error}"
        made.steps += [("model", self.failure)] * bool(self.failure) + [("extract", "took over")]
        made.text, made.method = summarise(source, limit, self._asker.tokenizer), "extractive"
        made.restored = []
        return made

    def _written(
        self, source: Sequence[Passage], limit: int, draft: str, made: Compressed, halvings: int
    ) -> str:
        """After an error about length, each half of the source is written up by itself."""
        seed = self._asker.settings.seed
        seed = secrets.randbits(30) if seed is None else seed
        writer = Writer(source, limit, self._asker, seed, made.steps)
        try:
            text = (
                writer.verified(Completion(draft, True), is_extract=True)
                if draft
                else writer.write()
            )
        except (RejectedError, CancelledError):
            raise
        except Exception as error:
            if draft or not halvings or not _TOO_LONG.search(str(error)):
                raise
            made.steps.append(("model", "the input was too long, so it was halved"))
            halves = (half for half in _halves(source) if half)
            return "\n".join(
                self._written(h, (limit - 1) // 2, "", made, halvings - 1) for h in halves
            )
        made.restored += writer.restored
        return text


def _halves(source: Sequence[Passage]) -> tuple[Sequence[Passage], Sequence[Passage]]:
    if len(source) > 1:
        return source[: len(source) // 2], source[len(source) // 2 :]
    speaker, text = source[0]
    space = re.compile(r"(?<=[.!?])\s|(?<=[。\n])|\Z").search(text, len(text) // 2)
    at = space.end() if space else len(text)
    at = next((code.frame[1] for code in find_code(text) if code.frame[0] < at < code.frame[1]), at)
    first, second = (
        [Passage(speaker, part)] * bool(part.strip()) for part in (text[:at], text[at:])
    )
    return first, second
