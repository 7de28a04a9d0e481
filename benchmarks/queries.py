"""Measures whether an early query reaches the prompt of a long chat. No chat model runs.

    python benchmarks/queries.py DATA [NAME...]        query kept, for each way of asking
    python benchmarks/queries.py DATA auto --chats 2   a subset, for tuning
    python benchmarks/queries.py DATA --mangle         prompts under a summariser that does harm

Each chat's result is kept in `--cache`, so a run resumes. Delete that after changing the code.
"""

import argparse
import itertools
import json
import random
import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from contenders import Ours, scratch_assistant
from pin_scores import Row, rows_of

from ctxchat.app.chat.assistant import Assistant
from ctxchat.memory.language.text import STOP_WORDS

SETS, BUDGET = ("sparc", "cosql", "chase"), 1024
DIALOGUES, EARLY = 12, 3
"""A chat joins so many dialogues, and is asked about each question of its first few."""
ASKING = {
    "en": ('Show me the query that answered "{}" again.', "what was the sql for {}"),
    "zh": ("请再给我回答“{}”的那条查询。", "之前{}用的sql是什么"),
}


def joined(rows: list[Row]) -> Iterator[list[Row]]:
    """Dialogues about different databases."""
    chance, by_database = random.Random(0), defaultdict(list)
    for row in rows:
        by_database[row["db"]].append(row)
    while True:
        names = chance.sample(sorted(by_database), min(DIALOGUES, len(by_database)))
        yield [chance.choice(by_database[name]) for name in names]


def wordings(question: str, language: str, forms: Row = ASKING) -> dict[str, str]:
    """Quoted, and in part: without its small words and a third of the others."""
    quoted, loose = forms[language]
    bare, chance = question.lower().rstrip("?？.。 "), random.Random(question)
    if language == "zh":
        parts = [bare[at : at + 3] for at in range(0, len(bare), 3)]
    else:
        parts = [f"{word} " for word in bare.split() if word not in STOP_WORDS]
    lost = chance.sample(range(len(parts)), len(parts) // 3)
    some = "".join(part for index, part in enumerate(parts) if index not in lost)
    return {"quoted": quoted.format(question), "in part": loose.format(some.strip())}


def kept(name: str, assistant: Assistant, dialogues: list[Row]) -> dict[str, list[bool]]:
    messages = [message for row in dialogues for message in row["messages"]]
    memory = Ours(assistant, messages, {"strategy": name, "budget": BUDGET})
    found = defaultdict(list)
    for row in dialogues[:EARLY]:
        for question, answer in itertools.pairwise(row["messages"]):
            if "sql" in answer:
                for way, text in wordings(question["content"], row["lang"]).items():
                    found[way].append(answer["sql"].strip() in memory.prompt(text).text)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=["auto", "summary", "window"])
    parser.add_argument("--chats", type=int, default=15)
    parser.add_argument("--mangle", action="store_true")
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--cache", type=Path, default=Path("build/queries"))
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    with scratch_assistant(options.model) as assistant:
        for data in SETS:
            rows = rows_of(options.data / data / "dev.jsonl")
            chats = list(itertools.islice(joined(rows), options.chats))
            if options.mangle:
                from mangling import mangle

                print(f"{data}: {mangle(assistant, chats)}", flush=True)
                continue
            for name in options.names:
                results = defaultdict(list)
                for number, dialogues in enumerate(chats):
                    file = options.cache / f"{name}-{data}-{number}.json"
                    if not file.exists():
                        file.write_text(json.dumps(kept(name, assistant, dialogues)))
                    for way, found in json.loads(file.read_text()).items():
                        results[way] += found
                shares = (
                    f"{way} {statistics.mean(f):.3f} of {len(f)}" for way, f in results.items()
                )
                print(f"{data}, {name}: {', '.join(shares)}", flush=True)


if __name__ == "__main__":
    main()
