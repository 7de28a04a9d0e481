"""Reads tickets: lines of a record with a title and a status. An open ticket is a task."""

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
    """Return the statements with each ticket's set by rule, as the reader errs in long lists."""
    amended = list(statements)
    for line in _LINE.finditer(text):
        title, status, id_ = (field.search(line[0]) for field in (_TITLE, _STATUS, _ID))
        if not (title and status):
            continue
        start, subject = line.start() + title.start(1), id_[1] if id_ else ""
        on_line = [s for s in amended if line.start() <= s.start < line.end()]
        on_title = [s for s in on_line if s.start < start + len(title[1]) and start < s.end]
        vector = on_title[0].vector if on_title else b""
        amended = [statement for statement in amended if statement not in on_line]
        fields = (s for s in on_line if s not in on_title and not s.is_task)
        amended += (replace(s, subject=subject or s.subject) for s in fields)
        if status["open"]:
            amended.append(Statement("todo", title[1], start, subject, vector=vector))
        else:
            amended.append(Statement("event", line[0], line.start(), subject, vector=vector))
    return sorted(amended, key=lambda statement: statement.start)
