"""What a benchmark is given: the command's options, and a way to resume."""

import hashlib
import pickle
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import TypeVar

from benchmarks.data import Data

T = TypeVar("T")

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "build" / "benchmarks"
ALL_CODE = ("app", "memory", "benchmarks")
DEFAULT_MODEL = "smollm2-360m"


@dataclass(frozen=True)
class Run:
    name: str
    data: Path | None = None
    model: str = DEFAULT_MODEL
    quick: bool = False
    size: int | None = None
    tune: bool = False
    only: Sequence[str] = ()
    show: bool = False

    @property
    def sets(self) -> Data:
        if self.data is None:
            raise SystemExit(f"{self.name} needs --data, the folder of data sets.")
        return Data(self.data)

    def count(self, usual: int, quick: int) -> int:
        """Return how many chats, rows or rounds to take."""
        return self.size or (quick if self.quick else usual)

    def subset(self, items: Sequence[T], quick: int, usual_step: int = 1) -> Sequence[T]:
        """Return the items to measure. `--quick` and `--size` take a fixed random sample."""
        if not (self.quick or self.size):
            return items[::usual_step]
        return random.Random(0).sample(items, min(self.size or quick, len(items)))

    def chosen(self, usual: Iterable[str]) -> list[str]:
        """Return the strategies, peers or sets that `--only` names, or else the usual ones."""
        return list(self.only or usual)

    def detail(self, text: str) -> None:
        if self.show:
            print(text, flush=True)

    def saved(
        self, key: object, compute: Callable[[], T], depends_on: tuple[str, ...] = ALL_CODE
    ) -> T:
        """Return the result of `compute`, from an earlier run if there was one just like this.

        The `repr` of `key` must hold every input. The model, the installed packages and the files
        in the folders `depends_on` are added to it here.
        """
        inputs = repr((key, self.model, _fingerprint(depends_on)))
        file = RESULTS / self.name / hashlib.sha256(inputs.encode()).hexdigest()
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            unfinished = file.with_suffix(".part")
            unfinished.write_bytes(pickle.dumps(compute()))
            unfinished.replace(file)
        return pickle.loads(file.read_bytes())


@cache
def _fingerprint(folders: tuple[str, ...]) -> str:
    packages = sorted(f"{package.name} {package.version}" for package in distributions())
    digest = hashlib.sha256(repr(packages).encode())
    for file in sorted(file for folder in folders for file in (ROOT / folder).rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            digest.update(file.read_bytes())
    return digest.hexdigest()
