"""Made-up messages, for the benchmarks in which only the amount of text matters."""

import random
from collections.abc import Iterator

from ctxchat.app.chat.workspace import Workspace

TOPICS = ("harbour", "invoice", "garden", "server", "recipe", "museum", "contract", "bicycle")
STORY_REQUEST = "Write a long story about a lighthouse keeper."


def questions_and_replies(seed: int) -> Iterator[str]:
    """Yield a question and its reply in turns. One question in ten also states a constraint."""
    rng = random.Random(seed)
    while True:
        a, b, c = rng.sample(TOPICS, 3)
        n = rng.randrange(10_000)
        rule = f" The {a} {n} budget must be under ${n}." if rng.random() < 0.1 else ""
        yield f"What should I do about the {a} near the {b}, given what happened on day {n}?{rule}"
        yield (
            f"Start with the {b}, since it affects the {c} most. After about {n % 60} minutes, "
            f"look at the {a} again and write down what changed. That usually settles it."
        )


def remarks_and_replies(seed: int) -> Iterator[str]:
    """Yield a remark, which needs no recall, and its reply in turns."""
    rng = random.Random(seed)
    while True:
        a, b = rng.sample(TOPICS, 2)
        yield f"I spent {rng.randrange(600)} minutes on the {a} today, and then saw to the {b}."
        yield f"That sounds like a full day. The {a} and the {b} can both wait until tomorrow."


def make_chat(workspace: Workspace, length: int, seed: int = 0) -> str:
    """Store a chat of so many questions and replies, and return its id."""
    chat, parent = workspace.chats.create(f"Chat {seed} of length {length}").id, None
    texts = questions_and_replies(length + seed)
    with workspace.db.write():
        for index in range(length):
            role = "assistant" if index % 2 else "user"
            parent = workspace.log.append(chat, parent, role, next(texts))
    return chat
