"""Teaches the network what a later statement does to an earlier one."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from dialogues import Dialogue
from examples import (
    Figures,
    Said,
    in_batches,
    starter_rows,
    statements,
    tokenizer,
    varied,
    with_standing,
)
from networks import NEVER, WIDTH, Inputs, Network, means, tensor
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus

from ctxchat.memory.facts.reader.inputs import pair_input, sides_of
from ctxchat.memory.facts.reader.labels import DISTANCES, Relation
from ctxchat.memory.facts.reader.statement import Pair
from ctxchat.memory.language.terms import terms_of

PAIRS_A_STEP = 96
RIVALS, RANKING_WEIGHT = 3, 0.7


class Comparison(NamedTuple):
    pair: Pair
    relation: str


Choice = list[Comparison]
"""One later statement, set against several earlier ones. Those that it links to come first."""


class Prepared(NamedTuple):
    inputs: Inputs
    sides: list[list[int]]
    """For each input, the tokens of the earlier statement, and then those of the later one."""
    relations: np.ndarray
    choices: np.ndarray
    """For each input, the number of the choice that it is part of."""


def batches(
    dialogues: Sequence[Dialogue], chance: random.Random, *, is_training: bool
) -> Iterator[list[Choice]]:
    found = list(_starter_choices(chance)) if is_training else []
    strangers = [said for dialogue in dialogues for said in statements(dialogue)]
    for dialogue in dialogues:
        dialogue = varied(dialogue, chance) if is_training else dialogue
        found += _choices(dialogue, chance, strangers)
    return in_batches(found, len, PAIRS_A_STEP, chance)


def prepare(batch: Sequence[Choice]) -> Prepared:
    comparisons = [one for choice in batch for one in choice]
    tokens = [pair_input(tokenizer(), one.pair) for one in comparisons]
    inputs = Inputs.from_tokens(tokens)
    sides = [
        [first + at for at in side]
        for first, own in zip(inputs.starts.tolist(), tokens, strict=True)
        for side in sides_of(own)
    ]
    relations = np.array([Relation._fields.index(one.relation) for one in comparisons])
    return Prepared(inputs, sides, relations, np.repeat(range(len(batch)), [*map(len, batch)]))


def loss(network: Network, batch: Prepared, figures: Figures | None) -> Tensor:
    logits, is_linked = logits_of(network, batch), batch.relations > 0
    # In use, the candidates compete. So the linked one must also beat the others.
    odds = logits[:, 1:].logsumexp(-1) - logits[:, 0]
    is_rival = (batch.choices[:, None] == batch.choices) & ~is_linked
    rivals = odds.masked_fill(tensor(~is_rival), NEVER).logsumexp(1)
    ranking = softplus(rivals - odds) @ tensor(is_linked).float() / (batch.choices[-1] + 1)
    if figures is not None:
        figures["ranked first"] += (odds > rivals)[tensor(is_linked & is_rival.any(1))].tolist()
        for right, row in zip(batch.relations, logits.softmax(-1).tolist(), strict=True):
            figures[f"ended, of {Relation._fields[right]}"].append(Relation(*row).ends > 0.5)
    named = cross_entropy(logits, tensor(batch.relations), label_smoothing=0.02)
    return named + RANKING_WEIGHT * ranking


def logits_of(network: Network, batch: Prepared) -> Tensor:
    old, new = means(network(batch.inputs), batch.sides).view(-1, 2, WIDTH).unbind(1)
    hidden = network.heads["hidden"](torch.cat([old, new, old * new, (old - new).abs()], -1))
    return network.heads["relation"](hidden.relu())


def _choices(
    dialogue: Dialogue, chance: random.Random, strangers: Sequence[Said]
) -> Iterator[Choice]:
    """For each mark, the earlier ones that it links to and some that it leaves standing.

    A change gets more of those, so that its wording alone is not taken to end whatever it meets.
    """
    for new, standing in with_standing(dialogue):
        links = {id_: name for id_, name in new.mark.links.items() if id_ in standing}
        # The likest are the ones that the index will offer, and the hardest to turn down.
        others = [old for id_, old in standing.items() if id_ not in links]
        others.sort(key=lambda old: -_likeness(new, old) - 3 * chance.random())
        if links:
            stranger = chance.choice(strangers)._replace(turn=-DISTANCES)
            others = [*others[:RIVALS], *([] if _likeness(new, stranger) else [stranger])][:RIVALS]
        elif others:
            others = others[:1] if chance.random() < 0.25 + _likeness(new, others[0]) / 4 else []
        related = [(standing[id_], name) for id_, name in links.items()]
        if found := [*related, *((old, "nothing") for old in others)]:
            is_far = len(new.words) > 20 and chance.random() < 0.3
            yield [Comparison(_pair(old, new, chance, is_far), name) for old, name in found]


def _starter_choices(chance: random.Random) -> Iterator[Choice]:
    for old, *later in starter_rows("revisions.tsv"):
        for new, relation in zip(later, ("replaces", "nothing", "nothing"), strict=True):
            yield [Comparison(Pair("", old, "", "", new, "", chance.choice((1, 2, 2))), relation)]


def _pair(old: Said, new: Said, chance: random.Random, is_far: bool) -> Pair:
    """Written dialogues are short, so some are made to look as if more was said in between."""
    old_subject, new_subject = (_as_read(said, chance) for said in (old, new))
    furthest = DISTANCES - 1
    distance = furthest if is_far and new.turn > old.turn else min(new.turn - old.turn, furthest)
    return Pair(old_subject, old.words, new_subject, new.before, new.words, new.after, distance)


def _as_read(said: Said, chance: random.Random) -> str:
    """The reader misses some subjects and mistakes others, and the pair model must bear that."""
    mistaken = chance.choice([word for word in said.words.split() if 3 < len(word) < 16] or [""])
    return chance.choices([said.subject, "", mistaken], [0.72, 0.2, 0.08])[0]


def _likeness(new: Said, old: Said) -> int:
    shared = {*terms_of(f"{new.subject} {new.words}")} & {*terms_of(f"{old.subject} {old.words}")}
    same_topic = bool(new.mark.topic) and new.mark.topic == old.mark.topic
    may_end = new.mark.kind in ("event", "todo") and old.mark.kind == "todo"
    return min(len(shared), 3) + 2 * same_topic + may_end
