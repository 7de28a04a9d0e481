"""Records prompts in the audit log."""

import time
from contextlib import suppress
from dataclasses import replace

from ctxchat.memory.assembly.assembler import assemble
from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.core.errors import DoesNotFitError
from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.core.prompt import Prompt, positions
from ctxchat.memory.store.audit import Audit, AuditEntry
from ctxchat.memory.store.database import Database
from ctxchat.memory.strategies import select
from ctxchat.memory.view import View


def log_prompt(
    db: Database, view: View, selection: Selection, prompt: Prompt, seconds: float
) -> None:
    """Log the compressions that the prompt uses, and the prompt itself.

    A prompt that holds the whole chat word for word has compressed nothing, and gets no entry.
    """
    if selection.plan:
        view.summaries.record_use(selection.plan.spans, view.summary_quality)
    audit = Audit(db, view.chat)
    for key, entry in selection.compressions():
        if not audit.has(key):
            audit.add(key, entry)
    verbatim = {p for b in prompt.blocks if b.kind == "recent" for p in positions(b.messages)}
    if not prompt.left_out and all(m.position in verbatim or not m.text for m in view.history):
        return
    tokenizer, position = view.tokenizer, len(view.history) + 1
    new_tokens = tokenizer.count(view.message) + tokenizer.count(view.settings.system)
    uncompressed = sum(replace(view, progress=UNWATCHED).token_counts) + new_tokens
    steps = [*selection.steps, ("fit", f"{prompt.tokens:,} of {prompt.budget:,} tokens")]
    steps += (("left out", f"{item.kind}: {item.why}") for item in prompt.left_out)
    runs, counted_by = ((1, position),), tokenizer.counts_by
    entry = AuditEntry(
        prompt.strategy, "prompt", runs, uncompressed, prompt.tokens, counted_by, seconds, steps
    )
    audit.add(_key(view), entry)


def log_current_prompt(db: Database, view: View) -> None:
    """Log the prompt for the chat without a new message, as after an import, unless it is there."""
    if not Audit(db, view.chat).has(_key(view)):
        began = time.perf_counter()
        with suppress(DoesNotFitError):
            selection = select(view)
            prompt = assemble(selection, view.tokenizer, view.settings)
            log_prompt(db, view, selection, prompt, time.perf_counter() - began)


def _key(view: View) -> str:
    return stable_hash([message.id for message in view.history[-1:]], view.settings)
