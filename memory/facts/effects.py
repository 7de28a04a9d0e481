"""Decides from the pair model's probabilities what a new statement does to the current facts."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxchat.memory.facts.changes import Candidate, end_probabilities
from ctxchat.memory.facts.fact import Fact
from ctxchat.memory.facts.reader.labels import Relation
from ctxchat.memory.facts.reader.statement import Pair
from ctxchat.memory.language.amounts import find_amounts
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.values import are_opposites, figures_in, same_value

MIN_TO_END, MIN_TO_DOUBT = 0.5, 0.2
"""The probability that a fact needs to be ended, and to be put in doubt."""
MIN_TO_END_IF_RECENT, RECENT_TURNS = 0.3, 4
"""People often correct a value that they just gave, and see at once if the wrong pin went."""
MIN_TO_END_IF_COSTLY = 0.6
"""Losing a task or a fact about health does the most harm."""
MIN_BY_PAIR_TO_END, MIN_BY_PAIR_TO_DOUBT = 0.5, 0.25
"""The pair model must agree, since the reader's link may be a repeat or a further detail."""
MIN_TO_FORGET, MIN_TO_FORGET_UNNAMED = 0.35, 0.93
"""The pair model's probability for a fact that a request names in part, and for any other."""

_REQUEST_TERMS = frozenset(terms_of("forget told said tell delete erase memory last message"))
"""These terms make up a request to forget, and do not say what to forget."""


class Effect(NamedTuple):
    repeated: Fact | None = None
    ended: Sequence[Candidate] = ()
    """The facts that the statement ends, the likeliest first."""
    doubted: Sequence[Fact] = ()


def pair_of(old: Fact, new: Fact) -> Pair:
    context = (new.statement.before, new.statement.value, new.statement.after)
    return Pair(old.subject, old.statement.value, new.subject, *context, new.distance_to(old))


def decide(new: Fact, candidates: Sequence[Candidate]) -> Effect:
    if new.statement.kind == "forget":
        return Effect(ended=_to_forget(new, candidates))
    for candidate in sorted(candidates, key=lambda candidate: -candidate.relation.repeats):
        if new.statement.is_lasting and _repeats(new, candidate):
            return Effect(repeated=candidate.fact)
    if not candidates or new.statement.lasts == "once":
        return Effect()
    probabilities = dict(zip(candidates, end_probabilities(new, candidates), strict=True))
    best, *others = ranked = sorted(candidates, key=probabilities.__getitem__, reverse=True)
    # What holds only for a while must not take the place of what will hold again afterwards.
    if new.statement.lasts == "until" and best.fact.statement.lasts == "good":
        return Effect()
    is_only_possible = new.statement.kind == "maybe" and not best.fact.statement.is_task
    is_ambiguous = bool(others) and _fits_both(new, best, others[0])
    ends_any = _is_ended(new, best, probabilities[best]) and not (is_only_possible or is_ambiguous)
    ended = [one for one in ranked if ends_any and _is_ended(new, one, probabilities[one])]
    # A fact that says too much to be ended has still changed in part, if the network is sure.
    doubted = [
        one.fact
        for one in ranked
        if one not in ended
        and (_is_doubted(one, probabilities[one]) or (one is best and one.seems_ended))
    ]
    return Effect(ended=ended, doubted=doubted)


def with_rules(new: Fact, candidate: Candidate) -> Candidate:
    """Return the candidate, with the network overruled where the form of the words decides."""
    return _with_negation_rule(new, _with_setting_rule(new, candidate))


def is_named_by(request: Fact, fact: Fact) -> bool:
    """Return whether the fact has every term that a request to forget names."""
    named = _terms_to_forget(request)
    return bool(named) and named <= fact.terms.union(terms_of(fact.statement.topic))


