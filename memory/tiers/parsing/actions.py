"""Finds what a clause says has to be done."""

from functools import cache
from typing import NamedTuple

from ctxchat.memory.grammar import pattern, word_set
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.pins.reading.words import is_known
from ctxchat.memory.store.keywords import keywords
from ctxchat.memory.tiers.fragment import Task, Terms
from ctxchat.memory.tiers.parsing.values import ids_in, names_in, terms_of

DEEDS = ("send", "get", "book", "pay", "call", "make", "check", "fix")
LONGEST_THING = 4
EXPLICIT, OBLIGED, LIKELY, POSSIBLE = 1.0, 0.9, 0.7, 0.4


class Cue(NamedTuple):
    end: int
    """Where the deed, or the thing that is owed, begins."""
    confidence: float
    has_verb: bool = True
    start: int = 0
    """What comes before this only labels the action."""


def cue_in(clause: Phrase, *, is_dated: bool, in_list: bool) -> Cue | None:
    """`in_list` is whether it stands among actions, where a bare order is one too."""
    if label := clause.search(r"(?:^|(?<=[:：] ?))<action_label>(?=\S)|<reminder>|<zh_reminder>"):
        return Cue(label.end(), EXPLICIT, start=label.end())
    if clause.search("<han>"):
        return _chinese_cue(clause, is_dated)
    unsure, is_news = LIKELY if is_dated else POSSIBLE, clause.search("<only_news>")
    for rule, confidence, has_verb in (
        ("obliged", OBLIGED, True),
        ("foretold", unsure if clause.search("<no_promise>") else LIKELY, True),
        ("owed", LIKELY, False),
        ("undone", LIKELY, False),
        ("wished", unsure, True),
        ("wanted", unsure, False),
    ):
        for match in clause.find_all(f"<{rule}>"):
            before, rest = clause[: match.start()], clause[match.end() :]
            is_idle = (has_verb and rest.match("<softly><stative>")) or before.search("<no_action>")
            if not is_idle and not (is_news and confidence < OBLIGED):
                is_trip = rest.match("<softly><journey>")
                return Cue(match.end(), unsure if is_trip else confidence, has_verb)
    is_sure = is_dated or in_list
    orders = "<order>|<terse_order>" if is_sure else "<order>"
    order = clause.search(f"(?:^|(?<=<before_an_order>))(?!<change>)(?:{orders})")
    is_for_the_assistant = not is_sure and clause.search("<one_off_task>|<request>")
    if not order or is_news or is_for_the_assistant:
        return None
    return Cue(order.start(), LIKELY if is_sure else POSSIBLE)


def task_of(clause: Phrase, cue: Cue) -> Task:
    """Its thing is empty if the clause only points back to it, as "get them back" does."""
    terms = frozenset(terms_of(pattern(r"<when>|\byet\b").sub(" ", clause.text)))
    names = parties_in(clause, clause)
    if clause.search("<han>"):
        return Task(frozenset(), terms_of(clause.text), frozenset(), terms, names)
    verb, things = _deed(clause[: cue.end], clause[cue.end :].after("<softly>"), cue)
    # In "get the form signed", it is the signing that has to be done.
    if things and (result := things[0].search(r" (<chore_done>)$")) and verb == "get":
        verb, things = present(result[1]), [things[0][: result.start()]]
    found = [_unnamed(thing)[-LONGEST_THING:] for thing in things]
    deeds = {deed for deed in DEEDS if pattern(f"<to_{deed}>").fullmatch(verb)}
    heads = frozenset(thing[-1] for thing in found if thing)
    verbs, rest = frozenset(deeds).union(keywords(verb)), clause[cue.end :]
    after = rest[rest.text.find(things[-1].text) + len(things[-1].text) :] if things else rest[:0]
    joined = after.match("<second_thing>")
    second = terms_of(after[joined.end() :].before("<after_the_thing>").text) if joined else ()
    return Task(verbs, sum(found, ()), heads, terms, names, second=second, whose=whose_in(rest))


def written_task(text: str) -> Task:
    """For an action that was typed as one."""
    clause = Phrase.of(text)
    cue = cue_in(clause, is_dated=False, in_list=True)
    return task_of(clause, cue or Cue(0, EXPLICIT, has_verb=False))


def parties_in(clause: Phrase, around: Phrase) -> Terms:
    """The ids, and the people that something goes to or comes from."""
    found = (match["name"] for match in clause.find_all("<party>"))
    return ids_in(around).union(name.lower() for name in found if not is_known(name))


def whose_in(clause: Phrase) -> str:
    match = clause.search("<whose>")
    return str(match.lastgroup) if match else ""


def present(verb: str) -> str:
    return _past_forms().get(verb.lower(), verb)


def _chinese_cue(clause: Phrase, is_dated: bool) -> Cue | None:
    for rule, confidence in (("zh_obliged", OBLIGED), ("zh_wished", POSSIBLE)):
        match = clause.search(f"<{rule}>")
        if match and not clause[: match.start()].search("<zh_no_action>"):
            return Cue(match.end(), max(confidence, LIKELY * is_dated))
    is_planned = is_dated and clause.search("<zh_chore>") and not clause.search("<zh_only_news>")
    return Cue(0, LIKELY) if is_planned else None


def _deed(lead: Phrase, rest: Phrase, cue: Cue) -> tuple[str, list[Phrase]]:
    """The verb, if there is one, and the noun phrases that it is done to."""
    if passive := rest.match(r"be(?:en)? (<chore_done>)|(\w+ing)$"):
        return present(passive[1] or passive[2]), [_subject(lead)]
    if not cue.has_verb and (past := rest.match("(<chore_done>) ")):
        return present(past[1]), _objects(rest[past.end() :])
    if lead.search("<thing_is_due>") and not cue.has_verb:
        return "", [_subject(lead)]
    verb = rest.match(r"\w+ and (<chore>)") or rest.match(r"([\w-]+)")
    if not verb or not cue.has_verb or (cue.confidence == EXPLICIT and not rest.match("<chore>")):
        return "", _objects(rest) or ([] if cue.start else [_subject(lead)])
    if lead.match(r"which\b"):
        return verb[1].lower(), []
    rest = rest[verb.end() :]
    # In "the books have to go back", the subject is the thing.
    is_intransitive = not rest.search("<stands_in>") and _subject(lead).search("<names_a_thing>")
    return verb[1].lower(), _objects(rest, verb[1]) or [_subject(lead)] * bool(is_intransitive)


def _objects(rest: Phrase, verb: str = "") -> list[Phrase]:
    """The first noun phrase. If that says little, as in "ask Ana for the key", also the next."""
    rest = rest.after("<before_the_thing>")
    if rest.match("<stands_in>"):
        return []
    first = rest.before("<after_the_thing>")
    tie = rest[len(first.text) :].match(" (?:for|on|about) (?!<when>)")
    if tie and (first.search("<a_mere_step>") or pattern("<to_call>|scan").fullmatch(verb)):
        return [first, rest[len(first.text) + tie.end() :].before("<after_the_thing>")]
    return [first] if terms_of(first.text) else []


def _unnamed(thing: Phrase) -> tuple[str, ...]:
    """A name such as a customer's is in much that is said, and so tells little."""
    terms = terms_of(thing.text)
    plain = tuple(term for term in terms if term not in names_in(thing))
    return plain if len(plain) > 1 else terms


def _subject(lead: Phrase) -> Phrase:
    return lead.after(r"[^:]*:|(?:it|that|they)\b").before("<after_the_subject>")


@cache
def _past_forms() -> dict[str, str]:
    return dict(pair.split(":") for pair in word_set("past_forms"))
