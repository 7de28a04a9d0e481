"""Finds what a clause says has to be done, and what it says was done."""

from functools import cache
from typing import NamedTuple

from ctxchat.memory.grammar import pattern, word_set
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.pins.reading.words import is_known, tag
from ctxchat.memory.store.keywords import keywords
from ctxchat.memory.tiers.fragment import Outcome, Task, Terms
from ctxchat.memory.tiers.parsing.values import ids_in, terms_of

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
    """`in_list` is whether it follows another action, where a bare order is one too."""
    if label := clause.search(r"(?:^|(?<=[:：] ?))(?:<action_label>|<zh_action_label>)(?=\S)"):
        return Cue(label.end(), EXPLICIT, start=label.end())
    if reminder := clause.search("<reminder>"):
        return Cue(reminder.end(), EXPLICIT, start=reminder.end())
    if clause.search("<han>"):
        return _chinese_cue(clause, is_dated)
    unsure = LIKELY if is_dated else POSSIBLE
    is_promise = is_dated or not clause.search(
        r"\b(?:they|it|that|this) (?:will|\w+ going)|<light_future>"
    )
    is_news = clause.search(r"\b(?:they|it|who) <light_future>|\binstead$|\b<moves> to ")
    for rule, confidence, has_verb in (
        ("obliged", OBLIGED, True),
        ("foretold", LIKELY if is_promise else POSSIBLE, True),
        ("owed", LIKELY, False),
        ("undone", LIKELY, False),
        ("wished", unsure, True),
        ("wanted", unsure, False),
    ):
        for match in clause.find_all(f"<{rule}>"):
            is_idle = has_verb and clause[match.end() :].match("<softly><stative>")
            is_idle = is_idle or (is_news and confidence < OBLIGED)
            if not is_idle and not clause[: match.start()].search("<no_action>"):
                is_trip = clause[match.end() :].match("<softly><journey>")
                return Cue(match.end(), unsure if is_trip else confidence, has_verb)
    if (is_dated or in_list) and clause.match("(?!<change>)<order>") and not is_news:
        return Cue(0, LIKELY)
    return None


def task_of(clause: Phrase, cue: Cue) -> Task:
    """Its thing is empty if the clause only points back to it, as "get them back" does."""
    rest, verbs = clause[cue.end :].after("<softly>"), {"get", "send", "make"}
    if clause.search("<han>"):
        thing, verbs = terms_of(clause.text), set()
    elif passive := rest.match(r"be(?:en)? (<chore_done>)") or (
        clause[: cue.end].search(r"needs? $") and rest.match(r"(\w+ing)\b")
    ):
        thing, verbs = _subject(clause[: cue.end]), _deeds(_present(passive[1]))
    elif not cue.has_verb and (past := rest.match("<chore_done> ")):
        thing, verbs = _object(rest[past.end() :]), _deeds(_present(past[0].strip()))
    elif (
        clause[: cue.end].search(r"\b(?:is|are|remains?) (?:\w+ )?(?!\w+ing )\w+ ?$")
        and not cue.has_verb
    ):
        thing, verbs = _subject(clause[: cue.end].after(r"[^:]*:")), set()
    elif clause[: cue.end].match(r"(?:which|that)\b"):
        thing, verbs = (), _deeds(rest.text.partition(" ")[0])
    elif cue.has_verb and (verb := rest.match(r"[\w-]+")) and tag(verb[0]) != "DT":
        is_verb = cue.start == 0 or rest.match("<chore>")
        verb = rest.match(r"\w+ and (<chore>)") or rest.match(r"([\w-]+)") or verb
        thing, verbs = _object(rest[verb.end() * bool(is_verb) :]), _deeds(verb[1])
        verbs = verbs if is_verb else set()
    else:
        thing = _object(rest) or _subject(clause[: cue.end])
    names = ids_in(clause) | _recipients(clause)
    return Task(frozenset(verbs), thing, frozenset(terms_of(clause.text)), names)


