"""The blocks that hold summaries."""

from collections.abc import Sequence

from ctxchat.memory.assembly.plan import Span
from ctxchat.memory.blocks.messages import Rank
from ctxchat.memory.core.prompt import Block, Runs, runs_label
from ctxchat.memory.summaries.nodes import BY_HAND, Summary
from ctxchat.memory.view import View


def summary_text(messages: Runs, text: str) -> str:
    return f"Summary of earlier messages ({runs_label(messages)}):\n{text}"


def summary_blocks(view: View, spans: Sequence[Span], *, is_marked: bool = True) -> list[Block]:
    """Return a block for each span's summary, with forgotten facts cut from its text.

    With `is_marked`, outdated facts get a mark. A summary that was written by hand is left as it
    is.
    """
    revise = view.marks.apply if is_marked else view.marks.without_forgotten

    def text_of(summary: Summary) -> str:
        messages = view.history[summary.span.first - 1 : summary.span.last]
        return summary.text if summary.method == BY_HAND else revise(messages, summary.text)

    return [
        Block(
            "summary",
            summary_text(summary.messages, text_of(summary) or "(nothing of note)"),
            "; ".join(filter(None, (summary.method, summary.note))),
            messages=summary.messages,
            fit="required" if summary.method == BY_HAND else "whole",
            rank=Rank.SUMMARY,
        )
        for summary in view.summaries.with_edits(spans)
    ]
