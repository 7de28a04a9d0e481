"""Measures the wait for a reply's first token, deep in a long chat.

    python benchmarks/first_token.py DATA [NAME...]     one stream of 40 turns (an hour)
    python benchmarks/first_token.py DATA auto --turns 8     a subset, for tuning
    python benchmarks/first_token.py DATA --typed       questions typed into the real screen

The contenders take each turn one after another, so the machine's drift hits all alike. Run it with
nothing else busy. Finished turns are kept in `--results`, and a run resumes from there.
"""

import argparse
import json
import random
import re
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from contenders import Ours, contender, locomo, scratch_assistant, store
from pin_scores import Row
from terminal import Terminal

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.read_ahead import read_ahead
from ctxchat.app.chat.turn import Finished, take_turn
from ctxchat.app.llm.wire import Sampling, Started, Text
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.core.protocols import Turn
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.upkeep import upkeep_for

PEERS = ["langchain", "llamaindex", "llamaindex-tuned"]
NAMES = ["auto", "alone", "semantic", "pinned", "window", *PEERS]
BEFORE, PAUSE_SECONDS = 400, 3
SETTINGS = {"max_reply": 40, "seed": 1}
"""Replies are about as long as LoCoMo's own."""
KEYS_A_SECOND = 4


def questions_about(chat: Row, count: int) -> list[str]:
    answerable = [q["question"] for q in chat["questions"] if max(q["evidence"]) < BEFORE]
    return random.Random(0).sample(answerable, count)


def stream(chat: Row) -> Iterator[tuple[str, str]]:
    """The chat's next 30 user turns, with a question after every third."""
    said = (m["content"] for m in chat["messages"][BEFORE:] if m["role"] == "user")
    for question in questions_about(chat, 10):
        yield from (("ordinary", next(said)) for _ in range(3))
        yield "question", question


class Alone:
    """The floor: the new message with no history at all."""

    def __init__(self, assistant: Assistant) -> None:
        self._tokenizer = assistant.memory.tokenizer

    def add(self, role: str, text: str) -> None:
        pass

    def prompt(self, text: str) -> Any:
        return self._tokenizer.render([Turn("system", Settings().system), Turn("user", text)])


def our_turn(ours: Ours, text: str) -> Row:
    """As `ctxchat ask --each --pause` does it."""
    resume_at = time.monotonic() + PAUSE_SECONDS
    ours.assistant.digest(ours.chat)
    if upkeep_for(ours.assistant.view(ours.chat)).reads_ahead:
        read_ahead(ours.assistant, ours.chat)
        time.sleep(max(0, resume_at - time.monotonic()))
    *_, turn = take_turn(ours.assistant, ours.chat, text)
    assert isinstance(turn, Finished)
    return {"seconds": turn.first_token_s, "read": turn.evaluated_tokens, "reply": turn.reply.text}


def peer_turn(peer: Any, assistant: Assistant, text: str) -> Row:
    """Through the same engine, so a peer too reuses whatever its prompts have in common."""
    settings, began = Settings(**SETTINGS), time.perf_counter()
    ids, reply, first, reused = peer.prompt(text).ids, "", 0.0, 0
    sampling = Sampling(
        settings.max_reply, settings.temperature, settings.top_p, settings.repeat_penalty, 1
    )
    for event in assistant.engine.generate(ids, sampling, UNWATCHED.check):
        if isinstance(event, Started):
            reused = event.reused
        else:
            first = first or time.perf_counter()
            reply += event.text if isinstance(event, Text) else ""
    peer.add("user", text)
    peer.add("assistant", reply)
    return {"seconds": first - began, "read": len(ids) - reused, "reply": reply}


def race(chat: Row, options: argparse.Namespace) -> list[Row]:
    done: list[Row] = json.loads(options.results.read_text()) if options.results.exists() else []
    turns = list(stream(chat))[len(done) : options.turns]
    with ExitStack() as stack:
        running = {}
        for name in options.names if turns else ():
            assistant = stack.enter_context(scratch_assistant(options.model))
            list(assistant.engine.generate([1], Sampling(1, 0, 1, 1, 0), UNWATCHED.check))
            messages = chat["messages"][:BEFORE] + [
                {"role": role, "content": content}
                for row in done
                for role, content in (("user", row["text"]), ("assistant", row[name]["reply"]))
            ]
            memory = Alone(assistant) if name == "alone" else None
            running[name] = (memory or contender(name, assistant, messages, **SETTINGS), assistant)
        for kind, text in turns:
            row: Row = {"kind": kind, "text": text}
            for name, (memory, assistant) in running.items():
                is_ours = isinstance(memory, Ours)
                row[name] = (
                    our_turn(memory, text) if is_ours else peer_turn(memory, assistant, text)
                )
            done.append(row)
            options.results.write_text(json.dumps(done))
            print(kind, *(f"{name} {row[name]['seconds']:.1f}" for name in running), flush=True)
    return done


def report(rows: Sequence[Row], names: Sequence[str]) -> None:
    for kind in ("ordinary", "question"):
        turns = [row for row in rows if row["kind"] == kind]
        ours = statistics.median(row[names[0]]["seconds"] for row in turns)
        for name in names:
            seconds = [row[name]["seconds"] for row in turns]
            median, read = statistics.median(seconds), [row[name]["read"] for row in turns]
            print(
                f"{kind}, {name}: median {median:.2f} s, {median / ours:.2f} times {names[0]}'s; "
                f"mean {statistics.mean(seconds):.2f} s; {statistics.median(read):.0f} tokens read"
            )


def typed(chat: Row, questions: int, model: str) -> None:
    """Each question is pasted and typed in turns, into two copies of the chat."""
    times: dict[str, list[float]] = {"pasted": [], "typed": []}
    with scratch_assistant(model) as assistant, ExitStack() as stack:
        screens = {}
        for way in times:
            copy = store(assistant.workspace, chat["messages"][:BEFORE], SETTINGS)
            assistant.digest(copy)
            screen = stack.enter_context(closing(Terminal("--chat", copy, "--model", model)))
            screen.watch(30)  # The models load, and the chat is read.
            screens[way] = (screen, copy)
        for question in questions_about(chat, 10)[:questions]:
            for way, (screen, copy) in screens.items():
                for keys in question if way == "typed" else [f"\x1b[200~{question}\x1b[201~"]:
                    screen.type(keys)
                    screen.watch(1 / KEYS_A_SECOND if way == "typed" else 0.05)
                before, drawn = len(assistant.workspace.history(copy)), ""
                screen.type("\r")
                # Until the reply ends, the status line shows the figure of the one before.
                while not any(
                    reply.status != "partial"
                    for reply in assistant.workspace.history(copy)[before + 1 :]
                ):
                    drawn += screen.watch(0.3)
                drawn += screen.watch(PAUSE_SECONDS)
                times[way].append(float(re.findall(r"first token ([\d.]+) s", drawn)[-1]))
                print(way, times[way][-1], flush=True)
    for way, seen in times.items():
        print(f"{way}: median {statistics.median(seen):.1f} s of {len(seen)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--turns", type=int, default=40)
    parser.add_argument("--typed", action="store_true")
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--results", type=Path, default=Path("build/first_token.json"))
    options = parser.parse_args()
    options.results.parent.mkdir(parents=True, exist_ok=True)
    chat = next(chat for chat in locomo(options.data) if len(chat["messages"]) > BEFORE + 60)
    if options.typed:
        typed(chat, options.turns // 4, options.model)
    else:
        report(race(chat, options), options.names)


if __name__ == "__main__":
    main()
