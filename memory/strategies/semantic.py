from itertools import pairwise
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.blocks.messages import Rank, new_message, preamble, verbatim
from ctxchat.memory.core.errors import SettingsError
from ctxchat.memory.core.messages import EXCHANGE
from ctxchat.memory.core.prompt import Block, LeftOut, join_runs
from ctxchat.memory.view import View

if TYPE_CHECKING:
    from ctxchat.memory.search.embeddings import Embeddings

LONGEST_QUERY = 5000
"""The query is cut to this many characters, which is more than an embedder reads."""


def choose(view: View) -> Selection:
    """The most similar past messages in time order, and the last exchange."""
    if not view.embeddings:
        raise SettingsError(
            "`semantic` needs an embedder; run `ctxchat models pull embedder` and leave "
            "embedder=default, or choose another strategy"
        )
    cosines = _most_similar(view, view.embeddings)
    recalled: list[Block] = [
        replace(
            block,
            kind="recall",
            text=view.marks.without_forgotten([view.history[index]], block.text),
            rank=Rank.RECENT + list(cosines).index(index),
        )
        for index, cosine in sorted(cosines.items())
        for block in verbatim([view.history[index]], f"cosine {cosine:.2f}", "clip")
    ]
    blocks = [
        *preamble(view),
        *recalled,
        *verbatim(view.history[-EXCHANGE:], "the last exchange", "clip"),
        new_message(view),
    ]
    # The messages that are left out lie between the recalled ones, before the last exchange.
    sent = [0, *(index + 1 for index in sorted(cosines)), len(view.history) - EXCHANGE + 1]
    rest = join_runs((a + 1, b - 1) for a, b in pairwise(sent) if b - a > 1)
    why = f"not among the {view.settings.top_k} most similar"
    return Selection(blocks, left_out=[LeftOut("recall", why, rest)] if rest else [])


def _most_similar(view: View, embeddings: "Embeddings") -> dict[int, float]:
    """Return the cosines of the `top_k` best messages by their index, the highest first."""
    if not view.asked.strip() or len(view.history) <= EXCHANGE:
        return {}
    embedded = embeddings.branch_vectors(view.history, view.progress)
    query = embeddings.embed([view.asked[:LONGEST_QUERY]], view.progress)[0]
    cosines = embedded.cosines(query)[:-EXCHANGE]
    best = (-cosines).argsort(kind="stable")[: view.settings.top_k]  # NaN sorts last.
    return {int(index): float(cosines[index]) for index in best if view.history[index].text}
