"""Has the model read the next prompt early: its start between turns, and a draft's recall."""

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
    before: Prefill | None = None,
    progress: Progress = UNWATCHED,
) -> Prefill:
    """Start the model on the prompt that this draft would have, and say what it was given.

    This returns at once. The model stops when it has read that prompt, or is needed.
    `before` is what it was given for an earlier form of the draft.
    """
    tokenizer = assistant.memory.tokenizer
    if draft:
        assistant.engine.stop_reading()  # Recall needs the cores for a moment.
    view = assistant.view(chat, draft, progress, prefill=carried_over(assistant, before, draft))
    if not upkeep_for(view).reads_ahead:
        return Prefill(query=draft)
    try:
        prompt = assemble(selection := select(view), tokenizer, view.settings)
    except DoesNotFitError:  # The prompt pane says so.
        return Prefill(query=draft)
    progress.check()
    assistant.engine.read_ahead(prompt.ids[: -_tail(tokenizer)], assistant.lane(chat, prompt))
    recalled = [block for block in prompt.blocks if block.kind == "recall"]
    ends = tuple(prompt.tokens * block.end // len(prompt.text) for block in recalled)
    return Prefill(
        tuple(block.messages[0][0] for block in recalled), selection.made_room, draft, ends
    )


def carried_over(assistant: Assistant, given: Prefill | None, text: str) -> Prefill | None:
    """What a prompt for this text should keep of what the model was given."""
    if not given or given.query == text:
        return given
    return given.as_far_as(assistant.engine.tokens_read)


@lru_cache(maxsize=1)
def _tail(tokenizer: Tokenizer) -> int:
    """How many tokens of a prompt come after its message."""
    empty, other = (tokenizer.render([Turn("user", text)]).ids for text in ("", "x"))
    return max(len(empty) - shared_length(empty, other), 1)
