"""Finds the values that a clause gives things, and the stage that it gives the work."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ctxchat.memory.grammar import pattern
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.tiers.fragment import State, Terms
from ctxchat.memory.tiers.parsing.values import Value, ids_in, names_in, terms_of, values_in

NEAREST = 3
"""Terms before a figure that has no label, which say what it is of."""
SHORT_VALUE, LONGEST_VALUE = 4, 8


class Setting(NamedTuple):
    """What a clause takes from its sentence or its record."""

    context: Terms
    owners: Terms = frozenset()
    ids: Terms = frozenset()
    changes: bool = False
    is_record: bool = False


def without_outdated(clause: Phrase) -> tuple[Phrase, str]:
    """The clause, less the "from $5" of "went from $5 to $6", and that value."""
    if not (match := clause.search("<outdated>")):
        return clause, ""
    kept = clause[: match.start()], clause[match.end() :]
    before, after = (clause.source[p.spans[0][0] : p.spans[-1][1]] if p else "" for p in kept)
    return Phrase.of(before + " " * before.endswith(":") + after), match["old"]


def states_of(clause: Phrase, setting: Setting, was: str) -> tuple[State, ...]:
    if clause.search("<not_changed>"):
        return ()
    values = values_in(clause)
    changes = bool(was or clause.search("<changes>"))
    ids = ids_in(clause) or setting.ids
    base = State("", "", (), setting.context, setting.owners, ids, changes=changes, was=was)
    label, value = _labelled(clause)
    base = replace(base, owners=base.owners.difference(terms_of(value.text)))
    figures = [v for v in values if _is_a_figure(clause, v)]
    found = [
        replace(
            state,
            changes=changes or (setting.changes and (state.is_labelled or not setting.is_record)),
        )
        for state in _figures(clause, figures, base, label, value)
    ]
    named = replace(base, owners=_owners(label) or base.owners)
    if status := _status(clause, label, value, named):
        return (*found, status)
    if any(state.is_labelled for state in found):
        return tuple(found)
    if value and len(value.text.split()) <= LONGEST_VALUE and (key := _key(label)):
        is_labelled = bool(
            setting.is_record or changes or values_in(value) or label.match("my |our ")
        )
        return (
            *found,
            replace(named, slot="text", value=value.typed, key=key, is_labelled=is_labelled),
        )
    changes = bool(clause.search(r"\b(?:instead(?! of)|switch(?:ed|ing) to)\b"))
    if changes or clause.search("<chooses>") or any(v.slot == "name" for v in values):
        # No label says what of. It still tells of a choice, which a later one may replace.
        return (*found, replace(base, slot="text", value=clause.typed, changes=changes))
    return tuple(found)


def stage_named(text: str, *, is_bare: bool = False) -> str:
    """With `is_bare`, a few words such as "negotiation" may be the stage itself."""
    if match := pattern("<sets_stage>").search(text):
        return match["stage"].strip(" '")
    return text.strip(" .。") if is_bare and pattern("<bare_stage>").fullmatch(text) else ""


def stage_hinted(text: str) -> str:
    match = pattern("<hints_at_stage>").search(text)
    return str(match.lastgroup) if match else ""


def _labelled(clause: Phrase) -> tuple[Phrase, Phrase]:
    """The words before a colon label a short value. Before a sentence, they name its source."""
    *before, rest = clause.split("<colon>") or [clause]
    if match := rest.match("<labelled>"):
        label, value = rest.group(match, "label"), rest.group(match, "value")
    elif before and (_is_short_value(rest) or before[-1].search("<status_word>")):
        label, value = before[-1], rest
    else:
        return clause[:0], clause[:0]
    return label, value.before(r",\s|\s(?:because|after|effective|following|to allow)\s")


def _is_short_value(text: Phrase) -> bool:
    is_report = text.search(r"\w (?:<chore_done>|<status>|required)$")
    is_long = len(text.text.split()) > SHORT_VALUE or text.search(r"<han>{7}|<han>{3}\d")
    return not is_long and not is_report


def _is_a_figure(clause: Phrase, value: Value) -> bool:
    """The day on which something changes is not its value."""
    is_today = clause[value.start : value.end].match("today|今天")
    is_start = value.slot == "date" and (is_today or clause[: value.start].search("<takes_effect>"))
    return value.slot not in ("id", "name") and not is_start


def _key(label: Phrase) -> tuple[str, ...]:
    """In "our contact at Acme", the head is the contact."""
    head = label.before(r"\s(?:at|for|on|of|in|from|with)\s")
    rest = label.text[len(head.text) :]
    return terms_of(_without_verbs(f"{rest} {head.text}"))[-2 * NEAREST :]


def _figures(
    clause: Phrase, figures: list[Value], base: State, label: Phrase, value: Phrase
) -> Iterator[State]:
    for index, figure in enumerate(figures):
        words = clause[figure.start : figure.end]
        is_labelled = index == 0 and words.text in value.text and bool(_key(label))
        before = (
            label if is_labelled else clause[figures[index - 1].end * bool(index) : figure.start]
        )
        key = _key(label) if is_labelled else terms_of(_without_verbs(before.text))[-NEAREST:]
        after = clause[figure.end :].match(
            r" (?:per|an?|each) (\w+)|/(\w+)|-?([\u4e00-\u9fff]{2}| \w+)"
        )
        unit = terms_of(after[after.lastindex or 0]) if after else ()
        yield replace(
            base,
            slot=figure.slot,
            value=words.typed,
            key=(*unit, *key),
            owners=_owners(before.after("[^:]*: ")) or base.owners,
            is_labelled=is_labelled,
        )


def _status(clause: Phrase, label: Phrase, value: Phrase, base: State) -> State | None:
    if label.search("<stage_word><has_moved>$") or clause.search("<moves> to <stage_word>"):
        stage = stage_named(clause.text)
        owners = base.owners.difference(terms_of(stage))
        return replace(base, slot="stage", value=stage, owners=owners, is_labelled=True)
    if label.search("<status_word>") or (ids_in(label) and clause.search(r"\bmoved to \D")):
        subject, status = label.before("<status_word>"), value.before(" by ").typed
    elif match := clause.search(r"(?<=\S.{0,2})(?<![a-z])<status>(?![a-z])"):
        subject, status = clause[: match.start()].after(r"[^:：]*[:：](?=.*\w)"), match[0]
        if subject.search("<moves>$|\\bcomes?$"):  # "Went down" is no status.
            return None
        is_plain = base.ids or not clause[match.end() :].match(r" (?!<prepositions>|now|again)\w")
        if not is_plain or subject.search(r"\b(?:not|will|be|an?|the|to)$"):
            return None
    else:
        return None
    is_labelled = bool(label.search("<status_word>") or value.text.startswith(status))
    is_the_ids = (ids_in(subject.before(r"\s(?:for|on|of)\s")) and '"' not in subject.text) or (
        base.ids and label.search("<status_word>")
    )
    key = () if is_the_ids else _key(subject)
    return replace(base, slot="status", value=status, key=key, is_labelled=is_labelled)


def _owners(label: Phrase) -> Terms:
    return names_in(label) if label else frozenset()


def _without_verbs(text: str) -> str:
    return pattern(r"\b<moves>\b").sub(" ", text)
