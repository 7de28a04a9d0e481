"""Scores the real model's answers. A full run takes up to 40 minutes a strategy or peer."""

import random
import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from Stemmer import Stemmer

from benchmarks.data import Row, read_rows
from benchmarks.recall.contenders import contender, title
from benchmarks.run import Run
from benchmarks.scratch import scratch_assistant
from benchmarks.table import Table
from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.llm.wire import Sampling, Text
from ctxchat.memory.core.progress import UNWATCHED

GREEDY = Sampling(max_tokens=48, temperature=0, top_p=1, repeat_penalty=1.1, seed=0)
# Nearly all the time goes on reading prompts, which flash attention does faster.
CONFIG = "[llama]\nflash_attention = true\n"
CONSTRAINTS = Path(__file__).with_name("constraints.jsonl")
CONSTRAINTS_PER_CHAT = 10

Case = tuple[Sequence[Row], Sequence[Row]]
"""A chat's messages, and the questions to ask at its end."""


def measure(run: Run) -> Iterator[Table]:
    """The model's answers to LoCoMo's questions, and to questions about early constraints."""
    names, chats, rows = (
        run.chosen(["auto", "langchain", "llamaindex-tuned"]),
        run.sets.locomo(),
        [],
    )
    figures = (
        ("Token F1 on {} LoCoMo questions", locomo_cases, token_f1),
        ("The value is in the reply, for {} constraints", constraint_cases, has_value),
    )
    with scratch_assistant(run.model, CONFIG) as assistant:
        for label, make_cases, score in figures:
            cases = [
                (messages, run.subset(questions, quick=5))
                for messages, questions in make_cases(chats, run.tune)
            ][: run.count(5, quick=1)]
            results = [list(scores(run, assistant, name, cases, score)) for name in names]
            rows.append([label.format(len(results[0])), *map(mean_and_error, results)])
    yield Table(["", *map(title, names)], rows)


def locomo_cases(chats: Sequence[Row], tune: bool) -> Iterator[Case]:
    for chat in chats:
        drawn = random.Random(0).sample(chat["questions"], 26)
        yield chat["messages"], drawn[20:] if tune else drawn[:20]


def constraint_cases(chats: Sequence[Row], tune: bool) -> Iterator[Case]:
    """Yield chats that state ten constraints after 20 messages, and go on for 100 more."""
    rows = [row for row in read_rows(CONSTRAINTS) if (row["part"] == "tune") == tune]
    for chat, start in zip(chats, range(0, len(rows), CONSTRAINTS_PER_CHAT), strict=False):
        constraints, filler = rows[start : start + CONSTRAINTS_PER_CHAT], chat["messages"]
        stated = [
            {"role": role, "content": content, "created_at": filler[19]["created_at"]}
            for row in constraints
            for sentence in row["said"]
            for role, content in (("user", sentence), ("assistant", "Got it."))
        ]
        yield [*filler[:20], *stated, *filler[20:120]], constraints


def token_f1(reply: str, answer: object) -> float:
    """Return the F1 score of the reply's stems, leaving out punctuation and articles."""

    def stems(text: str) -> Counter[str]:
        words = re.sub(r"[^\w\s]|\b(?:a|an|the)\b", "", text.lower()).split()
        return Counter(Stemmer("english").stemWords(words))

    given, wanted = stems(reply), stems(str(answer))
    return 2 * (given & wanted).total() / max(given.total() + wanted.total(), 1)


def has_value(reply: str, pattern: str) -> float:
    return bool(re.search(pattern, reply, re.I))


def scores(
    run: Run,
    assistant: Assistant,
    name: str,
    cases: Sequence[Case],
    score: Callable[[str, str], float],
) -> Iterator[float]:
    for messages, questions in cases:
        memory = contender(name, assistant, messages)
        prompts = [(memory.prompt(row["question"]).ids, row) for row in questions]
        # In sorted order, each prompt reuses the most of the KV cache from the one before.
        for ids, row in sorted(prompts, key=lambda pair: pair[0]):
            # A reply depends only on its prompt, so it outlives a change to the rest of the code.
            generate = partial(reply_to, assistant, ids)
            reply = run.saved((ids, GREEDY, CONFIG), generate, depends_on=("app/llm",))
            result = score(reply, row["answer"])
            run.detail(f"{name} {result:.2f} {row['question']} {reply!r}")
            yield result


def reply_to(assistant: Assistant, ids: list[int]) -> str:
    events = assistant.engine.generate(ids, GREEDY, UNWATCHED.check)
    return "".join(event.text for event in events if isinstance(event, Text))


def mean_and_error(values: Sequence[float]) -> str:
    if len(values) == 1:
        return f"{values[0]:.3f}"
    return f"{statistics.mean(values):.3f} ± {statistics.stdev(values) / len(values) ** 0.5:.3f}"
