"""English clauses that state a rule, a taste or a fact, or that change or withdraw one."""

from itertools import groupby

from msgspec.structs import replace

from ctxchat.memory.grammar import Match, pattern, word_set
from ctxchat.memory.pins.pin import Kind
from ctxchat.memory.pins.reading.amounts import find_amounts
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.pins.reading.statement import Statement, attribute, rule
from ctxchat.memory.pins.reading.words import describes, is_function_word, stems
from ctxchat.memory.text import words

LONGEST_VALUE = 14
LONGEST_LABELLED = 6
LONGEST_NEW_VALUE = 8
"""All three in words. What is longer is narration."""

_RULE_KINDS: tuple[Kind, ...] = ("prohibition", "requirement")


def change(clause: Phrase) -> Statement | None:
    if match := clause.match("<withdrawal>"):
        return Statement("withdrawal", clause.group(match, "value").typed)
    if match := clause.match("<permission>"):
        return Statement("withdrawal", clause.group(match, "value").typed, kind="prohibition")
    if not (match := clause.match("<change>")):
        return None
    value = _value(clause, match)
    if match["subject"] and len(value.text.split()) <= LONGEST_NEW_VALUE:
        return replace(attribute(value, match["subject"]), corrects=True)
    return amendment(value)


def amendment(value: Phrase) -> Statement | None:
    """A figure or a name by itself, as the new value of something said before."""
    amounts = find_amounts(value)
    if len(amounts) == 1 and amounts[0].start <= len("on ") and amounts[0].end == len(value.text):
        return Statement("amendment", value.typed, slot=amounts[0].slot, corrects=True)
    if len(amounts) == 1 and value.match(r"[a-z]+ \d+$"):  # "Net 45", "version 3".
        return Statement("amendment", value.typed, slot="number", corrects=True)
    if not amounts and value.match(r"<name>$|\S*[\d_]\S*$"):
        return Statement("amendment", value.typed, slot="name", corrects=True)
    return None


def claim(clause: Phrase) -> Statement | None:
    return _rule(clause) or _taste(clause) or _about_me(clause) or _fact(clause)


def parallel(clause: Phrase, before: Statement | None) -> Statement | None:
    """The "production 5432" that follows "staging uses port 5433"."""
    match = clause.match("<subject> (?P<value><amount>)$")
    if match and before and before.form == "attribute":
        return attribute(clause.group(match, "value"), match["subject"])
    return None


def conditional_rule(sentence: Phrase) -> Statement | None:
    """A rule such as "when you write code, always use tabs", but not "if we had more, we would"."""
    main = _rule(sentence.after(r"<condition>[^,]+,(?: then)?(?: please)?"))
    if not main or "," not in sentence.text or sentence.search(r"\b(?:would|were|could|had)\b"):
        return None
    return replace(main, value=sentence.typed, confidence=0.8)


def _value(clause: Phrase, match: Match, group: str = "value") -> Phrase:
    return clause.group(match, group).before("<afterthought>")


def _rule(clause: Phrase) -> Statement | None:
    for kind in _RULE_KINDS:
        if match := clause.match(f"<{kind}>"):
            value = _value(clause, match)
            subject = match["subject"] or _theme(value)
            if not subject and find_amounts(value):
                subject = "spending" if value.search("spend|pay|afford") else "limit"
            return rule(value, subject, kind) if subject else None
    return None


def _taste(clause: Phrase) -> Statement | None:
    if not (match := clause.match("<taste>")):
        return None
    value = _value(clause, match)
    theme = _theme(value.after(r"<feeling>s?\b"), has_verb=False) or _theme(value)
    kind: Kind = "prohibition" if value.match("<firm_taste>") else "preference"
    return rule(value, match["subject"] or theme, kind, 0.8) if theme else None


def _about_me(clause: Phrase) -> Statement | None:
    if not (match := clause.match("<about_me>")):
        return None
    verb = str(match.lastgroup)
    value, subject = _value(clause, match, verb), f"user {verb.replace('_', ' ')}"
    if verb in word_set("one_at_a_time"):
        return attribute(value, subject)
    return rule(value, subject, "fact", 0.7)


def _fact(clause: Phrase) -> Statement | None:
    """A subject and a value, if the value is specific or the subject is the user's own."""
    if not (match := clause.match("<attribute>")):
        return None
    subject, value = match["subject"], _value(clause, match)
    length, is_own = len(value.text.split()), (match["owner"] or "").lower() in ("my ", "our ")
    vague = stems(" ".join(word_set("conversation_words") - {"date"})) | {"today", "answer"}
    if not stems(subject) or length > LONGEST_VALUE or (stems(subject) <= vague and not is_own):
        return None
    is_specific = find_amounts(value) or value.search("<identifier>")
    is_lasting = not value.match("<passing_state>") and not all(
        map(is_function_word, words(value.text))
    )
    is_labelled = match["label"] and length <= LONGEST_LABELLED
    return (
        attribute(value, subject)
        if is_specific or (is_lasting and (is_own or is_labelled))
        else None
    )


def _theme(value: Phrase, *, has_verb: bool = True) -> str:
    """One or two words for a key: an identifier if there is one, or the first noun phrase."""
    if value.search(r"\b(?:allerg|intoleran)"):
        return "allergy"
    if match := value.match(r"(?P<key><manner>)|(?:always |only )?use \w+ for (?P<key>\w+)$"):
        return match["key"].lower()
    unnegated = value.after("(?:(?:do|can|must) not|never|always) ")
    parts = [word.strip(",.;:()\"'`") for word in unnegated.text.split()]
    if identifiers := list(filter(pattern(r"[a-z]\w*[_.]\w").match, parts)):
        return identifiers[0]
    opens_with_verb = has_verb and len(parts) > (2 if unnegated.text == value.text else 1)
    parts = parts[opens_with_verb:]
    runs = groupby(parts, key=lambda word: word[:1].isalpha() and describes(word))
    return next((" ".join(list(run)[-2:]) for is_noun_phrase, run in runs if is_noun_phrase), "")
