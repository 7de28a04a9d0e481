"""The long chats that recall is measured on, each with questions to ask at its end."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.data import Row, read_rows
from benchmarks.run import Run
from ctxchat.memory.language.terms import search_terms
from ctxchat.memory.language.text import sentences

HERE = Path(__file__).parent
TUNED_ON = 2
"""So many of LoCoMo's and LongMemEval's five chats are for tuning, and the rest for reporting."""
CONSTRAINTS_PER_CHAT = 10


class Question(NamedTuple):
    text: str
    evidence: Sequence[str]
    """The words that a prompt needs for the answer."""
    answer: str
    kind: str = ""


class Case(NamedTuple):
    messages: Sequence[Row]
    questions: Sequence[Question]
    remarks: Sequence[str] = ()
    """Messages that need nothing from the past."""


def locomo(run: Run) -> list[Case]:
    """The evidence in a message is the sentence that shares most with the question and answer."""

    def question(row: Row, messages: Sequence[Row]) -> Question:
        terms = set(search_terms(f"{row['question']} {row['answer']}"))

        def nearest(text: str) -> str:
            own = sentences(re.sub(r"^\w+: ", "", text))
            return max(own, key=lambda one: (len(terms.intersection(search_terms(one))), len(one)))

        evidence = [nearest(messages[index]["content"]) for index in row["evidence"]]
        return Question(row["question"], evidence, str(row["answer"]), str(row["category"]))

    return [
        Case(chat["messages"], [question(row, chat["messages"]) for row in chat["questions"]])
        for chat in _part(run, run.sets.locomo())
    ]


def longmemeval(run: Run) -> list[Case]:
    def question(row: Row) -> Question:
        return Question(row["question"], row["sentences"], str(row["answer"]), row["type"])

    chats = _part(run, run.sets.longmemeval())
    return [Case(chat["messages"], [*map(question, chat["questions"])]) for chat in chats]


def long_replies(run: Run) -> list[Case]:
    """Our own chats, in which the assistant writes at length, with lists and code."""

    def question(row: Row) -> Question:
        return Question(row["question"], row["evidence"], row["answer"], row["kind"])

    chats = read_rows(HERE / "chats" / ("tune.jsonl" if run.tune else "report.jsonl"))
    return [Case(c["messages"], [*map(question, c["questions"])], c["remarks"]) for c in chats]


def constraints(run: Run) -> list[Case]:
    """Chats that state ten constraints after 20 messages, and go on for 100 more.

    Each answer is a regular expression.
    """
    rows = [r for r in read_rows(HERE / "constraints.jsonl") if (r["part"] == "tune") == run.tune]
    cases, starts = [], range(0, len(rows), CONSTRAINTS_PER_CHAT)
    for chat, start in zip(run.sets.locomo(), starts, strict=False):
        own, filler = rows[start : start + CONSTRAINTS_PER_CHAT], chat["messages"]
        stated = [
            {"role": role, "content": content, "created_at": filler[19]["created_at"]}
            for row in own
            for sentence in row["said"]
            for role, content in (("user", sentence), ("assistant", "Got it."))
        ]
        questions = [Question(row["question"], (), row["answer"]) for row in own]
        cases.append(Case([*filler[:20], *stated, *filler[20:120]], questions))
    return cases


SETS: dict[str, Callable[[Run], list[Case]]] = {
    "LoCoMo": locomo,
    "LongMemEval": longmemeval,
    "Long replies": long_replies,
}


def _part(run: Run, chats: Sequence[Row]) -> Sequence[Row]:
    part = chats[:TUNED_ON] if run.tune else chats[TUNED_ON:]
    return part[:1] if run.quick else part
