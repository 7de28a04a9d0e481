"""Teaches the network to read a message: its statements, and what each of them is about."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from dialogues import Dialogue, Mark
from examples import Figures, in_batches, lowered, starter_rows, tokenizer, varied, with_standing
from networks import NEVER, Inputs, Network, means, tensor
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, normalize, softplus

from ctxchat.memory.facts.reader import labels
from ctxchat.memory.facts.reader.inputs import Feature, Token, places_around, reader_inputs
from ctxchat.memory.facts.reader.labels import EVEN_COSINE, LINK_SCALE
from ctxchat.memory.facts.reader.statement import Passage

MESSAGES_A_STEP = 64
LOSS_WEIGHTS = {"tag": 3, "kind": 0.5, "topic": 0.4, "flag": 2, "subject": 0.4, "link": 2.4}
STRANGERS_WEIGHT = 0.5
RARE_FLAG_WEIGHTS = (1, 4, 3, 1.5)
STARTER_KINDS = {"I": "must", "F": "fact", "C": "limit", "T": "todo"}
NO_LABEL = -100
"""The label that `cross_entropy` passes over."""


class Reading(NamedTuple):
    passage: Passage
    marks: list[Mark]


class Example(NamedTuple):
    readings: list[Reading]
    dialogue: Dialogue | None
    """Without one, a mark only says that its sentence holds a statement somewhere."""


class Marked(NamedTuple):
    """A statement, and where it stands in a batch."""

    example: int
    mark: Mark
    row: int
    """The number of its input."""
    span: list[int]
    """Its tokens among those of all inputs."""
    subject: tuple[int, int]
    places: list[int]


class Prepared(NamedTuple):
    inputs: Inputs
    tags: np.ndarray
    tag_weights: np.ndarray
    sentences: list[list[int]]
    """The tokens of each sentence that holds a statement somewhere."""
    marked: list[Marked]
    distances: np.ndarray
    """For each two statements, how far back the second one is, or -1 if it does not stand."""
    is_linked: np.ndarray


def batches(
    dialogues: Sequence[Dialogue], chance: random.Random, *, is_training: bool
) -> Iterator[list[Example]]:
    """Dialogues stay whole, so that the vectors of linked statements can be drawn together."""
    replies = [turn.text for d in dialogues for turn in d.turns if turn.role == "assistant"]
    examples = list(_starter_examples()) if is_training else []
    for dialogue in dialogues:
        # In a long chat, a new subject often follows an exchange that has nothing to do with it.
        other = chance.choice(dialogues)
        context = [turn.text for turn in other.turns[:2]] if chance.random() < 0.3 else []
        dialogue = varied(dialogue, chance) if is_training else dialogue
        readings = [
            _with_reply(one, chance.choice(replies)) if chance.random() < 0.3 else one
            for one in _readings(dialogue, *context)
        ]
        examples.append(Example(readings, dialogue))
    return in_batches(examples, lambda example: len(example.readings), MESSAGES_A_STEP, chance)


def prepare(batch: Sequence[Example]) -> Prepared:
    inputs, tags, weights, sentences = [], [], [], []
    marked: dict[tuple[int, str], Marked] = {}
    for number, (readings, dialogue) in enumerate(batch):
        for passage, marks in readings:
            for tokens in reader_inputs(tokenizer(), passage):
                first, labelled = len(tags), np.full(len(tokens), NO_LABEL)
                own = [at for at, token in enumerate(tokens) if token.part >= Feature.MESSAGE]
                if marks and not dialogue:
                    sentences.append([first + at for at in own])
                else:
                    labelled[own] = labels.OUTSIDE
                for mark in marks if dialogue else ():
                    if span := [at for at in own if mark.start < tokens[at].end <= mark.end]:
                        labelled[span], labelled[span[0]] = labels.INSIDE, labels.BEGINS
                        place = (len(inputs), [first + at for at in span])
                        around = places_around(tokens, slice(span[0], span[-1] + 1))
                        subject = _subject(passage, mark, tokens)
                        marked[number, mark.id] = Marked(number, mark, *place, subject, around)
                inputs.append(tokens)
                tags += labelled.tolist()
                # The square root keeps a long paste from counting for as much as many messages.
                weights += [(16 * len(own)) ** -0.5] * len(tokens)
    per_token = (Inputs.from_tokens(inputs), np.array(tags), np.array(weights, np.float32))
    return Prepared(*per_token, sentences, [*marked.values()], *_links(batch, [*marked]))


def loss(network: Network, batch: Prepared, figures: Figures | None) -> Tensor:
    states, marks = network(batch.inputs), [one.mark for one in batch.marked]
    losses = {"tag": _tag_loss(network.heads["tag"](states), batch, figures)}
    if marks:
        pooled, heads = means(states, [one.span for one in batch.marked]), network.heads
        subjects = [at for one in batch.marked for at in one.subject]
        choices = {
            "kind": (heads["kind"](pooled), [labels.KINDS.index(mark.kind) for mark in marks]),
            "topic": (heads["topic"](pooled), [labels.TOPICS.index(mark.topic) for mark in marks]),
            "subject": (_pointers(network, states, pooled, batch), subjects),
        }
        for name, (logits, numbers) in choices.items():
            right = tensor(numbers)
            losses[name] = cross_entropy(logits, right, reduction="sum") / len(right)
            if figures is not None:
                figures[name] += (logits.argmax(-1) == right)[right >= 0].tolist()
        losses["flag"] = binary_cross_entropy_with_logits(
            heads["flag"](pooled),
            tensor([[flag in mark.flags for flag in labels.FLAGS] for mark in marks]).float(),
            pos_weight=tensor(RARE_FLAG_WEIGHTS).float(),
        )
        losses["link"] = _link_loss(network, pooled, batch, figures)
    return torch.stack([LOSS_WEIGHTS[name] * part for name, part in losses.items()]).sum()


def _tag_loss(logits: Tensor, batch: Prepared, figures: Figures | None) -> Tensor:
    tags = tensor(batch.tags)
    total = cross_entropy(logits, tags, reduction="none") @ tensor(batch.tag_weights)
    for own in batch.sentences:
        inside = 1 - logits[tensor(own)].softmax(-1)[:, labels.OUTSIDE]
        total = total - inside.topk((len(own) + 1) // 2).values.clamp(min=1e-6).log().mean()
    if figures is not None:
        found, wanted = (logits.argmax(-1) > 0) & (tags >= 0), tags > 0
        figures["token recall"] += found[wanted].tolist()
        figures["token precision"] += wanted[found].tolist()
    return total / len(batch.inputs.lengths)


def _pointers(network: Network, states: Tensor, pooled: Tensor, batch: Prepared) -> Tensor:
    """For each statement, the logits of its subject's first token, and then those of its last."""
    rows = [one.row for one in batch.marked]
    lengths = batch.inputs.lengths[rows, None]
    offsets = np.arange(lengths.max())
    is_token = offsets < lengths
    own = np.where(is_token, batch.inputs.starts[rows, None] + offsets, 0)
    places = np.zeros_like(own)
    places[is_token] = np.concatenate([one.places for one in batch.marked])
    queries = network.heads["subject_query"](pooled).view(len(pooled), 2, -1)
    keys = network.heads["subject_key"](states).view(len(states), 2, -1)
    by_place = network.heads["subject_place"](pooled).view(len(pooled), 2, -1)
    logits = torch.einsum("sew,tew->set", queries, keys).take_along_dim(tensor(own)[:, None], -1)
    logits = logits + by_place.take_along_dim(tensor(places)[:, None], -1)
    return logits.masked_fill(tensor(~is_token)[:, None], NEVER).flatten(0, 1)


