"""Runs the real `ctxchat` command in a pseudo-terminal."""

import os
import pty
import re
import select
import subprocess
import sys
import termios
import time
from contextlib import suppress
from pathlib import Path

CTXCHAT = Path(sys.executable).with_name("ctxchat")
PATIENCE_SECONDS = 120


def pasted(text: str) -> str:
    """Return the keys by which a terminal delivers the text as one paste."""
    return f"\x1b[200~{text}\x1b[201~"


class Terminal:
    def __init__(self, *arguments: str, program: str = "ctxchat") -> None:
        self._fd, child_fd = pty.openpty()
        termios.tcsetwinsize(child_fd, (42, 140))
        command = [Path(sys.executable).with_name(program), *arguments]
        self._process = subprocess.Popen(command, stdin=child_fd, stdout=child_fd, stderr=child_fd)
        os.close(child_fd)

    def type(self, text: str) -> None:
        os.write(self._fd, text.encode())

    def wait_for(self, pattern: str) -> re.Match[str]:
        """Read until what is drawn from now on matches."""
        seen = b""
        while not (match := re.search(pattern, seen.decode(errors="ignore"))):
            if not select.select([self._fd], [], [], PATIENCE_SECONDS)[0]:
                raise TimeoutError(f"{pattern!r} never appeared")
            seen = seen[-200:] + os.read(self._fd, 1 << 16)
        return match

    def seconds_to_draw(self, keys: str, pattern: str) -> float:
        """Type the keys, and return the time until something that matches is drawn."""
        began = time.perf_counter()
        self.type(keys)
        self.wait_for(pattern)
        return time.perf_counter() - began

    def watch(self, seconds: float) -> str:
        """Return what is drawn in this time. During a plain sleep the app would block on output."""
        until, seen = time.monotonic() + seconds, b""
        while (left := until - time.monotonic()) > 0:
            if select.select([self._fd], [], [], left)[0]:
                seen += os.read(self._fd, 1 << 16)
        return seen.decode(errors="ignore")

    def peak_megabytes(self) -> float:
        """Return the app's peak resident memory, without its child processes. This needs Linux."""
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1000

    def close(self) -> None:
        self.type("\x11")  # Ctrl+Q
        with suppress(OSError):
            while os.read(self._fd, 1 << 16):
                pass
        self._process.wait()
        os.close(self._fd)
