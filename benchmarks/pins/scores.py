"""The figures by which a pin extractor is judged. Matching ignores case and white space."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from benchmarks.data import Row, squeeze
from ctxchat.memory.core.pin import Pin

Extractor = Callable[[Sequence[Row]], Sequence[Pin]]
"""Returns the pins at the end of a conversation."""
Scores = dict[str, list[bool]]
"""The outcomes of each figure. The figure is the share of them that are true."""

LONGEST_USEFUL = 300

_PLAIN_QUESTION = re.compile(r"(?:What|How|Which|Why)\b[^.?!]*\?")
_PERSONAL = re.compile(r"\b(?:my|our|I'm|I am)\b", re.I)


def user_turns(row: Row) -> list[Row]:
    return [message for message in row["messages"] if message["role"] == "user"]


def stated_and_replaced(row: Row) -> tuple[list[set[str]], set[str]]:
    """Return the spellings of each final slot that the user typed, and the replaced values."""
    turns = user_turns(row)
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
        if row["lang"] != "en":
            scores["kept in other languages"] += kept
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
    pinned = typed = 0
    for row in rows:
        pins = extract(row["messages"])
        held = "\0".join(squeeze(pin.value) for pin in pins)
        stated, replaced = stated_and_replaced(row)
        scores["recall"] += (any(value in held for value in values) for values in stated)
        scores["stale"] += (value in held for value in replaced)
        scores["invented"] += _invented(row, pins)
        pinned += sum(len(pin.key) + len(pin.full_value) for pin in pins)
        typed += sum(len(turn["content"]) for turn in user_turns(row))
    # Each typed character is an outcome, so that the size is a share like the other figures.
    return scores | {"size": [n < pinned for n in range(typed)]}


def score_preferences(rows: Sequence[Row], extract: Extractor) -> Scores:
    def pinned(texts: Sequence[str]) -> list[bool]:
        return [bool(extract([{"role": "user", "content": text}])) for text in texts]

    questions = [row["question"] for row in rows]
    plain = [q for q in questions if _PLAIN_QUESTION.fullmatch(q) and not _PERSONAL.search(q)]
    return {"preferences": pinned([row["preference"] for row in rows]), "junk": pinned(plain)}


def matches(texts: Sequence[str], wanted: Sequence[str], unwanted: Sequence[str]) -> bool:
    """Return whether every wanted pattern is in one of the texts, and no unwanted one is."""

    def is_found(pattern: str) -> bool:
        return any(re.search(pattern, text, re.I) for text in texts)

    return all(map(is_found, wanted)) and not any(map(is_found, unwanted))


def _invented(row: Row, pins: Sequence[Pin]) -> list[bool]:
    written = "\0".join(squeeze(message["content"]) for message in row["messages"])
    return [squeeze(pin.value) not in written for pin in pins]
