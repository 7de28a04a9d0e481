"""Measures how often a reply is flagged for breaking a pin.

`replies.jsonl` has model-written, model-labelled replies, many of them near misses. The public
dialogues have no such labels, so `--show` prints each flag on them to be read.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.data import read_rows
from benchmarks.run import Run
from benchmarks.scratch import scratch_assistant, store_chat
from benchmarks.table import Table, count_of
from ctxchat.app.chat.workspace import Workspace
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.facts.pins.breaches import find_breaches

# These rules have nothing to do with the dialogues, so they give more room for a false alarm.
UNRELATED_RULES = (
    "Our budget is $5,000. I'm allergic to peanuts. Never suggest night buses. 我对花生过敏。"
)


def measure(run: Run) -> Iterator[Table]:
    """How often a reply is flagged for breaking a pin, rightly and wrongly."""
    flagged = {True: [], False: []}
    with scratch_assistant("smollm2-135m") as assistant:
        for row in run.subset(read_rows(Path(__file__).with_name("replies.jsonl")), quick=20):
            pins = pins_from(assistant.workspace, row["said"])
            is_flagged = bool(find_breaches(row["reply"], pins))
            flagged[row["breaks"]].append(is_flagged)
            if is_flagged != row["breaks"]:
                run.detail(f"{'false alarm' if is_flagged else 'missed'}: {row['reply']}")
        in_dialogues = count_of(list(flags_in_dialogues(run, assistant.workspace)))
    rows = [
        ["The assistant's in dialogues, against their pins and four unrelated ones", in_dialogues],
        ["Written near misses that break nothing", count_of(flagged[False])],
        ["Written replies that break a pin", count_of(flagged[True])],
    ]
    yield Table(["Replies", "Flagged"], rows)


def pins_from(workspace: Workspace, text: str) -> Sequence[Pin]:
    return workspace.dictionary(store_chat(workspace, [{"role": "user", "content": text}])).pins


def flags_in_dialogues(run: Run, workspace: Workspace) -> Iterator[bool]:
    """Yield, for each of the assistant's replies, whether it is flagged."""
    unrelated = pins_from(workspace, UNRELATED_RULES)
    for name in run.chosen(["multiwoz", "sgd", "crosswoz"]):
        for row in run.sets.rows(name)[: run.count(40, quick=5)]:
            history = workspace.history(chat := store_chat(workspace, row["messages"]))
            for message in history:
                if message.role == "assistant":
                    pins = workspace.pins.dictionary(chat, history[: message.position]).pins
                    breaches = find_breaches(message.text, [*unrelated, *pins])
                    for breach in breaches:
                        run.detail(f"{row['id']} #{message.position}: {breach}")
                    yield bool(breaches)
