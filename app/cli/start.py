"""The entry point. It only makes importing the rest quick, which is most of start-up."""

import gc
import sys

# sqlite-utils imports these if it can, for column types that we never store.
_NOT_YET = ("numpy", "pandas")


def main() -> None:
    # Imports make many objects and no garbage. At the default of 700, collecting takes a tenth
    # of start-up, and interrupts the screen later on.
    gc.set_threshold(100_000)
    sys.modules.update(dict.fromkeys(_NOT_YET))  # type: ignore[arg-type]
    import sqlite_utils  # noqa: F401

    for name in _NOT_YET:
        del sys.modules[name]
    from ctxchat.app.cli.main import run

    try:
        run()
    finally:
        gc.freeze()  # Spares the interpreter a last collection as it exits.
