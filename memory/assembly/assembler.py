"""Fits a strategy's blocks to the budget exactly, and applies the chat template."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ctxchat.memory.assembly.cut import code_that_fits, cut
from ctxchat.memory.assembly.room import Room
from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.core.errors import DoesNotFitError
from ctxchat.memory.core.prompt import Block, LeftOut, PlacedBlock, Prompt, join_runs
from ctxchat.memory.core.protocols import Speaker, Tokenizer, Turn
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.sql.find import find_code

SEPARATOR = "\n\n"
CUT_MARK = "\n[… cut to fit …]\n"
SMALLEST_CLIP = 32
"""With fewer tokens of room than this, a block is left out rather than clipped."""
CODE_SHARE = 0.85
"""The share of a clipped text's room that whole pieces of code may take."""
NO_ROOM = "no room in the budget"
# Strict templates want the user to speak first.
OPENER = Turn("user", "(The conversation continues.)")


class _Fitted(NamedTuple):
    prompt: Prompt
    turns: list[Turn]


def assemble(selection: Selection, tokenizer: Tokenizer, settings: Settings) -> Prompt:
    return _fit_and_render(selection, tokenizer, settings).prompt


def as_turns(selection: Selection, tokenizer: Tokenizer, settings: Settings) -> list[Turn]:
    """Return the fitted prompt as turns, for a model that applies its own chat template."""
    return _fit_and_render(selection, tokenizer, settings).turns


def estimate(blocks: Sequence[Block], tokenizer: Tokenizer) -> int:
    """Return how many tokens the blocks take once templated. The estimate errs on the high side."""
    sizes = (
        tokenizer.count(block.text) + _overhead(blocks, index, tokenizer)
        for index, block in enumerate(blocks)
    )
    return sum(sizes) + 3 * tokenizer.turn_tokens


def fits(blocks: Sequence[Block], tokenizer: Tokenizer, budget: int) -> bool:
    """Whether all of the blocks can be sent as they are, by the template's exact count."""
    if sum(tokenizer.count(block.text) for block in blocks) > budget:
        return False
    return len(tokenizer.render(_turns(blocks, tokenizer)[0]).ids) <= budget


def separator_tokens(tokenizer: Tokenizer) -> int:
    """Count the separator with text after it, where it can take more tokens than it does alone."""
    return tokenizer.count(SEPARATOR + ".") - 1