def _link_loss(
    network: Network, pooled: Tensor, batch: Prepared, figures: Figures | None
) -> Tensor:
    """A statement chooses among those that stand before it, or none, whose logit is 0."""
    vectors, links = normalize(network.heads["vector"](pooled), dim=-1), tensor(batch.is_linked)
    likeness = LINK_SCALE * (vectors @ vectors.T - EVEN_COSINE)
    logits = likeness + network.heads["reach"](pooled).gather(1, tensor(batch.distances.clip(0)))
    rivals = logits.masked_fill(tensor((batch.distances < 0) | batch.is_linked), NEVER)
    against = softplus(rivals.logsumexp(1, keepdim=True))
    chosen = softplus(against - logits) * links + against * ~links.any(1, keepdim=True) / len(links)
    # Written dialogues are short. Those beside it stand in for the many facts of a long chat.
    examples = np.array([one.example for one in batch.marked])
    strangers = likeness.masked_fill(tensor(examples[:, None] == examples), NEVER)
    ranked = softplus(strangers.logsumexp(1, keepdim=True) - likeness) * links
    if figures is not None:
        figures["link found"] += (logits > against)[links].tolist()
    return (chosen + STRANGERS_WEIGHT * ranked).sum() / len(links)


def _links(
    batch: Sequence[Example], marked: Sequence[tuple[int, str]]
) -> tuple[np.ndarray, np.ndarray]:
    rows = {key: row for row, key in enumerate(marked)}
    distances = np.full((len(rows), len(rows)), -1)
    is_linked = np.zeros(distances.shape, bool)
    for number, (_, dialogue) in enumerate(batch):
        for new, standing in with_standing(dialogue) if dialogue else ():
            for id_, old in standing.items():
                if (number, new.mark.id) in rows and (number, id_) in rows:
                    at = rows[number, new.mark.id], rows[number, id_]
                    distances[at] = min(new.turn - old.turn, labels.DISTANCES - 1)
                    is_linked[at] = id_ in new.mark.links
    return distances, is_linked


