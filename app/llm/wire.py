"""What the app and its model processes say to each other, as one line of JSON each."""

from collections.abc import Sequence
from typing import IO, Annotated, Literal

import msgspec
from msgspec import Meta

from ctxchat.memory.core.prompt import Line, Runs
from ctxchat.memory.facts.reader.statement import Pair, Passage


class Runtime(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How llama.cpp runs. The `llama-options` benchmark measures the defaults."""

    threads: Annotated[int, Meta(ge=1, le=512)] | None = None
    """Unset means one for each physical core, and at least two where there are two CPUs."""
    gpu_layers: int = -1
    batch: Annotated[int, Meta(ge=32, le=4096)] = 512
    flash_attention: bool | None = None
    """Unset means on with a GPU. On a CPU it reads faster but writes slower."""
    read_ahead: bool = True
    """Whether the model reads the next prompt while the user reads or types."""
    states_mb: Annotated[int, Meta(ge=0)] = 1024
    """The most that saved caches and lines may take on disk, and one cache in memory."""
    splice: bool = False
    """Whether `auto` may use saved keys and values for text that has moved or is recalled."""


class Sampling(msgspec.Struct, frozen=True):
    max_tokens: int
    temperature: float
    top_p: float
    repeat_penalty: float
    seed: int | None
    logit_words: tuple[str, ...] = ()
    """Words whose logits are wanted, in place of a reply."""


class _Envelope(msgspec.Struct, frozen=True, tag=True):
    job: int


class CacheLane(msgspec.Struct, frozen=True):
    """Prompts that grow out of one another, and so share a cache."""

    folder: str
    """Where the chat's state is saved."""
    recalls: bool = False
    """Prompts with recalled text have their own lane, since the next turn may not share it."""


class Splicing(msgspec.Struct, frozen=True):
    """Lets a prompt use keys and values that were computed in another place."""

    sources: frozenset[str]
    """Opaque names for all that the prompt is made from, such as its branch and its pins."""
    allowed: frozenset[str]
    """The names of all that may still reach a reply. Nothing else may leave a trace in it."""
    lines: Sequence[Line] = ()
    """The prompt's lines that may have been saved."""
    until: int = 0
    """Lines are spliced only before this token, at which the new message begins."""


class Generate(_Envelope, frozen=True):
    ids: list[int]
    sampling: Sampling | None
    """With None, the prompt is only read into the KV cache, and nothing is generated."""
    background: bool = False
    lane: CacheLane | None = None
    past: int = 0
    """How many tokens come before the user's new turn, which has the recall and the message."""
    splicing: Splicing | None = None

    def allows(self, sources: frozenset[str]) -> bool:
        """Whether the prompt may use keys and values that have traces of these sources."""
        return self.splicing is not None and sources <= self.splicing.allowed


class SaveLines(_Envelope, frozen=True):
    """Has the model read these lines when it is idle, and save their keys and values."""

    folder: str
    opening: list[int]
    """Each line is read after these tokens, which are the same for every chat."""
    lines: Sequence[Line]
    """The most important come first, since there may not be room for all."""


class Cancel(_Envelope, frozen=True):
    pass


class Text(_Envelope, frozen=True):
    text: str


class Started(_Envelope, frozen=True):
    """The model has begun the job. A background job starts again after giving way to a reply."""

    reused: int
    """How many of the prompt's tokens need no reading, as they are cached or are spliced in."""
    spliced: Runs = ()
    """The (start, end) of each spliced part, in characters of the prompt's text."""


class Done(_Envelope, frozen=True):
    ending: Literal["complete", "length"]
    tokens: int
    logits: tuple[float, ...] = ()


class Failed(_Envelope, frozen=True):
    reason: str


class Scoring(msgspec.Struct, frozen=True, tag=True):
    """Asks the embedder's process for the texts' vectors or, given a query, their rerank scores."""

    folder: str
    texts: list[str]
    query: str | None = None


class Reading(msgspec.Struct, frozen=True, tag=True):
    passage: Passage


class Relating(msgspec.Struct, frozen=True, tag=True):
    pairs: list[Pair]


Question = Scoring | Reading | Relating
Job = Generate | SaveLines
Request = Job | Cancel
Event = Started | Text | Done | Failed


def send(pipe: IO[bytes], line: Request | Event | Question) -> None:
    pipe.write(msgspec.json.encode(line) + b"\n")
    pipe.flush()
