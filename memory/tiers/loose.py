"""Finds the notes that may be actions though no rule knows their wording.

"The railing wobbles" is as much a task as "I need to fix the railing". Two logistic regressions
tell how likely that is: one from a note's form, and a better one from its meaning too.
`benchmarks/train_loose.py` fits them.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import get_args

import numpy as np
from safetensors.numpy import load_file

from ctxchat.memory.protocols import Vectors
from ctxchat.memory.tiers.fragment import Kind, Note
from ctxchat.memory.tiers.parsing.values import terms_of

WEIGHTS = Path(__file__).with_name("loose.safetensors")
PROBE, SAME_EMBEDDER = "The form has yet to be signed.", 0.99
"""The weights on meaning hold only for an embedder that gives this text the stored vector."""
MOST_EMBEDDED, MOST_KEPT = 160, 30
LEAST_LOGIT = -2.0
"""Nine in ten actions reach this. So does a third of other notes, or two thirds by form alone."""

Embed = Callable[[Sequence[str]], Vectors]


def likeliest(notes: Sequence[Note], embed: Embed | None) -> list[int]:
    """Of notes in the order of time, the indexes of those likely enough, the likeliest first."""
    if not notes:
        return []
    weights, forms = _weights(), np.array([form_of(note) for note in notes])
    logits = forms @ weights["form"]
    best = np.argsort(-logits, kind="stable")[:MOST_EMBEDDED]
    if embed and _is_the_fitted_embedder(embed):
        vectors = embed([notes[index].text for index in best])
        logits[best] = np.hstack([forms[best], vectors]) @ weights["form and meaning"]
    kept = (int(at) for at in best if logits[at] >= LEAST_LOGIT and not _is_over(notes[at:]))
    return sorted(kept, key=lambda index: -logits[index])[:MOST_KEPT]


def form_of(note: Note) -> list[float]:
    """The first is for the intercept. Bytes make Chinese about as long as English."""
    has = (note.outcome, note.states, note.values, note.times)
    kinds = (note.kind == kind for kind in sorted(get_args(Kind)))
    size = math.log1p(len(note.text.encode()))
    return [1, size, min(note.ahead, 3), note.confidence, *map(bool, has), *kinds]


def _is_over(notes: Sequence[Note]) -> bool:
    """Whether a later one reports on the first one's subject, as "the railing is fixed" does."""
    subject = terms_of(notes[0].text)[:1]
    outcomes = (note.outcome for note in notes[1:] if note.outcome)
    return any(one.status != "open" and one.known.intersection(subject) for one in outcomes)


def _is_the_fitted_embedder(embed: Embed) -> bool:
    found, stored = embed([PROBE])[0], _weights()["probe"]
    return found.shape == stored.shape and bool(found @ stored > SAME_EMBEDDER)


@cache
def _weights() -> dict[str, Vectors]:
    return load_file(WEIGHTS)
