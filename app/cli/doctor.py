"""`doctor`: tries each part of the install for real."""

import platform
import sqlite3
import time
from collections.abc import Callable
from importlib.metadata import version

import click

from ctxchat.app.chat.config import config_path, load_config
from ctxchat.app.cli.common import Call, note, shared_options, table
from ctxchat.app.llm.wire import Sampling
from ctxchat.memory.core.errors import CtxchatError, SettingsError, StoreError
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.core.protocols import Turn
from ctxchat.memory.facts.reader.statement import Passage

ENCODER_LIBRARIES = ("onnxruntime", "sentence-transformers", "torch")


def _python(call: Call) -> str:
    return f"{platform.python_version()}, SQLite {sqlite3.sqlite_version}"


def _llama_cpp(call: Call) -> str:
    import llama_cpp

    from ctxchat.app.llm.runner import default_threads

    where = "GPU offload" if llama_cpp.llama_supports_gpu_offload() else "CPU only"
    return f"{llama_cpp.__version__}, {where}, {default_threads()} threads by default"


def _configuration(call: Call) -> str:
    # Importing these here keeps Textual out of start-up.
    from ctxchat.app.tui.keymap import load_keymap
    from ctxchat.app.tui.themes import load_themes

    load_config()
    load_keymap()
    _, problems = load_themes()
    if problems:
        raise SettingsError(problems[0])
    return f"{config_path()}{'' if config_path().exists() else ' (none yet)'}"


def _database(call: Call) -> str:
    db = call.workspace.db
    with db.write():
        (verdict,) = db.row("PRAGMA quick_check")
    if verdict != "ok":
        raise StoreError(f"{db.path} is damaged: {verdict}; restore it from a backup")
    return f"{db.path}, {len(call.workspace.chats.all())} chats"


def _model(call: Call) -> str:
    began = time.perf_counter()
    assistant = call.assistant
    ids = assistant.memory.tokenizer.render([Turn("user", "Hello")]).ids
    sampling = Sampling(max_tokens=4, temperature=0, top_p=1, repeat_penalty=1, seed=0)
    list(assistant.engine.generate(ids, sampling, UNWATCHED.check))
    return f"{assistant.name} loaded and answered in {time.perf_counter() - began:.1f} s"


def _embedder(call: Call) -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in ENCODER_LIBRARIES)
    embedders, began = call.workspace.embedders, time.perf_counter()
    if reader := embedders.reader():
        reader.read(Passage("Hello"), UNWATCHED.check)
    pins = "pins are automatic" if reader else 'pins are only by hand and by "remember"'
    name = call.workspace.settings(None).embedder
    if not (embedder := embedders(name)):
        cause = "off" if name == "off" else "not downloaded"
        return f"{libraries}; {cause}, so recall is by keyword only; {pins}"
    embedder.embed(["Hello"], UNWATCHED.check)
    reranks = embedder.rerank("Hello", ["Hello"], UNWATCHED.check) is not None
    loaded = f"loaded {'with' if reranks else 'without'} a reranker"
    return f"{libraries}; {loaded} in {time.perf_counter() - began:.1f} s; {pins}"


CHECKS: dict[str, Callable[[Call], str]] = {
    "python": _python,
    "llama.cpp": _llama_cpp,
    "configuration": _configuration,
    "database": _database,
    "model": _model,
    "embedder": _embedder,
}


@click.command()
@shared_options
def doctor(call: Call) -> None:
    """Check the install, the database and the model."""
    results = []
    for name, check in CHECKS.items():
        try:
            results.append({"check": name, "ok": True, "detail": check(call)})
        except CtxchatError as error:
            results.append({"check": name, "ok": False, "detail": str(error)})
        except (ImportError, OSError, RuntimeError) as error:
            results.append({"check": name, "ok": False, "detail": f"{error}; install it again"})
    rows = [("ok" if r["ok"] else "FAILED", r["check"], r["detail"]) for r in results]
    call.result(results, table(rows))
    if failed := [str(result["check"]) for result in results if not result["ok"]]:
        note(f"ctxchat: failed checks: {', '.join(failed)}; each line says what to do")
        raise click.exceptions.Exit(1)
