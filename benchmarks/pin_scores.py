"""The figures by which a pin extractor is judged. Matching ignores case and white space."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ctxchat.memory.core.pin import Pin

Row = dict[str, Any]
Extractor = Callable[[Sequence[Row]], Sequence[Pin]]
"""From a conversation's messages to the pins at its end."""
Scores = dict[str, list[bool]]
"""For each figure, which of its cases count towards it."""

LONGEST_USEFUL = 300

_PLAIN_QUESTION = re.compile(r"(?:What|How|Which|Why)\b[^.?!]*\?")
_PERSONAL = re.compile(r"\b(?:my|our|I'm|I am)\b", re.I)


def rows_of(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def squeeze(text: str) -> str:
    return "".join(text.lower().split())


def typed(row: Row) -> list[Row]:
    return [message for message in row["messages"] if message["role"] == "user"]


def stated_and_replaced(row: Row) -> tuple[list[set[str]], set[str]]:
    """Of the values typed literally: each final slot's spellings, and the values replaced."""
    turns = typed(row)
    text = squeeze("\0".join(turn["content"] for turn in turns))
    final = {slot: set(map(squeeze, values)) for slot, values in turns[-1]["state"].items()}
    kept = set().union(*final.values())
    replaced = {
        value
        for turn in turns
        for slot, values in turn["state"].items()
        if slot in final and final[slot].isdisjoint(map(squeeze, values))
        for value in map(squeeze, values)
        if value in text and value not in kept
    }
    stated = [{value for value in values if value in text} for values in final.values()]
    return [values for values in stated if values], replaced


def score_real_chats(rows: Sequence[Row], extract: Extractor) -> Scores:
    def holds(pin: Pin, label: Row) -> bool:
        is_short = len(pin.entry) <= LONGEST_USEFUL
        return is_short and all(squeeze(core) in squeeze(pin.entry) for core in label["core"])

    scores: Scores = defaultdict(list)
    for row in rows:
        pins = extract(row["messages"])
        kept = [
            any(holds(p, label) for p in pins) for label in row["pins"] if label["need"] == "must"
        ]
        scores["kept"] += kept
        scores["kept in other languages"] += kept if row["lang"] != "en" else []
        scores["useful"] += (any(holds(pin, label) for label in row["pins"]) for pin in pins)
        scores["invented"] += _invented(row, pins)
    return scores


def score_changes(rows: Sequence[Row], extract: Extractor) -> Scores:
    scores: Scores = defaultdict(list)
    for row in rows:
        pins = extract(row["messages"])
        lines = [squeeze(pin.entry) for pin in pins]
        for fact in row.get("facts") or row["rules"]:
            now = fact["now"] and squeeze(fact["now"])
            others = [line for line in lines if not now or now not in line]
            if now:
                scores["current"].append(len(others) < len(lines))
            if fact["was"]:
                scores["stale"].append(any(squeeze(w) in o for w in fact["was"] for o in others))
        sources = {pin.message for pin in pins}
        scores["idle pinned"] += (index + 1 in sources for index in row.get("idle", ()))
        scores["invented"] += _invented(row, pins)
    return scores


def score_dialogues(rows: Sequence[Row], extract: Extractor) -> Scores:
    scores: Scores = defaultdict(list)
    pinned = said = 0
    for row in rows:
        pins = extract(row["messages"])
        held = "\0".join(squeeze(pin.value) for pin in pins)
        stated, replaced = stated_and_replaced(row)
        scores["recall"] += (any(value in held for value in values) for values in stated)
        scores["stale"] += (value in held for value in replaced)
        scores["invented"] += _invented(row, pins)
        pinned += sum(len(pin.key) + len(pin.reads) for pin in pins)
        said += sum(len(turn["content"]) for turn in typed(row))
    return scores | {"size": [True] * pinned + [False] * (said - pinned)}


def score_preferences(rows: Sequence[Row], extract: Extractor) -> Scores:
    def pinned(texts: Sequence[str]) -> list[bool]:
        return [bool(extract([{"role": "user", "content": text}])) for text in texts]

    questions = [row["question"] for row in rows]
    plain = [q for q in questions if _PLAIN_QUESTION.fullmatch(q) and not _PERSONAL.search(q)]
    return {"preferences": pinned([row["preference"] for row in rows]), "junk": pinned(plain)}


def failed_cases(
    rows: Sequence[Row], extract: Extractor, prompt_for: Callable[[Row], str]
) -> Iterator[tuple[str, list[str]]]:
    def passes(texts: Sequence[str], wanted: Sequence[str], unwanted: Sequence[str]) -> bool:
        found = {p: any(re.search(p, text, re.I) for text in texts) for p in (*wanted, *unwanted)}
        return all(found[p] for p in wanted) and not any(found[p] for p in unwanted)

    for row in rows:
        lines = [pin.entry for pin in extract(row["messages"])]
        is_right = passes(lines, row["want"], row["never"]) and len(lines) <= row.get("most", 99)
        if is_right and "ask" in row:
            is_right = passes([prompt_for(row)], row["prompt_want"], row["prompt_never"])
        if not is_right:
            yield row["id"], lines


def _invented(row: Row, pins: Sequence[Pin]) -> list[bool]:
    said = "\0".join(squeeze(message["content"]) for message in row["messages"])
    return [squeeze(pin.value) not in said for pin in pins]
