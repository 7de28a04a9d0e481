"""Reads a record's lines that have a title and a status, whose form says whether they are tasks."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from ctxchat.memory.facts.reader.statement import Statement

_LINE = re.compile(r"^.{1,400}$", re.M)
_TITLE = re.compile(r"(?:^|; )(?:title|task|summary): ([^;]+)", re.I)
_ID = re.compile(r"(?:^|; )(?:id|key|number): ([^;]+)", re.I)
_STATUS = re.compile(
    r"; (?:status|state): (?:(?P<open>open|new|to ?do|pending|in.progress|blocked)"
    r"|done|closed|resolved|completed)(?:;|$)",
    re.I,
)


def with_tickets(text: str, statements: Sequence[Statement]) -> list[Statement]:
    """The reader's statements, put right on such lines. In a long list, it loses its place."""
    found = list(statements)
    for line in _LINE.finditer(text):
        title, status, id_ = (field.search(line[0]) for field in (_TITLE, _STATUS, _ID))
        if not (title and status):
            continue
        start, subject = line.start() + title.start(1), id_[1] if id_ else ""
        own = [s for s in found if line.start() <= s.start < line.end()]
        on_title = [s for s in own if s.start < start + len(title[1]) and start < s.end]
        vector = on_title[0].vector if on_title else b""
        found = [statement for statement in found if statement not in own]
        fields = (s for s in own if s not in on_title and not s.is_task)
        found += (replace(s, subject=subject or s.subject) for s in fields)
        if status["open"]:
            found.append(Statement("todo", title[1], start, subject, vector=vector))
        else:
            found.append(Statement("event", line[0], line.start(), subject, vector=vector))
    return sorted(found, key=lambda statement: statement.start)
