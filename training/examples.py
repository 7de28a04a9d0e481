"""Loads and varies the labelled dialogues for both training tasks."""

import csv
import random
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from dialogues import Dialogue, Mark, Turn, read_dialogues
from tokenizers import Tokenizer

from ctxchat.memory.core.downloads import embedder_download
from ctxchat.memory.core.encoder import load_tokenizer
from ctxchat.memory.facts.reader.statement import CONTEXT_CHARACTERS

HERE = Path(__file__).parent
HELD_OUT_ONE_IN = 20
SCARCE = ("asides", "briefs", "chores", "contrasts", "lookalikes", "passing", "setups")
"""Files of these kinds count twice, as there are few of them for how often such text is typed."""
HELD_OUT = ("long", "musing")
"""The network never sees these kinds, so that `fit_changes.py` can learn how far to trust it."""
NOT_STANDING = ("event", "drop", "forget")

T = TypeVar("T")
Figures = dict[str, list[bool]]
"""For each figure, whether each case was right."""


class Said(NamedTuple):
    mark: Mark
    subject: str
    words: str
    before: str
    after: str
    turn: int


@cache
def tokenizer() -> Tokenizer:
    return load_tokenizer(embedder_download())


def load_dialogues(share: float = 1) -> tuple[list[Dialogue], list[Dialogue]]:
    """Return a share of the dialogues to train on, and those that are held out."""
    trained, held_out = [], []
    for path in sorted((HERE / "data").glob("*.txt")):
        for dialogue in read_dialogues(path):
            number = zlib.crc32(dialogue.turns[0].text.encode())
            if number % HELD_OUT_ONE_IN == 0 or path.name.startswith(HELD_OUT):
                held_out.append(dialogue)
            elif number // HELD_OUT_ONE_IN % 100 < 100 * share:
                trained += [dialogue] * (2 if path.name.startswith(SCARCE) else 1)
    return trained, held_out


def starter_rows(name: str) -> Sequence[list[str]]:
    with (HERE / "starter" / name).open(encoding="utf-8") as file:
        return list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def varied(dialogue: Dialogue, chance: random.Random) -> Dialogue:
    """Now and then, the dialogue as someone with other habits would type it."""
    if chance.random() < 0.2:
        dialogue = _in_longer_messages(dialogue, chance)
    return _without_punctuation(dialogue) if chance.random() < 0.15 else dialogue


def _in_longer_messages(dialogue: Dialogue, chance: random.Random) -> Dialogue:
    """Some messages are joined to the one before, unless a reply stands between them."""
    turns: list[Turn] = []
    for turn in dialogue.turns:
        can_join = turns and turns[-1].marks and turns[-1].role == turn.role == "user"
        if can_join and chance.random() < 0.75:
            first = turns.pop()
            start = first.text + chance.choice([". ", "\n"] if first.text[-1].isalnum() else " \n")
            moved = (
                replace(mark, start=len(start) + mark.start, end=len(start) + mark.end)
                for mark in turn.marks
            )
            turn = Turn("user", start + turn.text, [*first.marks, *moved])
        turns.append(turn)
    return Dialogue(dialogue.language, turns)


def _without_punctuation(dialogue: Dialogue) -> Dialogue:
    """The user types no capitals, commas or full stops."""

    def rough(turn: Turn) -> Turn:
        # A space takes the place of each mark, so that the labelled spans stay where they are.
        text = re.sub(r"[.,?!](?= |$)", " ", lowered(turn.text))
        return replace(turn, text=text) if turn.role == "user" else turn

    return Dialogue(dialogue.language, [*map(rough, dialogue.turns)])


def lowered(text: str) -> str:
    """In lower case, unless that would move its characters, as it does after a Turkish İ."""
    return text.lower() if len(text.lower()) == len(text) else text


def statements(dialogue: Dialogue) -> Iterator[Said]:
    for number, turn in enumerate(t for t in dialogue.turns if t.role != "assistant"):
        for mark in turn.marks:
            before, after = turn.text[: mark.start], turn.text[mark.end :]
            context = before[-CONTEXT_CHARACTERS:], after[:CONTEXT_CHARACTERS]
            if mark.kind == "pick":
                yield Said(mark, "", mark.subject, *context, number)
            else:
                yield Said(mark, mark.subject, turn.text[mark.start : mark.end], *context, number)


def with_standing(dialogue: Dialogue) -> Iterator[tuple[Said, Mapping[str, Said]]]:
    """Each statement, and by id the earlier ones that still stand when it is made."""
    standing: dict[str, Said] = {}
    for new in statements(dialogue):
        yield new, dict(standing)
        links = {id_: name for id_, name in new.mark.links.items() if id_ in standing}
        for id_ in (id_ for id_, name in links.items() if name != "repeats"):
            new = new._replace(subject=new.subject or standing[id_].subject)
            del standing[id_]
        is_lasting = new.mark.kind not in NOT_STANDING and "once" not in new.mark.flags
        if is_lasting and "repeats" not in links.values():
            standing[new.mark.id] = new


def in_batches(
    groups: list[T], size_of: Callable[[T], int], size: int, chance: random.Random
) -> Iterator[list[T]]:
    """The groups in a random order, in batches that have at least this size."""
    chance.shuffle(groups)
    batch: list[T] = []
    for group in groups:
        batch.append(group)
        if sum(map(size_of, batch)) >= size:
            yield batch
            batch = []
