"""What the app and its model processes say to each other, as one line of JSON each."""

from typing import IO, Annotated, Literal

import msgspec
from msgspec import Meta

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
    """The most that saved caches may take on disk, and one of them in memory."""


class Sampling(msgspec.Struct, frozen=True):
    max_tokens: int
    temperature: float
    top_p: float
    repeat_penalty: float
    seed: int | None
    logit_words: tuple[str, ...] = ()
    """Words whose logits are wanted, in place of a reply."""


class _Line(msgspec.Struct, frozen=True, tag=True):
    job: int


class CacheLane(msgspec.Struct, frozen=True):
    """Prompts that grow out of one another, and so share a cache."""

    folder: str
    """Where the chat's state is saved."""
    recalls: bool = False
    """Prompts with recalled text have their own lane, since the next turn may not share it."""


class Generate(_Line, frozen=True):
    ids: list[int]
    sampling: Sampling | None
    """With None, the prompt is only read into the KV cache, and nothing is generated."""
    background: bool = False
    lane: CacheLane | None = None


class Cancel(_Line, frozen=True):
    pass


class Text(_Line, frozen=True):
    text: str


class Started(_Line, frozen=True):
    """The model has begun the job. A background job starts again after giving way to a reply."""

    reused: int
    """How many of the prompt's tokens were in the KV cache already."""


class Read(_Line, frozen=True):
    """How much of a prompt that is read ahead is in the cache so far."""

    tokens: int


class Done(_Line, frozen=True):
    ending: Literal["complete", "length"]
    tokens: int
    logits: tuple[float, ...] = ()


class Failed(_Line, frozen=True):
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
Request = Generate | Cancel
Event = Started | Read | Text | Done | Failed


def send(pipe: IO[bytes], line: Request | Event | Question) -> None:
    pipe.write(msgspec.json.encode(line) + b"\n")
    pipe.flush()
