"""Prefills the model's KV cache with the next prompt, between turns and while the user types."""

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.reuse import reuse_for, tokens_after_message
from ctxchat.memory.core.errors import DoesNotFitError
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.strategies import build_prompt
from ctxchat.memory.upkeep import upkeep_for


def read_ahead(
    assistant: Assistant, chat: str, draft: str = "", progress: Progress = UNWATCHED
) -> None:
    """Start the model on the prompt that this draft would have.

    This does not wait for the model, which stops when it has read the prompt or is needed for a
    reply.
    """
    if draft:
        assistant.engine.stop_reading()  # Recall needs the cores for a moment.
    view = assistant.view(chat, draft, progress)
    if not upkeep_for(view).reads_ahead:
        return
    try:
        prompt = build_prompt(view)
    except DoesNotFitError:  # The prompt pane reports this error.
        return
    progress.check()
    ids = prompt.ids[: -tokens_after_message(view.tokenizer)]
    assistant.engine.read_ahead(ids, reuse_for(assistant.workspace, view, prompt))
