"""Breaks an English request into its details: what, where, when and how many."""

from collections.abc import Sequence

from msgspec.structs import replace

from ctxchat.memory.pins.reading.amounts import Amount, find_amounts
from ctxchat.memory.pins.reading.noun_phrases import Chunk, names, noun_phrases
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.pins.reading.statement import Statement, detail, ruled_out
from ctxchat.memory.pins.reading.words import tag
from ctxchat.memory.prompt import join_runs

END_VERB_REACH = 12
"""How many characters may part "until" or "return" from the date that it ends on."""


def details(clause: Phrase, *, only_specific: bool = False) -> list[Statement]:
    """With `only_specific`, just amounts and names, which is all that a passing remark gives."""
    named = list(names(clause))
    amounts = [
        amount
        for amount in find_amounts(clause)
        if amount.slot in ("date", "time") or not any(amount.start in name[1:] for name in named)
    ]
    found = {amount.start: _amount(clause, amount) for amount in amounts}
    topic: list[Statement] = []
    for chunk in noun_phrases(clause, amounts, named):
        if (only_specific and not chunk.is_name) or not (thing := _thing(clause, chunk)):
            continue
        head, sought = _head(thing.value), clause[: chunk.start].search("<sought>")
        is_wanted_noun = thing.kind != "prohibition" and tag(head).startswith("NN")
        if sought and is_wanted_noun and not topic and not chunk.is_name:
            # By itself the noun would only repeat its key, so it keeps its verb: "need a taxi".
            is_bare = thing.value.lower() == head and "there" not in sought[0]
            value = clause[sought.start() : chunk.end].typed if is_bare else thing.value
            topic, thing = [Statement("topic", head)], replace(thing, subject=head, value=value)
        found[chunk.start] = thing
    return [*topic, *(found[start] for start in sorted(found))]


def particulars(clause: Phrase, known: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Where a request has anything that may matter: the `known` spans, and every noun phrase.

    Each keeps the words before it that bound, place or negate it.
    """
    amounts = find_amounts(clause)
    chunks = noun_phrases(clause, amounts, list(names(clause)))
    wanted = [(c.start, c.end) for c in chunks if not clause[: c.start].search("<asked_for>")]
    found = []
    for start, end in (*known, *wanted, *((a.start, a.end) for a in amounts)):
        lead = clause[:start].search(r"<negated>|\b(?:from|to|by|after|before|until) (?:the )?$")
        found.append((lead.start() if lead else start, end))
    # A name such as "Rose and Crown" is one thing.
    found += (
        m.span()
        for m in clause.find_all(r" (?:and|-|by|in the|of the) ")
        if _bridges(m.span(), found)
    )
    return list(join_runs(found))


def _bridges(gap: tuple[int, int], spans: Sequence[tuple[int, int]]) -> bool:
    return any(end == gap[0] for _, end in spans) and any(start == gap[1] for start, _ in spans)


def _thing(clause: Phrase, chunk: Chunk) -> Statement | None:
    before, phrase, after = (
        clause[: chunk.start],
        clause[chunk.start : chunk.end],
        clause[chunk.end :],
    )
    if not chunk.is_name and (before.search("<asked_for>") or after.match(" (?:number|code)")):
        return None
    if negation := before.search("<negated>"):
        value = clause[negation.start() : chunk.end].typed
        return ruled_out(value, _head(phrase.text))
    slot = next((s for s in ("from", "to", "place") if before.search(f"<slot_{s}>")), "")
    tie = tied["tie"].lower() if (tied := before.search("<tied>")) else ""
    if chunk.is_name:
        return detail(phrase.typed, slot or tie or "name", slot or "name")

    first, *rest = phrase.text.lower().split()
    is_quality = tag(first).startswith("JJ") or first.endswith("ly")
    if slot == "place" and is_quality and (rest or after.match(r" (?!side|area|part)\w")):
        slot = ""  # "In a moderate price range" is no place.
    if not rest and (
        phrase.match("<no_particular_place>$") or not (slot or before.search("<governed>"))
    ):
        return None
    # "The north" is a part of "Leeds", and does not take its place.
    is_area = (slot == "place" and before.search("the $")) or after.match(" side")
    slot = "area" if is_area else slot
    subject = slot or (_head(phrase.text) if rest else tie)
    return detail(phrase.typed, subject, slot or ("quality" if is_quality else "thing"))


def _head(phrase: str) -> str:
    return phrase.lower().split(" of ")[0].split(" '")[0].split()[-1]


def _amount(clause: Phrase, amount: Amount) -> Statement:
    if not amount.bounded and (negation := clause[: amount.start].search("<rules_out>")):
        return ruled_out(clause[negation.start() : amount.end].typed, "ruled out")
    slot = label = amount.slot
    if slot in ("date", "time"):
        # The nearest verb tells an arrival from a departure.
        ends, starts = (
            max((match.end() for match in clause[: amount.end].find_all(verbs)), default=0)
            for verbs in ("<ends>", "<starts>")
        )
        if ends > starts and (slot == "time" or amount.start - ends < END_VERB_REACH):
            slot = label = f"end {slot}"
    elif slot == "money":
        label = "price"
    elif slot not in ("number", "people"):
        label = amount.figure.split()[-1].lstrip("0123456789.,-").lower()
    return detail(clause[amount.start : amount.end].typed, label, slot, is_limit=amount.bounded)
