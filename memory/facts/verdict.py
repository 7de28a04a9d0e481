"""Decides from the pair model's probabilities what a new statement does to the standing facts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ctxchat.memory.facts.fact import Fact
from ctxchat.memory.facts.reader.labels import Relation
from ctxchat.memory.facts.reader.statement import SURE, Pair
from ctxchat.memory.language.amounts import find_amounts
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.values import figures_in, same_value

ENDS, IN_DOUBT = 0.6, 0.35
"""The least chance for the likeliest fact to end, and to be put in doubt.

To lose a true fact is worse than to send two in order, so an even chance is not enough.
"""
ENDS_WITH_CARE = 0.85
"""For an open task or a fact about health, whose loss does the most harm, and for a distant fact
that shares no term with the statement, where the network is most often wrong."""
ENDS_ON_A_NEAR_MISS, ALSO_ENDS, REPEATS = 0.9, 0.93, 0.5
READER_SHARE = 0.4
"""The weight of the reader's log-odds for a link. The pair model's have the rest."""
RIVALRY = 0.3
"""How much the odds of the other candidates count against one. A statement can end several."""
LEAST_CHANCE = 1e-4

_ONLY_POINTS_BACK = frozenset(terms_of("forget told said tell delete erase memory last message"))


class Candidate(NamedTuple):
    fact: Fact
    relation: Relation

    @classmethod
    def judged(cls, fact: Fact, relation: Relation, log_odds: float | None) -> "Candidate":
        """Blend the score from reading the message with the score from comparing the pair.

        The two see different context, and so make different mistakes. `log_odds` are the reader's
        for a link of any kind. Only the comparison says which kind it is.
        """
        if log_odds is None:
            return cls(fact, relation)
        linked = max(1 - relation.nothing, LEAST_CHANCE)
        own = math.log(linked / max(relation.nothing, LEAST_CHANCE))
        nothing = 1 / (1 + math.exp(READER_SHARE * log_odds + (1 - READER_SHARE) * own))
        return cls(fact, Relation(nothing, *(p * (1 - nothing) / linked for p in relation[1:])))

    @property
    def odds(self) -> float:
        """The odds that the new statement ends this fact."""
        return self.relation.ends / max(1 - self.relation.ends, LEAST_CHANCE)


class Verdict(NamedTuple):
    repeated: Fact | None = None
    ended: Sequence[Candidate] = ()
    """The likeliest first."""
    doubted: Fact | None = None


def pair_of(old: Fact, new: Fact) -> Pair:
    context = (new.statement.before, new.statement.value, new.statement.after)
    return Pair(old.subject, old.statement.value, new.subject, *context, new.distance_to(old))


def decide(new: Fact, candidates: Sequence[Candidate]) -> Verdict:
    candidates = [_by_form(new, candidate) for candidate in candidates]
    ranked = sorted(candidates, key=lambda candidate: -candidate.odds)
    if new.statement.kind == "forget":
        return Verdict(ended=_to_forget(new, ranked))
    for old, relation in sorted(ranked, key=lambda candidate: -candidate.relation.repeats):
        if new.statement.is_lasting and _repeats(new, old, relation):
            return Verdict(repeated=old)
    if not ranked or new.statement.lasts == "once":
        return Verdict()
    best, *others = ranked
    # What holds only for a while must not take the place of what will hold again afterwards.
    if new.statement.lasts == "until" and best.fact.statement.lasts == "good":
        return Verdict()
    chance = _chance(best, others)
    if new.statement.confidence < SURE:
        to_end, to_doubt = ENDS_ON_A_NEAR_MISS, ENDS
    else:
        is_costly = best.fact.statement.is_task or best.fact.statement.topic == "health"
        is_unnamed = new.distance_to(best.fact) > 1 and new.terms.isdisjoint(best.fact.terms)
        to_end, to_doubt = ENDS_WITH_CARE if is_costly or is_unnamed else ENDS, IN_DOUBT
    is_only_possible = new.statement.kind == "maybe" and not best.fact.statement.is_task
    is_ambiguous = bool(others) and _fits_both(new, best, others[0])
    if chance >= to_end and not (is_only_possible or is_ambiguous):
        return Verdict(ended=[best, *(other for other in others if _chance(other) >= ALSO_ENDS)])
    return Verdict(doubted=best.fact if chance >= to_doubt else None)


def is_named_by(request: Fact, fact: Fact) -> bool:
    """Whether the fact has every term that a request to forget names."""
    named = _named(request)
    return bool(named) and named <= fact.terms.union(terms_of(fact.statement.topic))


def _named(request: Fact) -> frozenset[str]:
    return frozenset(terms_of(request.statement.words)) - _ONLY_POINTS_BACK


def _by_form(new: Fact, candidate: Candidate) -> Candidate:
    """ "The port is 80" and then "the port is 443" need no model: one name has one figure."""
    old = candidate.fact
    is_users = new.message and new.message.role == "user" and old.id[0] != new.id[0]
    if not (is_users and old.setting and new.setting and new.sets_the_same(old)):
        return candidate
    values = (old.setting[1], new.setting[1])
    if same_value(*values):
        return Candidate(old, Relation(0, repeats=1))
    old_sorts, new_sorts = ([amount.slot for amount in find_amounts(value)] for value in values)
    is_only_a_figure = len(new_sorts) == 1 and all(len(value.split()) <= 3 for value in values)
    is_replaced = is_only_a_figure and old_sorts == new_sorts
    return Candidate(old, Relation(0, replaces=1)) if is_replaced else candidate


def _fits_both(new: Fact, best: Candidate, other: Candidate) -> bool:
    """As "paid the deposit" fits both the oven's deposit and the venue's."""
    first, second = best.fact, other.fact
    are_two_tasks = first.statement.is_task and second.statement.is_task
    differ = bool(first.terms - second.terms and second.terms - first.terms)
    are_named_alike = set() < new.terms & first.terms == new.terms & second.terms
    return are_two_tasks and differ and are_named_alike and _chance(other) >= ALSO_ENDS


def _chance(candidate: Candidate, rivals: Sequence[Candidate] = ()) -> float:
    return candidate.odds / (1 + candidate.odds + RIVALRY * sum(rival.odds for rival in rivals))


def _repeats(new: Fact, old: Fact, relation: Relation) -> bool:
    holds_as_long = (new.statement.lasts, new.last_day) == (old.statement.lasts, old.last_day)
    if not holds_as_long or (new.statement.is_dated and new.meant_day != old.meant_day):
        return False
    if same_value(new.text, old.text):
        return True
    adds_a_figure = any(figure not in old.text for figure in figures_in(new.statement.value))
    return relation.repeats >= REPEATS and not adds_a_figure


def _to_forget(new: Fact, ranked: Sequence[Candidate]) -> list[Candidate]:
    """An express request is met even where the model is unsure, if its words leave no doubt."""
    if not (named := _named(new)):  # "Forget that" means what was said just before.
        return [one for one in ranked if new.turn - one.fact.turn <= 1][:1]
    plain = [one for one in ranked if is_named_by(new, one.fact)]
    if plain or not ranked:
        return plain
    # Words that name nothing standing, as in "nah forget that", must not erase an older fact.
    is_meant = ranked[0].fact.terms & named or new.turn - ranked[0].fact.turn <= 1
    return [ranked[0]] if _chance(ranked[0]) >= (IN_DOUBT if is_meant else ALSO_ENDS) else []
