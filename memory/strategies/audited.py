"""A prompt as an entry of the audit log."""

import time
from contextlib import suppress

from ctxchat.memory.assembler import Selection, assemble
from ctxchat.memory.digest import digest
from ctxchat.memory.errors import DoesNotFitError
from ctxchat.memory.progress import UNWATCHED
from ctxchat.memory.prompt import Prompt, positions
from ctxchat.memory.store.audit import Audit, Entry
from ctxchat.memory.strategies import select
from ctxchat.memory.view import View


def log_prompt(view: View, selection: Selection, prompt: Prompt, seconds: float) -> None:
    """One that holds the whole chat word for word is no compression."""
    if selection.plan:
        view.summaries.note_use(selection.plan.spans)
    audit = Audit(view.memory.db, view.chat)
    for key, entry in selection.compressions():
        if not audit.has(key):
            audit.add(key, entry)
    whole = {p for b in prompt.blocks if b.kind == "recent" for p in positions(b.messages)}
    if not prompt.left_out and all(m.position in whole or not m.text for m in view.history):
        return
    memory, position = view.memory, len(view.history) + 1
    own = memory.tokenizer.count(view.message) + memory.tokenizer.count(view.settings.system)
    before = memory.counts.total(view.history, UNWATCHED) + own
    steps = [*selection.steps, ("fit", f"{prompt.tokens:,} of {prompt.budget:,} tokens")]
    steps += (("left out", f"{item.kind}: {item.why}") for item in prompt.left_out)
    runs, counted_by = ((1, position),), memory.tokenizer.counts_by
    entry = Entry(
        prompt.strategy, "prompt", runs, before, prompt.tokens, counted_by, seconds, steps
    )
    audit.add(_key(view), entry)


def log_standing_prompt(view: View) -> None:
    """What the strategy makes of a chat as it stands, as after an import. It is logged once."""
    if not Audit(view.memory.db, view.chat).has(_key(view)):
        began = time.perf_counter()
        with suppress(DoesNotFitError):
            prompt = assemble(selection := select(view), view.memory.tokenizer, view.settings)
            log_prompt(view, selection, prompt, time.perf_counter() - began)


def _key(view: View) -> str:
    return digest([message.id for message in view.history[-1:]], view.settings)
