"""Sets ctxchat up in a temporary folder, so that no benchmark touches the user's own chats."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.data import Row
from benchmarks.run import RESULTS
from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.workspace import Workspace

SAME_ON_ANY_MACHINE = "budget = 2048\nmax_reply = 512\n"
"""Left unset, these would follow the model and the machine."""


@contextmanager
def scratch_home(config: str = "") -> Iterator[Path]:
    """Point this process, and those that it starts, at an empty ctxchat folder."""
    with tempfile.TemporaryDirectory() as home:
        yield _use_home(Path(home), config)


@contextmanager
def scratch_assistant(model: str, config: str = "") -> Iterator[Assistant]:
    with (
        scratch_home(config),
        closing(Workspace()) as workspace,
        closing(Assistant.load(workspace, model)) as assistant,
    ):
        yield assistant


@contextmanager
def kept_assistant(model: str, config: str = "") -> Iterator[Assistant]:
    """The folder stays between runs, so that a long chat is read and embedded only once.

    What is derived there belongs to the code that made it, as it does for a user.
    """
    _use_home(RESULTS / "home", config)
    with closing(Workspace()) as workspace, closing(Assistant.load(workspace, model)) as assistant:
        yield assistant


def store_chat(
    workspace: Workspace, messages: Sequence[Row], settings: Mapping[str, object] | None = None
) -> str:
    """Store the messages as a new chat, and return its id."""
    chat, parent = workspace.chats.create(settings=settings or {}).id, None
    with workspace.db.write():
        for row in messages:
            time = row.get("created_at")
            parent = workspace.log.append(
                chat, parent, row["role"], row["content"], created_at=time
            )
    return chat


def _use_home(home: Path, config: str) -> Path:
    os.environ["CTXCHAT_HOME"] = str(home)
    home.mkdir(parents=True, exist_ok=True)
    (home / "config.toml").write_text(SAME_ON_ANY_MACHINE + config)
    return home
