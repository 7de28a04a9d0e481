"""Prefills the model's KV cache with the next prompt, between turns and while the user types."""

from functools import lru_cache

from ctxchat.app.chat.assistant import Assistant
from ctxchat.memory.assembly.assembler import assemble
from ctxchat.memory.core.errors import DoesNotFitError
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.core.prompt import shared_length
from ctxchat.memory.core.protocols import Tokenizer, Turn
from ctxchat.memory.strategies import select
from ctxchat.memory.upkeep import upkeep_for
from ctxchat.memory.view import Prefill


def read_ahead(
    assistant: Assistant,
    chat: str,
    draft: str = "",
    previous: Prefill | None = None,
    progress: Progress = UNWATCHED,
) -> Prefill:
    """Start the model on the prompt that this draft would have, and return what it was given.

    This does not wait for the model, which stops when it has read the prompt or is needed for a
    reply. `previous` is what this function returned for an earlier form of the draft.
    """
    tokenizer = assistant.memory.tokenizer
    if draft:
        assistant.engine.stop_reading()  # Recall needs the cores for a moment.
    view = assistant.view(
        chat, draft, progress, prefill=reusable_prefill(assistant, previous, draft)
    )
    if not upkeep_for(view).reads_ahead:
        return Prefill(query=draft)
    try:
        selection = select(view)
        prompt = assemble(selection, tokenizer, view.settings)
    except DoesNotFitError:  # The prompt pane reports this error.
        return Prefill(query=draft)
    progress.check()
    ids = prompt.ids[: -_tokens_after_message(tokenizer)]
    assistant.engine.read_ahead(ids, assistant.lane(chat, prompt))
    recalled = [block for block in prompt.blocks if block.kind == "recall"]
    ends = tuple(prompt.tokens * block.end // len(prompt.text) for block in recalled)
    return Prefill(
        tuple(block.messages[0][0] for block in recalled), selection.made_room, draft, ends
    )


def reusable_prefill(assistant: Assistant, prefill: Prefill | None, text: str) -> Prefill | None:
    """Return the part of an earlier prefill that the prompt for `text` should keep in place."""
    if not prefill or prefill.query == text:
        return prefill
    return prefill.as_far_as(assistant.engine.tokens_read)


@lru_cache(maxsize=1)
def _tokens_after_message(tokenizer: Tokenizer) -> int:
    """Return how many tokens the chat template adds after the user's last message."""
    empty, other = (tokenizer.render([Turn("user", text)]).ids for text in ("", "x"))
    return max(len(empty) - shared_length(empty, other), 1)
