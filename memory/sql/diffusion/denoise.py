"""Reverse diffusion: a beam search that fills a query's masks and gaps, a few tokens a step."""

import heapq
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

import torch
from torch import Tensor

from ctxchat.memory.sql.diffusion.features import MASK, Context
from ctxchat.memory.sql.diffusion.network import NEVER, Denoiser, Prediction
from ctxchat.memory.sql.tokens import normalised

BEAM_WIDTH, BRANCHES = 12, 4
SURE_LOG_PROB = -0.02
"""A mask whose best token has at least this log probability is filled without branching."""


class Draft(NamedTuple):
    score: float
    tokens: tuple[str, ...]
    origins: tuple[int | None, ...]
    """Each token's index in the damaged query, or None if the token was inserted."""
    lowest_log_prob: float = 0
    """The lowest log probability with which one of the draft's masks was filled."""


class Limits(NamedTuple):
    """What the model may write, and where. Words are in the form that `normalised` gives."""

    words: Collection[str]
    completions: Mapping[int, Collection[str]]
    """Maps the index of each partly lost word to the words that fit what is left of it."""
    openings: Collection[int]
    """The indexes after which tokens may be inserted, with -1 for the start."""


_score = attrgetter("score")


def denoised(
    model: Denoiser,
    noisy: Sequence[str],
    context: Context,
    limits: Limits,
    check: Callable[[], None],
) -> list[Draft]:
    """Return complete drafts of the query, the likeliest first."""
    choices = model.vocabulary.choices(noisy, context)
    context_tokens = (token for part in reversed(context.parts) for token in part)
    visible = (*model.vocabulary.words, *context_tokens, *noisy)
    spellings = {normalised(token): token for token in visible}
    words = [spellings[key] for key in choices]

    def barred(allowed: Collection[str]) -> Tensor:
        return torch.tensor([key not in allowed for key in choices])

    barred_by_default = barred(limits.words)
    barred_at: dict[int | None, Tensor] = {
        index: barred(fitting) for index, fitting in limits.completions.items()
    }

    def predict(drafts: Sequence[Sequence[str]]) -> Prediction:
        check()
        batch = model.vocabulary.batch([(tokens, context, choices) for tokens in drafts])
        prediction: Prediction = model(batch, len(choices))
        return prediction

    beam = _with_gaps(noisy, predict([noisy]).missing[0], limits.openings)
    finished: list[Draft] = []
    while True:
        finished += (draft for draft in beam if MASK not in draft.tokens)
        if not (beam := [draft for draft in beam if MASK in draft.tokens]):
            break
        predicted = predict([draft.tokens for draft in beam]).tokens[:, 1:]
        successors: list[Draft] = []
        for draft, log_probs in zip(beam, predicted, strict=True):
            for index, origin in enumerate(draft.origins):
                if draft.tokens[index] == MASK:
                    log_probs[index, barred_at.get(origin, barred_by_default)] = NEVER
            successors += _successors(draft, log_probs, words)
        best = {draft.tokens: draft for draft in sorted(successors, key=_score)}
        beam = heapq.nlargest(BEAM_WIDTH, best.values(), key=_score)
    if not finished:
        return []
    # Each score also gets the log probability that nothing is missing from the finished draft.
    none_missing = predict([draft.tokens for draft in finished]).missing[..., 0]
    rescored = (
        draft._replace(score=draft.score + float(log_probs[: len(draft.tokens) + 1].sum()))
        for draft, log_probs in zip(finished, none_missing, strict=True)
    )
    return sorted(rescored, key=_score, reverse=True)


def _with_gaps(noisy: Sequence[str], missing: Tensor, openings: Collection[int]) -> list[Draft]:
    """Return the likeliest ways to insert masks where tokens were lost without a mark."""
    beam = [Draft(0, (), ())]
    for index, log_probs in enumerate(missing, start=-1):
        token, origin = ((noisy[index],), (index,)) if index >= 0 else ((), ())
        scores, counts = (part.tolist() for part in log_probs.topk(2 * BRANCHES))
        if index not in openings:
            scores, counts = [0], [0]
        successors = (
            Draft(
                draft.score + score,
                draft.tokens + token + (MASK,) * count,
                draft.origins + origin + (None,) * count,
            )
            for draft in beam
            for score, count in zip(scores, counts, strict=True)
        )
        beam = heapq.nlargest(BEAM_WIDTH, successors, key=_score)
    return beam


def _successors(draft: Draft, log_probs: Tensor, words: Sequence[str]) -> Iterator[Draft]:
    """Fill the masks that the model is sure of, and yield a draft for each way to fill the next."""
    masks = [index for index, token in enumerate(draft.tokens) if token == MASK]
    top_scores, top_ids = (part.tolist() for part in torch.topk(log_probs[masks], BRANCHES))
    surest_first = sorted(zip(top_scores, top_ids, masks, strict=True), reverse=True)
    tokens, score = list(draft.tokens), draft.score
    scores, word_ids, index = surest_first.pop(0)
    while surest_first and scores[0] >= SURE_LOG_PROB:
        tokens[index] = words[word_ids[0]]
        score += scores[0]
        scores, word_ids, index = surest_first.pop(0)
    for log_prob, word_id in zip(scores, word_ids, strict=True):
        tokens[index] = words[word_id]
        if log_prob > NEVER:
            lowest = min(draft.lowest_log_prob, log_prob)
            yield Draft(score + log_prob, tuple(tokens), draft.origins, lowest)
