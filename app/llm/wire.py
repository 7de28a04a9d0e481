"""What the app and the model process say to each other, as one line of JSON each."""

from typing import IO, Annotated, Literal

import msgspec
from msgspec import Meta


class Runtime(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How llama.cpp runs. `benchmarks/tuning.py` measures the defaults."""

    threads: Annotated[int, Meta(ge=1, le=512)] | None = None
    """Unset means one for each physical core, and at least two where there are two CPUs."""
    gpu_layers: int = -1
    batch: Annotated[int, Meta(ge=32, le=4096)] = 512
    flash_attention: bool | None = None
    """Unset means on with a GPU. On a CPU it reads faster but writes slower."""


class Sampling(msgspec.Struct, frozen=True):
    max_tokens: int
    temperature: float
    top_p: float
    repeat_penalty: float
    seed: int | None


class _Line(msgspec.Struct, frozen=True, tag=True):
    job: int


class Generate(_Line, frozen=True):
    ids: list[int]
    sampling: Sampling
    background: bool


class Cancel(_Line, frozen=True):
    pass


class Text(_Line, frozen=True):
    text: str


class Started(_Line, frozen=True):
    """The job has the model. A background job starts again after giving way to a reply."""

    reused: int


class Done(_Line, frozen=True):
    ending: Literal["complete", "length"]
    tokens: int


class Failed(_Line, frozen=True):
    reason: str


Request = Generate | Cancel
Event = Started | Text | Done | Failed


def send(pipe: IO[bytes], line: Request | Event) -> None:
    pipe.write(msgspec.json.encode(line) + b"\n")
    pipe.flush()
