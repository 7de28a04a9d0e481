"""No text may cost more than in proportion to its length.

The patterns and the functions are collected from the source, so a new one is tested too.
"""

import ast
import gc
import importlib
import inspect
import random
import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest
import regex

from benchmarks.secrets.masking import redacted
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.library import ChatMemory

ROOT = Path(__file__).parents[3]
SMALL, LARGE = 2_000, 16_000
MAX_GROWTH = 24
"""The large text costs a linear scan 8 times as much as the small one, and a quadratic one 64."""
NOISE = 0.02
"""Seconds of CPU time below which a scan is too quick to judge."""

UNITS = [
    *" \n\t1aA`~'\"([{<*-.,:=#_/\\?中。",
    *("a ", "1 ", "1,", "1.", "aA", "a1", "a.", "a-", "a=", "\n ", ". ", "/*", "```\n", "“"),
]
# A function costs more than a pattern, so it gets fewer units, and some that it acts on.
FUNCTION_UNITS = [*' \n1a`"([<中', "1,", "a1", "```\n"]
FUNCTION_UNITS += [
    "password ",
    "password: a",
    "select ",
    "select (",
    "<think>",
    "I must ",
    "a,pin\n",
]
TEXT_PARAMETERS = {"text", "message", "reply", "sentence", "record", "content", "sql"}


@pytest.fixture(autouse=True)
def _no_garbage_collection():
    """A collection takes as long as the whole heap is large, whatever was being timed."""
    gc.disable()
    yield
    gc.enable()


@cache
def modules():
    paths = sorted(path for top in ("app", "memory") for path in (ROOT / top).rglob("[!_]*.py"))
    names = (".".join(["ctxchat", *p.relative_to(ROOT).with_suffix("").parts]) for p in paths)
    return {
        importlib.import_module(name): ast.parse(path.read_text("utf-8"))
        for name, path in zip(names, paths, strict=True)
    }


def method_calls(tree):
    """Yield (object's name, method's name, call) for each call like `name.method(...)`."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr=method)):
                yield name, method, node


def patterns_in(value):
    if isinstance(value, re.Pattern | regex.Pattern):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from patterns_in(item)


def pattern_uses():
    """Yield (name, pattern, methods) for each constant, and for each pattern written in a call."""
    for module, tree in modules().items():
        where, calls = module.__name__.removeprefix("ctxchat."), list(method_calls(tree))
        for name, value in vars(module).items():
            methods = {method for called, method, _ in calls if called == name}
            yield from ((f"{where}.{name}", pattern, methods) for pattern in patterns_in(value))
        for library, method, call in calls:
            if library in ("re", "regex") and method not in ("compile", "escape"):
                source, *rest = map(ast.unparse, call.args)
                flags = next((arg for arg in rest if arg.startswith(f"{library}.")), "0")
                with suppress(NameError):  # It is made from a local variable.
                    pattern = eval(f"{library}.compile({source}, {flags})", vars(module))
                    yield f"{where} {source}", pattern, {method}


def text_functions():
    """Yield each public function that needs a text and nothing else."""
    for module in modules():
        for name, value in vars(module).items():
            function = inspect.unwrap(value) if hasattr(value, "cache_clear") else value
            if inspect.isfunction(function) and function.__module__ == module.__name__:
                parameters = inspect.signature(function).parameters.values()
                needed = [p for p in parameters if p.default is p.empty]
                takes_text = len(needed) == 1 and needed[0].name in TEXT_PARAMETERS
                if takes_text and needed[0].annotation is str and not name.startswith("_"):
                    yield f"{module.__name__.removeprefix('ctxchat.')}.{name}", function


def seconds(scan, shape, size):
    opening, unit = shape
    # The ending makes a match fail at the last moment, and keeps a cache from answering.
    text = f"{opening}{unit * (size // len(unit))}é{time.monotonic_ns()}\x00"
    began = time.thread_time()
    with suppress(CtxchatError, ValueError):
        if isinstance(result := scan(text), Iterator):
            deque(result, maxlen=0)
    return time.thread_time() - began


def slow_shape(scan, shapes, small=SMALL, large=LARGE):
    """Return the first shape of text on which the scan grows too fast, three times in a row."""

    def grows_too_fast(shape):
        cost = seconds(scan, shape, large)
        return cost > NOISE and cost > MAX_GROWTH * seconds(scan, shape, small)

    return next((shape for shape in shapes if all(grows_too_fast(shape) for _ in range(3))), None)


def shapes_for(pattern):
    """The usual units, and the pattern's own words: repeated, and before a run of one character."""
    words = sorted(set(re.findall(r"(?<![\\\w])\w{2,}|[^\x00-\x7f]", pattern.pattern)))
    words = random.Random(0).sample(words, min(len(words), 4))
    return [
        *(("", unit) for unit in (*UNITS, *words, *(f"{word} " for word in words))),
        *((word, unit) for word in words for unit in " a"),
    ]


def test_every_pattern_is_linear():
    slow, seen = {}, set()
    for name, pattern, methods in pattern_uses():
        is_anchored = methods and methods <= {"match", "fullmatch"}
        method = min(methods) if is_anchored else "findall"
        if isinstance(pattern.pattern, str) and (pattern, method) not in seen:
            seen.add((pattern, method))
            if shape := slow_shape(getattr(pattern, method), shapes_for(pattern)):
                slow[name] = shape
    assert len(seen) > 100
    assert slow == {}


def test_every_function_of_a_text_is_linear():
    functions, shapes = (
        dict(text_functions(), redacted=redacted),
        [("", u) for u in FUNCTION_UNITS],
    )
    assert {"memory.language.secrets.redaction.suspect_spans", "memory.sql.find.find_code"} < set(
        functions
    )
    found = {name: slow_shape(scan, shapes, 1_000, 8_000) for name, scan in functions.items()}
    assert {name: shape for name, shape in found.items() if shape} == {}


def test_a_quadratic_scan_is_noticed():
    assert slow_shape(re.compile(r"\s+$").findall, [("", "a"), ("", " ")], 1_000, 8_000)


@pytest.mark.models
@pytest.mark.parametrize("strategy", ["tiered", "auto"])
def test_a_whole_prompt_is_linear(strategy, tmp_path):
    def in_a_new_chat(text):
        with ChatMemory(tmp_path / "chats.db", text[-20:-1], strategy=strategy) as memory:
            for role in ("tool", "user", "assistant"):
                memory.add(role, text)
            memory.messages_for("What is still open?")

    shapes = [("I must go. ", unit) for unit in (*" \n1`中", "select (")]
    assert slow_shape(in_a_new_chat, shapes, 5_000, 40_000) is None
