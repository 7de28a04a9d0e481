"""The part of a chat that memory is derived from, and the settings that it is derived under."""

from collections.abc import Sequence
from dataclasses import dataclass

from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.core.protocols import Tokenizer
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.store.counts import TokenCounts
from ctxchat.memory.store.database import Database


@dataclass(frozen=True)
class Scope:
    db: Database
    chat: str
    history: Sequence[Message]
    settings: Settings
    tokenizer: Tokenizer
    counts: TokenCounts
    progress: Progress
    replayed: Message | None
    """In a replay, the message that followed `history`. Whatever was done after it is ignored."""
