"""Scores the pins, as `docs/benchmarks.md` defines the figures.

    python benchmarks/pins.py DATA                   the rows that are kept for reporting
    python benchmarks/pins.py DATA --tune wild plans the rows for tuning, of these sets

What the models answer is kept in `--cache`, so a second run takes seconds.
"""

import argparse
import shelve
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

import pin_scores
from pin_scores import Row, rows_of

from ctxchat.memory.core.digest import digest
from ctxchat.memory.core.downloads import embedder_download
from ctxchat.memory.core.estimate import EstimatingTokenizer
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.extractors import Extractors
from ctxchat.memory.facts.reader.labels import Relation
from ctxchat.memory.facts.reader.learned import LearnedReader
from ctxchat.memory.facts.reader.readings import reader_version
from ctxchat.memory.facts.reader.statement import Pair, Passage, Statement
from ctxchat.memory.store.chats import Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log
from ctxchat.memory.strategies import build_prompt
from ctxchat.memory.view import Memory, View

SCORERS = {
    "wild": pin_scores.score_real_chats,
    "plans": pin_scores.score_changes,
    "memorycode": pin_scores.score_changes,
    "multiwoz": pin_scores.score_dialogues,
    "sgd": pin_scores.score_dialogues,
    "crosswoz": pin_scores.score_dialogues,
    "prefeval": pin_scores.score_preferences,
}
CASES = ("memory_cases", "pin_cases")
CASE_BUDGET = 512
FILLER = ("How are clouds formed?", "Water vapour cools as it rises, and condenses into droplets.")

Check = Callable[[], None]


class RememberingReader:
    def __init__(self, answers: shelve.Shelf) -> None:
        self._reader, self._answers = LearnedReader(embedder_download()), answers

    def read(self, passage: Passage, check: Check) -> list[Statement]:
        key = digest(reader_version(), passage)
        if key not in self._answers:
            self._answers[key] = self._reader.read(passage, check)
        return self._answers[key]

    def relate(self, pairs: Sequence[Pair], check: Check) -> list[Relation]:
        keys = [digest(reader_version(), pair) for pair in pairs]
        for key, pair in zip(keys, pairs, strict=True):
            if key not in self._answers:
                self._answers[key] = self._reader.relate([pair], check)[0]
        return [self._answers[key] for key in keys]


class Product:
    def __init__(self, db: Database, reader: RememberingReader) -> None:
        self._db = db
        self._memory = Memory(
            db, EstimatingTokenizer(), lambda _: None, Extractors(db, lambda: reader)
        )

    def pins(self, messages: Sequence[Row]) -> Sequence[Pin]:
        return self._view(messages).dictionary.pins

    def prompt(self, case: Row) -> str:
        filler = islice(
            cycle(zip(("user", "assistant"), FILLER, strict=True)), case.get("filler", 0)
        )
        messages = [*case["messages"], *({"role": role, "content": text} for role, text in filler)]
        return build_prompt(self._view(messages, case["ask"])).text

    def _view(self, messages: Sequence[Row], asked: str = "") -> View:
        log, history = Log(self._db), []
        with self._db.write(derived=True):
            chat = Chats(self._db).create().id
            for row in messages:
                parent, time = history[-1] if history else None, row.get("created_at")
                history.append(
                    log.append(chat, parent, row["role"], row["content"], created_at=time)
                )
        return self._memory.view(chat, history, Settings(budget=CASE_BUDGET), asked)


def rows_for(folder: Path, *, is_tuning: bool) -> list[Row]:
    """Of a set with no test file, half of the rows are for tuning and half for reporting."""
    if (folder / "test.jsonl").exists():
        return rows_of(folder / ("dev.jsonl" if is_tuning else "test.jsonl"))
    rows = rows_of(folder / "dev.jsonl")
    if folder.name == "plans":
        return rows[: len(rows) // 2] if is_tuning else rows[len(rows) // 2 :]
    return rows[0::2] if is_tuning else rows[1::2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=[*SCORERS, *CASES])
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--most", type=int, help="rows of each set")
    parser.add_argument("--cache", type=Path, default=Path("build/pins"))
    options = parser.parse_intermixed_args()
    options.cache.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Database(Path(folder, "chats.db"))) as db,
        shelve.open(str(options.cache)) as answers,
    ):
        product = Product(db, RememberingReader(answers))
        for name in options.sets:
            if name in CASES:
                cases = rows_of(options.data / name / "dev.jsonl")
                failed = dict(pin_scores.failed_cases(cases, product.pins, product.prompt))
                print(f"{name}: {len(cases) - len(failed)} of {len(cases)}")
                print("".join(f"  {case}: {pins}\n" for case, pins in failed.items()), end="")
                continue
            rows = rows_for(options.data / name, is_tuning=options.tune)[: options.most]
            scores = SCORERS[name](rows, product.pins)
            figures = (
                f"{n} {sum(c) / len(c):.2f} ({sum(c)}/{len(c)})" for n, c in scores.items() if c
            )
            print(f"{name}:", ", ".join(figures), flush=True)


if __name__ == "__main__":
    main()
