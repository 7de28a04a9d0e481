"""Scores the real model's answers. A full run takes up to an hour for each strategy or peer."""

import random
import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from Stemmer import Stemmer

from benchmarks.recall.cases import SETS, Case, constraints
from benchmarks.recall.contenders import SPLICED, SPLICING, OurMemory, contender, title
from benchmarks.recall.release import RELEASE, release_prompts
from benchmarks.run import Run
from benchmarks.scratch import kept_assistant
from benchmarks.table import Table
from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.read_ahead import read_ahead
from ctxchat.app.chat.reuse import lines_opening, reuse_for
from ctxchat.app.llm.engine import NO_REUSE
from ctxchat.app.llm.wire import Sampling, Text
from ctxchat.memory.blocks.recalled_lines import lines_of, recallable_lines
from ctxchat.memory.core.progress import UNWATCHED

QUESTIONS = 150
BE_BRIEF = " Answer in a few words."
GREEDY = Sampling(max_tokens=28, temperature=0, top_p=1, repeat_penalty=1.1, seed=0)
# Nearly all the time goes on reading prompts, which flash attention does faster.
CONFIG = f"[llama]\nflash_attention = true\n{SPLICING}"
ESSAYS = "single-session-preference"

Score = Callable[[str, str], float]


def measure(run: Run) -> Iterator[Table]:
    """The share of the answer's words that the model's reply has."""
    sets = {name: sample(make(run), run.count(QUESTIONS, quick=6)) for name, make in SETS.items()}
    yield table(run, sets, answer_words, BE_BRIEF)


def measure_constraints(run: Run) -> Iterator[Table]:
    """Whether the model answers with a constraint that was stated 100 messages before."""
    yield table(run, {"Constraints": constraints(run)[: run.count(5, quick=1)]}, has_value, "")


def table(run: Run, sets: dict[str, list[Case]], score: Score, suffix: str) -> Table:
    """Each column after the first also has its difference from the first, question by question."""
    names, rows = run.chosen(["auto", SPLICED, "window", "llamaindex-tuned"]), []
    with kept_assistant(run.model, CONFIG) as assistant:
        for label, cases in sets.items():
            first, *others = (
                [x for case in cases for x in scores(run, assistant, name, case, score, suffix)]
                for name in names
            )
            cells = (f"{statistics.mean(own):.2f} ({difference(own, first)})" for own in others)
            rows.append(
                [f"{label}, {len(first)} questions", f"{statistics.mean(first):.2f}", *cells]
            )
    return Table(["", *map(title, names)], rows)


def sample(cases: Sequence[Case], size: int) -> list[Case]:
    """Take as many questions from each chat. A larger sample has those of a smaller one."""
    sampled = []
    for case in cases:
        questions = [question for question in case.questions if question.kind != ESSAYS]
        random.Random(0).shuffle(questions)
        sampled.append(case._replace(questions=questions[: -(-size // len(cases))]))
    return sampled


def answer_words(reply: str, answer: str) -> float:
    """Return the share of the answer's stems, articles aside, that the reply has."""

    def stems(text: str) -> set[str]:
        words = re.findall(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+", text.lower())
        return set(Stemmer("english").stemWords(words)) - {"a", "an", "the"}

    return len(stems(reply) & stems(answer)) / max(len(stems(answer)), 1)


def has_value(reply: str, pattern: str) -> float:
    return bool(re.search(pattern, reply, re.I))


def scores(
    run: Run, assistant: Assistant, name: str, case: Case, score: Score, suffix: str
) -> list[float]:
    texts, memory = [question.text + suffix for question in case.questions], None
    if name == RELEASE:
        prompts = release_prompts(run, assistant, case.messages, texts)
    else:
        memory = contender(name, assistant, case.messages)
        prompts = [memory.prompt(text) for text in texts]
    results = [0.0] * len(texts)
    # In sorted order, each prompt reuses the most of the KV cache from the one before.
    for index in sorted(range(len(texts)), key=lambda index: prompts[index].ids):
        prompt, question = prompts[index], case.questions[index]
        generate = partial(reply_to, assistant, prompt, memory if name == SPLICED else None)
        # A reply depends only on what the model is given, so it outlives a change to the code.
        spliced = name == SPLICED and lines_of(prompt)
        reply = run.saved((prompt.ids, spliced, GREEDY, CONFIG), generate, depends_on=())
        results[index] = score(reply, question.answer)
        run.detail(f"{name} {results[index]:.2f} {question.text} [{question.answer}] {reply!r}")
    return results


def reply_to(assistant: Assistant, prompt: Any, spliced_from: OurMemory | None) -> str:
    """Given a memory, every line that could be spliced is, as if there were room to save all."""
    engine, reuse = assistant.engine, NO_REUSE
    if spliced_from:
        view = assistant.view(spliced_from.chat)
        reuse, recallable = (
            reuse_for(assistant.workspace, view, prompt),
            set(recallable_lines(view)),
        )
        lines = [line for line in lines_of(prompt) if line in recallable]
        engine.start()
        engine.save_lines(reuse.lane.folder, lines_opening(view.tokenizer), lines)
        read_ahead(assistant, view.chat)
        while not engine.is_idle:
            time.sleep(0.02)
    events = engine.generate(prompt.ids, GREEDY, UNWATCHED.check, reuse=reuse)
    return "".join(event.text for event in events if isinstance(event, Text))


def difference(values: Sequence[float], base: Sequence[float]) -> str:
    differences = [value - other for value, other in zip(values, base, strict=True)]
    error = statistics.stdev(differences) / len(differences) ** 0.5
    return f"{statistics.mean(differences):+.2f} ± {error:.2f}"
