"""How likely it is that a new statement ends each of the facts that it was compared with.

The network sees two statements at a time, and learned from short dialogues. Among the many facts
of a long chat, one of them often looks changed by chance. So a logistic regression weighs the
network's answers against what it cannot see. `training/fit_changes.py` fits the weights.
"""

import math
from collections.abc import Sequence
from operator import mul
from statistics import fmean
from typing import NamedTuple

from ctxchat.memory.facts.fact import Fact
from ctxchat.memory.facts.reader.labels import Relation
from ctxchat.memory.language.values import figures_in

MIN_PROBABILITY = 1e-4
NEAR_TURNS = 2
"""A fact from more turns back than this counts as far."""
SURE_ENDING = 0.9
"""From this probability on, the network counts as sure, whatever the regression says."""
MAX_RIVAL_ODDS = 400
"""Without this limit, two facts that have surely both ended would keep each other standing."""


class Candidate(NamedTuple):
    fact: Fact
    relation: Relation
    """What the pair model says that the new statement does to the fact."""
    link: float | None = None
    """The reader's log-odds of a link of any kind. It gives none where a rule or a person spoke."""

    @property
    def log_odds(self) -> tuple[float, float]:
        """The pair model's and the reader's log-odds of an ending."""
        return self._by_both(self.relation.ends)

    @property
    def seems_ended(self) -> bool:
        """Whether the network alone, taking its two answers together, is sure of an ending."""
        return self.relation.ends > 0.5 and fmean(self.log_odds) > _log_odds(SURE_ENDING)

    @property
    def seems_repeated(self) -> bool:
        return self.relation.repeats > 0.5 and fmean(self._by_both(self.relation.repeats)) > 0

    def _by_both(self, probability: float) -> tuple[float, float]:
        """Without log-odds from the reader, those of the pair model are used twice."""
        by_pair = _log_odds(probability)
        return by_pair, by_pair if self.link is None else self.link


class Evidence(NamedTuple):
    by_pair: float
    by_reader: float
    rivals: float
    """This grows with the odds of the other candidates, since most statements end one at most."""
    confidence: float
    """How sure the reader is that the new words are a statement at all."""
    is_far: float
    is_task: float
    is_report: float
    has_same_subject: float
    has_other_topic: float
    both_have_figures: float
    loses_figures: float
    """Whether the old fact has more figures than the new one could replace."""
    length: float
    """The log of the old fact's length. A long one often says more than the new one changes."""


INTERCEPT = -0.59
WEIGHTS = Evidence(
    by_pair=0.39,
    by_reader=0.34,
    rivals=-0.65,
    confidence=1.62,
    is_far=0.57,
    is_task=0.68,
    is_report=0.58,
    has_same_subject=0.43,
    has_other_topic=-0.59,
    both_have_figures=0.23,
    loses_figures=-1.45,
    length=-0.81,
)


def end_probabilities(new: Fact, candidates: Sequence[Candidate]) -> list[float]:
    sums = (INTERCEPT + sum(map(mul, WEIGHTS, one)) for one in evidence_for(new, candidates))
    return [1 / (1 + math.exp(-log_odds)) for log_odds in sums]


def evidence_for(new: Fact, candidates: Sequence[Candidate]) -> list[Evidence]:
    odds = [math.exp(fmean(candidate.log_odds)) for candidate in candidates]
    return [
        _evidence(new, candidate, rival_odds=sum(odds) - own)
        for candidate, own in zip(candidates, odds, strict=True)
    ]


def _evidence(new: Fact, candidate: Candidate, rival_odds: float) -> Evidence:
    old = candidate.fact
    old_figures, new_figures = (len(figures_in(fact.statement.value)) for fact in (old, new))
    topics = {old.statement.topic, new.statement.topic} - {""}
    return Evidence(
        *candidate.log_odds,
        rivals=math.log1p(min(rival_odds, MAX_RIVAL_ODDS)),
        confidence=new.statement.confidence,
        is_far=new.turn - old.turn > NEAR_TURNS,
        is_task=old.statement.is_task,
        is_report=new.statement.kind == "event",
        has_same_subject=bool(new.subject) and new.subject.casefold() == old.subject.casefold(),
        has_other_topic=len(topics) > 1,
        both_have_figures=bool(old_figures and new_figures),
        loses_figures=old_figures > max(new_figures, 1),
        length=math.log1p(len(old.statement.value)),
    )


def _log_odds(probability: float) -> float:
    return math.log(max(probability, MIN_PROBABILITY) / max(1 - probability, MIN_PROBABILITY))
