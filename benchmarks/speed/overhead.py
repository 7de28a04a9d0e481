"""Measures what ctxchat adds to the model's own time.

    python benchmarks/speed.py [start] [turn] [generation] [busy] [cancel] [--model smollm2-360m]

Run it with nothing else busy. It works in a temporary folder, on chats that it makes up.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from unittest.mock import patch

from terminal import Terminal

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.turn import Finished, Sent, take_turn
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.llm.discover import locate
from ctxchat.app.llm.runner import load
from ctxchat.app.llm.wire import Runtime, Sampling, Started
from ctxchat.memory.core.errors import CancelledError
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.strategies import build_prompt

TOPICS = ("harbour", "invoice", "garden", "server", "recipe", "museum", "contract", "bicycle")
STORY = "Write a long story about a lighthouse keeper."
TOKENS = 200
BARE_EDITOR = """
from textual.app import App
from textual.widgets import TextArea
class Bare(App):
    def compose(self):
        yield TextArea(placeholder="Message")
Bare().run()
"""


def sentences(seed: int) -> Iterator[str]:
    """Alternating messages of a usual length. One in ten of the user's states a constraint."""
    chance = random.Random(seed)
    while True:
        a, b, c = chance.sample(TOPICS, 3)
        n = chance.randrange(10_000)
        rule = f" The {a} {n} budget must be under ${n}." if chance.random() < 0.1 else ""
        yield f"What should I do about the {a} near the {b}, given what happened on day {n}?{rule}"
        yield (
            f"Start with the {b}, since it affects the {c} most. After about {n % 60} minutes, "
            f"look at the {a} again and write down what changed. That usually settles it."
        )


def remarks(seed: int) -> Iterator[str]:
    """Like `sentences`, but the user only tells something, which needs no recall."""
    chance = random.Random(seed)
    while True:
        a, b = chance.sample(TOPICS, 2)
        yield f"I spent {chance.randrange(600)} minutes on the {a} today, and then saw to the {b}."
        yield f"That sounds like a full day. The {a} and the {b} can both wait until tomorrow."


def make_chat(workspace: Workspace, length: int, seed: int = 0) -> str:
    chat, parent = workspace.chats.create(f"Chat {seed} of length {length}").id, None
    texts = sentences(length + seed)
    with workspace.db.write():
        for index in range(length):
            role = "assistant" if index % 2 else "user"
            parent = workspace.log.append(chat, parent, role, next(texts))
    return chat


def start(model: str) -> None:
    """From launch until a key press is echoed, beside a Textual app that is only an editor."""
    with closing(Workspace()) as workspace:
        chats = {length: make_chat(workspace, length) for length in (0, 2000)}
        commands = {"a bare editor": ("python", "-c", BARE_EDITOR)} | {
            f"{length:,} messages": ("ctxchat", "--chat", chat, "--model", model)
            for length, chat in chats.items()
        }
        times = defaultdict(list)
        for _ in range(11):
            for chat in chats.values():
                workspace.chats.save_draft(chat, "")
            for name, (program, *arguments) in commands.items():
                began = time.perf_counter()
                with closing(Terminal(*arguments, program=program)) as terminal:
                    terminal.wait_for("essage")  # The editor's placeholder.
                    terminal.type("§")
                    terminal.wait_for("§")
                    times[name].append(time.perf_counter() - began)
    for name, seen in times.items():
        print(f"ready to type, {name}: median {statistics.median(seen):.2f} s")


def turn(model: str) -> None:
    """From the call that sends a message until it is committed and its prompt is ready.

    Nothing is digested in between, so extraction and compaction fall inside the time.
    """
    kinds = [("auto", remarks), *((s, sentences) for s in ("auto", "pinned", "window", "summary"))]
    for strategy, said in kinds:
        runs = {}
        for length in (200, 2000):
            assistant = Assistant.load(Workspace({"strategy": strategy}), model)
            chat = make_chat(assistant.workspace, length)
            assistant.digest(chat)
            runs[length] = (assistant, chat, said(1), [])
        for _ in range(60):
            for assistant, chat, texts, times in runs.values():
                text, began = next(texts), time.perf_counter()
                with closing(take_turn(assistant, chat, text)) as events:
                    sent = next(events)
                    times.append((time.perf_counter() - began) * 1000)
                assert isinstance(sent, Sent)
                assistant.workspace.log.append(chat, sent.message, "assistant", next(texts))
        for length, (assistant, *_, times) in runs.items():
            assistant.close()
            median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
            print(f"own work, {strategy}, {said.__name__}, {length:,} messages: ", end="")
            print(f"median {median:.1f} ms, 95th percentile {slow:.1f} ms")