def _is_ended(new: Fact, candidate: Candidate, probability: float) -> bool:
    old = candidate.fact
    if old.statement.is_task or old.statement.topic == "health":
        needed = MIN_TO_END_IF_COSTLY
    elif new.turn - old.turn <= RECENT_TURNS and len(figures_in(old.statement.value)) <= 1:
        needed = MIN_TO_END_IF_RECENT
    else:
        needed = MIN_TO_END
    return probability >= needed and candidate.relation.ends > MIN_BY_PAIR_TO_END


def _is_doubted(candidate: Candidate, probability: float) -> bool:
    return probability >= MIN_TO_DOUBT and candidate.relation.ends > MIN_BY_PAIR_TO_DOUBT


def _terms_to_forget(request: Fact) -> frozenset[str]:
    return frozenset(terms_of(request.statement.words)) - _REQUEST_TERMS


def _with_setting_rule(new: Fact, candidate: Candidate) -> Candidate:
    """Overrule the model where two facts set the same name to the same value or to two figures.

    "The port is 443" after "the port is 80" is a replacement, since one name has one figure.
    """
    old = candidate.fact
    is_later_user_message = new.message and new.message.role == "user" and old.id[0] != new.id[0]
    if not (is_later_user_message and old.setting and new.setting and new.sets_same_name(old)):
        return candidate
    values = (old.setting[1], new.setting[1])
    if same_value(*values):
        return Candidate(old, Relation(0, repeats=1))
    old_slots, new_slots = ([amount.slot for amount in find_amounts(value)] for value in values)
    is_only_a_figure = len(new_slots) == 1 and all(len(value.split()) <= 3 for value in values)
    is_replaced = is_only_a_figure and old_slots == new_slots
    return Candidate(old, Relation(0, replaces=1)) if is_replaced else candidate


def _with_negation_rule(new: Fact, candidate: Candidate) -> Candidate:
    """The same words with and without a negation look like a repeat to the model, and never are."""
    old, relation, _ = candidate
    if not are_opposites(old.statement.value, new.statement.value, f"{old.subject} {new.subject}"):
        return candidate
    relation = relation._replace(repeats=0, replaces=relation.replaces + relation.repeats)
    return candidate._replace(relation=relation)


def _fits_both(new: Fact, best: Candidate, other: Candidate) -> bool:
    """Return whether the new fact could equally be about either of two different tasks.

    For example, "paid the deposit" fits both the oven's deposit and the venue's.
    """
    first, second = best.fact, other.fact
    are_two_tasks = first.statement.is_task and second.statement.is_task
    differ = bool(first.terms - second.terms and second.terms - first.terms)
    shared = new.terms & first.terms
    are_named_alike = bool(shared) and shared == new.terms & second.terms
    return are_two_tasks and differ and are_named_alike and other.seems_ended


def _repeats(new: Fact, candidate: Candidate) -> bool:
    old = candidate.fact
    holds_as_long = (new.statement.lasts, new.last_day) == (old.statement.lasts, old.last_day)
    if not holds_as_long or (new.statement.is_dated and new.meant_day != old.meant_day):
        return False
    if same_value(new.text, old.text):
        return True
    adds_a_figure = any(figure not in old.text for figure in figures_in(new.statement.value))
    return candidate.seems_repeated and not adds_a_figure


def _to_forget(request: Fact, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return the candidates to forget. Those that the request names need no model's approval."""
    ranked = sorted(candidates, key=lambda candidate: -candidate.relation.ends)
    if not (terms := _terms_to_forget(request)):  # "Forget that" means what was said just before.
        return [candidate for candidate in ranked if request.turn - candidate.fact.turn <= 1][:1]
    named = [candidate for candidate in ranked if is_named_by(request, candidate.fact)]
    if named or not ranked:
        return named
    # Words that name no current fact, as in "nah forget that", must not erase an older one.
    best = ranked[0]
    is_meant = best.fact.terms & terms or request.turn - best.fact.turn <= 1
    needed = MIN_TO_FORGET if is_meant else MIN_TO_FORGET_UNNAMED
    return [best] if best.relation.ends >= needed else []
