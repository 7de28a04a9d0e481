"""Draws the model's answers against the wait for them, from those benchmarks' saved results."""

from dataclasses import replace
from statistics import mean

from benchmarks.recall.answers import BE_BRIEF, CONFIG, QUESTIONS, answer_words, sample, scores
from benchmarks.recall.cases import locomo
from benchmarks.recall.contenders import title
from benchmarks.run import RESULTS, Run
from benchmarks.scratch import kept_assistant
from benchmarks.speed.first_token import QUESTION, SHIFTED, median_seconds, race
from benchmarks.table import Table

PICTURE = RESULTS / "recall.png"


def draw(run: Run) -> list[Table]:
    """The picture of answers against the wait. It runs `answers` and `first-token` if need be."""
    import matplotlib.pyplot as plt  # It is installed only with the peers.

    names = run.chosen(["auto", "semantic", SHIFTED, "llamaindex-tuned"])
    turns = race(replace(run, name="first-token", size=None), names)
    answers = replace(run, name="answers")
    cases = sample(locomo(answers), run.count(QUESTIONS, quick=6))
    figure, panel = plt.subplots(figsize=(6, 3.6))
    with kept_assistant(run.model, CONFIG) as assistant:
        for name in names:
            # Shifting only saves time, so that window's answers are taken to be any window's.
            asked = "window" if name == SHIFTED else name
            own = [scores(answers, assistant, asked, c, answer_words, BE_BRIEF) for c in cases]
            point = (median_seconds(turns, QUESTION, name), mean(x for xs in own for x in xs))
            colour = "#1f6fd0" if name == "auto" else "#666666"
            panel.scatter(*point, color=colour)
            panel.annotate(
                title(name).strip("`"), point, (7, 3), textcoords="offset points", c=colour
            )
    panel.set(xlabel="Median seconds to the first token, on questions", xscale="log")
    panel.set(ylabel="Share of the answer's words", ylim=(0, None))
    panel.margins(x=0.25)
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(alpha=0.2)
    figure.savefig(PICTURE, dpi=130, bbox_inches="tight")
    print(f"Wrote {PICTURE}")
    return []
