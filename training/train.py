"""Trains the reader or the pair model, and writes its weights into the package.

    python training/train.py reader & python training/train.py pairs

Each takes one core. The figures that are printed are from the dialogues that are held out.
"""

import argparse
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import examples
import networks
import torch
from dialogues import Dialogue, Mark
from drills import drills
from examples import Choice, Reading
from networks import Network
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, normalize

from ctxchat.memory.downloads import embedder_download
from ctxchat.memory.facts import labels
from ctxchat.memory.facts.inputs import (
    Feature,
    Token,
    pair_input,
    places_around,
    reader_inputs,
    sides_of,
)
from ctxchat.memory.facts.statement import Passage

WEIGHTS = Path(__file__).parent.parent / "memory" / "facts"
MESSAGES_A_STEP, PAIRS_A_STEP = 28, 40
LEARNING_RATE, HEADS_FASTER, WARM_UP = 2e-4, 10, 0.06
LOSS_WEIGHTS = {"tag": 3, "kind": 0.5, "topic": 0.4, "flag": 2, "subject": 0.4, "vector": 0.6}
VECTOR_SCALE, RANKING_WEIGHT = 15, 0.7
RARE_FLAG_WEIGHTS = torch.tensor([1.0, 4, 3, 1.5])

TOKENIZER = Tokenizer.from_file(str(embedder_download() / "tokenizer.json"))
TOKENIZER.no_truncation()
TOKENIZER.no_padding()

T = TypeVar("T")
Figures = dict[str, list[bool]]
"""For each figure, whether each case was right."""


def reader_batches(
    dialogues: Sequence[Dialogue], chance: random.Random, *, is_training: bool
) -> Iterator[list[list[Reading]]]:
    """Dialogues stay whole, so that the vectors of linked statements can be drawn together."""
    replies = [turn.text for d in dialogues for turn in d.turns if turn.role == "assistant"]
    groups = []
    for dialogue in dialogues:
        # In a long chat, a new subject often follows an exchange that has nothing to do with it.
        other = chance.choice(dialogues)
        context = [turn.text for turn in other.turns[:2]] if chance.random() < 0.3 else []
        dialogue = examples.roughened(dialogue, chance) if is_training else dialogue
        groups.append(
            [
                _with_reply(one, chance.choice(replies)) if chance.random() < 0.3 else one
                for one in examples.readings(dialogue, *context)
            ]
        )
    groups += ([one] for one in examples.starter_readings() if is_training)
    return _batches(groups, MESSAGES_A_STEP, chance)


def _with_reply(reading: Reading, reply: str) -> Reading:
    """Many written dialogues leave replies out, which real ones never do."""
    if reading.passage.reply or not reading.passage.earlier or reply.endswith(("?", "？")):
        return reading
    return reading._replace(passage=reading.passage._replace(reply=reply))


