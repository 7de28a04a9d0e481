"""Training and the product each have the network's sums, and must agree on them."""

import random

import networks
import pairing
import pytest
import reading
import torch
from dialogues import parse_dialogues

from ctxchat.memory.core.downloads import embedder_download
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.facts.reader.learned import LearnedReader
from ctxchat.memory.facts.reader.statement import WEIGHTS

pytestmark = pytest.mark.models

DIALOGUES = list(
    parse_dialogues(
        """== en
u> {{The shed will be green|a want|shed}}, and {{the budget is £900|b limit budget|budget}}.
a> Green suits a garden.
u> Prices are up, so {{call it £1,200|c limit budget >b}}.
""",
        "test",
    )
)


@pytest.fixture(scope="module")
def network():
    network = networks.Network()
    network.load(WEIGHTS)
    return network.eval()


def test_training_and_the_product_judge_a_pair_alike(network, monkeypatch):
    monkeypatch.setattr(networks, "PRECISION", torch.float32)
    monkeypatch.setattr(pairing, "PAIRS_A_STEP", 2)
    batch = next(pairing.batches(DIALOGUES, random.Random(0), is_training=False))
    pairs = [one.pair for choice in batch for one in choice]
    trained = pairing.logits_of(network, pairing.prepare(batch)).softmax(-1).tolist()
    shipped = LearnedReader(embedder_download()).relate(pairs, UNWATCHED.check)
    assert [*map(list, shipped)] == [pytest.approx(row, abs=1e-3) for row in trained]


def test_the_reading_loss_reaches_every_head_of_the_reader(network, monkeypatch):
    monkeypatch.setattr(reading, "MESSAGES_A_STEP", 2)
    batch = next(reading.batches(DIALOGUES, random.Random(0), is_training=False))
    reading.loss(network, reading.prepare(batch), None).backward()
    untouched = {name for name, head in network.heads.items() if head.weight.grad is None}
    assert untouched == {"hidden", "relation"}
