"""Recordings from files. They live in a database of their own, apart from the user's chats."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.compare.recording import Recording, chat_recording
from ctxchat.app.compare.scenario import BODY, HEAD, read_scenario
from ctxchat.app.compare.script import ScenarioError, read_entries
from ctxchat.app.exchange.importer import import_files
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.store.database import Database

_BUNDLE = Path(__file__).with_name("scenarios")


class Bundled(NamedTuple):
    name: str
    title: str
    about: str
    path: Path


def bundled() -> list[Bundled]:
    """Return the scenarios that come with ctxchat, ordered by the numbers in their file names."""
    scenarios = []
    for path in sorted(_BUNDLE.glob("*.txt")):
        entries = read_entries(path.read_text("utf-8"), (*HEAD, *BODY))
        head = {entry.name: " ".join(entry.text.split()) for entry in entries}
        scenarios.append(Bundled(path.stem.partition("-")[2], head["title"], head["about"], path))
    return scenarios


@contextmanager
def file_recording(workspace: Workspace, path: Path, text: str) -> Iterator[Recording]:
    """Make a recording from the text of a scenario, or of a JSON file that `import` takes."""
    with (
        tempfile.TemporaryDirectory(prefix="ctxchat-") as folder,
        closing(Database(Path(folder, "chats.db"))) as db,
    ):
        if re.match(r"\s*(\{|\[\s*[]{[])", text):
            yield _imported(workspace, db, path)
            return
        try:
            recording = read_scenario(text, path.stem, workspace, db)
        except ScenarioError as error:
            raise CtxchatError(f"{path}, {error}") from None
        yield recording


def _imported(workspace: Workspace, db: Database, path: Path) -> Recording:
    report = import_files(db, [path])
    if (count := len(report.imported) + len(report.skipped)) > 1:
        raise CtxchatError(
            f"{path} holds {count:,} conversations; run `ctxchat import` on it, and compare one "
            "by its id"
        )
    if report.skipped:
        raise CtxchatError(f"{report.skipped[0].where}: {report.skipped[0].reason}")
    return chat_recording(workspace, report.imported[0], db=db)
