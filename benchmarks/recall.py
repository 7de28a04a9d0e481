"""Measures what reaches the prompt, and what finding it costs. No chat model runs.

    python benchmarks/recall.py DATA [NAME...]     evidence recall at three budgets
    python benchmarks/recall.py DATA auto --every 4 --budgets 2048     a subset, for tuning
    python benchmarks/recall.py DATA --scale       recall's own time in ever longer chats

Each chat's result is kept in `--cache`, so a run resumes. Delete that after changing the code.
"""

import argparse
import itertools
import json
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

from contenders import contender, locomo, scratch_assistant, store
from pin_scores import Row, squeeze

from ctxchat.app.chat.assistant import Assistant
from ctxchat.memory.blocks.recall import Recalled
from ctxchat.memory.core.progress import UNWATCHED

NAMES = ["auto", "semantic", "pinned", "window", "langchain", "llamaindex", "llamaindex-tuned"]


def evidence(name: str, assistant: Assistant, chat: Row, budget: int, every: int) -> list[float]:
    """For each question, the share of its evidence messages whose whole text is in the prompt."""
    memory, shares = contender(name, assistant, chat["messages"], budget=budget), []
    # In pairs, so that a subset has both ways of typing a question.
    for question in (q for n, q in enumerate(chat["questions"]) if n // 2 % every == 0):
        prompt = squeeze(memory.prompt(question["question"]).text)
        texts = [squeeze(chat["messages"][index]["content"]) for index in question["evidence"]]
        shares.append(statistics.mean(text in prompt for text in texts))
    return shares


def scale(assistant: Assistant, chats: Sequence[Row]) -> None:
    """From the message to the recalled blocks, with the query's embedding but no reranking.

    The chats are repeated to reach each length. So their words are as frequent as in a real
    chat, and each text is embedded only once.
    """
    messages = [message for chat in chats for message in chat["messages"]]
    questions = iter([q["question"] for chat in chats for q in chat["questions"]][::3])
    for length in (1_000, 10_000, 100_000):
        repeated = list(itertools.islice(itertools.cycle(messages), length))
        chat, times = store(assistant.workspace, repeated, {}), []
        view = assistant.view(chat)
        assert view.embeddings
        view.embeddings.of_branch(view.history, UNWATCHED)
        with patch.object(view.embeddings.embedder, "rerank", return_value=None):
            for question in itertools.islice(questions, 41):
                history = assistant.workspace.history(chat)
                for role in ("user", "assistant"):  # The chat grows between turns.
                    history = (
                        *history,
                        assistant.workspace.log.append(chat, history[-1], role, "OK"),
                    )
                view = assistant.view(chat, question)
                _ = view.dictionary
                began = time.perf_counter()
                Recalled(view, len(history) - 20).best_within([], 1000)
                times.append((time.perf_counter() - began) * 1000)
        median, slow = statistics.median(times[1:]), statistics.quantiles(times[1:], n=20)[-1]
        print(f"{length:,} messages: median {median:.0f} ms, 95th percentile {slow:.0f} ms")
        assistant.workspace.delete(chat)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--budgets", type=int, nargs="+", default=[2048, 1024, 4096])
    parser.add_argument("--every", type=int, default=1, help="take one question in so many")
    parser.add_argument("--scale", action="store_true")
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--cache", type=Path, default=Path("build/recall"))
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    chats = locomo(options.data)
    with scratch_assistant(options.model) as assistant:
        if options.scale:
            scale(assistant, chats)
            return
        for name in options.names:
            shares: dict[int, list[float]] = {budget: [] for budget in options.budgets}
            for chat, budget in itertools.product(chats, options.budgets):
                kept = options.cache / f"{name}-{budget}-{options.every}-{chat['id']}.json"
                if not kept.exists():
                    found = evidence(name, assistant, chat, budget, options.every)
                    kept.write_text(json.dumps(found))
                shares[budget] += json.loads(kept.read_text())
            for budget, found in shares.items():
                print(
                    f"{name}, {budget:,}: {statistics.mean(found):.3f} of {len(found)}", flush=True
                )


if __name__ == "__main__":
    main()
