"""Reads the labelled dialogues that GUIDE.md describes. As a script, it checks and counts them."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ctxchat.memory.facts.reader.labels import FLAGS, KINDS, TOPICS

ROLES = {"u": "user", "a": "assistant", "r": "record"}
RELATIONS = {"=": "repeats", ">": "replaces", "-": "withdraws", "!": "completes"}

_MARK = re.compile(r"\{\{((?:(?!\{\{)[^|\n])+)\|([^|{}\n]+)(?:\|([^|{}\n]*))?\}\}")


@dataclass
class Mark:
    id: str
    start: int
    end: int
    kind: str
    subject: str
    topic: str = ""
    flags: set[str] = field(default_factory=set)
    links: dict[str, str] = field(default_factory=dict)
    """By the id of an earlier mark, how this one relates to it."""


@dataclass
class Turn:
    role: str
    text: str
    marks: list[Mark]


@dataclass
class Dialogue:
    language: str
    turns: list[Turn]


def read_dialogues(path: Path) -> Iterator[Dialogue]:
    return parse_dialogues(path.read_text("utf-8"), path.name)


def parse_dialogues(text: str, name: str) -> Iterator[Dialogue]:
    """Raises `ValueError` at the end, with every mistake that the text has."""
    mistakes = []
    for block in re.split(r"(?m)^== ", text)[1:]:
        language, *parts = re.split(r"(?m)^([uar])> ", block)
        turns: list[Turn] = []
        for role, marked in zip(parts[::2], parts[1::2], strict=True):
            turns.append(turn := parse_turn(ROLES[role], marked.strip()))
            mistakes += (f"{name}: {m}: {turn.text[:60]!r}" for m in _mistakes(turns))
        yield Dialogue(language.strip(), turns)
    if mistakes:
        raise ValueError("\n".join(mistakes))


def parse_turn(role: str, marked: str) -> Turn:
    text, marks, at = "", [], 0
    for match in _MARK.finditer(marked):
        text += marked[at : match.start()]
        id_, kind, *labels = match[2].split() if " " in match[2].strip() else (match[2], "")
        mark = Mark(id_, len(text), len(text := text + match[1]), kind, (match[3] or "").strip())
        for label in labels:
            if label[0] in RELATIONS:
                mark.links[label[1:]] = RELATIONS[label[0]]
            elif label in FLAGS:
                mark.flags.add(label)
            else:
                mark.topic = label
        marks.append(mark)
        at = match.end()
    return Turn(role, text + marked[at:], marks)


def _mistakes(turns: list[Turn]) -> Iterator[str]:
    """Those of the last turn."""
    turn = turns[-1]
    if "{{" in turn.text or (turn.marks and turn.role == "assistant"):
        yield "a mark is broken, or stands in a reply"
    ids = {mark.id for earlier in turns[:-1] for mark in earlier.marks}
    for mark in turn.marks:
        if mark.id in ids or mark.kind not in KINDS:
            yield f"{mark.id} is taken, or {mark.kind!r} is no kind"
        if mark.topic and mark.topic not in TOPICS:
            yield f"{mark.topic!r} is no topic or flag"
        if not ids.issuperset(mark.links):
            yield f"{mark.id} links to no earlier mark"
        if not any(mark.subject in near.text for near in turns[-3:]):
            yield f"the subject {mark.subject!r} is not in this message or the two before"
        if mark.kind == "pick" and not mark.subject:
            yield f"the pick {mark.id} has no subject"
        ids.add(mark.id)


def main() -> None:
    counts = Counter[str]()
    for path in map(Path, sys.argv[1:]):
        try:
            for dialogue in read_dialogues(path):
                for turn in (turn for turn in dialogue.turns if turn.role != "assistant"):
                    counts.update(["messages", dialogue.language])
                    counts["unmarked"] += not turn.marks
                    for mark in turn.marks:
                        counts.update([mark.kind, *mark.flags, *mark.links.values()])
        except ValueError as error:
            print(error)
    print(", ".join(f"{name} {count}" for name, count in counts.most_common()))


if __name__ == "__main__":
    main()
