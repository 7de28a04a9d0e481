"""Makes training examples for the reader and the pair model from the labelled dialogues."""

import csv
import random
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dialogues import Dialogue, Mark, Turn, read_dialogues

from ctxchat.memory.facts.statement import CONTEXT_CHARACTERS, Pair, Passage
from ctxchat.memory.text import terms

HERE = Path(__file__).parent
HELD_OUT_ONE_IN = 20
PASSING_REPEATS = 3
"""Most real messages state nothing that lasts, but few of the written ones are like that."""
STARTER_KINDS = {"I": "must", "F": "fact", "C": "limit", "T": "todo"}
NOT_STANDING = ("event", "drop", "forget")


class Reading(NamedTuple):
    passage: Passage
    marks: list[Mark]
    is_rough: bool = False
    """Whether a mark only says that its sentence holds a statement somewhere."""


class Comparison(NamedTuple):
    pair: Pair
    relation: str


Choice = list[Comparison]
"""One later statement, set against several earlier ones."""


class Said(NamedTuple):
    mark: Mark
    subject: str
    words: str
    before: str
    after: str
    turn: int


def load_dialogues(share: float = 1) -> tuple[list[Dialogue], list[Dialogue]]:
    """Those to train on, or a share of them, and those that are held out."""
    trained, held_out = [], []
    for path in sorted((HERE / "data").glob("*.txt")):
        for dialogue in read_dialogues(path):
            number = zlib.crc32(dialogue.turns[0].text.encode())
            if number % HELD_OUT_ONE_IN == 0:
                held_out.append(dialogue)
            elif number // HELD_OUT_ONE_IN % 100 < 100 * share:
                trained += [dialogue] * (PASSING_REPEATS if "passing" in path.name else 1)
    return trained, held_out


def readings(dialogue: Dialogue, earlier: str = "", reply: str = "") -> Iterator[Reading]:
    for turn in dialogue.turns:
        if turn.role == "assistant":
            reply = turn.text
        else:
            yield Reading(Passage(turn.text, turn.role == "record", earlier, reply), turn.marks)
            earlier, reply = turn.text, ""


def starter_readings() -> Iterator[Reading]:
    for label, text in _rows("sentences.tsv"):
        marks = [Mark("a", 0, len(text), STARTER_KINDS[label], "")] if label != "N" else []
        yield Reading(Passage(text), marks, is_rough=True)


def roughened(dialogue: Dialogue, chance: random.Random) -> Dialogue:
    """Now and then, the dialogue as someone would type it who uses no capitals or full stops."""
    if chance.random() > 0.2:
        return dialogue

    def lowered(text: str) -> str:
        return text.lower() if len(text.lower()) == len(text) else text

    def rough(turn: Turn) -> Turn:
        # A space takes the place of each mark, so that the labelled spans stay where they are.
        text = re.sub(r"[.,?!](?= |$)", " ", lowered(turn.text))
        marks = [replace(mark, subject=lowered(mark.subject)) for mark in turn.marks]
        return Turn(turn.role, text, marks) if turn.role == "user" else turn

    return Dialogue(dialogue.language, [*map(rough, dialogue.turns)])


def choices(
    dialogue: Dialogue, chance: random.Random, strangers: Sequence[Said]
) -> Iterator[Choice]:
    """For each mark, the earlier ones that it links to and some that it leaves standing.

    A change gets more of those, so that its wording alone is not taken to end whatever it meets.
    """
    standing: dict[str, Said] = {}
    for new in statements(dialogue):
        links = {id_: name for id_, name in new.mark.links.items() if id_ in standing}
        # The likest are the ones that the index will offer, and the hardest to turn down.
        others = [old for id_, old in standing.items() if id_ not in links]
        others.sort(key=lambda old: -_likeness(new, old) - 3 * chance.random())
        if links:
            stranger = chance.choice(strangers)._replace(turn=-2)
            others = [*others[:3], *([] if _likeness(new, stranger) else [stranger])]
        elif others:
            others = others[:1] if chance.random() < 0.35 + _likeness(new, others[0]) / 4 else []
        related = [(standing[id_], name) for id_, name in links.items()]
        if found := [*related, *((old, "nothing") for old in others)]:
            is_far = len(new.words) > 20 and chance.random() < 0.3
            yield [Comparison(_pair(old, new, chance, is_far), name) for old, name in found]
        for id_ in (id_ for id_, name in links.items() if name != "repeats"):
            new = new._replace(subject=new.subject or standing[id_].subject)
            del standing[id_]
        if new.mark.kind not in NOT_STANDING and "repeats" not in links.values():
            standing[new.mark.id] = new


def statements(dialogue: Dialogue) -> Iterator[Said]:
    for number, turn in enumerate(t for t in dialogue.turns if t.role != "assistant"):
        for mark in turn.marks:
            before, after = turn.text[: mark.start], turn.text[mark.end :]
            context = before[-CONTEXT_CHARACTERS:], after[:CONTEXT_CHARACTERS]
            if mark.kind == "pick":
                yield Said(mark, "", mark.subject, *context, number)
            else:
                yield Said(mark, mark.subject, turn.text[mark.start : mark.end], *context, number)


def starter_choices(chance: random.Random) -> Iterator[Choice]:
    for old, *later in _rows("revisions.tsv"):
        for new, relation in zip(later, ("replaces", "nothing", "nothing"), strict=True):
            yield [Comparison(Pair("", old, "", "", new, "", chance.choice((1, 2, 2))), relation)]


def _pair(old: Said, new: Said, chance: random.Random, is_far: bool) -> Pair:
    """Written dialogues are short, so some are made to look as if more was said in between."""
    old_subject, new_subject = (_as_read(said, chance) for said in (old, new))
    distance = 2 if is_far and new.turn > old.turn else min(new.turn - old.turn, 2)
    return Pair(old_subject, old.words, new_subject, new.before, new.words, new.after, distance)


def _as_read(said: Said, chance: random.Random) -> str:
    """The reader misses some subjects and mistakes others, and the pair model must bear that."""
    mistaken = chance.choice([word for word in said.words.split() if 3 < len(word) < 16] or [""])
    return chance.choices([said.subject, "", mistaken], [0.66, 0.2, 0.14])[0]


def _likeness(new: Said, old: Said) -> int:
    shared = terms(f"{new.subject} {new.words}") & terms(f"{old.subject} {old.words}")
    same_topic = bool(new.mark.topic) and new.mark.topic == old.mark.topic
    may_end = new.mark.kind in ("event", "todo") and old.mark.kind == "todo"
    return min(len(shared), 3) + 2 * same_topic + may_end


def _rows(name: str) -> Sequence[list[str]]:
    with (HERE / "starter" / name).open(encoding="utf-8") as file:
        return list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
