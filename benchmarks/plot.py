"""Draws evidence recall against the time to first token.

    python benchmarks/plot.py docs/recall.png

It reads what `recall.py` and `first_token.py` left in `build/`.
"""

import json
import statistics
import sys
from pathlib import Path

import matplotlib.pyplot as plt

TITLES = {"ordinary": "Ordinary turns", "question": "Questions about the past"}
LABELS = {
    "langchain": "LangChain",
    "llamaindex": "LlamaIndex",
    "llamaindex-tuned": "LlamaIndex, tuned",
}
OFFSETS = {"window": (8, -14), "llamaindex": (-36, -4), "llamaindex-tuned": (-14, 7)}
"""The other labels go above their points. These would overlap, or pass the edge."""


def evidence_recall(name: str) -> float | None:
    files = Path("build/recall").glob(f"{name}-2048-1-*.json")
    shares = [share for file in files for share in json.loads(file.read_text())]
    return statistics.mean(shares) if shares else None


def main(target: str) -> None:
    turns = json.loads(Path("build/first_token.json").read_text())
    recalls = {name: found for name in turns[0] if (found := evidence_recall(name)) is not None}
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), sharex=True, sharey=True)
    for panel, (kind, title) in zip(panels, TITLES.items(), strict=True):
        for name, recall in recalls.items():
            seconds = statistics.median(t[name]["seconds"] for t in turns if t["kind"] == kind)
            colour = "#1f6fd0" if name == "auto" else "#c2571a" if name in LABELS else "#666666"
            panel.scatter(seconds, recall, color=colour)
            offset, label = OFFSETS.get(name, (0, 7)), LABELS.get(name, name)
            panel.annotate(
                label, (seconds, recall), offset, textcoords="offset points", ha="center", c=colour
            )
        panel.set(title=title, xlabel="Median seconds to the first token", ylim=(-0.04, 1))
        panel.margins(x=0.18)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.2)
    panels[0].set_ylabel("Evidence recall")
    figure.savefig(target, dpi=130, bbox_inches="tight")


if __name__ == "__main__":
    main(sys.argv[1])
