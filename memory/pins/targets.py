"""Finds the pin, if any, that a statement takes the place of."""

from collections.abc import Iterator, Sequence

from ctxchat.memory.grammar import pattern
from ctxchat.memory.pins.compare import (
    gist,
    is_bare_request,
    same_but_for_names,
    slots_in,
    thing_in,
)
from ctxchat.memory.pins.focus import NEARBY, Focus
from ctxchat.memory.pins.pin import Pin
from ctxchat.memory.pins.reading.amounts import allowed_range, number_in
from ctxchat.memory.pins.reading.statement import DESCRIPTIVE, Statement
from ctxchat.memory.pins.reading.words import stems

_WORDS_ONLY = (*DESCRIPTIVE, "name", "place", "area", "from", "to", "choice", "type")
_WHEN = frozenset(("date", "time"))


def target_of(statement: Statement, pins: Sequence[Pin], focus: Focus) -> Pin | None:
    """`pins` are newest first."""
    nearby = [pin for pin in pins if statement.message - pin.changed_at <= NEARBY]
    if statement.form == "amendment":
        found = (
            pin for pin in _amended(statement, pins, nearby, focus) if _takes(pin, statement.slot)
        )
    elif statement.form == "concession":
        found = (pin for pin in nearby if _concedes(statement, pin))
    else:
        # Two values in one message are two facts, unless it corrects itself.
        def is_open(pin: Pin) -> bool:
            corrects_itself = statement.corrects and pin.form != "detail"
            return pin.message_id != statement.message_id or corrects_itself

        pins, nearby = list(filter(is_open, pins)), list(filter(is_open, nearby))
        if statement.form == "detail":
            return next(_for_detail(statement, pins, nearby, focus.topic), None)
        return next(_for_claim(statement, pins, nearby), None)
    return next(found, None)


def withdrawn_by(statement: Statement, pins: Sequence[Pin]) -> list[Pin]:
    gone = gist(statement.value) - {"limit"} or gist(statement.value)
    is_permission = statement.kind == "prohibition"
    # "Drop the peanuts" must not lift an allergy: a ban goes only if the ban itself is meant.
    lifts_bans = is_permission or pattern("<the_ban_itself>").search(statement.quote)
    # Chinese has no spaces to mark its words. In English, "a car" is no part of "a caravan".
    is_unspaced = bool(pattern("<han>").search(statement.value))

    def is_meant(pin: Pin) -> bool:
        is_ban = pin.kind == "prohibition" or bool(pattern("<forbids>").search(f": {pin.reads}"))
        of_another = (
            pattern("<person>s?$").search(pin.subject) and pin.subject not in statement.quote
        )
        fits = lifts_bans if is_ban else not is_permission
        return bool(gone and fits and not of_another) and (
            gone <= stems(pin.line) or (is_unspaced and statement.value in pin.reads)
        )

    matching = list(filter(is_meant, pins))
    # A word that many pins share means the latest of them.
    return matching[:1] if len(matching) > 2 else matching


def _amended(
    statement: Statement, pins: Sequence[Pin], nearby: list[Pin], focus: Focus
) -> Iterator[Pin]:
    yield from (pin for pin in pins if _mentions(statement.displaces, pin))
    if pattern("<nationality>").match(statement.value):  # "Go back to English".
        yield from (
            pin
            for pin in pins
            if pattern("<manner>").fullmatch(pin.subject) and " in " in pin.reads
        )
    # After "give me 5 ideas", "make that 3" is not about the budget. A name is nearly always
    # corrected at once.
    since = max(focus.aside_at + 1, focus.spoke_at if statement.slot == "name" else 0)
    yield from (pin for pin in nearby if pin.changed_at >= since)


