"""The work between turns that makes a strategy's next prompt better or quicker."""

from dataclasses import replace
from typing import NamedTuple

from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.core.protocols import Generator
from ctxchat.memory.search.pins import pin_vectors
from ctxchat.memory.strategies import select
from ctxchat.memory.view import View


class Upkeep(NamedTuple):
    """What a chat's strategy wants to have done in idle time."""

    embeds: bool = False
    """Whether the messages should be embedded ahead of the next turn."""
    reads_ahead: bool = False
    """Whether the model should read the start of the next prompt."""
    splices: bool = False
    """Whether the model may be given saved keys and values, which is an approximation."""
    consolidates: bool = False
    """Whether the graph's second stage should run."""


def upkeep_for(view: View) -> Upkeep:
    match view.settings.strategy:
        case "auto":
            # Recall is prepared once the chat is half full, so that it is ready on overflow.
            embeds = bool(view.node_plan.covered) or len(view.branches) > 1
            return Upkeep(embeds, reads_ahead=True, splices=True)
        case "causal":
            return Upkeep(embeds=True, consolidates=True)
        case strategy:
            return Upkeep(embeds=strategy in ("semantic", "tiered"))


def catch_up(view: View, generator: Generator, *, embed: bool = False) -> Selection:
    """Derive what every prompt of the chat needs, and return what would be sent now.

    Messages are embedded if the strategy needs that, or if `embed` asks for it.
    """
    # The panes show the pins, and the audit log the counts, whichever strategy is in use.
    _ = view.dictionary, view.token_counts
    selection = select(view)
    if upkeep_for(view).embeds:
        embed_project(view)
    if embed and view.embeddings:  # A search over all chats goes by segments.
        view.embeddings.by_segment.branch_vectors(view.history, view.progress)
    if view.settings.strategy == "causal":
        view.equivalents.prove(view.progress)
        view.graph_texts.write_gists(generator)
    elif view.settings.strategy == "auto" and view.node_plan.covered:
        view.equivalents.prove(view.progress)
    if selection.plan:
        view.summaries.improve(selection.plan.spans, generator)
        view.summaries.record_use(selection.plan.spans, view.summary_quality)
    return selection


def warm_up(view: View) -> None:
    """Fill the caches that the next turn may need. This changes no prompt, and only saves time."""
    if upkeep_for(view).embeds and view.embeddings:
        view.embeddings.embed([""], view.progress)  # This loads the embedder.
        pin_vectors(view.dictionary, view.embeddings, view.progress)
    if view.settings.strategy == "auto":
        _ = view.cards.ledger  # A question about open actions needs it.
        if view.node_plan.covered and view.anchors:
            _ = view.keyword_graph  # A message that goes back to a query needs it.


def embed_project(view: View) -> None:
    for branch in view.branches:
        if embeddings := view.embeddings_of(branch.chat):
            is_recalled = view.settings.strategy == "auto" and branch.chat == view.chat
            embeddings = embeddings.by_segment if is_recalled else embeddings
            embeddings.branch_vectors(branch.history, view.progress)


def consolidate_graph(view: View, generator: Generator | None) -> View:
    """Run the graph's second stage, and return a view that has its result.

    Without a model, themes get no text for prompts.
    """
    from ctxchat.memory.graph.consolidate import consolidate  # NumPy stays out of start-up.

    consolidate(view.graph_source, view.graph)
    revised = replace(view)  # The copy has cached nothing.
    if generator:
        revised.graph_texts.write_themes(revised.graph, generator)
    return revised
