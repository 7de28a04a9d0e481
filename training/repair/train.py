"""Trains the model behind `ctxchat sql repair`, on DATA/sql_corpus/train.jsonl alone.

    python -m training.repair.train DATA [--epochs 50] [--out FILE]

Each line of that file has a `db`, a `question` and its `sql`. Five databases are held out, to show
the loss on tables that the model has not seen.
"""

import argparse
import itertools
import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks.data import Data, Row
from ctxchat.memory.sql.diffusion.features import (
    MASK,
    SPECIAL,
    Context,
    Vocabulary,
    placeholder_for,
)
from ctxchat.memory.sql.diffusion.network import MAX_MISSING, WEIGHTS, Denoiser
from ctxchat.memory.sql.tokens import KEYWORDS, normalised, tokens

BATCH, RATE, WARM_UP = 16, 2e-3, 0.03
LONGEST, MAX_PER_DATABASE = 100, 100
MIN_DATABASES = 8
"""A word in fewer databases than this is taken for a name, and stays out of the vocabulary."""
CLAUSES = {"where", "group", "having", "order", "limit", "and", "join", "except", "intersect"}


class Example(NamedTuple):
    noisy: list[str]
    context: Context
    meant: list[str]
    """The true token for each noisy one."""
    missing: list[int]
    """How many tokens were dropped after the start, and after each noisy token."""
    noise: float


def vocabulary_of(rows: Sequence[Row]) -> Vocabulary:
    databases, spellings = defaultdict(set), defaultdict(Counter)
    for row in rows:
        for weight, found in (
            (1, tokens(row["sql"])),
            (1e-3, Context(row["question"], ()).parts[0]),
        ):
            for token in found:
                databases[normalised(token)].add(row["db"])
                spellings[normalised(token)][token] += weight
    common = (w for w, seen in databases.items() if len(seen) >= MIN_DATABASES or w in KEYWORDS)
    return Vocabulary([*SPECIAL, *(spellings[word].most_common(1)[0][0] for word in common)])


def neighbours(row: Row, others: Sequence[Row], rng: random.Random) -> list[str]:
    """Return queries that a chat might have: on similar tables, or an earlier form of this one."""
    own = tokens(row["sql"])
    names = set(map(normalised, own)) - KEYWORDS
    drawn = [o["sql"] for o in rng.sample(others, min(len(others), 8)) if o is not row]
    drawn.sort(key=lambda sql: -len(names & set(map(normalised, tokens(sql)))) / len(sql) ** 0.5)
    found = drawn[: rng.choice((0, 1, 1, 2, 2, 3))]
    cuts = [at for at, token in enumerate(own) if token.lower() in CLAUSES]
    if rng.random() < 0.25:
        earlier = own[: rng.choice([*cuts, len(own)])]
        if (len(earlier) == len(own) or rng.random() < 0.5) and "FROM" in earlier:
            earlier = [earlier[0], "*", *earlier[earlier.index("FROM") :]]
        found = [" ".join(earlier), *found[:1]]
    return found


def damaged(query: list[str], context: Context, rng: random.Random) -> Example:
    """Mask each token with probability `noise`, or drop some with or without a mark."""
    noise, way, size = rng.uniform(0.05, 0.6), rng.random(), len(query)
    start = rng.randrange(max(size // 2, size - MAX_MISSING), size)
    masked, dropped = set(), set()
    if way < 0.6:
        masked = {at for at in range(size) if rng.random() < noise}
    elif way < 0.7:  # This is a cut-off end, partly restored.
        masked = {at for at in range(start, size) if rng.random() < noise + 0.5}
    elif way < 0.8:
        masked, dropped = {start} if rng.random() < 0.5 else set(), set(range(start, size))
    elif way < 0.88:
        start = rng.randrange(size)
        masked, dropped = {start}, set(range(start, start + rng.randint(1, 6)))
    else:
        dropped = {at for at in range(size) if rng.random() < noise * 0.6}
    kept = [at for at in range(size) if at in masked or at not in dropped]
    missing = [min(b - a - 1, MAX_MISSING) for a, b in itertools.pairwise([-1, *kept, size])]
    noisy = [MASK if at in masked else query[at] for at in kept]
    return Example(noisy, context, [query[at] for at in kept], missing, noise)


def batches(rows: Sequence[Row], rng: random.Random) -> Iterator[list[Example]]:
    """Return one epoch, in batches of similar length, with a limit on each database's rows."""
    by_database = defaultdict(list)
    for row in rows:
        by_database[row["db"]].append(row)
    examples = [
        damaged(tokens(row["sql"]), Context(row["question"], neighbours(row, own, rng)), rng)
        for own in by_database.values()
        for row in rng.sample(own, min(len(own), MAX_PER_DATABASE))
    ]
    examples.sort(key=lambda e: len(e.noisy) + sum(map(len, e.context.parts)))
    starts = range(0, len(examples), BATCH)
    return (examples[start : start + BATCH] for start in rng.sample(starts, len(starts)))


def loss_of(model: Denoiser, examples: Sequence[Example]) -> torch.Tensor:
    """Return the cross-entropy at the masks, weighted by 1 / noise, plus that of the gaps."""
    choices = [model.vocabulary.choices(e.noisy, e.context) for e in examples]
    batch = model.vocabulary.batch(
        [(e.noisy, e.context, found) for e, found in zip(examples, choices, strict=True)]
    )
    guess = model(batch, max(map(len, choices)))
    masks, weights, gaps = [], [], []
    for row, (example, found) in enumerate(zip(examples, choices, strict=True)):
        gaps += ((row, at, count) for at, count in enumerate(example.missing))
        for at, (noisy, meant) in enumerate(zip(example.noisy, example.meant, strict=True), 1):
            if noisy == MASK:
                masks.append(
                    (row, at, found.get(normalised(meant)) or found[placeholder_for(meant)])
                )
                weights.append(0.3 / example.noise)
    filled = guess.tokens[*torch.tensor(masks, dtype=torch.long).reshape(-1, 3).T]
    total = filled @ torch.tensor(weights) + guess.missing[*torch.tensor(gaps).T].sum()
    return -total / len(examples)


def train(model: Denoiser, rows: Sequence[Row], held_out: Sequence[Row], epochs: int) -> None:
    optimiser = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=0.05)
    rng, began = random.Random(0), time.monotonic()
    for epoch in range(epochs):
        losses, steps = [], list(batches(rows, rng))
        for step, examples in enumerate(steps):
            done = (epoch + step / len(steps)) / epochs
            optimiser.param_groups[0]["lr"] = RATE * min(done / WARM_UP, 1 - done)
            optimiser.zero_grad()
            (loss := loss_of(model, examples)).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimiser.step()
            losses.append(loss.item())
        with torch.no_grad():
            unseen = [loss_of(model, e).item() for e in batches(held_out, random.Random(0))]
        seen, unseen = (sum(found) / len(found) for found in (losses, unseen))
        minutes = (time.monotonic() - began) / 60
        print(f"{epoch + 1}: loss {seen:.2f}, held out {unseen:.2f}, {minutes:.1f} min", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--epochs", type=int, default=50)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    rows = Data(options.data).rows("sql_corpus", "train")
    rows = [row for row in rows if len(tokens(row["sql"])) <= LONGEST]
    aside = set(random.Random(0).sample(sorted({row["db"] for row in rows}), 5))
    seen, unseen = ([row for row in rows if (row["db"] in aside) == side] for side in (False, True))
    model = Denoiser(vocabulary_of(seen))
    train(model, seen, unseen, options.epochs)
    model.save(options.out)


if __name__ == "__main__":
    main()
