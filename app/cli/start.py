"""The entry point. It exists to speed up importing the rest, which is most of start-up."""

import gc
import sys

# sqlite-utils imports these if it can, for column types that we never store.
_DEFERRED_MODULES = ("numpy", "pandas")


def main() -> None:
    # Imports make many objects and no garbage. At the default of 700, collecting takes a tenth
    # of start-up, and interrupts the screen later on.
    gc.set_threshold(100_000)
    # A module that is None in `sys.modules` fails to import, as if it were not installed.
    sys.modules.update(dict.fromkeys(_DEFERRED_MODULES))  # type: ignore[arg-type]
    import sqlite_utils  # noqa: F401

    for name in _DEFERRED_MODULES:
        del sys.modules[name]
    from ctxchat.app.cli.main import run

    try:
        run()
    finally:
        gc.freeze()  # This spares the interpreter a last collection as it exits.