def _for_detail(
    statement: Statement, pins: list[Pin], nearby: list[Pin], topic: str
) -> Iterator[Pin]:
    if statement.slot not in (*DESCRIPTIVE, "name"):  # A request has one date, but many wishes.
        same_slot = (pin for pin in pins if pin.slot == statement.slot and pin.form == "detail")
        yield from (pin for pin in same_slot if pin.topic == topic)
    if not (statement.corrects or statement.displaces):
        return
    ruled_out = [pin for pin in nearby if _mentions(statement.displaces, pin)]
    # What is said again is not being given up.
    open_ = [pin for pin in nearby if pin.form != "rule" and not _mentions(statement.quote, pin)]
    candidates = [
        pin
        for pin in open_
        if _takes(pin, statement.slot) and (pin in ruled_out or not is_bare_request(pin.value))
    ]
    # "Spanish subtitles" after "French subtitles".
    alike = open_ if statement.slot in DESCRIPTIVE else candidates
    yield from (
        pin
        for pin in alike
        if pin.subject == statement.subject != "" and not is_bare_request(pin.value)
    )
    yield from (pin for pin in candidates if pin in ruled_out)
    if statement.slot == "thing":
        yield from (pin for pin in open_ if pin.slot == "quality" and pin in ruled_out)
    reach = NEARBY // 2 if statement.slot in DESCRIPTIVE else NEARBY
    yield from (
        pin
        for pin in candidates
        if pin.form == "detail" and statement.message - pin.changed_at <= reach
    )
    if statement.slot == "name" and statement.corrects:
        just_said = (pin for pin in open_ if statement.message - pin.changed_at <= NEARBY // 2)
        yield from (pin for pin in just_said if pin.slot == "to" and pin.value.istitle())


def _for_claim(statement: Statement, pins: list[Pin], nearby: list[Pin]) -> Iterator[Pin]:
    if statement.adds:
        return
    yield from (pin for pin in pins if _same_attribute(statement, pin))
    yield from (pin for pin in pins if _same_rule(statement, pin))
    if statement.corrects:  # "Allergic to milk, not eggs".
        about = (pin for pin in pins if stems(pin.subject) == stems(statement.subject))
        yield from (pin for pin in about if _mentions(statement.displaces, pin))
    if statement.form == "attribute" and statement.corrects and statement.slot not in _WORDS_ONLY:
        # "Raise the dose to 20 mg" after "I take a dose of 10 mg", or after "10 mg, please".
        subject, able = stems(statement.subject), [p for p in pins if _takes(p, statement.slot)]
        yield from (pin for pin in able if subject and subject <= stems(pin.line))
        yield from (pin for pin in able if pin in nearby and pin.form == "detail")


def _same_attribute(statement: Statement, pin: Pin) -> bool:
    mine, theirs = stems(statement.subject), stems(pin.subject or pin.key)
    if "attribute" not in (statement.form, pin.form) or not mine or not theirs:
        return False
    if mine != theirs and not (statement.corrects and (mine < theirs or theirs < mine)):
        return False
    if pattern("<person>s?$").search(statement.subject):
        return False  # Many things are true of a person at once.
    new, old = slots_in(statement.value), slots_in(pin.reads)
    if new and old:
        # "The server has 16 GB" and "the server uses port 80" share only their subject.
        fits = bool(new & old) or "number" in new | old
        return fits and (
            statement.corrects or gist(statement.value) <= gist(pin.reads) or not gist(pin.reads)
        )
    return statement.form == pin.form and (not (new or old) or not pin.quote)


def _same_rule(statement: Statement, pin: Pin) -> bool:
    """It says the same thing, but for a "not", a figure, or one word that is being corrected."""
    new = gist(f"{statement.subject} {statement.value}")
    old = gist(f"{pin.subject or pin.key} {pin.reads}")
    if statement.form == "rule" and not pin.quote and pattern(r"<stance>\b").search(pin.reads):
        # Its key is any name that the user chose.
        new, old = gist(statement.value), gist(pin.reads)
    if not new:
        return False
    if new == old:
        # "Never touch table 1" leaves "never touch table 2" standing.
        return not (statement.kind == pin.kind == "prohibition" and slots_in(statement.value))
    if statement.form != pin.form or "prohibition" in (statement.kind, pin.kind):
        return False
    if statement.kind == "requirement" and same_but_for_names(statement.value, pin.reads):
        # One language and one name at a time, but "use Redis" does not undo "use Postgres".
        return statement.corrects or bool(pattern(r"\b(?:in|me)\b|回").search(statement.value))
    opens_alike = statement.value.lower().split()[0] == pin.reads.lower().split()[0]
    return statement.corrects and opens_alike and bool(new & old)


def _concedes(statement: Statement, pin: Pin) -> bool:
    if pin.form != "detail" or not pin.slot.endswith(statement.slot):
        return False
    (low, high), number = allowed_range(pin.reads), number_in(statement.value)
    return statement.slot in _WHEN or number is None or not low <= number <= high


def _takes(pin: Pin, slot: str) -> bool:
    """Whether a value of this sort could stand in the pin."""
    if slot == "name" and pin.form != "detail":
        return pin.slot in _WORDS_ONLY or bool(pattern("<name>").search(pin.reads, 1))
    if slot in _WORDS_ONLY:
        return pin.slot == slot or (slot, pin.slot) == ("name", "choice")
    slot, held = slot.removeprefix("end "), slots_in(pin.reads)
    if slot == "number":
        return bool(held - _WHEN)
    return slot in held or (slot not in _WHEN and held == {"number"})


def _mentions(text: str, pin: Pin) -> bool:
    said = thing_in(pin.value) - stems(pin.topic) or thing_in(pin.value)
    heard = stems(text)
    return bool(said and heard) and (said <= heard or heard <= said)