def written_task(text: str) -> Task:
    """For an action that was typed as one."""
    clause = Phrase.of(text)
    cue = cue_in(clause, is_dated=False, in_list=True)
    return task_of(clause, cue or Cue(0, EXPLICIT, has_verb=False))


def outcome_of(clause: Phrase, around: Phrase) -> Outcome | None:
    """`around` is what the clause may leave its subject to: its sentence, or a record's head."""
    verbs: Terms = frozenset()
    if clause.search("<called_off>|<zh_called_off>"):
        status = "cancelled"
    elif clause.search("<reopened>"):
        status = "open"
    elif clause.before("<past_the_report>").search("<unfinished>|<zh_unfinished>"):
        return None
    elif clause.search(r"(?<![a-z])<finished>(?![a-z])|<zh_finished>"):
        status = "done"
    else:
        deeds = {deed for deed in DEEDS if clause.search(rf"\b<{deed}_done>\b")}
        past = (_present(match[0]) for match in clause.find_all(r"\b<chore_done>"))
        if not (verbs := frozenset(deeds).union(*map(keywords, past))):
            return None
        status = "done"
    alone = clause.find_all(r"(?:^|\b(?:the|that|those|my|our|his|her|their) )(\w+)")
    return Outcome(
        status,  # type: ignore[arg-type]
        verbs,
        frozenset(terms_of(f"{around.text} {clause.text}")),
        ids_in(around) | _recipients(clause),
        frozenset(term for match in alone for term in terms_of(match[1])),
    )


def _chinese_cue(clause: Phrase, is_dated: bool) -> Cue | None:
    for rule, confidence in (("zh_obliged", OBLIGED), ("zh_wished", POSSIBLE)):
        match = clause.search(f"<{rule}>")
        if match and not clause[: match.start()].search("<zh_no_action>"):
            return Cue(match.end(), max(confidence, LIKELY * is_dated))
    is_planned = (
        is_dated
        and clause.search("<zh_chore>")
        and not clause.search("^[今昨]|<calendar_day>(?![之以]?前)")
    )
    return Cue(0, LIKELY) if is_planned and not clause.search("<zh_moves>|[啦过]") else None


def _object(rest: Phrase) -> tuple[str, ...]:
    """The first noun phrase, past any particle and any person that it goes to."""
    rest = rest.after(
        r"<particle>(?!-)|(?:to|for|with|at|about|me|us|him|you)\b|(?:them|her)(?= (?:the|an?|our) )"
    )
    rest = rest.after(r"\w+(?= (?:the|an?|our|my|their) (?!\w+day))(?<!\b(?:it|that|them|all))")
    if rest.match("<stands_in>"):
        return ()
    rest = rest.after(r"(?:an? (?:price|quote|date) for|(?:\w+ ){1,3}to <chore>) ")
    ends = r"[,:;(]|\s(?:(?!of\b)<prepositions>|and|or|which|so|if|whether|once|when|is|are|back|up|no later|together|against|<when>)(?![\w-])"
    return terms_of(rest.before(ends).text)[-LONGEST_THING:]


def _subject(before: Phrase) -> tuple[str, ...]:
    words = before.after("it|that|they").before(
        r"(?:^|\s)(?:is|are|has|have|needs?|must|should|will|still|for|on|from|of)\b"
    )
    return terms_of(words.text)[-LONGEST_THING:]


def _recipients(clause: Phrase) -> Terms:
    found = (match[1] for match in clause.find_all(r"\b(?:to|for|with|from) ((?-i:[A-Z])\w+)"))
    return frozenset(
        name.lower() for name in found if not is_known(name) and not name.endswith("day")
    )


def _deeds(verb: str) -> set[str]:
    return {deed for deed in DEEDS if pattern(f"<to_{deed}>").fullmatch(verb)} | set(keywords(verb))


def _present(verb: str) -> str:
    return _past_forms().get(verb.lower(), verb)


@cache
def _past_forms() -> dict[str, str]:
    return dict(pair.split(":") for pair in word_set("past_forms"))
