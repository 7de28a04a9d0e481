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


def measure_sentences(run: Run) -> Iterator[Table]:
    """The share of LongMemEval's key sentences in the prompt, for `auto` and the peers."""
    names, cells = run.chosen(["auto", "langchain", "llamaindex-tuned"]), []
    chats = run.sets.longmemeval()[: run.count(5, quick=1)]
    with scratch_assistant(run.model) as assistant:
        for name in names:
            shares = []
            for chat in chats:
                questions = [(q["question"], q["sentences"]) for q in chat["questions"]]
                inputs = (name, 2048, chat["messages"], [q for q in questions if q[1]])
                shares += run.saved(inputs, partial(shares_in_prompt, assistant, *inputs))
            cells.append(f"{statistics.mean(shares):.3f}")
    yield Table(["", *map(title, names)], [[f"{len(shares)} questions", *cells]])


def evidence_recall(run: Run, assistant: Assistant, name: str, budget: int) -> float:
    shares = []
    for chat in run.sets.locomo()[: run.count(5, quick=2)]:
        questions = [
            (row["question"], [chat["messages"][index]["content"] for index in row["evidence"]])
            for row in run.subset(chat["questions"], quick=40)
        ]
        inputs = (name, budget, chat["messages"], questions)
        shares += run.saved(inputs, partial(shares_in_prompt, assistant, *inputs))
    return statistics.mean(shares)


def shares_in_prompt(
    assistant: Assistant,
    name: str,
    budget: int,
    messages: Sequence[Row],
    questions: Sequence[tuple[str, Sequence[str]]],
) -> list[float]:
    """Return, for each question with its texts of evidence, the share that the prompt has."""
    memory, shares = contender(name, assistant, messages, budget=budget), []
    for question, evidence in questions:
        prompt = squeeze(memory.prompt(question).text)
        shares.append(statistics.mean(squeeze(text) in prompt for text in evidence))
    return shares
