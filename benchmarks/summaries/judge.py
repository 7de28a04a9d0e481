"""Measures both error rates of the model as the judge of a summary.

An intact summary is made from a dialogue's labels. A corrupted one differs from it by one harm.
"""

import itertools
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from benchmarks.data import Row
from benchmarks.run import Run
from benchmarks.scratch import scratch_assistant
from benchmarks.table import Table
from ctxchat.app.chat.assistant import Assistant, Summariser
from ctxchat.memory.core.messages import SPEAKERS
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.language.text import words
from ctxchat.memory.summaries.asker import Asker
from ctxchat.memory.summaries.extractive import transcript
from ctxchat.memory.summaries.points import SpeakerText

MESSAGES = 8
TUNING_PAIRS = 40
HARMS = ("another value", "values swapped", "negated", "another chat's")


def measure(run: Run) -> Iterator[Table]:
    """How often the model refuses a sound summary, or passes a corrupted one."""
    sets = (list(cases(run.sets.rows(name))) for name in ("multiwoz", "sgd"))
    mixed = [case for pair in zip(*sets, strict=False) for case in pair]
    pairs = mixed[:TUNING_PAIRS] if run.tune else mixed[TUNING_PAIRS:]
    refused, passed = [], defaultdict(list)
    with scratch_assistant(run.model) as assistant:
        for source, intact, harm, corrupted in pairs[: run.count(100, quick=8)]:
            texts = (source, intact, corrupted)
            intact_passes, corrupted_passes = run.saved(texts, partial(verdicts, assistant, *texts))
            refused.append(not intact_passes)
            passed[harm].append(corrupted_passes)
    harms = [harm for harm in HARMS if harm in passed]
    all_passed = [verdict for harm in harms for verdict in passed[harm]]
    rows = [
        ["Intact, but refused", f"{percentage(refused)} of {len(refused)}"],
        ["Corrupted, but passed", f"{percentage(all_passed)} of {len(all_passed)}"],
        [f"Of those: {'; '.join(harms)}", "; ".join(percentage(passed[harm]) for harm in harms)],
    ]
    yield Table(["Summary", "Wrong verdicts"], rows)


def verdicts(assistant: Assistant, source: str, *summaries: str) -> list[bool]:
    summariser = Summariser(assistant.engine, UNWATCHED)
    judge = Asker(summariser, assistant.memory.tokenizer, Settings(), source)
    return [judge.agrees(summary) for summary in summaries]


def percentage(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes) / len(outcomes):.0%}"


def summary_of(state: Row) -> str:
    """Return a summary that is written from the dialogue's labels, not from its sentences."""
    services = defaultdict(list)
    for slot, values in state.items():
        service, name = re.split(r"[-./]", slot, maxsplit=1)
        name = name.replace("_", " ").removeprefix("book ")
        services[re.sub(r"s?_\d+$", "", service).lower()].append(f"the {name} is {values[0]}")
    return " ".join(f"For the {name}, {' and '.join(facts)}." for name, facts in services.items())


def cases(rows: Sequence[Row]) -> Iterator[tuple[str, str, str, str]]:
    """Yield a transcript, its summary, a harm, and the summary with that harm."""
    states = []
    for row in rows:
        messages = row["messages"][:MESSAGES]
        source = transcript([SpeakerText(SPEAKERS[m["role"]], m["content"]) for m in messages])
        state = [m for m in messages if m["role"] == "user"][-1]["state"]
        state = {
            slot: values for slot, values in state.items() if values[0].lower() in source.lower()
        }
        if len({values[0] for values in state.values()}) > 1:
            states.append((source, state))
    for (source, state), harm in zip(states, itertools.cycle(HARMS), strict=False):
        rng = random.Random(source)
        others = [
            other
            for _, other in states
            if set(words(summary_of(other))) != set(words(summary_of(state)))
        ]
        a, b = rng.choice(
            [p for p in itertools.permutations(state, 2) if state[p[0]] != state[p[1]]]
        )
        wrong = [o[a] for o in others if a in o and o[a][0].lower() not in source.lower()]
        changed = {
            "another value": state | {a: rng.choice(wrong or [["unknown"]])},
            "values swapped": state | {a: state[b], b: state[a]},
            "negated": state | {a: [f"not {state[a][0]}"]},
            "another chat's": rng.choice(others),
        }
        yield source, summary_of(state), harm, summary_of(changed[harm])
