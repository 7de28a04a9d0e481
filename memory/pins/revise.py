"""Turns a statement into changes: a new pin, a new value, a withdrawal, or nothing."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from ctxchat.memory.grammar import pattern
from ctxchat.memory.pins.compare import same_value, thing_in
from ctxchat.memory.pins.focus import Focus
from ctxchat.memory.pins.pin import Change, Pin, free_key
from ctxchat.memory.pins.reading.amounts import find_amounts
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.pins.reading.statement import DESCRIPTIVE, Statement
from ctxchat.memory.pins.reading.words import stem, stems
from ctxchat.memory.pins.targets import target_of, withdrawn_by


def revise(statement: Statement, pins: Mapping[str, Pin], focus: Focus) -> list[Change]:
    topic = focus.topic
    newest_first = sorted(pins.values(), key=lambda pin: -pin.changed_at)
    if statement.form == "withdrawal":
        return [Change(pin.key, None) for pin in withdrawn_by(statement, newest_first)]
    if any(_repeats(statement, pin, topic) for pin in newest_first):
        return []
    old = target_of(statement, newest_first, focus)
    if old and _is_new_value(statement, old):
        return [Change(old.key, _with_new_value(old, statement))]
    if statement.form not in ("attribute", "rule", "detail"):
        return []
    pin = Pin(
        _key(statement, topic, pins, old),
        statement.value,
        statement.kind,
        form=statement.form,
        subject=statement.subject,
        slot=statement.slot,
        topic=topic if statement.form == "detail" else "",
    )
    return [Change(old.key if old else pin.key, sourced(pin, statement))]


def sourced(pin: Pin, statement: Statement) -> Pin:
    return replace(
        pin,
        confidence=statement.confidence,
        quote=statement.quote,
        message=statement.message,
        message_id=statement.message_id,
    )


def _repeats(statement: Statement, pin: Pin, topic: str) -> bool:
    if statement.form == pin.form == "detail" and statement.slot in DESCRIPTIVE:
        # "A taxi" adds nothing to "need a taxi", nor "guesthouse" to "cheap guesthouse".
        return statement.kind == pin.kind and thing_in(statement.value) <= stems(pin.reads)
    if not same_value(statement.value, pin.reads):
        return False
    if statement.form == "detail":
        return statement.slot == "name" or (pin.slot, pin.topic) == (statement.slot, topic)
    return stems(statement.subject) == stems(pin.subject or pin.key)


def _is_new_value(statement: Statement, old: Pin) -> bool:
    """Whether the old pin's key and wording still hold, with only its value changed."""
    if statement.form == "detail":
        return statement.slot not in DESCRIPTIVE
    return statement.form != "rule"


def _with_new_value(old: Pin, statement: Statement) -> Pin:
    pin = replace(
        old,
        value=statement.value,
        frame=_frame(statement, old),
        kind="limit" if statement.kind == "limit" else old.kind,
        locked=False,
    )
    return sourced(pin, statement)


def _frame(statement: Statement, old: Pin) -> tuple[str, str]:
    """A bare new value takes the place of the old one, and the words around it stay."""
    before = old.reads
    if statement.slot == "number" and pattern("<bare_number>").fullmatch(statement.value):
        places = [match.span() for match in pattern("<bare_number>").finditer(before)]
    elif statement.form != "concession" and (statement.corrects or old.form == "rule"):
        new, olds = (find_amounts(Phrase.of(text)) for text in (statement.value, before))
        is_bare = len(new) == 1 and same_value(new[0].figure, statement.value)
        figures = [amount.figure for amount in olds if is_bare and amount.slot == new[0].slot]
        if old.form == "rule" and not new:
            figures = pattern("<name>").findall(before, 1)
        places = [m.span() for figure in figures for m in re.finditer(re.escape(figure), before)]
    else:
        places = []
    return (before[: places[0][0]], before[places[0][1] :]) if len(places) == 1 else ("", "")


def _key(statement: Statement, topic: str, pins: Mapping[str, Pin], old: Pin | None) -> str:
    key = statement.subject
    if old and (old.subject or old.key) == key:
        return old.key
    if statement.form == "detail":
        is_chinese = pattern("<han>").search(statement.quote)
        if topic and stem(topic) != stem(key) and not key.startswith(topic):
            key = f"{topic}{'' if is_chinese else ' '}{key}".strip()
        key = {"to": "destination", "from": "origin"}.get(key, key) or (
            "需要" if is_chinese else "wants"
        )
    key = key[0].lower() + key[1:] if key[1:].islower() else key
    return free_key(key, [pin for pin in pins.values() if pin is not old])
