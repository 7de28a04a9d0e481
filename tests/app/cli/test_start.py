"""Start-up is quick only as long as the slow imports wait until they are needed."""

import subprocess
import sys

import pytest

SLOW = {
    *("detect_secrets", "huggingface_hub", "llama_cpp", "markdown_it", "networkx", "numpy"),
    *("onnxruntime", "sqlglot", "textual", "torch", "z3"),
}
RUN_A_COMMAND = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from ctxchat.app.cli.start import main
try:
    main()
finally:
    {afterwards}
"""


def slow_imports(*arguments, afterwards="pass"):
    code = RUN_A_COMMAND.format(afterwards=afterwards)
    command = [sys.executable, "-c", code, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return SLOW.intersection(result.stderr.split())


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["new", "Trip"]], ids=" ".join)
def test_a_plain_command_imports_nothing_slow(arguments):
    assert slow_imports(*arguments) == set()


def test_the_screen_imports_nothing_slow_but_textual():
    assert slow_imports("list", afterwards="import ctxchat.app.tui.app") == {"textual"}
