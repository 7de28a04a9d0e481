"""Measures what is recalled of work that lasts weeks. No chat model runs.

A file in `scenarios/` is a ctxchat scenario, with `chat:` to start another chat, and then labels.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from statistics import mean

from benchmarks.data import Row, squeeze
from benchmarks.run import Run
from benchmarks.scratch import scratch_assistant, store_chat
from benchmarks.table import Table, count_of
from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.compare.script import Entry, read_entries
from ctxchat.memory.core.messages import SPEAKERS, Message
from ctxchat.memory.core.prompt import Prompt
from ctxchat.memory.strategies import build_prompt

SCENARIOS = Path(__file__).with_name("scenarios")
LABELS = ("ask", "open", "done", "question", "current", "stale", "secret")
CARD_BLOCKS = ("working", "task", "archive", "actions", "stage")

SHARE, SHARE_AND_TOTAL, COUNT = "{share:.3f}", "{share:.3f} of {total}", "{count}"
# Each figure's title in the table, and the form of its cells. `--show` prints the other figures.
FIGURES = {
    "open sent": ("Open actions in the prompt", SHARE_AND_TOTAL),
    "open listed": ("In the list of actions itself", SHARE),
    "ended listed": ("Ended actions in that list", SHARE),
    "firm is open": ("Firm actions that match a task labelled as open", SHARE),
    "current sent": ("Current values in the prompt, when asked for", SHARE),
    "stale in a card": ("Superseded values in any card", SHARE_AND_TOTAL),
    "secret sent": ("Secrets in a prompt", COUNT),
}

Check = tuple[str, bool, str]
"""A figure, its outcome, and the text that was looked for."""


def measure(run: Run, *, as_project: bool = False) -> Iterator[Table]:
    """Open actions and current values after weeks of work in one chat."""
    folders = ["tune"] if run.tune else ["report", "indirect"]
    sets = {f: run.subset(sorted((SCENARIOS / f).glob("*.txt")), quick=3) for f in folders}
    with scratch_assistant(run.model) as assistant:
        for strategy in run.chosen(["tiered"]):
            columns = [outcomes(run, assistant, f, strategy, as_project) for f in sets.values()]
            rows = [
                [title, *(cell(form, column[figure]) for column in columns)]
                for figure, (title, form) in FIGURES.items()
            ]
            titles = [f"`{folder}`, {len(files)} scenarios" for folder, files in sets.items()]
            yield Table([f"`{strategy}`", *titles], [row for row in rows if any(row[1:])])


def measure_project(run: Run) -> Iterator[Table]:
    """Open actions and current values after weeks of work in several chats of a project."""
    return measure(run, as_project=True)


def cell(form: str, found: Sequence[bool]) -> str:
    return form.format(share=mean(found), total=len(found), count=count_of(found)) if found else ""


def outcomes(
    run: Run, assistant: Assistant, files: Sequence[Path], strategy: str, as_project: bool
) -> dict[str, list[bool]]:
    by_figure = defaultdict(list)
    for file in files:
        inputs = (file.read_text("utf-8"), strategy, as_project)
        for figure, outcome, text in run.saved(inputs, partial(check_scenario, assistant, *inputs)):
            by_figure[figure].append(outcome)
            is_unwanted = figure.startswith(("ended", "stale", "secret"))
            if outcome == is_unwanted:
                run.detail(f"{file.stem}, {figure} is {outcome}: {text}")
    for figure in sorted(by_figure.keys() - FIGURES):
        run.detail(f"{figure}: {count_of(by_figure[figure])}")
    return by_figure


def store_scenario(
    assistant: Assistant, entries: Sequence[Entry], strategy: str, as_project: bool
) -> tuple[str, date]:
    """Store the scenario as one chat or as a project, and return its last chat and last day."""
    chats: list[list[Row]] = [[]]
    for entry in entries:
        if entry.name == "date":
            day = entry.text
        elif entry.name == "chat" and as_project and chats[-1]:
            chats.append([])
        elif entry.name in SPEAKERS:
            message = {"role": entry.name, "content": entry.text, "created_at": f"{day}T12:00"}
            chats[-1].append(message)
    settings = {"strategy": strategy, "budget": 1024}
    ids = [store_chat(assistant.workspace, messages, settings) for messages in chats]
    if as_project:
        for chat in ids:
            assistant.workspace.set_project(chat, ids[0])
    assistant.digest(ids[-1])
    return ids[-1], date.fromisoformat(day)


def is_sent(text: str, *prompts: Prompt, kinds: Sequence[str] = ()) -> bool:
    """Return whether the text is in a block of these kinds, or in any but the new message."""
    return any(
        squeeze(text) in squeeze(prompt.text[block.start : block.end])
        for prompt in prompts
        for block in prompt.blocks
        if (block.kind in kinds if kinds else block.kind != "message")
    )


def check_scenario(
    assistant: Assistant, scenario: str, strategy: str, as_project: bool
) -> list[Check]:
    """Ask the scenario's questions on the day after its last, and check each of its labels."""
    entries = read_entries(scenario, ("title", "chat", "date", *SPEAKERS, *LABELS))
    labels = {label: [e.text for e in entries if e.name == label] for label in LABELS}
    chat, day = store_scenario(assistant, entries, strategy, as_project)
    next_day = Message(2**62, None, 0, "user", "", "complete", f"{day + timedelta(1)}T12:00")
    prompts = {
        text: build_prompt(replace(assistant.view(chat, text), replayed=next_day))
        for text in (*labels["ask"], *labels["question"])
    }
    checks: list[Check] = []

    def check(figure: str, texts: Sequence[str], *among: Prompt, kinds: Sequence[str] = ()) -> None:
        checks.extend((figure, is_sent(text, *among, kinds=kinds), text) for text in texts)

    for request in labels["ask"]:
        check("open sent", labels["open"], prompts[request])
        if strategy in ("tiered", "auto"):
            check("open listed", labels["open"], prompts[request], kinds=["actions"])
            check("ended listed", labels["done"], prompts[request], kinds=["actions"])
    for entry in entries:
        if entry.name == "question":
            last_prompt = prompts[entry.text]
        elif entry.name in ("current", "stale"):
            check(f"{entry.name} sent", [entry.text], last_prompt)
    check("secret sent", labels["secret"], *prompts.values())
    if strategy == "tiered":
        check("stale in a card", labels["stale"], *prompts.values(), kinds=CARD_BLOCKS)
        check("secret in a card", labels["secret"], *prompts.values(), kinds=CARD_BLOCKS)
        for action in assistant.view(chat).cards.open_actions:
            if action.is_firm:
                is_open = any(squeeze(text) in squeeze(action.text) for text in labels["open"])
                checks.append(("firm is open", is_open, action.text))
    return checks
