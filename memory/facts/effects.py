"""Decides from the pair model's probabilities what a new statement does to the current facts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ctxchat.memory.facts.fact import Fact
from ctxchat.memory.facts.reader.labels import Relation
from ctxchat.memory.facts.reader.statement import SURE, Pair
from ctxchat.memory.language.amounts import find_amounts
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.values import are_opposites, figures_in, same_value

MIN_TO_END, MIN_TO_DOUBT = 0.6, 0.35
"""The probability that the best candidate needs to be ended, and to be put in doubt.

Losing a true fact is worse than sending both facts in order, so 0.5 is not enough to end one.
"""
MIN_TO_END_IF_RISKY = 0.85
"""The probability needed where a mistake is costly or likely.

Losing a task or a fact about health does the most harm. The network is most often wrong about a
fact that is out of reach, or that is distant and shares no term with the statement, and about a
statement that the reader is unsure of.
"""
REACH_TURNS = 6
"""The network learned mostly from short dialogues, and is overconfident about older facts."""
MIN_TO_END_OTHERS = 0.93
"""The probability needed to end a further fact, within reach, besides the best candidate."""
MIN_TO_REPEAT = 0.5
READER_SHARE = 0.4
"""The weight of the reader's log-odds for a link. The pair model's have the rest."""
RIVAL_WEIGHT = 0.3
"""How much the odds of the other candidates count against one. A statement can end several."""
MIN_PROBABILITY = 1e-4

_REQUEST_TERMS = frozenset(terms_of("forget told said tell delete erase memory last message"))
"""These terms make up a request to forget, and do not say what to forget."""


class Candidate(NamedTuple):
    fact: Fact
    relation: Relation

    @classmethod
    def blended(cls, fact: Fact, relation: Relation, log_odds: float | None) -> "Candidate":
        """Blend the score from reading the message with the score from comparing the pair.

        The two see different context, and so make different mistakes. `log_odds` are the reader's
        for a link of any kind. Only the comparison says which kind it is.
        """
        if log_odds is None:
            return cls(fact, relation)
        linked = max(1 - relation.nothing, MIN_PROBABILITY)
        pair_log_odds = math.log(linked / max(relation.nothing, MIN_PROBABILITY))
        nothing = 1 / (1 + math.exp(READER_SHARE * log_odds + (1 - READER_SHARE) * pair_log_odds))
        return cls(fact, Relation(nothing, *(p * (1 - nothing) / linked for p in relation[1:])))

    @property
    def odds(self) -> float:
        """The odds that the new statement ends this fact."""
        return self.relation.ends / max(1 - self.relation.ends, MIN_PROBABILITY)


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
    ranked = sorted(candidates, key=lambda candidate: -candidate.odds)
    if new.statement.kind == "forget":
        return Effect(ended=_to_forget(new, ranked))
    for old, relation in sorted(ranked, key=lambda candidate: -candidate.relation.repeats):
        if new.statement.is_lasting and _repeats(new, old, relation):
            return Effect(repeated=old)
    if not ranked or new.statement.lasts == "once":
        return Effect()
    best, *others = ranked
    # What holds only for a while must not take the place of what will hold again afterwards.
    if new.statement.lasts == "until" and best.fact.statement.lasts == "good":
        return Effect()
    probability = _end_probability(best, others)
    if new.statement.confidence < SURE:
        to_end, to_doubt = MIN_TO_END_IF_RISKY, MIN_TO_END
    else:
        is_costly = best.fact.statement.is_task or best.fact.statement.topic == "health"
        is_far_fetched = new.distance_to(best.fact) > 1 and new.terms.isdisjoint(best.fact.terms)
        is_risky = is_costly or is_far_fetched or not _is_in_reach(new, best.fact)
        to_end = MIN_TO_END_IF_RISKY if is_risky else MIN_TO_END
        to_doubt = MIN_TO_DOUBT
    is_only_possible = new.statement.kind == "maybe" and not best.fact.statement.is_task
    is_ambiguous = bool(others) and _fits_both(new, best, others[0])
    if probability >= to_end and not (is_only_possible or is_ambiguous):
        in_reach = (other for other in others if _is_in_reach(new, other.fact))
        also_ended = (other for other in in_reach if _end_probability(other) >= MIN_TO_END_OTHERS)
        return Effect(ended=[best, *also_ended])
    return Effect(doubted=best.fact if probability >= to_doubt else None)


def is_named_by(request: Fact, fact: Fact) -> bool:
    """Return whether the fact has every term that a request to forget names."""
    named = _terms_to_forget(request)
    return bool(named) and named <= fact.terms.union(terms_of(fact.statement.topic))


def _is_in_reach(new: Fact, old: Fact) -> bool:
    return new.turn - old.turn <= REACH_TURNS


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
    old, relation = candidate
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
    is_likely_too = _end_probability(other) >= MIN_TO_END_OTHERS
    return are_two_tasks and differ and are_named_alike and is_likely_too


def _end_probability(candidate: Candidate, rivals: Sequence[Candidate] = ()) -> float:
    rival_odds = sum(rival.odds for rival in rivals)
    return candidate.odds / (1 + candidate.odds + RIVAL_WEIGHT * rival_odds)


def _repeats(new: Fact, old: Fact, relation: Relation) -> bool:
    holds_as_long = (new.statement.lasts, new.last_day) == (old.statement.lasts, old.last_day)
    if not holds_as_long or (new.statement.is_dated and new.meant_day != old.meant_day):
        return False
    if same_value(new.text, old.text):
        return True
    adds_a_figure = any(figure not in old.text for figure in figures_in(new.statement.value))
    return relation.repeats >= MIN_TO_REPEAT and not adds_a_figure


def _to_forget(request: Fact, ranked: Sequence[Candidate]) -> list[Candidate]:
    """Return the candidates to forget. Those that the request names need no model's approval."""
    if not (terms := _terms_to_forget(request)):  # "Forget that" means what was said just before.
        return [candidate for candidate in ranked if request.turn - candidate.fact.turn <= 1][:1]
    named = [candidate for candidate in ranked if is_named_by(request, candidate.fact)]
    if named or not ranked:
        return named
    # Words that name no current fact, as in "nah forget that", must not erase an older one.
    best = ranked[0]
    is_meant = best.fact.terms & terms or request.turn - best.fact.turn <= 1
    needed = MIN_TO_DOUBT if is_meant else MIN_TO_END_OTHERS
    return [best] if _end_probability(best) >= needed else []
