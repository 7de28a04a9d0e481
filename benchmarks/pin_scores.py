"""The figures by which a pin extractor is judged. Matching ignores case and white space."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Pairs = list[tuple[str, str]]
Extractor = Callable[[Sequence[Row]], Pairs]
"""From a conversation's messages to the keys and values that are pinned at its end."""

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


def score_dialogues(rows: Sequence[Row], extract: Extractor) -> dict[str, tuple[int, int]]:
    """Each figure as (count, out of)."""
    counts = dict.fromkeys(("recall", "stale", "size", "invented"), (0, 0))

    def add(figure: str, count: int, total: int) -> None:
        counts[figure] = (counts[figure][0] + count, counts[figure][1] + total)

    for row in rows:
        pins = extract(row["messages"])
        held = "\0".join(squeeze(value) for _, value in pins)
        said = "\0".join(squeeze(message["content"]) for message in row["messages"])
        size = sum(len(key) + len(value) for key, value in pins)
        add("size", size, sum(len(turn["content"]) for turn in typed(row)))
        add("invented", sum(squeeze(value) not in said for _, value in pins), len(pins))
        if "state" in typed(row)[-1]:
            stated, replaced = stated_and_replaced(row)
            add("recall", sum(any(v in held for v in values) for values in stated), len(stated))
            add("stale", sum(value in held for value in replaced), len(replaced))
    return {figure: pair for figure, pair in counts.items() if pair[1]}


def score_preferences(rows: Sequence[Row], extract: Extractor) -> dict[str, tuple[int, int]]:
    def pinned(texts: Sequence[str]) -> tuple[int, int]:
        return sum(bool(extract([{"role": "user", "content": t}])) for t in texts), len(texts)

    questions = [row["question"] for row in rows]
    plain = [q for q in questions if _PLAIN_QUESTION.fullmatch(q) and not _PERSONAL.search(q)]
    return {"preferences": pinned([row["preference"] for row in rows]), "junk": pinned(plain)}


def failed_cases(rows: Sequence[Row], extract: Extractor) -> Iterator[tuple[str, Pairs]]:
    for row in rows:
        pins = extract(row["messages"])
        lines = [f"{key}: {value}" for key, value in pins]
        found = {
            p: any(re.search(p, line, re.I) for line in lines) for p in row["want"] + row["never"]
        }
        wanted = all(found[p] for p in row["want"]) and not any(found[p] for p in row["never"])
        if not wanted or len(pins) > row.get("most", len(pins)):
            yield row["id"], pins
