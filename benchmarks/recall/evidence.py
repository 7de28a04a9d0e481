"""Measures how much of the evidence for a question reaches the prompt. No chat model runs."""

import statistics
from collections.abc import Iterator, Sequence
from functools import partial

from benchmarks.data import Row, squeeze
from benchmarks.recall.contenders import CONTENDERS, contender, title
from benchmarks.run import Run
from benchmarks.scratch import scratch_assistant
from benchmarks.table import Table
from ctxchat.app.chat.assistant import Assistant


def measure(run: Run) -> Iterator[Table]:
    """Evidence recall on LoCoMo at three budgets, for our strategies and the peers."""
    names, rows = run.chosen(CONTENDERS), []
    with scratch_assistant(run.model) as assistant:
        for budget in (2048,) if run.quick else (1024, 2048, 4096):
            recalls = [evidence_recall(run, assistant, name, budget) for name in names]
            rows.append([budget, *(f"{recall:.3f}" for recall in recalls)])
    yield Table(["Budget", *map(title, names)], rows)


def evidence_recall(run: Run, assistant: Assistant, name: str, budget: int) -> float:
    shares = []
    for chat in run.sets.locomo()[: run.count(5, quick=2)]:
        questions = run.subset(chat["questions"], quick=40)
        inputs = (name, budget, chat["messages"], questions)
        shares += run.saved(inputs, partial(shares_in_prompt, assistant, *inputs))
    return statistics.mean(shares)


def shares_in_prompt(
    assistant: Assistant, name: str, budget: int, messages: Sequence[Row], questions: Sequence[Row]
) -> list[float]:
    """Return, for each question, the share of its evidence messages that the prompt has."""
    memory, shares = contender(name, assistant, messages, budget=budget), []
    for question in questions:
        prompt = squeeze(memory.prompt(question["question"]).text)
        evidence = [squeeze(messages[index]["content"]) for index in question["evidence"]]
        shares.append(statistics.mean(text in prompt for text in evidence))
    return shares
