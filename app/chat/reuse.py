"""Tells the model process how a prompt may use what the model has read before."""

from functools import lru_cache

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.llm.engine import Engine, Reuse
from ctxchat.app.llm.wire import CacheLane, Splicing
from ctxchat.memory.blocks.recalled_lines import LINES_OPENING, lines_of, recallable_lines
from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.prompt import Prompt, shared_length
from ctxchat.memory.core.protocols import Tokenizer, Turn
from ctxchat.memory.upkeep import upkeep_for
from ctxchat.memory.view import View

ANCESTORS = 24
"""A cache from further back on the branch than so many messages has nothing worth splicing."""


def reuse_for(
    workspace: Workspace, view: View, prompt: Prompt, message: Message | None = None
) -> Reuse:
    """`message` is the new message, if it has been sent."""
    lane = CacheLane(str(workspace.states_folder(view.chat)), prompt.has_recall)
    splicing = _splicing(view, prompt, message) if _splices(workspace, view) else None
    return Reuse(lane, _tokens_before_new_turn(prompt, view.tokenizer), splicing)


def save_recallable_lines(workspace: Workspace, view: View, engine: Engine) -> None:
    """Have the model save, in idle time, the keys and values of what recall may send."""
    if _splices(workspace, view) and view.node_plan.covered:
        folder = str(workspace.states_folder(view.chat))
        engine.save_lines(folder, lines_opening(view.tokenizer), recallable_lines(view))


@lru_cache(maxsize=1)
def lines_opening(tokenizer: Tokenizer) -> list[int]:
    """Return the tokens that a line is read after, when its keys and values are saved."""
    *before, last = LINES_OPENING
    endings = ([*before, last._replace(content=last.content + text)] for text in "xy")
    one, other = (tokenizer.render(turns).ids for turns in endings)
    return one[: shared_length(one, other)]


@lru_cache(maxsize=1)
def tokens_after_message(tokenizer: Tokenizer) -> int:
    """Return how many tokens the chat template adds after the user's last message."""
    empty, other = (tokenizer.render([Turn("user", text)]).ids for text in ("", "x"))
    return max(len(empty) - shared_length(empty, other), 1)


def _splices(workspace: Workspace, view: View) -> bool:
    return workspace.config.llama.splice and upkeep_for(view).splices


def _tokens_before_new_turn(prompt: Prompt, tokenizer: Tokenizer) -> int:
    """The count errs low, since the new turn's first token may differ from prompt to prompt."""
    message = prompt.blocks[-1]
    past_end = max((block.end for block in prompt.blocks if block.kind == "recent"), default=0)
    start = next(block.start for block in prompt.blocks if block.start >= past_end)
    new_tokens = tokenizer.count(prompt.text[start : message.end]) + tokens_after_message(tokenizer)
    return max(prompt.tokens - new_tokens - 1, 0)


def _splicing(view: View, prompt: Prompt, message: Message | None) -> Splicing:
    """Name the prompt's sources so that any removal leaves one of them no longer allowed."""
    facts, chains, attached = view.facts, view.dictionary.chains, view.attachment
    forgotten_or_ended_by_hand = [
        (id_, ending.how)
        for id_, ending in facts.endings.items()
        if ending.how == "forgotten" or not ending.by
    ]
    # A change to any of these can take text away, so they are allowed only exactly as they are.
    setting = stable_hash(
        view.chat,
        view.settings.system,
        attached and attached.tables,
        [(branch.chat, [m.id for m in branch.history[-1:]]) for branch in view.branches[1:]],
        forgotten_or_ended_by_hand,
        len(facts.dismissed),  # These are the automatic pins that were deleted.
        view.summaries.edits,
        [view.card_edits_of(branch.chat) for branch in view.branches],
        [anchor.text for anchor in view.anchors if anchor.is_repaired],
    )
    branch = [str(m.id) for m in (*view.history[-ANCESTORS:], message) if m]
    sent = (chains[key] for block in prompt.blocks for key in block.pins if key in chains)
    last = prompt.blocks[-1]
    message_tokens = view.tokenizer.count(prompt.text[last.start : last.end])
    return Splicing(
        sources=frozenset([setting, *branch[-1:], *map(str, sent)]),
        allowed=frozenset([setting, *branch, *map(str, chains.values())]),
        lines=lines_of(prompt),
        until=prompt.tokens - tokens_after_message(view.tokenizer) - message_tokens,
    )
