"""The installed command with real llama.cpp: offline, killed, and run twice at once."""

import os
import pty
import subprocess
import termios
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest

from ctxchat.app.chat.workspace import Workspace
from support import CTXCHAT, MODEL, opened, run, run_json, screen_text, see, wait_until

pytestmark = pytest.mark.models

WATCH_SOCKETS = """
import os, sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        with open(os.environ["SOCKET_LOG"], "a") as log:
            print(event, arguments, file=log)
sys.addaudithook(watch)
"""


@contextmanager
def in_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 140))
    drawn = bytearray()

    def read():
        with suppress(OSError):
            while data := os.read(ours, 1 << 16):
                drawn.extend(data)

    threading.Thread(target=read, daemon=True).start()
    with psutil.Popen([CTXCHAT, *arguments], stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        try:
            wait_until(lambda: MODEL.encode() in drawn)
            yield process, lambda keys: os.write(ours, keys.encode())
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def test_ask_streams_and_reports_each_turn(tmp_path):
    (tmp_path / "turns.txt").write_text("Hello.\nName a colour.\n")
    first, second = run_json("ask", "--each", tmp_path / "turns.txt", "--set", "max_reply=8")
    assert first["chat"] == second["chat"]
    assert second["reused_tokens"] >= first["prompt"]["tokens"]
    assert second["evaluated_tokens"] + second["reused_tokens"] == second["prompt"]["tokens"]
    assert second["first_token_s"] > 0

    planned = run_json("prompt", first["chat"], "Another.")
    result = run("ask", "--chat", first["chat"], "--set", "max_reply=8", stdin=b"Another.\r\n")
    workspace = Workspace()
    reply = workspace.history(first["chat"])[-1]
    assert result.stdout == reply.content + "\n"
    assert workspace.log.prompt_of(reply).as_json() == planned


def test_no_connection_is_opened_once_the_models_are_on_disk(
    workspace, chat, tmp_path, monkeypatch, hub
):
    log = tmp_path / "sockets.log"
    (tmp_path / "sitecustomize.py").write_text(WATCH_SOCKETS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("SOCKET_LOG", str(log))
    settings = {"max_reply": 4, "summaries": "model", "compact_after_messages": 2}
    workspace.change_settings(chat, settings)

    with in_a_terminal("--chat", chat) as (process, type_keys):
        type_keys("Our budget is $3,000.\r")
        wait_until(lambda: len(workspace.history(chat)) == 2)
        # The hook sees only Python; this would show a connection made by native code.
        for running in (process, *process.children()):
            assert running.net_connections() == []
        type_keys("\x11")
        assert process.wait() == 0
    run("ask", "--chat", chat, "Hello.", "--set", "embedder=off")
    for arguments in (
        ["prompt", chat, "What is our budget?"],
        ["search", "budget"],
        ["doctor"],
        ["models"],
        ["models", "pull", MODEL],
    ):
        run(*arguments)
    assert not log.exists()

    # The watch does see a download, though a child process makes it.
    run("models", "pull", MODEL, ok=False, XDG_CACHE_HOME=str(tmp_path), HOME=str(tmp_path))
    assert "socket.connect" in log.read_text()


async def test_after_a_kill_the_chat_reopens_with_its_draft_and_partial_reply(workspace, chat):
    workspace.change_settings(chat, {"max_reply": 2000, "temperature": 0, "repeat_penalty": 1})
    with in_a_terminal() as (process, type_keys):
        type_keys("Count from 1 to 1000, separated by commas: 1, 2, 3,\r")
        type_keys("\x1b[200~half a\r\x1b[1mthought\x1b[201~")
        wait_until(lambda: workspace.chats.draft(chat) == "half a\n␛[1mthought")
        wait_until(lambda: len(workspace.history(chat)) == 2)
        children = process.children()
        process.kill()
    assert children
    wait_until(
        lambda: all(not c.is_running() or c.status() == psutil.STATUS_ZOMBIE for c in children)
    )

    partial = workspace.history(chat)[1]
    assert partial.content
    async with opened(Workspace()) as pilot:
        assert pilot.app.main.editor.text == "half a\n␛[1mthought"
        await see(pilot, "interrupted")
        assert partial.content.split()[0] in screen_text(pilot.app)


def test_programs_that_start_together_migrate_once():
    starting = [
        subprocess.Popen([CTXCHAT, "new", f"chat {n}"], stderr=subprocess.PIPE) for n in range(6)
    ]
    assert [process.communicate()[1] for process in starting] == [b""] * 6
    workspace = Workspace()
    assert len(workspace.chats.all()) == 6
    names = workspace.db.rows("SELECT name FROM _sqlite_migrations")
    assert len(names) == len(set(names))


def test_two_programs_in_one_chat_lose_no_message(workspace, chat):
    def ask(text):
        run("ask", "--chat", chat, text, "--set", "max_reply=4")

    with ThreadPoolExecutor() as pool:
        list(pool.map(ask, ["One?", "Two?"]))
    history = workspace.history(chat)
    assert [m.role for m in history] == ["user", "assistant"] * 2
    assert {history[0].content, history[2].content} == {"One?", "Two?"}
