"""What the library needs from a model."""

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

if TYPE_CHECKING:  # NumPy stays out of start-up.
    import numpy as np
    from numpy.typing import NDArray

    Vectors = NDArray[np.float32]
else:
    Vectors = Any

Speaker = Literal["system", "user", "assistant"]


class Turn(NamedTuple):
    role: Speaker
    content: str


class Rendered(NamedTuple):
    text: str
    ids: list[int]
    starts: list[int]
    """The index in `text` at which each turn's content begins."""


class Completion(NamedTuple):
    text: str
    finished: bool
    """False if the model was cut off rather than ending by itself."""


class Tokenizer(Hashable, Protocol):
    """A model's vocabulary together with its chat template."""

    id: str
    """Tokenizers that count alike have the same id, which is the key of stored counts."""
    context: int
    """The most tokens that the model can hold, prompt and reply together."""
    turn_tokens: int
    """Roughly how many tokens the template adds around one turn."""
    has_system_role: bool
    counts_by: str
    """This is `tokenizer` if counts are exact, and `characters` if they are estimated."""

    def count(self, text: str) -> int: ...

    def render(self, turns: Sequence[Turn]) -> Rendered:
        """Apply the chat template, ready for a reply. Content never becomes a control token."""


class Embedder(Protocol):
    @property
    def id(self) -> str:
        """Embedders that give the same vectors have the same id, the key of stored vectors."""

    @property
    def ready(self) -> bool:
        """False while a call would have to wait for the model to load."""

    def embed(self, texts: Sequence[str], check: Callable[[], None]) -> Vectors:
        """Return a unit vector for each text. To cancel, raise from `check`."""

    def rerank(self, query: str, texts: Sequence[str], check: Callable[[], None]) -> Vectors | None:
        """Return how well each text answers the query, or None if there is no cross-encoder."""


class Generator(Protocol):
    def complete(self, ids: Sequence[int], max_tokens: int, seed: int) -> Completion: ...

    def logits(self, ids: Sequence[int], words: Sequence[str]) -> list[float]:
        """Return, for each word, the logit of its first token as the start of the reply."""