def story_speed(assistant: Assistant) -> float:
    """Tokens a second in a turn of a new chat."""
    *_, finished = take_turn(assistant, assistant.workspace.chats.create().id, STORY)
    assert isinstance(finished, Finished) and finished.tokens_per_s
    return finished.tokens_per_s


def generation(model: str) -> None:
    """The same prompt and sampling, through bare llama-cpp-python, a turn, and the screen."""
    overrides = {"max_reply": TOKENS, "seed": 1}
    assistant = Assistant.load(Workspace(overrides), model)
    chats = assistant.workspace.chats
    view = assistant.view(chats.create().id, STORY)
    ids, settings = build_prompt(view).ids, view.settings
    llama = load(locate(model)[1], Runtime())

    def bare() -> float:
        stream = llama.create_completion(
            ids,
            max_tokens=TOKENS,
            temperature=settings.temperature,
            top_p=settings.top_p,
            repeat_penalty=settings.repeat_penalty,
            seed=1,
            stream=True,
        )
        times = [time.perf_counter() for _ in stream]
        return (llama.n_tokens - len(ids)) / (times[-1] - times[0])

    def screen() -> float:
        sets = [f"--set={name}={value}" for name, value in overrides.items()]
        with closing(Terminal("--chat", chats.create().id, "--model", model, *sets)) as terminal:
            terminal.wait_for("im_start")
            time.sleep(2)  # As long as it takes to type the message.
            terminal.type(STORY + "\r")
            return float(terminal.wait_for(r"([\d.]+) tokens/s")[1])

    rounds = [(bare(), story_speed(assistant), screen()) for _ in range(11)]
    assistant.close()
    print(f"generation, bare: median {statistics.median(r[0] for r in rounds):.1f} tokens/s")
    for column, name in ((1, "ask"), (2, "on the screen")):
        ratio = statistics.median(row[column] / row[0] for row in rounds)
        print(f"generation, {name}: median {ratio:.1%} of bare")


def busy(model: str) -> None:
    """Generation while another program takes a core, and with OpenMP's own spin count."""
    for name, spins, tokens in (("ours", {}, 60), ("OpenMP's", {"GOMP_SPINCOUNT": "300000"}, 6)):
        workspace, ratios = Workspace({"max_reply": tokens, "strategy": "window"}), []
        with patch.dict(os.environ, spins), closing(Assistant.load(workspace, model)) as assistant:
            for _ in range(5):
                alone = story_speed(assistant)
                with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
                    try:
                        ratios.append(story_speed(assistant) / alone)
                    finally:
                        rival.kill()
        print(f"generation beside a busy core, {name}: {statistics.median(ratios):.1%} of alone")


def cancel(model: str) -> None:
    """From cancelling in the middle of a 2,000-token prompt until the next job has the model."""
    times = []
    with closing(Assistant.load(Workspace(), model)) as assistant:
        engine, sampling = assistant.engine, Sampling(1, 0, 1, 1, 0)
        list(engine.generate([100], sampling, UNWATCHED.check))
        for first in range(100, 107):
            stop_at = time.perf_counter() + 1

            def check(stop_at: float = stop_at) -> None:
                if time.perf_counter() > stop_at:
                    raise CancelledError

            with suppress(CancelledError):
                list(engine.generate(range(first, first + 2000), sampling, check))
            for event in engine.generate([100], sampling, UNWATCHED.check):
                if isinstance(event, Started):
                    times.append((time.perf_counter() - stop_at) * 1000)
    print(f"cancel while reading a prompt: median {statistics.median(times):.0f} ms")


def main() -> None:
    parts = {part.__name__: part for part in (start, turn, generation, busy, cancel)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--model", default="smollm2-360m")
    options = parser.parse_args()
    for name in options.parts:
        with tempfile.TemporaryDirectory() as home:
            os.environ["CTXCHAT_HOME"] = home
            parts[name](options.model)


if __name__ == "__main__":
    main()