def _subject(passage: Passage, mark: Mark, tokens: Sequence[Token]) -> tuple[int, int]:
    """Its first and last token. The start token stands for no subject."""
    if not mark.subject:
        return 0, 0
    texts = {
        Feature.RECORD if passage.is_record else Feature.MESSAGE: passage.text,
        Feature.EARLIER: passage.earlier,
        Feature.REPLY: passage.reply,
    }
    for part in [Feature.REPLY] if mark.kind == "pick" else texts:
        text, subject = lowered(texts[part]), lowered(mark.subject)
        nearest = text.rfind(subject, 0, mark.end) if part >= Feature.MESSAGE else -1
        if (start := nearest if nearest >= 0 else text.find(subject)) < 0:
            continue
        end = start + len(mark.subject)
        if span := [n for n, t in enumerate(tokens) if t.part == part and start < t.end <= end]:
            return span[0], span[-1]
    # No words in sight name the subject, so any that the reader pointed to would be false.
    return (NO_LABEL, NO_LABEL) if mark.kind == "pick" else (0, 0)


def _readings(dialogue: Dialogue, earlier: str = "", reply: str = "") -> Iterator[Reading]:
    for turn in dialogue.turns:
        if turn.role == "assistant":
            reply = turn.text
        else:
            yield Reading(Passage(turn.text, turn.role == "record", earlier, reply), turn.marks)
            earlier, reply = turn.text, ""


def _with_reply(reading: Reading, reply: str) -> Reading:
    """Many written dialogues leave replies out, which real ones never do."""
    if reading.passage.reply or not reading.passage.earlier or reply.endswith(("?", "？")):
        return reading
    return reading._replace(passage=reading.passage._replace(reply=reply))


def _starter_examples() -> Iterator[Example]:
    for label, text in starter_rows("sentences.tsv"):
        marks = [Mark("a", 0, len(text), STARTER_KINDS[label], "")] if label != "N" else []
        yield Example([Reading(Passage(text), marks)], None)
