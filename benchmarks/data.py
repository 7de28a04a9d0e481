"""Loads the data sets, whose layout is described at the end of docs/benchmarks.md."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def read_rows(path: Path) -> list[Row]:
    # `splitlines` would also split at the Unicode line separators inside a message.
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def messages_of(chats: Iterable[Row]) -> list[Row]:
    """Return the messages of several chats, joined into one."""
    return [message for chat in chats for message in chat["messages"]]


def squeeze(text: str) -> str:
    """Return the text as it is matched against labels: in lower case, with no white space."""
    return "".join(text.lower().split())


@dataclass(frozen=True)
class Data:
    folder: Path

    def file(self, name: str, file_name: str) -> Path:
        path = self.folder / name / file_name
        if not path.exists():
            raise SystemExit(f"{path} is missing. See Data in docs/benchmarks.md.")
        return path

    def rows(self, name: str, part: str = "dev") -> list[Row]:
        return read_rows(self.file(name, f"{part}.jsonl"))

    def json(self, name: str, part: str) -> Row:
        return json.loads(self.file(name, f"{part}.json").read_text("utf-8"))

    def split(self, name: str, *, tune: bool) -> list[Row]:
        """Return a set's rows for tuning, or those for reporting.

        A set that has no test file is cut in half.
        """
        if (self.folder / name / "test.jsonl").exists():
            return self.rows(name, "dev" if tune else "test")
        rows = self.rows(name)
        if name == "plans":
            return rows[: len(rows) // 2] if tune else rows[len(rows) // 2 :]
        return rows[0::2] if tune else rows[1::2]

    def locomo(self) -> list[Row]:
        """Return LoCoMo, with every second question in lower case and without its question mark."""
        chats = self.rows("locomo")
        for chat in chats:
            for question in chat["questions"][1::2]:
                question["question"] = question["question"].lower().replace("?", "")
        return chats

    def longmemeval(self) -> list[Row]:
        """Return LongMemEval, with its dates moved so that its questions are asked today."""
        chats = self.rows("longmemeval")
        for chat in chats:
            shift = date.today() - datetime.fromisoformat(chat["asked_at"]).date()
            for message in chat["messages"]:
                moved = datetime.fromisoformat(message["created_at"]) + shift
                message["created_at"] = moved.isoformat()
        return chats
