"""Scores the pin extractor, and other methods beside it.

    python benchmarks/pins.py DATA             the product, on every row (seconds)
    python benchmarks/pins.py DATA --compare   four methods on a sample (about 15 minutes)

DATA holds `multiwoz`, `sgd`, `crosswoz`, `locomo`, `prefeval` and `pin_cases`, each with a
`dev.jsonl`. A comparison keeps each result in `--cache`, and resumes from there.
"""

import argparse
import hashlib
import json
import shelve
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import pin_methods
from pin_scores import (
    Extractor,
    Pairs,
    Row,
    failed_cases,
    rows_of,
    score_dialogues,
    score_preferences,
    typed,
)

from ctxchat.memory.pins.reading.reader import version

DIALOGUES = ("multiwoz", "sgd", "crosswoz")
NEW_CASES = Path(__file__).with_name("pin_cases.jsonl")


def unseen(rows: Sequence[Row]) -> Sequence[Row]:
    """Every fourth row. None of them was read while the rules were written."""
    return rows[3::4]


def report(title: str, extract: Extractor, data: dict[str, Sequence[Row]]) -> None:
    print(f"\n{title}")
    for name, rows in data.items():
        if name.endswith("cases"):
            failed = [case for case, _ in failed_cases(rows, extract)]
            print(f"  {name}: {len(rows) - len(failed)} of {len(rows)}", *failed[:8])
            continue
        scores = (score_preferences if name == "prefeval" else score_dialogues)(rows, extract)
        figures = (
            f"{figure} {n / total:.3f} ({n}/{total})" for figure, (n, total) in scores.items()
        )
        print(f"  {name}:", ", ".join(figures))


def compare(data: dict[str, Sequence[Row]], options: argparse.Namespace) -> None:
    sample = {name: unseen(data[name])[: options.dialogues] for name in DIALOGUES}
    sample |= {"prefeval": unseen(data["prefeval"])[:: 50 // options.dialogues or 1]}
    sample |= {name: data[name] for name in data if name.endswith("cases")}
    training = [row for name in DIALOGUES for row in data[name] if row not in unseen(data[name])]
    methods: dict[str, Callable[[], Extractor]] = {
        "few-shot JSON": lambda: pin_methods.few_shot_json(options.model),
        "tagger on the embedder": lambda: pin_methods.tagger(training),
        f"model choosing among the spans of grammar {version()}": lambda: (
            pin_methods.model_choosing(options.model)
        ),
        f"grammar {version()}": lambda: pin_methods.grammar,
    }
    options.cache.parent.mkdir(parents=True, exist_ok=True)
    with shelve.open(str(options.cache)) as done:
        for name, make in methods.items():
            timed = Timed(f"{options.model} {name}", cache(make), done)
            report(name, timed, sample)
            print(f"  {timed.seconds / timed.messages * 1000:.2f} ms a message")


class Timed:
    """An extractor whose results and times are remembered."""

    def __init__(self, name: str, make: Callable[[], Extractor], done: shelve.Shelf) -> None:
        self._name, self._make, self._done = name, make, done
        self.seconds, self.messages = 0.0, 0

    def __call__(self, rows: Sequence[Row]) -> Pairs:
        key = hashlib.sha256(json.dumps([self._name, rows]).encode()).hexdigest()
        if key not in self._done:
            extract, began = self._make(), time.perf_counter()
            self._done[key] = (extract(rows), time.perf_counter() - began)
            self._done.sync()
        pins, seconds = self._done[key]
        self.seconds += seconds
        self.messages += len(typed({"messages": rows}))
        return pins


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--compare", action="store_true")
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--dialogues", type=int, default=10, help="of each set, when comparing")
    parser.add_argument("--cache", type=Path, default=Path("build/pins"))
    options = parser.parse_args()
    names = (*DIALOGUES, "locomo", "prefeval", "pin_cases")
    data: dict[str, Sequence[Row]] = {n: rows_of(options.data / n / "dev.jsonl") for n in names}
    data["new cases"] = rows_of(NEW_CASES)
    if options.compare:
        compare(data, options)
    else:
        report("All rows", pin_methods.grammar, data)
        report("Unseen rows", pin_methods.grammar, {name: unseen(data[name]) for name in DIALOGUES})


if __name__ == "__main__":
    main()
