"""What the library needs from a model."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

Speaker = Literal["system", "user", "assistant"]


class Turn(NamedTuple):
    role: Speaker
    content: str


class Rendered(NamedTuple):
    text: str
    ids: list[int]
    starts: list[int]
    """Where each turn's content begins in `text`."""


class Completion(NamedTuple):
    text: str
    finished: bool
    """False if the model was cut off rather than ending by itself."""


class Tokenizer(Protocol):
    """A model's vocabulary together with its chat template."""

    id: str
    """Equal for tokenizers that count alike. Stored counts are filed under it."""
    context: int
    """The most tokens that the model can hold, prompt and reply together."""
    turn_tokens: int
    """About what the template adds around one turn."""
    has_system_role: bool

    def count(self, text: str) -> int: ...

    def render(self, turns: Sequence[Turn]) -> Rendered:
        """Template the turns, ready for a reply. Content never becomes a control token."""


class Generator(Protocol):
    def complete(self, ids: Sequence[int], max_tokens: int, seed: int) -> Completion: ...
