"""Words a fact as a pin: a key that is never false, and a value that makes sense alone."""

import re

from msgspec.structs import replace

from ctxchat.memory.core.pin import Form, Kind, Pin
from ctxchat.memory.facts.fact import Fact
from ctxchat.memory.facts.reader.labels import Kind as StatementKind
from ctxchat.memory.facts.reader.statement import SURE
from ctxchat.memory.language.amounts import find_amounts
from ctxchat.memory.language.dates import full_date
from ctxchat.memory.language.grammar import pattern
from ctxchat.memory.language.secrets.masking import MASK
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.text import sentences
from ctxchat.memory.language.values import value_of

_PINNED_AS: dict[StatementKind, tuple[Kind, str]] = {
    "ban": ("prohibition", "rule"),
    "limit": ("limit", "limit"),
    "must": ("requirement", "rule"),
    "want": ("preference", "preference"),
    "pick": ("preference", "choice"),
    "fact": ("fact", "note"),
    "goal": ("fact", "goal"),
    "todo": ("requirement", "to do"),
}
"""For each kind of statement that makes a pin, the pin's kind and its default key."""
_STANDING_TOPICS = ("replies", "language", "role", "code", "setup", "diet", "health", "taste")
"""A preference on one of these topics holds for the whole chat, and not only for one request."""
_SETS_A_VALUE = re.compile(
    r"(?:\b(?:make|set|changed?|moved?|it|that|the|our|my|is|to|now|instead)\b|改[成为]|[ 了吧])*",
    re.I,
)


def can_be_pinned(fact: Fact) -> bool:
    statement = fact.statement
    # A span that ends inside the mask, or just before it, is about the secret all the same.
    before, after = statement.before[-len(MASK) + 1 :], statement.after[: len(MASK) + 1]
    has_secret = MASK in f"{statement.subject} {before}{statement.words}{after}"
    return statement.kind in _PINNED_AS and statement.is_lasting and not has_secret


def deserves_pin(fact: Fact) -> bool:
    """Return whether the fact gets a new pin. A record's fact can only replace an existing pin."""
    is_from_user = fact.message is not None and fact.message.role == "user"
    return is_from_user and fact.statement.confidence >= SURE and can_be_pinned(fact)


def pin_of(fact: Fact, old: Pin | None = None) -> Pin:
    """Return the fact as a pin. `old` is the pin that it replaces, whose key and unit may stay."""
    statement, message = fact.statement, fact.message
    assert message
    kind, default_key = _PINNED_AS.get(statement.kind, ("fact", "note"))
    key = "" if statement.value in statement.about or statement.about.isdigit() else statement.about
    # A plain topic such as "budget" still names the value, whoever the new words are about.
    keeps_topic = old and old.key == old.topic and statement.topic in ("", old.topic)
    if old and old.form != "task" and (keeps_topic or _name_one_thing(key, old.key)):
        key = old.key
    key = default_key if statement.is_task else (key or statement.topic or default_key)
    value, frame = value_of(key, statement.value) or statement.value, ("", "")
    if old and key == old.key:
        value, frame = _value_and_frame(value, old)
    is_offer = statement.kind == "pick"
    pin = Pin(
        statement.topic if key.lower() == statement.topic else key,
        value,
        old.kind if old and any(frame) else kind,
        statement.confidence,
        quote=statement.value if is_offer else _quote(fact),
        message=message.position - 1 if is_offer else message.position,
        message_id=message.parent if is_offer else message.id,
        frame=(frame[0], frame[1] + date_note(fact)),
        form=old.form if old and key == old.key else _form(fact, value),
        subject=fact.subject,
        topic=key if keeps_topic else statement.topic,
    )
    if statement.is_task and fact.text != statement.value:
        return replace(pin, frame=(f"{fact.subject}: ", pin.frame[1]))
    return pin


def date_note(fact: Fact) -> str:
    """Return a suffix that makes "tomorrow" or "just for today" clear on any later day."""
    if fact.last_day:
        return f" (until {full_date(fact.last_day)})"
    if fact.meant_day:
        return f" ({full_date(fact.meant_day)})"
    is_dated = fact.statement.is_dated or fact.statement.lasts == "until"
    return f" (said on {full_date(fact.message.day)})" if fact.message and is_dated else ""


def _name_one_thing(key: str, other: str) -> bool:
    """Return whether two keys can name the same thing, as "budget" and "hotel budget" can.

    "Aisle seats" and "window seats" cannot. An empty `key` agrees with any other.
    """
    shorter, longer = sorted((set(terms_of(key)), set(terms_of(other))), key=len)
    return not key or (bool(shorter) and shorter <= longer)


def _form(fact: Fact, value: str) -> Form:
    statement = fact.statement
    if statement.is_task:
        return "task"
    if value != statement.value:
        return "attribute"
    is_request = statement.kind in ("want", "pick", "goal")
    return "detail" if is_request and statement.topic not in _STANDING_TOPICS else "rule"


def _value_and_frame(words: str, old: Pin) -> tuple[str, tuple[str, str]]:
    """Return the value for a pin that replaces `old`, and the text to send before and after it.

    If the words only set an amount, that amount is framed by the rest of the old pin's text.
    """
    old_text = f"{old.frame[0]}{old.value}{old.frame[1].partition(' (')[0]}"
    amounts, number = find_amounts(words), pattern("<bare_number>")
    amount = words
    if len(amounts) == 1:
        rest = f"{words[: amounts[0].start]} {words[amounts[0].end :]}"
        if _SETS_A_VALUE.fullmatch(rest.lower().replace(old.key.lower(), "")):
            amount = words[amounts[0].start : amounts[0].end]
    if number.fullmatch(amount) and len(old_numbers := list(number.finditer(old_text))) == 1:
        start, end = old_numbers[0].span()
        if _is_in_thousands(amount, old_text[start:end]):
            end -= 1
        return amount, (old_text[:start], old_text[end:])
    # After "5 mg twice a day", "10 mg" stands where "5 mg" stood.
    unit = number.sub("", amount)
    same_unit = [
        a for a in find_amounts(old_text) if number.sub("", old_text[a.start : a.end]) == unit
    ]
    if unit != amount and len(same_unit) == 1:
        return amount, (old_text[: same_unit[0].start], old_text[same_unit[0].end :])
    last = words.rpartition(" ")[2]
    suffix = "k" if len(amounts) <= 1 and _is_in_thousands(last, old_text) else ""
    return amount if old.form == "attribute" else words, ("", suffix)


def _is_in_thousands(number: str, old_text: str) -> bool:
    """Whether a bare number leaves out the old "k". After "2k", "3" does, but "500" does not."""
    old = re.search(r"(?<![\d.])(\d{1,3}(?:\.\d{1,2})?)k\b", old_text)
    is_bare = re.fullmatch(r"\d{1,3}(?:\.\d{1,2})?", number)
    return bool(old and is_bare and float(number) < 10 * float(old[1]))


def _quote(fact: Fact) -> str:
    """Return the sentence around the statement, cut short at any masked secret."""
    statement = fact.statement
    before, after = statement.before.rpartition(MASK)[2], statement.after.partition(MASK)[0]
    # The null character stands in for the statement, so that its sentence is never empty.
    start = sentences(f"{before}\0")[-1].removesuffix("\0")
    end = sentences(f"\0{after}")[0].removeprefix("\0")
    return f"{start}{statement.words}{end}"
