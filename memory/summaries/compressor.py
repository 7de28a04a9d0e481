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
from ctxchat.memory.store.audit import AuditEntry, Step
from ctxchat.memory.summaries.asker import Asker
from ctxchat.memory.summaries.extractive import summarise
from ctxchat.memory.summaries.points import SpeakerText
from ctxchat.memory.summaries.written import RejectedError, Writer

MODEL_FAILED = "the model failed"
MAX_HALVINGS = 2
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
    ) -> AuditEntry:
        """Return the entry for the audit log. `before` is the number of tokens in the source."""
        after, seconds = tokenizer.count(self.text), time.perf_counter() - self.began
        counts = (before, after, tokenizer.counts_by)
        return AuditEntry(
            settings.strategy, kind, messages, *counts, seconds, self.steps, len(self.restored)
        )


def extract(source: Sequence[SpeakerText], limit: int, tokenizer: Tokenizer) -> Compressed:
    result = Compressed(steps=[("extract", "done")])
    result.text = summarise(source, limit, tokenizer)
    return result


class Compressor:
    def __init__(self, generator: Generator, tokenizer: Tokenizer, settings: Settings) -> None:
        self._asker = Asker(generator, tokenizer, settings)
        self.failure = ""
        """Why the model failed, if it has. It is then not asked again."""

    def compress(self, source: Sequence[SpeakerText], limit: int, draft: str = "") -> Compressed:
        """Return the model's summary, or else an extract.

        Given a `draft`, the model writes nothing and only checks the draft.
        """
        result = Compressed(method="extractive" if draft else "model", note=self.failure)
        try:
            if not self.failure:
                if source:
                    result.text = self._written(source, limit, draft, result, MAX_HALVINGS)
                result.note, result.is_verified = "; ".join(map(str, result.restored)), True
                return result
        except RejectedError as error:
            result.note = f"the model's was rejected: {error}"
        except CancelledError:
            raise
        except Exception as error:  # Whatever broke, the chat must keep a summary.
            result.note = self.failure = f"{MODEL_FAILED}: {error}"
        if self.failure:
            result.steps.append(("model", self.failure))
        result.steps.append(("extract", "took over"))
        result.text, result.method = summarise(source, limit, self._asker.tokenizer), "extractive"
        result.restored = []
        return result

    def _written(
        self,
        source: Sequence[SpeakerText],
        limit: int,
        draft: str,
        result: Compressed,
        halvings: int,
    ) -> str:
        """Return verified text. If the source is too long for the model, summarise each half."""
        seed = self._asker.settings.seed
        seed = secrets.randbits(30) if seed is None else seed
        writer = Writer(source, limit, self._asker, seed, result.steps)
        try:
            if draft:
                text = writer.verified(Completion(draft, True), is_extract=True)
            else:
                text = writer.write()
        except (RejectedError, CancelledError):
            raise
        except Exception as error:
            if draft or not halvings or not _TOO_LONG.search(str(error)):
                raise
            result.steps.append(("model", "the input was too long, so it was halved"))
            return "\n".join(
                self._written(half, (limit - 1) // 2, "", result, halvings - 1)
                for half in _halves(source)
            )
        result.restored += writer.restored
        return text


def _halves(source: Sequence[SpeakerText]) -> list[Sequence[SpeakerText]]:
    """Split the source in two. A lone passage is cut after a sentence, and never inside code."""
    if len(source) > 1:
        return [source[: len(source) // 2], source[len(source) // 2 :]]
    text = source[0].text
    sentence_end = re.compile(r"(?<=[.!?])\s|(?<=[。\n])|\Z").search(text, len(text) // 2)
    cut = sentence_end.end() if sentence_end else len(text)
    frames = (code.frame for code in find_code(text))
    cut = next((end for start, end in frames if start < cut < end), cut)
    return [[source[0]._replace(text=part)] for part in (text[:cut], text[cut:]) if part.strip()]
