"""Scores the real model's answers under each strategy and peer.

    python benchmarks/answers.py DATA [NAME...]          150 questions, up to 40 minutes a name
    python benchmarks/answers.py DATA auto --tune        50 other questions

Each answer is kept in `--cache` under its prompt, so a run resumes, and repeats only what changed.
"""

import argparse
import hashlib
import random
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from contenders import contender, locomo, scratch_assistant
from pin_scores import Row, rows_of
from Stemmer import Stemmer

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.llm.wire import Sampling, Text
from ctxchat.memory.core.progress import UNWATCHED

GREEDY = Sampling(max_tokens=48, temperature=0, top_p=1, repeat_penalty=1.1, seed=0)
CONSTRAINTS = Path(__file__).with_name("constraints.jsonl")
DISTANCE = 100
PER_CHAT = 10

Case = tuple[Sequence[Row], Sequence[Row]]
"""A chat's messages, and the questions to ask at its end."""


def locomo_cases(chats: Sequence[Row], tune: bool) -> Iterator[Case]:
    for chat in chats:
        drawn = random.Random(0).sample(chat["questions"], 26)
        yield chat["messages"], drawn[20:] if tune else drawn[:20]


def constraint_cases(chats: Sequence[Row], tune: bool) -> Iterator[Case]:
    """Ten constraints are stated in the midst of a chat, which goes on for 100 messages."""
    rows = [row for row in rows_of(CONSTRAINTS) if (row["part"] == "tune") == tune]
    for chat, start in zip(chats, range(0, len(rows), PER_CHAT), strict=False):
        asked, filler = rows[start : start + PER_CHAT], chat["messages"]
        at = filler[19]["created_at"]
        stated = [
            {"role": role, "content": content, "created_at": at}
            for row in asked
            for sentence in row["said"]
            for role, content in (("user", sentence), ("assistant", "Got it."))
        ]
        yield [*filler[:20], *stated, *filler[20 : 20 + DISTANCE]], asked


def token_f1(reply: str, answer: object) -> float:
    """Of stems, without punctuation and articles."""

    def tokens(text: str) -> Counter[str]:
        words = re.sub(r"[^\w\s]|\b(?:a|an|the)\b", "", text.lower()).split()
        return Counter(Stemmer("english").stemWords(words))

    said, wanted = tokens(reply), tokens(str(answer))
    return 2 * (said & wanted).total() / max(said.total() + wanted.total(), 1)


def has_value(reply: str, answer: str) -> float:
    return bool(re.search(answer, reply, re.I))


def reply_to(ids: list[int], assistant: Assistant, cache: Path) -> str:
    kept = cache / hashlib.sha256(repr((assistant.name, GREEDY, ids)).encode()).hexdigest()
    if not kept.exists():
        events = assistant.engine.generate(ids, GREEDY, UNWATCHED.check)
        kept.write_text("".join(event.text for event in events if isinstance(event, Text)))
    return kept.read_text()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=["auto", "langchain", "llamaindex-tuned"])
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--show", action="store_true", help="print every answer")
    parser.add_argument("--only-f1", action="store_true", help="leave out the constraints")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--cache", type=Path, default=Path("build/answers"))
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    chats = locomo(options.data)
    # Nearly all the time goes on reading prompts, which flash attention does faster.
    config = "[llama]\nflash_attention = true\n"
    config += f"threads = {options.threads}" if options.threads else ""
    parts = (
        ("constraints", constraint_cases, has_value),
        ("LoCoMo token F1", locomo_cases, token_f1),
    )
    with scratch_assistant(options.model, config) as assistant:
        for name in options.names:
            for title, cases, score in parts[options.only_f1 :]:
                scores = []
                for messages, questions in cases(chats, options.tune):
                    memory = contender(name, assistant, messages)
                    prompts = [(memory.prompt(row["question"]).ids, row) for row in questions]
                    # In this order each prompt shares most with the one before.
                    for ids, row in sorted(prompts, key=lambda pair: pair[0]):
                        reply = reply_to(ids, assistant, options.cache)
                        scores.append(score(reply, row["answer"]))
                        if options.show:
                            print(f"{scores[-1]:.2f} {row['question']} {reply!r}", flush=True)
                mean, error = statistics.mean(scores), statistics.stdev(scores) / len(scores) ** 0.5
                print(f"{name}, {title}: {mean:.3f} ± {error:.3f} of {len(scores)}", flush=True)


if __name__ == "__main__":
    main()