def clip(text: str, limit: int, tokenizer: Tokenizer) -> str:
    """Return the start and the end of a text that is too long, in at most `limit` tokens.

    Code is kept first, and is never cut.
    """

    def mark(lost_code: str) -> str:
        return f"\n[… cut to fit, with {lost_code} …]\n" if lost_code else CUT_MARK

    def tokens_with_marks(code: str) -> int:
        return tokenizer.count(code[: limit * 16]) + SMALLEST_CLIP

    def clipped(length: int) -> str:
        return cut(text, [(0, length), *whole_code, (len(text) - length, len(text))], mark)

    whole_code = code_that_fits(
        text, find_code(text), Room(int(limit * CODE_SHARE), tokens_with_marks)
    )
    if tokenizer.count(clipped(0)) > limit:
        return CUT_MARK
    # No real text averages 16 characters a token, and the bound keeps a huge paste quick.
    lengths = range(1, min(len(text) // 2, limit * 8))
    return clipped(bisect_right(lengths, limit, key=lambda n: tokenizer.count(clipped(n))))


def _fit_and_render(selection: Selection, tokenizer: Tokenizer, settings: Settings) -> _Fitted:
    refusal = DoesNotFitError(
        f"the prompt does not fit the budget of {settings.budget:,} tokens; {selection.remedy}"
    )
    room = settings.budget
    while True:
        # Sizes are estimates until the template has run, so fit, measure, and fit again.
        kept, left_out, used = _fit_to_room(selection.blocks, room, tokenizer)
        if used > 2 * settings.budget or not any(block.kind == "message" for block in kept):
            raise refusal
        turns, places = _turns(kept, tokenizer)
        text, ids, starts = tokenizer.render(turns)
        if (excess := len(ids) - settings.budget) <= 0:
            break
        if all(block.fit == "required" for block in kept):
            raise refusal
        room = used - excess
    blocks = [
        PlacedBlock.from_block(block, starts[turn] + offset, tokenizer.count(block.text))
        for block, (turn, offset) in zip(kept, places, strict=True)
    ]
    left_out = _grouped([*selection.left_out, *left_out])
    return _Fitted(Prompt(text, ids, settings.budget, settings.strategy, blocks, left_out), turns)


def _fit_to_room(
    blocks: Sequence[Block], room: int, tokenizer: Tokenizer
) -> tuple[list[Block], list[LeftOut], int]:
    """Return the blocks that get room, those that do not, and the tokens used."""
    kept: dict[int, Block] = {}
    left_out: list[LeftOut] = []
    # Once a block is left out, so are older ones of its kind, which would leave a gap otherwise.
    full_kinds: set[str] = set()
    used = 0
    for index, block in sorted(
        enumerate(blocks), key=lambda item: (item[1].fit != "required", item[1].rank, -item[0])
    ):
        overhead = _overhead(blocks, index, tokenizer)
        size, free = tokenizer.count(block.text), room - used - overhead
        if block.fit == "required" or (block.kind not in full_kinds and size <= free):
            kept[index] = block
            used += size + overhead
        elif block.fit == "clip" and block.kind not in full_kinds and free >= SMALLEST_CLIP:
            clipped = clip(block.text, free, tokenizer)
            kept[index] = replace(block, text=clipped)
            why = f"about {size - free:,} of its {size:,} tokens, in the middle, did not fit"
            if any(block.text[c.start : c.end] not in clipped for c in find_code(block.text)):
                why = f"its {size:,} tokens did not fit, and code is sent whole or not at all"
            left_out.append(LeftOut(block.kind, why, block.messages))
            # Dropping a whole piece of code can leave much room, which other blocks may then have.
            if (spare := free - tokenizer.count(clipped)) > SMALLEST_CLIP:
                used = room - spare
            else:
                used = room
                full_kinds.add(block.kind)
        else:
            left_out.append(LeftOut(block.kind, NO_ROOM, block.messages))
            full_kinds.add(block.kind)
    return [kept[index] for index in sorted(kept)], left_out, used


def _overhead(blocks: Sequence[Block], index: int, tokenizer: Tokenizer) -> int:
    """Return the tokens around a block: a turn's, or a separator's if it shares its turn."""
    role = blocks[index].role
    if role == "system" or (index + 1 < len(blocks) and blocks[index + 1].role == role):
        return separator_tokens(tokenizer)
    return tokenizer.turn_tokens


def _turns(
    blocks: Sequence[Block], tokenizer: Tokenizer
) -> tuple[list[Turn], list[tuple[int, int]]]:
    """Return the blocks as alternating turns, and each block's turn and offset in that turn."""
    turns: list[Turn] = []
    places: list[tuple[int, int]] = []
    for block in blocks:
        has_dialogue_begun = any(turn.role != "system" for turn in turns[:2])
        role: Speaker = block.role
        if role == "system" and (has_dialogue_begun or not tokenizer.has_system_role):
            role = "user"
        if role == "assistant" and not has_dialogue_begun:
            turns.append(OPENER)
        separator = "\n" if block.continues else SEPARATOR
        before = turns.pop().content + separator if turns and turns[-1].role == role else ""
        places.append((len(turns), len(before)))
        turns.append(Turn(role, before + block.text))
    if not turns or turns[-1].role != "user":
        turns.append(Turn("user", ""))
    return turns, places


def _grouped(left_out: Sequence[LeftOut]) -> list[LeftOut]:
    """Merge the entries that have the same kind and the same reason."""
    runs: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    for item in left_out:
        runs[item.kind, item.why] += item.messages
    return [LeftOut(kind, why, join_runs(messages)) for (kind, why), messages in runs.items()]
