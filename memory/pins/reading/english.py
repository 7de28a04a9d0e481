"""Reads an English sentence, clause by clause."""

from collections.abc import Iterator

from msgspec.structs import replace

from ctxchat.memory.pins.reading import english_claims as claims
from ctxchat.memory.pins.reading.details import details
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.pins.reading.statement import DESCRIPTIVE, Setting, Statement, attribute


def read(sentence: Phrase, setting: Setting) -> list[Statement]:
    adds = bool(sentence.search("<adds>"))
    objects = setting.is_objection and sentence.match(r"no(?:pe)?\b")
    corrects, displaced = bool(objects or sentence.search("<corrects>")), ""
    sentence = sentence.after("<filler>")
    if sentence.match("<hypothetical>"):
        return []
    if sentence.match("<condition>"):
        return list(filter(None, [claims.conditional_rule(sentence)]))
    if match := sentence.match("<contrast>"):
        value = sentence.group(match, "value")
        return [replace(attribute(value, match["subject"]), corrects=True)]
    if (old := sentence.search("<displaces>")) and not sentence.search("<takes_a_side>"):
        sentence, displaced, corrects = sentence[: old.start()], old["old"], True
    may_amend = displaced or (corrects and not setting.is_answer)
    amendment = claims.amendment(sentence.after("it is ")) if may_amend else None
    return [
        replace(s, corrects=s.corrects or (corrects and not adds), adds=adds, displaces=displaced)
        for s in ([amendment] if amendment else _clauses(sentence, setting))
    ]


def _clauses(sentence: Phrase, setting: Setting) -> Iterator[Statement]:
    requesting, tasking, last = False, False, None
    parts = sentence.split("<clause_break>")
    for part in parts:
        clause = part.after("<filler>")
        if not clause or clause.search("^<hypothetical>|^<asks_knowledge>|<closing>"):
            continue
        has_mark = part is parts[-1] and sentence.source.endswith("?")
        asks = bool(clause.match("<question>") or (has_mark and not setting.is_answer))
        found = claims.change(clause) or (None if asks else claims.claim(clause))
        if found and found.form == "attribute" and clause.search("<not_changed>"):
            continue
        if found := found or (None if asks else claims.parallel(clause, last)):
            yield (last := found)
        elif clause.search("<one_off_task>"):
            tasking = True
        elif clause.search("<declines>") or (tasking and not clause.match("(?:i|we) ")):
            continue  # What follows a task only describes it.
        elif clause.search("<request>"):
            requesting = True
            yield from _request(clause.before("<purpose>"), setting)
        elif clause.search("<past>"):
            continue
        elif not asks and (requesting or setting.is_answer):
            yield from _follow_up(clause, requesting)
        elif not asks or clause.search("<intends>|^(?:can|could|would) you"):
            yield from _remark(clause, asks)


def _request(clause: Phrase, setting: Setting) -> list[Statement]:
    """A wish with no thing, name or figure in it, such as "I want peace", opens no request."""
    found = details(clause)
    is_vague = all(d.slot in DESCRIPTIVE for d in found) and not clause.search("<searching>")
    return [replace(detail, in_passing=is_vague and not setting.is_answer) for detail in found]


def _follow_up(clause: Phrase, requesting: bool) -> Iterator[Statement]:
    """More of a request, or the answer to a question: "on Friday, for two"."""
    for detail in details(clause, only_specific=bool(clause.search("<has_verb>"))):
        is_vague = detail.slot in (*DESCRIPTIVE, "name") and detail.kind != "prohibition"
        yield replace(detail, in_passing=is_vague and not requesting)


def _remark(clause: Phrase, asks: bool) -> list[Statement]:
    """From any other clause: amounts, and names that a preposition ties to the matter in hand."""

    def is_firm(detail: Statement) -> bool:
        if detail.slot == "name":
            return bool(clause[: clause.text.find(detail.value)].search("<ties_a_name>"))
        return detail.slot != "number" and detail.value.lower() != "today"

    found = list(filter(is_firm, details(clause, only_specific=True)))
    # "I plan to leave on Friday" and "can you give me Friday's forecast" open a request.
    opens = clause.search("<intends>") or (asks and any(d.slot == "date" for d in found))
    return [replace(detail, in_passing=not opens) for detail in found]
