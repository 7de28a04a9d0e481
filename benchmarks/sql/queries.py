"""Measures whether an early query reaches the prompt of a long chat. No chat model runs."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, pairwise
from statistics import mean

from benchmarks.data import Row, messages_of
from benchmarks.recall.contenders import OurMemory, title
from benchmarks.run import Run
from benchmarks.scratch import scratch_assistant
from benchmarks.sql.dialogues import BUDGET, SETS, on_different_databases, references_to
from benchmarks.table import Table
from ctxchat.app.chat.assistant import Assistant

REQUESTS = {
    "en": ('Show me the query that answered "{}" again.', "what was the sql for {}"),
    "zh": ("请再给我回答“{}”的那条查询。", "之前{}用的sql是什么"),
}


def measure(run: Run) -> Iterator[Table]:
    """Whether an early query is in the prompt, byte for byte, when it is asked for."""
    strategies, rows = run.chosen(["auto", "summary", "window"]), []
    with scratch_assistant(run.model) as assistant:
        for name, set_title in SETS.items():
            dialogues = run.sets.split(name, tune=run.tune)
            chats = list(islice(on_different_databases(dialogues), run.count(10, quick=2)))
            cells = []
            for strategy in strategies:
                kept = []
                for chat in chats:
                    kept += run.saved(
                        (strategy, chat), partial(are_kept, assistant, strategy, chat)
                    )
                cells.append(", ".join(f"{mean(way):.3f}" for way in zip(*kept, strict=True)))
            rows.append([f"{set_title}, {len(kept)} queries", *cells])
    yield Table(["Question quoted, given in part", *map(title, strategies)], rows)


def are_kept(assistant: Assistant, strategy: str, dialogues: Sequence[Row]) -> list[list[bool]]:
    """Return whether each query of the first three dialogues is kept, under each wording."""
    memory = OurMemory(assistant, messages_of(dialogues), {"strategy": strategy, "budget": BUDGET})
    kept = []
    for row in dialogues[:3]:
        for question, answer in pairwise(row["messages"]):
            if "sql" in answer:
                requests = references_to(question["content"], row["lang"], REQUESTS).values()
                kept.append([answer["sql"].strip() in memory.prompt(r).text for r in requests])
    return kept
