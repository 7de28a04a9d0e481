"""Runs the benchmarks that are named, and prints their tables. With no name, it lists them."""

import argparse
import inspect
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.run import DEFAULT_MODEL, ROOT, Run
from benchmarks.table import markdown, replace_tables

PAGE = ROOT / "docs" / "benchmarks.md"

# Each function takes a `Run`, and returns or yields `Table`s. The first line of its docstring is
# shown in the list.
BENCHMARKS = {
    "recall": "recall.evidence:measure",
    "changes": "recall.changes:measure",
    "answers": "recall.answers:measure",
    "constraints": "recall.answers:measure_constraints",
    "recall-time": "recall.timing:measure",
    "recall-picture": "recall.picture:draw",
    "pins": "pins.extraction:measure",
    "reader-speed": "pins.reader_speed:measure",
    "breaches": "pins.breaches:measure",
    "card-values": "cards.values:measure",
    "work": "cards.work:measure",
    "work-project": "cards.work:measure_project",
    "judge": "summaries.judge:measure",
    "queries": "sql.queries:measure",
    "mangling": "sql.mangling:measure",
    "equivalence": "sql.equivalence:measure",
    "watermarks": "sql.watermarks:measure",
    "repair": "sql.repair:measure",
    "graph": "graph.chains:measure",
    "graph-time": "graph.timing:measure",
    "secrets": "secrets.masking:measure",
    "secrets-in-chats": "secrets.masking:measure_real_chats",
    "faults": "robustness.kills:measure",
    "first-token": "speed.first_token:measure",
    "first-token-peers": "speed.first_token:measure_peers",
    "first-token-typed": "speed.first_token:measure_typed",
    "start-up": "speed.start_up:measure",
    "generation": "speed.generation:measure",
    "turn": "speed.turn:measure",
    "replay": "speed.replay:measure",
    "growth": "speed.growth:measure",
    "growth-replays": "speed.growth:measure_replays",
    "screen": "speed.screen:measure",
    "import": "speed.importing:measure",
    "resident-memory": "speed.resident_memory:measure",
    "llama-options": "speed.llama_options:measure",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME")
    add("--data", type=Path, help="the folder of data sets")
    add("--write", action="store_true", help="replace the tables in docs/benchmarks.md")
    add("--quick", action="store_true", help="take a small subset")
    add("--size", type=int, metavar="N", help="take this many chats, rows or rounds")
    add("--tune", action="store_true", help="take the rows that may be tuned on")
    add("--only", nargs="+", default=[], metavar="NAME", help="these strategies, peers or sets")
    add("--model", default=DEFAULT_MODEL)
    add("--show", action="store_true", help="print single results, such as each miss")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in BENCHMARKS]:
        parser.error(f"no benchmark is called {unknown[0]}; give no name to list them")
    if options.size is not None and options.size < 1:
        parser.error("--size must be 1 or more")
    is_usual = options.model == DEFAULT_MODEL and not (
        options.quick or options.size or options.tune
    )
    if options.write and not is_usual:
        parser.error("--write cannot be used with --quick, --size, --tune or --model")
    return options


def main() -> None:
    options = vars(parse_arguments())
    names, should_write = options.pop("names"), options.pop("write")
    if not names:
        for name, function in BENCHMARKS.items():
            summary = inspect.getdoc(resolve_name(f"benchmarks.{function}")).splitlines()[0]
            print(f"{name:19}{summary}")
    for name in names:
        measure = resolve_name(f"benchmarks.{BENCHMARKS[name]}")
        tables = "\n\n".join(map(markdown, measure(Run(name, **options))))
        print(f"## {name}\n\n{tables}\n", flush=True)
        if should_write and tables:
            replace_tables(PAGE, name, tables)


if __name__ == "__main__":
    main()