def reader_loss(network: Network, batch: list[list[Reading]], figures: Figures) -> Tensor:
    rows = [
        (number, reading, tokens)
        for number, group in enumerate(batch)
        for reading in group
        for tokens in reader_inputs(TOKENIZER, reading.passage)
    ]
    heads, losses = network.heads, defaultdict(list)
    vectors: dict[tuple[int, str], tuple[Mark, Tensor]] = {}

    def classify(name: str, logits: Tensor, right: int) -> None:
        losses[name].append(cross_entropy(logits, torch.tensor(right)))
        figures[name].append(logits.argmax().item() == right)

    for (number, reading, tokens), states in zip(rows, network([r[2] for r in rows]), strict=True):
        own = [at for at, t in enumerate(tokens) if t.part in (Feature.MESSAGE, Feature.RECORD)]
        tags, logits = torch.zeros(len(tokens), dtype=torch.long), heads["tag"](states)
        if reading.is_rough and reading.marks:
            inside = 1 - logits[own].softmax(-1)[:, labels.OUTSIDE]
            likeliest = inside.topk((len(own) + 1) // 2).values
            losses["tag"].append(-likeliest.clamp(min=1e-6).log().mean())
            continue
        for mark in reading.marks:
            if not (span := [at for at in own if mark.start < tokens[at].end <= mark.end]):
                continue
            tags[span], tags[span[0]] = labels.INSIDE, labels.BEGINS
            pooled = states[span].mean(0)
            classify("kind", heads["kind"](pooled), labels.KINDS.index(mark.kind))
            classify("topic", heads["topic"](pooled), labels.TOPICS.index(mark.topic))
            flags = torch.tensor([float(flag in mark.flags) for flag in labels.FLAGS])
            losses["flag"].append(
                binary_cross_entropy_with_logits(
                    heads["flag"](pooled), flags, pos_weight=RARE_FLAG_WEIGHTS
                )
            )
            keys = heads["subject_key"](states).view(len(tokens), 2, -1)
            pointers = (keys * heads["subject_query"](pooled).view(2, -1)).sum(-1).T
            places = places_around(tokens, slice(span[0], span[-1] + 1))
            pointers = pointers + heads["subject_place"](pooled).view(2, -1)[:, places]
            for pointer, right in zip(
                pointers, _subject(reading.passage, mark, tokens), strict=False
            ):
                classify("subject", pointer, right)
            vectors[number, mark.id] = (mark, normalize(heads["vector"](pooled), dim=0))
        # The square root keeps a long paste from counting for as much as many short messages.
        loss = cross_entropy(logits[own], tags[own], reduction="sum")
        losses["tag"].append(loss / (16 * len(own)) ** 0.5)
        found, wanted = logits[own].argmax(-1) > 0, tags[own] > 0
        figures["token recall"] += found[wanted].tolist()
        figures["token precision"] += wanted[found].tolist()
    for logits, right in _link_choices(vectors):
        classify("vector", logits, right)
    return sum(LOSS_WEIGHTS[name] * torch.stack(found).mean() for name, found in losses.items())


def _subject(passage: Passage, mark: Mark, tokens: Sequence[Token]) -> tuple[int, ...]:
    """Its first and last token. The start token stands for no subject."""
    if not mark.subject:
        return 0, 0
    texts = {
        Feature.RECORD if passage.is_record else Feature.MESSAGE: passage.text,
        Feature.EARLIER: passage.earlier,
        Feature.REPLY: passage.reply,
    }
    for part in [Feature.REPLY] if mark.kind == "pick" else texts:
        text = texts[part]
        nearest = text.rfind(mark.subject, 0, mark.end) if text is passage.text else -1
        if (start := nearest if nearest >= 0 else text.find(mark.subject)) < 0:
            continue
        end = start + len(mark.subject)
        if span := [n for n, t in enumerate(tokens) if t.part == part and start < t.end <= end]:
            return span[0], span[-1]
    return ()


def _link_choices(
    vectors: dict[tuple[int, str], tuple[Mark, Tensor]],
) -> Iterator[tuple[Tensor, int]]:
    """For each link, the likeness to the linked mark and then to unrelated ones, with index 0."""
    for (number, id_), (mark, vector) in vectors.items():
        related = {id_, *mark.links}
        for (other_number, other_id), (other, _) in vectors.items():
            if other_number == number and (other_id in related or related & other.links.keys()):
                related |= {other_id, *other.links}
        others = [v for (n, i), (_, v) in vectors.items() if n != number or i not in related]
        for linked in (vectors[number, i][1] for i in mark.links if (number, i) in vectors):
            yield VECTOR_SCALE * torch.stack([linked, *others]) @ vector, 0


def pair_batches(
    dialogues: Sequence[Dialogue], chance: random.Random, *, is_training: bool
) -> Iterator[list[Choice]]:
    found = list(examples.starter_choices(chance)) if is_training else []
    strangers = [said for dialogue in dialogues for said in examples.statements(dialogue)]
    for dialogue in dialogues:
        dialogue = examples.roughened(dialogue, chance) if is_training else dialogue
        found += examples.choices(dialogue, chance, strangers)
    return _batches(found, PAIRS_A_STEP, chance)


def pair_loss(network: Network, batch: list[Choice], figures: Figures) -> Tensor:
    comparisons = [one for choice in batch for one in choice]
    inputs, sides = [pair_input(TOKENIZER, one.pair) for one in comparisons], []
    for tokens, states in zip(inputs, network(inputs), strict=True):
        old, new = (states[places].mean(0) for places in sides_of(tokens))
        sides.append(torch.cat([old, new, old * new, (old - new).abs()]))
    logits = network.heads["relation"](network.heads["hidden"](torch.stack(sides)).relu())
    right = torch.tensor([labels.Relation._fields.index(one.relation) for one in comparisons])
    for one, row in zip(comparisons, logits.softmax(-1).tolist(), strict=True):
        figures[f"ended, of {one.relation}"].append(labels.Relation(*row).ends > 0.5)
    # In use, the candidates compete. So the linked one, which is first, must also beat the others.
    odds = (logits[:, 1:].logsumexp(-1) - logits[:, 0]).split([*map(len, batch)])
    rivals = [row for row, c in zip(odds, batch, strict=True) if c[0].relation != c[-1].relation]
    figures["ranked first"] += (row.argmax().item() == 0 for row in rivals)
    ranking = sum(-row.log_softmax(0)[0] for row in rivals) / len(batch)
    return cross_entropy(logits, right, label_smoothing=0.02) + RANKING_WEIGHT * ranking


def _batches(groups: list[list[T]], size: int, chance: random.Random) -> Iterator[list[list[T]]]:
    chance.shuffle(groups)
    batch: list[list[T]] = []
    for group in groups:
        batch.append(group)
        if sum(map(len, batch)) >= size:
            yield batch
            batch = []


MODELS: dict[str, tuple[Callable[[], Network], Callable[..., Any], Callable[..., Tensor], int]] = {
    "reader": (networks.reader_network, reader_batches, reader_loss, 4),
    "pairs": (networks.pair_network, pair_batches, pair_loss, 4),
}
"""For each model: its network, its batches, its loss, and its usual number of epochs."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--share", type=float, default=1, help="of the data, for a learning curve")
    parser.add_argument("--rate", type=float, default=LEARNING_RATE)
    parser.add_argument("--drills", type=int, default=2000, help="how many in each epoch")
    parser.add_argument("--resume", action="store_true", help="go on from the weights in --out")
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    make, batches, loss_of, usual_epochs = MODELS[options.model]
    network, chance, began = make(), random.Random(0), time.monotonic()
    weights = options.out / f"{options.model}.npz"
    if options.resume:
        network.load(weights)
    trained, held_out = examples.load_dialogues(options.share)
    epochs = [
        list(batches(trained + drills(options.drills, chance), chance, is_training=True))
        for _ in range(options.epochs or usual_epochs)
    ]
    optimiser = torch.optim.AdamW(
        [
            {"params": [network.features, *network.layers], "lr": options.rate},
            {"params": network.heads.parameters(), "lr": HEADS_FASTER * options.rate},
        ],
        weight_decay=0,
        fused=True,
    )
    steps = sum(map(len, epochs))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (WARM_UP * steps), 1 - step / steps)
    )
    for number, epoch in enumerate(epochs, start=1):
        network.train()
        for batch in epoch:
            loss_of(network, batch, defaultdict(list)).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1, foreach=True)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        network.eval()
        figures: Figures = defaultdict(list)
        with torch.no_grad():
            for batch in batches(held_out, random.Random(0), is_training=False):
                loss_of(network, batch, figures)
        shares = (f"{name} {sum(c) / len(c):.3f}" for name, c in sorted(figures.items()) if c)
        print(f"epoch {number}, {time.monotonic() - began:.0f} s:", "; ".join(shares), flush=True)
        network.save(weights)


if __name__ == "__main__":
    main()
