"""What a strategy gives to the assembler."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ctxchat.memory.assembly.plan import Plan
from ctxchat.memory.core.prompt import Block, LeftOut
from ctxchat.memory.store.audit import AuditEntry, Step


@dataclass(frozen=True)
class Selection:
    """What a strategy would like to send, in order. One block is of the kind `message`."""

    blocks: Sequence[Block]
    remedy: str = "raise budget or shorten the system text"
    """What to tell the user if the required blocks do not fit."""
    left_out: Sequence[LeftOut] = ()
    plan: Plan | None = None
    """The summaries in use, if the strategy has any."""
    steps: Sequence[Step] = ()
    """The steps that led to this selection, for the audit log."""
    compressions: Callable[[], Iterable[tuple[str, AuditEntry]]] = tuple
    """Returns audit log entries with their keys. It is called only if the prompt is sent."""
