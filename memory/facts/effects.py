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

MIN_TO_END, MIN_TO_DOUBT = 0.45, 0.15
"""The probability that a fact needs to be ended, and to be put in doubt.

The probabilities err low, as the dialogues that they were fitted on leave some changes unlabelled.
"""
MIN_TO_END_IF_COSTLY = 0.6
"""Losing a task or a fact about health does the most harm."""
MIN_TO_REPEAT = 0.5
CERTAIN = 0.93

_REQUEST_TERMS = frozenset(terms_of("forget told said tell delete erase memory last message"))
"""These terms make up a request to forget, and do not say what to forget."""


class Effect(NamedTuple):
    repeated: Fact | None = None
    ended: Sequence[Candidate] = ()
    """The facts that the statement ends, the likeliest first."""
    doubted: Fact | None = None


def pair_of(old: Fact, new: Fact) -> Pair:
    context = (new.statement.before, new.statement.value, new.statement.after)
    return Pair(old.subject, old.statement.value, new.subject, *context, new.distance_to(old))


def decide(new: Fact, candidates: Sequence[Candidate]) -> Effect:
    candidates = [_with_negation_rule(new, _with_setting_rule(new, one)) for one in candidates]
    probabilities = end_probabilities(new, candidates)
    ranked = sorted(zip(candidates, probabilities, strict=True), key=lambda pair: -pair[1])
    if new.statement.kind == "forget":
        return Effect(ended=_to_forget(new, ranked))
    for old, relation, _ in sorted(candidates, key=lambda candidate: -candidate.relation.repeats):
        if new.statement.is_lasting and _repeats(new, old, relation):
            return Effect(repeated=old)
    if not ranked or new.statement.lasts == "once":
        return Effect()
    (best, probability), *others = ranked
    # What holds only for a while must not take the place of what will hold again afterwards.
    if new.statement.lasts == "until" and best.fact.statement.lasts == "good":
        return Effect()
    is_only_possible = new.statement.kind == "maybe" and not best.fact.statement.is_task
    is_ambiguous = bool(others) and _fits_both(new, best, others[0][0])
    if _is_ended(best, probability) and not (is_only_possible or is_ambiguous):
        return Effect(ended=[one for one, p in ranked if _is_ended(one, p)])
    return Effect(doubted=best.fact if probability >= MIN_TO_DOUBT else None)


def is_named_by(request: Fact, fact: Fact) -> bool:
    """Return whether the fact has every term that a request to forget names."""
    named = _terms_to_forget(request)
    return bool(named) and named <= fact.terms.union(terms_of(fact.statement.topic))


def _is_ended(candidate: Candidate, probability: float) -> bool:
    """Whatever else speaks for an ending, the pair model must find it likelier than not."""
    old = candidate.fact.statement
    needed = MIN_TO_END_IF_COSTLY if old.is_task or old.topic == "health" else MIN_TO_END
    return probability >= needed and candidate.relation.ends > 0.5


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
    return Candidate(
        old, relation._replace(repeats=0, replaces=relation.replaces + relation.repeats)
    )


def _fits_both(new: Fact, best: Candidate, other: Candidate) -> bool:
    """Return whether the new fact could equally be about either of two different tasks.

    For example, "paid the deposit" fits both the oven's deposit and the venue's.
    """
    first, second = best.fact, other.fact
    are_two_tasks = first.statement.is_task and second.statement.is_task
    differ = bool(first.terms - second.terms and second.terms - first.terms)
    shared = new.terms & first.terms
    are_named_alike = bool(shared) and shared == new.terms & second.terms
    is_likely_too = other.relation.ends >= CERTAIN
    return are_two_tasks and differ and are_named_alike and is_likely_too


def _repeats(new: Fact, old: Fact, relation: Relation) -> bool:
    holds_as_long = (new.statement.lasts, new.last_day) == (old.statement.lasts, old.last_day)
    if not holds_as_long or (new.statement.is_dated and new.meant_day != old.meant_day):
        return False
    if same_value(new.text, old.text):
        return True
    adds_a_figure = any(figure not in old.text for figure in figures_in(new.statement.value))
    return relation.repeats >= MIN_TO_REPEAT and not adds_a_figure


def _to_forget(request: Fact, ranked: Sequence[tuple[Candidate, float]]) -> list[Candidate]:
    """Return the candidates to forget. Those that the request names need no model's approval."""
    if not (terms := _terms_to_forget(request)):  # "Forget that" means what was said just before.
        return [one for one, _ in ranked if request.turn - one.fact.turn <= 1][:1]
    named = [one for one, _ in ranked if is_named_by(request, one.fact)]
    if named or not ranked:
        return named
    # Words that name no current fact, as in "nah forget that", must not erase an older one.
    best, probability = ranked[0]
    is_meant = best.fact.terms & terms or request.turn - best.fact.turn <= 1
    return [best] if probability >= (MIN_TO_DOUBT if is_meant else CERTAIN) else []
