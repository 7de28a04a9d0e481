"""Decides from the pair model's probabilities what a new statement does to the standing facts."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from ctxchat.memory.facts.fact import Fact
from ctxchat.memory.facts.labels import Relation
from ctxchat.memory.facts.statement import SURE, Pair
from ctxchat.memory.language.amounts import find_amounts
from ctxchat.memory.language.values import figures_in, same_value, terms_of

ENDS, IN_DOUBT = 0.6, 0.35
"""The least chance for the likeliest fact to end, and to be put in doubt.

To lose a true fact is worse than to send two in order, so an even chance is not enough.
"""
ENDS_ON_A_NEAR_MISS, ALSO_ENDS, REPEATS = 0.9, 0.93, 0.5
DISTANCE_WEIGHT = 4
"""How fast a candidate's odds fall as its vector lies further off than the nearest one."""
RIVALRY = 0.3
"""How much the odds of the other candidates count against one. A statement can end several."""

_HEDGE = re.compile(r"\b(?:might|may be|perhaps|possibly)\b", re.I)
"""What only might change is put in doubt, and does not end."""
_ONLY_POINTS_BACK = frozenset(terms_of("forget told said tell delete erase memory last message"))


class Candidate(NamedTuple):
    fact: Fact
    relation: Relation
    distance: float
    """How far its cosine with the new statement falls short of the nearest candidate's."""

    @property
    def odds(self) -> float:
        """The odds that the new statement ends this fact."""
        ends = self.relation.ends
        return ends / max(1 - ends, 1e-4) * math.exp(-DISTANCE_WEIGHT * self.distance)


class Verdict(NamedTuple):
    repeated: Fact | None = None
    ended: Sequence[Candidate] = ()
    """The likeliest first."""
    doubted: Fact | None = None


def pair_of(old: Fact, new: Fact) -> Pair:
    said, distance = new.statement, min(new.turn - old.turn, 2)
    context = (said.before, said.value, said.after)
    return Pair(old.subject, old.statement.value, new.subject, *context, distance)


def decide(new: Fact, candidates: Sequence[Candidate]) -> Verdict:
    candidates = [_by_form(new, candidate) for candidate in candidates]
    ranked = sorted(candidates, key=lambda candidate: -candidate.odds)
    if new.statement.kind == "forget":
        return Verdict(ended=_to_forget(new, ranked))
    for old, relation, _ in sorted(ranked, key=lambda candidate: -candidate.relation.repeats):
        if new.statement.is_lasting and _repeats(new, old, relation):
            return Verdict(repeated=old)
    if not ranked or new.statement.lasts == "once":
        return Verdict()
    best, *others = ranked
    # What holds only for a while must not take the place of what will hold again afterwards.
    if new.statement.lasts == "until" and best.fact.statement.lasts == "good":
        return Verdict()
    chance = _chance(best, others)
    if _HEDGE.search(new.statement.value) and not _HEDGE.search(best.fact.statement.value):
        chance = min(chance, IN_DOUBT)
    if chance >= (ENDS if new.statement.confidence >= SURE else ENDS_ON_A_NEAR_MISS):
        return Verdict(ended=[best, *(other for other in others if _chance(other) >= ALSO_ENDS)])
    return Verdict(doubted=best.fact if chance >= IN_DOUBT else None)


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
    if not (is_users and old.setting and new.setting and old.setting[0] == new.setting[0]):
        return candidate
    values = (old.setting[1], new.setting[1])
    if same_value(*values):
        return Candidate(old, Relation(0, repeats=1), 0)
    old_sorts, new_sorts = ([amount.slot for amount in find_amounts(value)] for value in values)
    is_only_a_figure = len(new_sorts) == 1 and all(len(value.split()) <= 3 for value in values)
    is_replaced = is_only_a_figure and old_sorts == new_sorts
    return Candidate(old, Relation(0, replaces=1), 0) if is_replaced else candidate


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
