"""Measures how much of the evidence for a question reaches the prompt. No chat model runs."""

from collections.abc import Iterator
from functools import partial
from statistics import mean, median
from typing import Any, NamedTuple

from benchmarks.data import squeeze
from benchmarks.recall.cases import SETS, Case
from benchmarks.recall.contenders import contender, title
from benchmarks.run import Run
from benchmarks.scratch import kept_assistant
from benchmarks.table import Table, count_of
from ctxchat.app.chat.assistant import Assistant


class Sent(NamedTuple):
    share: float
    """The share of the question's evidence that is in the prompt, word for word."""
    recalled_tokens: int


def measure(run: Run) -> Iterator[Table]:
    """The share of the evidence that is sent, and the tokens recalled for it."""
    names, rows = run.chosen(["auto", "semantic", "langchain", "llamaindex-tuned"]), []
    with kept_assistant(run.model) as assistant:
        for label, cases in ((label, make(run)) for label, make in SETS.items()):
            results = [
                [
                    sent
                    for case in cases
                    for sent in run.saved((name, case), partial(ask, run, assistant, name, case))
                ]
                for name in names
            ]
            shares = [f"{mean(sent.share for sent in own):.3f}" for own in results]
            tokens = round(median(sent.recalled_tokens for sent in results[0]))
            rows.append([f"{label}, {len(results[0])} questions", *shares, tokens])
        recalls = [
            recalled_tokens(memory.prompt(remark)) > 0
            for case in SETS["Long replies"](run)
            for memory in [contender(names[0], assistant, case.messages)]
            for remark in case.remarks
        ]
    yield Table(["", *map(title, names), f"Median tokens that {title(names[0])} recalls"], rows)
    yield Table(["", title(names[0])], [["Needless recall, on remarks", count_of(recalls)]])


def ask(run: Run, assistant: Assistant, name: str, case: Case) -> list[Sent]:
    memory, results = contender(name, assistant, case.messages), []
    for question in (question for question in case.questions if question.evidence):
        prompt = memory.prompt(question.text)
        missed = [text for text in question.evidence if squeeze(text) not in squeeze(prompt.text)]
        results.append(Sent(1 - len(missed) / len(question.evidence), recalled_tokens(prompt)))
        if missed:
            run.detail(f"{name} {question.kind}: {question.text} lacks {missed}")
    return results


def recalled_tokens(prompt: Any) -> int:
    """Return 0 for a peer's prompt, which does not say what is recalled."""
    return sum(block.tokens for block in getattr(prompt, "blocks", ()) if block.kind == "recall")
