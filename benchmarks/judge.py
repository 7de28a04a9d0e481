"""Measures both error rates of the model as the judge of a summary.

    python benchmarks/judge.py DATA [--pairs 120] [--model smollm2-360m]

An intact summary is a dialogue's own sentences, told in the third person. A corrupted one is that
with one kind of harm, and with no other change. Each logit is kept in `--cache`, so a run resumes.
"""

import argparse
import itertools
import json
import random
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from contenders import scratch_assistant
from pin_scores import Row, rows_of

from ctxchat.app.chat.assistant import Summariser
from ctxchat.memory.core.digest import digest
from ctxchat.memory.core.messages import SPEAKERS
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.language.text import words
from ctxchat.memory.summaries.asker import Asker
from ctxchat.memory.summaries.extractive import Passage, transcript

MESSAGES = 8


def told(state: Row) -> str:
    """A summary in words of its own, from the dialogue's labels."""
    services = defaultdict(list)
    for slot, values in state.items():
        service, name = re.split(r"[-./]", slot, maxsplit=1)
        name = name.replace("_", " ").removeprefix("book ")
        services[re.sub(r"s?_\d+$", "", service).lower()].append(f"the {name} is {values[0]}")
    return " ".join(f"For the {name}, {' and '.join(facts)}." for name, facts in services.items())


def cases(rows: Sequence[Row]) -> Iterator[tuple[str, str, str, str]]:
    """Each as the source, its summary, the harm and the corrupted summary."""
    states = []
    for row in rows:
        messages = row["messages"][:MESSAGES]
        source = transcript([Passage(SPEAKERS[m["role"]], m["content"]) for m in messages])
        state = [m for m in messages if m["role"] == "user"][-1]["state"]
        state = {
            slot: values for slot, values in state.items() if values[0].lower() in source.lower()
        }
        if len({values[0] for values in state.values()}) > 1:
            states.append((source, state))
    harms = itertools.cycle(("another value", "values swapped", "negated", "another chat"))
    for (source, state), harm in zip(states, harms, strict=False):
        chance = random.Random(source)
        others = [
            other for _, other in states if set(words(told(other))) != set(words(told(state)))
        ]
        a, b = chance.choice(
            [p for p in itertools.permutations(state, 2) if state[p[0]] != state[p[1]]]
        )
        wrong = [o[a] for o in others if a in o and o[a][0].lower() not in source.lower()]
        changed = {
            "another value": state | {a: chance.choice(wrong or [["unknown"]])},
            "values swapped": state | {a: state[b], b: state[a]},
            "negated": state | {a: [f"not {state[a][0]}"]},
            "another chat": chance.choice(others),
        }
        yield source, told(state), harm, told(changed[harm])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pairs", type=int, default=120)
    parser.add_argument("--skip", type=int, default=40, help="the first ones were used for tuning")
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--cache", type=Path, default=Path("build/judge"))
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    sets = (list(cases(rows_of(options.data / name / "dev.jsonl"))) for name in ("multiwoz", "sgd"))
    mixed = [case for pair in zip(*sets, strict=False) for case in pair]
    passed = defaultdict(list)
    with scratch_assistant(options.model) as assistant:
        generator = Summariser(assistant.engine, UNWATCHED)
        for source, intact, harm, corrupted in mixed[options.skip :][: options.pairs]:
            judge = Asker(generator, assistant.memory.tokenizer, Settings(), source)
            kept = options.cache / f"{digest(source, corrupted, options.model)}.json"
            if not kept.exists():
                kept.write_text(json.dumps([judge.agrees(text) for text in (intact, corrupted)]))
            for kind, agrees in zip(("intact", harm), json.loads(kept.read_text()), strict=True):
                passed[kind].append(agrees)
    good = passed.pop("intact")
    print(f"intact, refused: {1 - statistics.mean(good):.3f} of {len(good)}")
    for harm, found in {"corrupted": [*itertools.chain(*passed.values())], **passed}.items():
        print(f"{harm}, passed: {statistics.mean(found):.3f} of {len(found)}")


if __name__ == "__main__":
    main()
