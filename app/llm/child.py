"""Child processes, for work that may crash, print, or have to be stopped at once."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from ctxchat.app.llm.errors import ModelError

_EXIT_MODEL_ERROR = 3
"""A child exits with this status after it has printed a `ModelError` as its last line."""
# By default, OpenMP's threads spin for milliseconds at each step. While another program has one of
# the cores, they then keep the thread that they wait for from running, and the model all but stops.
_ENVIRONMENT = {"GOMP_SPINCOUNT": "300"}


class Child:
    """The app's handle on a child process, which runs a module whose `__main__` calls `serve`."""

    def __init__(self, module: str, *arguments: str, **environment: str) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            # -P: files in the user's working folder must not shadow modules.
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            env=_ENVIRONMENT | environment | os.environ,
            start_new_session=True,  # Ctrl+C is for the app, which then decides.
        )
        assert self._process.stdin and self._process.stdout
        self.input: IO[bytes] = self._process.stdin
        self.output: IO[bytes] = self._process.stdout
        self.pid = self._process.pid

    def failure(self, name: str) -> str | None:
        """Wait for the process to end, and return what went wrong, if anything did."""
        code = self._process.wait()
        with self._stderr, self.output:
            self._stderr.seek(0)
            lines = self._stderr.read().decode(errors="replace").strip().splitlines()
        if code == 0:
            return None
        if code == _EXIT_MODEL_ERROR:
            return lines[-1]
        if code == -signal.SIGKILL:
            cause = "it was killed, perhaps for want of memory"
        elif code < 0:
            asserted = [line for line in lines if "GGML_ASSERT" in line]
            cause = asserted[0] if asserted else str(signal.strsignal(-code))
        else:
            cause = lines[-1] if lines else f"exit status {code}"
        return f"the {name} process ended ({cause}); try again"

    def end_within(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        self.kill()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()


def serve(main: Callable[..., None]) -> None:
    """In the child, call `main` with a pipe to the app and the command line's arguments."""
    # Keep the pipe for ourselves, and send whatever a library prints to stderr.
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        main(pipe, *sys.argv[1:])
    except ModelError as error:
        print("\n" + " ".join(str(error).split()), file=sys.stderr)
        sys.exit(_EXIT_MODEL_ERROR)
