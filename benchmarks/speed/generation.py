"""Measures what ctxchat, and a busy machine, add to the model's own time."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from statistics import median
from unittest.mock import patch

from benchmarks.run import Run
from benchmarks.scratch import scratch_assistant, scratch_home
from benchmarks.speed.made_up import STORY_REQUEST
from benchmarks.speed.terminal import Terminal
from benchmarks.table import Table
from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.turn import Finished, take_turn
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.llm.discover import locate
from ctxchat.app.llm.runner import load
from ctxchat.app.llm.wire import Runtime, Sampling, Started
from ctxchat.memory.core.errors import CancelledError
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.strategies import build_prompt


def measure(run: Run) -> Iterator[Table]:
    """The speed of generation, against bare llama-cpp-python and beside a busy core."""
    with scratch_home():
        rounds = generation_speeds(run)
        busy = share_beside_busy_core(run, 60)
        with patch.dict(os.environ, GOMP_SPINCOUNT="300000"):
            spinning = share_beside_busy_core(run, 6)
    through_ask = median(ask / bare for bare, ask, _ in rounds)
    on_screen = median(screen / bare for bare, _, screen in rounds)
    rows = [
        ["Generation by bare llama-cpp-python", f"{median(r[0] for r in rounds):.1f} tokens/s"],
        ["Through `ask`, against that", f"{through_ask:.0%}"],
        ["While the screen draws it", f"{on_screen:.0%}"],
        ["While another program takes a core, against idle", f"{busy:.0%}"],
        ["The same with OpenMP's default spin count", f"{spinning:.1%}"],
        ["From cancelling a prompt's evaluation until the next job", f"{cancel_time(run):.0f} ms"],
    ]
    yield Table(["", "Measured"], rows)


def story_speed(assistant: Assistant) -> float:
    """Return the tokens a second in the first turn of a new chat."""
    *_, finished = take_turn(assistant, assistant.workspace.chats.create().id, STORY_REQUEST)
    assert isinstance(finished, Finished) and finished.tokens_per_s
    return finished.tokens_per_s


def generation_speeds(run: Run) -> list[tuple[float, float, float]]:
    """Return each round's tokens a second: bare, in a turn, and on the screen."""
    overrides = {"max_reply": 200, "seed": 1}
    assistant = Assistant.load(Workspace(overrides), run.model)
    chats = assistant.workspace.chats
    view = assistant.view(chats.create().id, STORY_REQUEST)
    ids, settings = build_prompt(view).ids, view.settings
    llama = load(locate(run.model)[1], Runtime())

    def bare() -> float:
        stream = llama.create_completion(
            ids,
            max_tokens=settings.max_reply,
            temperature=settings.temperature,
            top_p=settings.top_p,
            repeat_penalty=settings.repeat_penalty,
            seed=1,
            stream=True,
        )
        times = [time.perf_counter() for _ in stream]
        return (llama.n_tokens - len(ids)) / (times[-1] - times[0])

    def screen() -> float:
        options = ["--model", run.model, *(f"--set={k}={v}" for k, v in overrides.items())]
        with closing(Terminal("--chat", chats.create().id, *options)) as terminal:
            terminal.wait_for("im_start")
            time.sleep(2)  # Typing the message would take this long.
            terminal.type(STORY_REQUEST + "\r")
            return float(terminal.wait_for(r"([\d.]+) tokens/s")[1])

    with closing(assistant), closing(llama):
        return [(bare(), story_speed(assistant), screen()) for _ in range(run.count(11, quick=3))]


def share_beside_busy_core(run: Run, tokens: int) -> float:
    """Return the median share of its speed that generation keeps while another program spins."""
    workspace, shares = Workspace({"max_reply": tokens, "strategy": "window"}), []
    with closing(Assistant.load(workspace, run.model)) as assistant:
        for _ in range(run.count(5, quick=1)):
            alone = story_speed(assistant)
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
                try:
                    shares.append(story_speed(assistant) / alone)
                finally:
                    rival.kill()
    return median(shares)


def cancel_time(run: Run) -> float:
    """Return the median milliseconds from cancelling a 2,000-token prompt to the next job."""
    times, sampling = [], Sampling(1, 0, 1, 1, 0)
    with scratch_assistant(run.model) as assistant:
        engine = assistant.engine
        list(engine.generate([100], sampling, UNWATCHED.check))
        # Each prompt starts with another token, so that none is in the KV cache.
        for first_token in range(100, 100 + run.count(7, quick=3)):
            cancel_at = time.perf_counter() + 1

            def check(cancel_at: float = cancel_at) -> None:
                if time.perf_counter() > cancel_at:
                    raise CancelledError

            with suppress(CancelledError):
                list(engine.generate(range(first_token, first_token + 2000), sampling, check))
            for event in engine.generate([100], sampling, UNWATCHED.check):
                if isinstance(event, Started):
                    times.append((time.perf_counter() - cancel_at) * 1000)
    return median(times)
