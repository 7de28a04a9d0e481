"""Trains the network that reads messages and compares statements, and writes its weights.

It uses a GPU if there is one. The figures that it prints are from the dialogues that are held out.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import examples
import pairing
import reading
import torch
from dialogues import Dialogue
from drills import drills
from networks import IS_ON_GPU, Network
from torch.utils.data import DataLoader, IterableDataset, get_worker_info
from tqdm import tqdm

from ctxchat.memory.facts.reader.statement import WEIGHTS

TASKS = (reading, pairing)
EPOCHS, LEARNING_RATE, HEADS_FASTER, WARM_UP = 1, 2e-4, 8, 0.06
DRILL_ONE_IN = 14
"""For so many dialogues, one drill is made anew in each epoch."""
GPU_FEEDERS, STEPS_AHEAD = 3, 100
"""A GPU learns from a batch faster than one process can prepare the next."""


class Steps(IterableDataset):
    """For each step: the share of training that is done with it, its task and its batch."""

    def __init__(self, dialogues: list[Dialogue], epochs: int) -> None:
        self._dialogues, self._epochs = dialogues, epochs

    def __iter__(self) -> Iterator[tuple[float, int, object]]:
        chance, feeder = random.Random(0), get_worker_info()
        own = slice(feeder.id, None, feeder.num_workers) if feeder else slice(None)
        for epoch in range(self._epochs):
            dialogues = self._dialogues + drills(len(self._dialogues) // DRILL_ONE_IN, chance)
            steps = [
                (number, batch)
                for number, task in enumerate(TASKS)
                for batch in task.batches(dialogues, chance, is_training=True)
            ]
            chance.shuffle(steps)
            for step, (number, batch) in [*enumerate(steps, start=1)][own]:
                done = (epoch + step / len(steps)) / self._epochs
                yield done, number, TASKS[number].prepare(batch)


def train(network: Network, dialogues: list[Dialogue], epochs: int, rate: float) -> None:
    optimiser = torch.optim.AdamW(
        [{"params": [network.features, *network.layers]}, {"params": network.heads.parameters()}],
        weight_decay=0,
        fused=True,
    )
    feeders = {"num_workers": GPU_FEEDERS, "prefetch_factor": STEPS_AHEAD} if IS_ON_GPU else {}
    steps = DataLoader(Steps(dialogues, epochs), batch_size=None, collate_fn=tuple, **feeders)
    network.train()
    with tqdm(total=1, bar_format="{l_bar}{bar}| {elapsed}<{remaining}", disable=None) as bar:
        for done, task, batch in steps:
            for group, factor in zip(optimiser.param_groups, (1, HEADS_FASTER), strict=True):
                group["lr"] = factor * rate * min(done / WARM_UP, 1 - done)
            TASKS[task].loss(network, batch, None).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1, foreach=True)
            optimiser.step()
            optimiser.zero_grad()
            bar.update(done - bar.n)


@torch.no_grad()
def scores(network: Network, dialogues: Sequence[Dialogue]) -> str:
    network.eval()
    figures: examples.Figures = defaultdict(list)
    for task in TASKS:
        for batch in task.batches(dialogues, random.Random(0), is_training=False):
            task.loss(network, task.prepare(batch), figures)
    return "; ".join(f"{name} {sum(c) / len(c):.3f}" for name, c in sorted(figures.items()) if c)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    parser.add_argument("--rate", type=float, default=LEARNING_RATE)
    parser.add_argument("--share", type=float, default=1, help="of the data, for a learning curve")
    parser.add_argument("--resume", action="store_true", help="go on from the shipped weights")
    parser.add_argument("out", type=Path, help="the .npz file to write")
    options = parser.parse_args()
    torch.manual_seed(0)
    network = Network()
    if options.resume:
        network.load(WEIGHTS)
    trained, held_out = examples.load_dialogues(options.share)
    train(network, trained, options.epochs, options.rate)
    network.save(options.out)
    network.load(options.out)  # The figures are those of the weights as they are stored.
    print(scores(network, held_out))


if __name__ == "__main__":
    main()
