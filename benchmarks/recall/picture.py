"""Draws evidence recall against the time to first token, from those benchmarks' saved results."""

from dataclasses import replace

from benchmarks.recall.contenders import CONTENDERS, PEER_TITLES
from benchmarks.recall.evidence import evidence_recall
from benchmarks.run import RESULTS, Run
from benchmarks.scratch import scratch_assistant
from benchmarks.speed.first_token import KINDS, median_seconds, race
from benchmarks.table import Table

PICTURE = RESULTS / "recall.png"
LABEL_OFFSETS = {"window": (8, -14), "llamaindex": (-36, -4), "llamaindex-tuned": (-14, 7)}
"""Labels go above their points, except for these, which would overlap or pass the edge."""


def draw(run: Run) -> list[Table]:
    """The picture of recall against time. It runs `recall` and `first-token-peers` if need be."""
    import matplotlib.pyplot as plt  # It is installed only with the peers.

    names = run.chosen(CONTENDERS)
    turns = race(replace(run, name="first-token-peers"), names)
    with scratch_assistant(run.model) as assistant:
        recall_run = replace(run, name="recall")
        recalls = {name: evidence_recall(recall_run, assistant, name, 2048) for name in names}
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), sharex=True, sharey=True)
    for panel, kind in zip(panels, KINDS, strict=True):
        for name, recall in recalls.items():
            point = (median_seconds(turns, kind, name), recall)
            colour = (
                "#1f6fd0" if name == "auto" else "#c2571a" if name in PEER_TITLES else "#666666"
            )
            panel.scatter(*point, color=colour)
            offset, label = LABEL_OFFSETS.get(name, (0, 7)), PEER_TITLES.get(name, name)
            panel.annotate(label, point, offset, textcoords="offset points", ha="center", c=colour)
        panel.set(title=kind, xlabel="Median seconds to the first token", ylim=(-0.04, 1))
        panel.margins(x=0.18)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.2)
    panels[0].set_ylabel("Evidence recall")
    figure.savefig(PICTURE, dpi=130, bbox_inches="tight")
    print(f"Wrote {PICTURE}")
    return []
