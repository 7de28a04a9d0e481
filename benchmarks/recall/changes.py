"""Asks about facts that were changed, long after the change. No chat model runs."""

from collections.abc import Iterator
from functools import partial

from benchmarks.data import Row, squeeze
from benchmarks.recall.contenders import contender, title
from benchmarks.run import Run
from benchmarks.scratch import kept_assistant
from benchmarks.table import Table, share_of
from ctxchat.app.chat.assistant import Assistant

BUDGET, UNRELATED_MESSAGES = 1024, 60
FIGURES = CURRENT, UNMARKED, ONLY_OLD = (
    "The current value is sent",
    "An old value is sent unmarked",
    "Only the old value is sent",
)


def measure(run: Run) -> Iterator[Table]:
    """Which of a changed fact's values reach the prompt, when the fact is asked about."""
    names, columns = run.chosen(["auto"]), []
    with kept_assistant(run.model) as assistant:
        for name in names:
            outcomes = [
                outcome
                for chat in run.sets.split("plans", tune=run.tune)
                for outcome in run.saved((name, chat), partial(ask, run, assistant, name, chat))
            ]
            columns.append(
                [share_of([own[f] for own in outcomes if f in own], digits=2) for f in FIGURES]
            )
    yield Table(["", *map(title, names)], list(zip(FIGURES, *columns, strict=True)))


def ask(run: Run, assistant: Assistant, name: str, chat: Row) -> list[dict[str, bool]]:
    unrelated = run.sets.locomo()[0]["messages"][:UNRELATED_MESSAGES]
    messages = [{"role": m["role"], "content": m["content"]} for m in chat["messages"] + unrelated]
    memory, outcomes = contender(name, assistant, messages, budget=BUDGET), []
    for fact in chat["facts"]:
        text = memory.prompt(fact["ask"]).text
        now, old = squeeze(fact["now"] or ""), [squeeze(value) for value in fact["was"]]
        outcome = {CURRENT: now in squeeze(text)} if now else {}
        if old:
            unmarked = [
                line
                for line in text.split("\n")
                if any(value in squeeze(line) for value in old)
                and not ((now and now in squeeze(line)) or "outdated" in line)
            ]
            outcome[UNMARKED] = bool(unmarked)
            outcome[ONLY_OLD] = bool(unmarked) and bool(now) and not outcome[CURRENT]
            for line in unmarked:
                run.detail(f"{fact['ask']} {fact['was']} is now {fact['now']}, but: {line}")
        if not outcome.get(CURRENT, True):
            run.detail(f"{fact['ask']} lacks {fact['now']}")
        outcomes.append(outcome)
    return outcomes
