"""The reverse process: from a query with masks and gaps to whole ones, a few tokens at a step."""

import heapq
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

import torch
from torch import Tensor

from ctxchat.memory.sql.diffusion.features import MASK, Context
from ctxchat.memory.sql.diffusion.network import NEVER, Denoiser, Guess
from ctxchat.memory.sql.tokens import folded

BEAM, BRANCHES = 12, 4
SURE = -0.02
"""The log chance from which a mask is filled without a step of its own."""


class Draft(NamedTuple):
    score: float
    tokens: tuple[str, ...]
    origins: tuple[int | None, ...]
    """For each token, its place in the damaged query, if it was not inserted."""
    least_sure: float = 0
    """The lowest log chance with which one of its masks was filled."""


class Limits(NamedTuple):
    """What the model may write, and where. Words are folded, and places count from 0."""

    words: Collection[str]
    own_words: Mapping[int, Collection[str]]
    """For a mask that stands for a word of which a part is left, the words that fit that part."""
    openings: Collection[int]
    """The places after which tokens may be inserted, with -1 for the start."""


_score = attrgetter("score")


def denoised(
    model: Denoiser,
    noisy: Sequence[str],
    context: Context,
    limits: Limits,
    check: Callable[[], None],
) -> list[Draft]:
    """The likeliest first. Each step fills the mask that the model is surest of."""
    choices = model.vocabulary.choices(noisy, context)
    in_sight = (*model.vocabulary.words, *(t for p in reversed(context.parts) for t in p), *noisy)
    spellings = {folded(token): token for token in in_sight}
    words = [spellings[key] for key in choices]

    def barred(allowed: Collection[str]) -> Tensor:
        return torch.tensor([key not in allowed for key in choices])

    anywhere = barred(limits.words)
    by_origin: dict[int | None, Tensor] = {at: barred(own) for at, own in limits.own_words.items()}

    def guess(drafts: Sequence[Sequence[str]]) -> Guess:
        check()
        batch = model.vocabulary.batch([(tokens, context, choices) for tokens in drafts])
        found: Guess = model(batch, len(choices))
        return found

    beam, finished = _with_gaps(noisy, guess([noisy]).missing[0], limits.openings), list[Draft]()
    while True:
        finished += (draft for draft in beam if MASK not in draft.tokens)
        if not (beam := [draft for draft in beam if MASK in draft.tokens]):
            break
        chances = guess([draft.tokens for draft in beam]).tokens[:, 1:]
        for draft, own in zip(beam, chances, strict=True):
            for place, origin in enumerate(draft.origins):
                if draft.tokens[place] == MASK:
                    own[place, by_origin.get(origin, anywhere)] = NEVER
        grown = (d for pair in zip(beam, chances, strict=True) for d in _steps(*pair, words))
        best = {draft.tokens: draft for draft in sorted(grown, key=_score)}
        beam = heapq.nlargest(BEAM, best.values(), key=_score)
    if not finished:
        return []
    # Last, what the model makes of each as a whole: that nothing is missing from it.
    whole = guess([draft.tokens for draft in finished]).missing[..., 0]
    return sorted(
        (
            draft._replace(score=draft.score + float(own[: len(draft.tokens) + 1].sum()))
            for draft, own in zip(finished, whole, strict=True)
        ),
        key=_score,
        reverse=True,
    )


def _with_gaps(noisy: Sequence[str], missing: Tensor, openings: Collection[int]) -> list[Draft]:
    """The likeliest ways to put masks where tokens were lost without a mark."""
    beam = [Draft(0, (), ())]
    for place, own in enumerate(missing, start=-1):
        kept = ((noisy[place],), (place,)) if place >= 0 else ((), ())
        scores, counts = (part.tolist() for part in own.topk(2 * BRANCHES))
        if place not in openings:
            scores, counts = [0], [0]
        grown = (
            Draft(
                d.score + score, d.tokens + kept[0] + (MASK,) * n, d.origins + kept[1] + (None,) * n
            )
            for d in beam
            for score, n in zip(scores, counts, strict=True)
        )
        beam = heapq.nlargest(BEAM, grown, key=_score)
    return beam


def _steps(draft: Draft, chances: Tensor, words: Sequence[str]) -> Iterator[Draft]:
    masks = [place for place, token in enumerate(draft.tokens) if token == MASK]
    scores, found = (part.tolist() for part in torch.topk(chances[masks], BRANCHES))
    options = sorted(zip(scores, found, masks, strict=True), reverse=True)
    tokens, score = list(draft.tokens), draft.score
    while len(options) > 1 and options[0][0][0] >= SURE:
        own, numbers, place = options.pop(0)
        tokens[place], score = words[numbers[0]], score + own[0]
    own, numbers, place = options[0]
    for added, number in zip(own, numbers, strict=True):
        tokens[place] = words[number]
        if added > NEVER:
            yield Draft(score + added, tuple(tokens), draft.origins, min(draft.least_sure, added))
