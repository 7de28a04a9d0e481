"""The blocks that `auto` recalls for the new message: parts of old messages, and relevant pins.

The wording and the order were chosen with the `answers` benchmark.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from ctxchat.memory.assembly.assembler import SEPARATOR
from ctxchat.memory.assembly.room import Room
from ctxchat.memory.blocks.messages import BY_KEYWORD, beside_message, block_tokens
from ctxchat.memory.blocks.pins import pin_blocks
from ctxchat.memory.blocks.recalled_lines import (
    BEST_HEADING,
    HEADING,
    PINS_HEADING,
    anchor_lines,
    anchors_code,
    date_line,
    segment_line,
)
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.prompt import Block, LeftOut
from ctxchat.memory.facts.marks import OUTDATED
from ctxchat.memory.graph.dependencies import needed_steps
from ctxchat.memory.language.text import occurrence_ends
from ctxchat.memory.search.anchors import RequestedAnchor, anchors_described_in, anchors_named_in
from ctxchat.memory.search.finder import RecallResult
from ctxchat.memory.search.pins import relevant_pins
from ctxchat.memory.search.query import GOES_BACK, queries_for
from ctxchat.memory.search.ranking import LIKELY, Hit
from ctxchat.memory.search.segments import segments
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.view import View

USUAL_TOKENS, USUAL_BUDGET = 340, 2048
"""Recall's room at this budget. It grows only with the square root, as later hits help less."""
MORE_TO_COUNT = 1.5
"""A question that counts or lists gets so many times the room."""
MAX_SHARE = 0.42
"""Recall never takes more of the budget than this, even for a likely piece of code."""
TOKEN_PRICE = 0.3
"""A segment is worth sending if probability * need >= TOKEN_PRICE * tokens / budget."""
DISTRACTION_TOKENS = 20
"""These are added to each segment's cost: however short it is, it can mislead a small model."""
MAX_HITS = 60
MAX_BEST, NEAR_BEST = 3, 0.3
"""Up to so many messages go under `BEST_HEADING`, with this share of the top probability."""
SOME_NEED = 0.3
MIN_RELATED_NEED, MAX_RELATED = 0.3, 8
FIRST_MESSAGE = "The first message of this chat:\n"


class _Part(NamedTuple):
    """A recalled segment, or a message's anchors."""

    message: Message
    segment_index: int
    text: str
    why: str
    probability: float


class _StretchingRoom(Room):
    """Likely segments get more than the usual room, since code or a list is of no use in part."""

    def __init__(self, usual: float, most: float, measure: Callable[[str], int]) -> None:
        super().__init__(usual, measure)
        self._spare = most - usual

    def stretch_for(self, *texts: str) -> None:
        """Grow just enough to hold the texts, if the largest size allows that."""
        extra = max(self.size_of(*texts) - max(self.left, 0), 0)
        if extra <= self._spare:
            self.left, self._spare = max(self.left, 0) + extra, self._spare - extra


class Recall:
    def __init__(self, view: View, out_of_view: int) -> None:
        """Search for the view's message. The prompt lacks the first `out_of_view` messages."""
        self._view = view
        self._count = view.tokenizer.count
        queries = queries_for(view.asked, view.history)
        named = anchors_named_in(view.asked, view.anchors)
        # There is no search while the whole chat is in view, which spares loading the embedder.
        # Nor is there one if the message names an anchor, since other hits would only mislead.
        searches = bool(out_of_view) and not named
        embeddings = view.embeddings if searches else None
        self._lacks_embedder = searches and not embeddings and view.settings.embedder != "off"
        self._pins = relevant_pins(view.dictionary, queries[0], embeddings, view.progress)
        self._found = RecallResult(queries[0])
        # The summaries serve a request to sum up, and recall could only push them out.
        if searches and not (queries[0].is_small_talk or queries[0].asks_for_summary):
            self._found = view.find(queries, out_of_view)
        likely = {hit.message.id for hit in self._found.hits if hit.probability >= LIKELY}
        if self._found.hits:  # A pin that only sounds like the message would drown out the answer.
            self._pins = [m for m in self._pins if m.is_certain or m.pin.message_id in likely]
        self._requested = _with_related_anchors(
            view, named or anchors_described_in(view.asked, view.anchors, self._found.hits)
        )
        if self._requested and GOES_BACK.search(view.asked):  # Unrelated queries are then left out.
            with_code = {n for a in view.anchors for n in (a.question_position, a.message.position)}
            hits = [hit for hit in self._found.hits if hit.message.position not in with_code]
            self._found = replace(self._found, hits=hits)
        self._lines: dict[tuple[int, int], str] = {}

    def pins(self) -> list[Block]:
        """Return the block of relevant pins. The best match goes last, nearest to the message."""
        matches = self._pins
        why = "; ".join(f"{pin.key} matches the message ({score:.2f})" for pin, score in matches)
        pins = self._view.dictionary.with_doubting_pins(match.pin for match in reversed(matches))
        blocks = pin_blocks(pins, why, PINS_HEADING)
        return beside_message(blocks, "pins")

    def left_out(self, sent: Sequence[Block]) -> list[LeftOut]:
        """Report the code that was asked for and not `sent`, or a search by keyword only."""
        if self._requested:
            anchor = self._requested[0].anchor
            if not any(anchor.text in block.text for block in sent):
                tokens = self._count(anchor.text)
                why = f"its {tokens:,} tokens go whole or not at all; raise budget"
                return [LeftOut("anchor", why, ((anchor.message.position,) * 2,))]
        if self._lacks_embedder:
            return [BY_KEYWORD]
        why = f"{self._found.unembedded:,} messages are not embedded yet, so go by keyword only"
        return [LeftOut("recall", why)] if self._found.unembedded else []

    def all_within(self, in_view: Sequence[Block], room: int) -> list[Block] | None:
        """Return the blocks of all that is wanted, or None if they need more than `room`."""
        blocks = self._blocks(self._wanted(in_view))
        return None if (blocks or self._requested) and self._size(blocks) > room else blocks

    def least_room(self) -> int:
        """Return the room for the best requested anchor, or for all within recall's usual share."""
        parts, most = self._anchor_parts([]), int(self._view.settings.budget * MAX_SHARE)
        first, all_ = (self._size(self._blocks(some)) for some in (parts[:1], parts))
        return max(first, min(all_, most))

    def best_within(self, in_view: Sequence[Block], room: int) -> list[Block]:
        """Return the blocks of as much that is wanted as fits in `room`."""
        wanted = self._wanted(in_view)
        while (blocks := self._blocks(wanted)) and self._size(blocks) > room:
            wanted.pop()
        return blocks

    def _wanted(self, in_view: Sequence[Block]) -> list[_Part]:
        """Return the parts that are worth their tokens and are not `in_view` already.

        Requested anchors come first. The rest are in order of probability per token, each after its
        lead-in.
        """
        wanted, room = self._anchor_parts(in_view), self._room()
        room.reserve(HEADING, *(part.text for part in wanted))
        shown = self._shown_positions(in_view, wanted)
        summaries = SEPARATOR.join(block.text for block in in_view if block.kind == "summary")
        others = [block.text for block in in_view if block.kind != "summary"]
        sent = SEPARATOR.join([*others, *(part.text for part in wanted)])
        taken, days = set[tuple[int, int]](), {""}
        for hit in self._worth_their_tokens:
            message, day = hit.message, date_line(self._view, hit.message)
            if not self._adds_to_prompt(hit, shown, summaries, sent):
                continue
            indexes = [i for i in _with_lead_ins(hit) if (message.id, i) not in taken]
            parts = [
                _Part(message, i, self._line(message, i), hit.why, hit.probability) for i in indexes
            ]
            texts = [part.text for part in parts] + ([] if day in days else [day])
            if hit.probability >= LIKELY and self._found.need >= SOME_NEED:
                room.stretch_for(*texts)
            if room.take(*texts):
                wanted += parts
                taken.update((message.id, index) for index in indexes)
                days.add(day)
                sent += SEPARATOR + SEPARATOR.join(texts)
        return wanted

    def _shown_positions(self, in_view: Sequence[Block], anchors: Sequence[_Part]) -> set[int]:
        """Return the messages that are sent whole or as anchors, with the anchors' questions."""
        shown = _verbatim_positions(in_view) | {part.message.position for part in anchors}
        requested = (match.anchor for match in self._requested)
        return shown | {a.question_position for a in requested if a.message.position in shown}

    def _adds_to_prompt(self, hit: Hit, shown: set[int], summaries: str, sent: str) -> bool:
        """Whether the hit adds to the `summaries`, and to all else that is `sent`."""
        anchors = self._anchors_in(hit.message, hit.index)
        if hit.message.position in shown or self._are_shown(anchors, shown):
            return False
        # An item, or the first message, is also wanted for its place, which a summary lacks.
        if hit.segment.form == "item" or self._is_asked_for_as_first(hit.message):
            return True
        # A likely segment is wanted beside the message, or lesser ones would be the "best".
        known = sent if hit.probability >= LIKELY else summaries + sent
        return not occurrence_ends(hit.segment.text, known)

    def _room(self) -> _StretchingRoom:
        budget = self._view.settings.budget
        factor = MORE_TO_COUNT if self._found.query.counts_or_lists else 1
        usual = min(factor * USUAL_TOKENS * math.sqrt(budget / USUAL_BUDGET), budget * MAX_SHARE)
        return _StretchingRoom(usual * self._found.need, budget * MAX_SHARE, self._count)

    @cached_property
    def _worth_their_tokens(self) -> list[Hit]:
        """The hits that are worth sending if there is room, by probability per token."""
        found = self._found
        price = TOKEN_PRICE / self._view.settings.budget / max(found.need, 1e-9)
        if found.query.counts_or_lists:
            price /= MORE_TO_COUNT

        def per_token(hit: Hit) -> float:
            return hit.probability / (self._count(hit.segment.text) + DISTRACTION_TOKENS)

        hits = (hit for hit in found.hits[:MAX_HITS] if per_token(hit) >= price)
        return sorted(hits, key=per_token, reverse=True)

    def _line(self, message: Message, index: int) -> str:
        """Return a segment's line. If the user repaired its query, the line has the repair."""
        if (message.id, index) not in self._lines:
            anchors = self._anchors_in(message, index)
            if any(anchor.is_repaired for anchor in anchors):
                line = anchors_code(self._view, anchors)
            else:
                line = segment_line(self._view, message, index)
            self._lines[message.id, index] = line
        return self._lines[message.id, index]

    def _anchors_in(self, message: Message, index: int) -> list[Anchor]:
        segment = segments(message.text)[index]
        anchors = self._view.anchors if segment.form == "code" else ()
        own = (anchor for anchor in anchors if anchor.message.id == message.id)
        return [anchor for anchor in own if segment.start <= anchor.code.start < segment.end]

    def _anchor_parts(self, in_view: Sequence[Block]) -> list[_Part]:
        """Return a part for each message with a requested anchor that is not `in_view`.

        An anchor is skipped if an equivalent query is shown, unless it is the best match.
        """
        shown, parts = _verbatim_positions(in_view), dict[int, _Part]()
        for rank, (anchor, why, _) in enumerate(self._requested):
            position = anchor.message.position
            own = [m.anchor for m in self._requested if m.anchor.message.position == position]
            is_new = position not in shown or anchor.is_repaired
            if is_new and not (rank and self._are_shown(own, shown | set(parts))):
                text, above_any_hit = anchor_lines(self._view, own), 1 + 1 / (1 + rank)
                parts.setdefault(position, _Part(anchor.message, 0, text, why, above_any_hit))
        return list(parts.values())

    def _are_shown(self, anchors: Sequence[Anchor], shown: set[int]) -> bool:
        """Whether there are anchors, and other messages at `shown` have an equivalent of each."""
        if not anchors or not (canonical := self._view.equivalents.canonical):
            return False
        positions = shown - {anchors[0].message.position}
        in_shown = (anchor for anchor in self._view.anchors if anchor.message.position in positions)
        names = {canonical.get(anchor.name, anchor.name) for anchor in in_shown}
        return all(canonical.get(anchor.name, anchor.name) in names for anchor in anchors)

    def _blocks(self, parts: Sequence[_Part]) -> list[Block]:
        """Return a block for each message, with a date wherever it changes.

        They are in time order, but the best few go last, where a small model heeds them most.
        """
        view, blocks, last_day = self._view, list[Block](), ""
        reasons, best = {part.message.id: part.why for part in reversed(parts)}, _best(parts)
        in_order = sorted(
            parts, key=lambda p: (best.get(p.message.id, -1), p.message.position, p.segment_index)
        )
        for message, own in groupby(in_order, key=lambda part: part.message):
            day, runs = date_line(view, message), ((message.position,) * 2,)
            above = "" if blocks else f"{HEADING}\n"
            if blocks and best.get(message.id) == 0:
                above, last_day = f"{BEST_HEADING}\n", ""
            if self._is_asked_for_as_first(message):
                above += FIRST_MESSAGE
            text = above + ("" if day == last_day else day) + "\n".join(part.text for part in own)
            why, continues = reasons[message.id], bool(blocks)
            blocks.append(Block("recall", text, why, messages=runs, continues=continues))
            last_day = day
        return beside_message(blocks, "recall")

    def _is_asked_for_as_first(self, message: Message) -> bool:
        if not self._found.query.asks_for_first_message:
            return False
        return bool(self._view.search_index.first_of_the_user()[message.position - 1])

    def _size(self, blocks: Sequence[Block]) -> int:
        return block_tokens(self._view, blocks)


def _best(parts: Sequence[_Part]) -> dict[int, int]:
    """Return the place of each of the best few messages by its id. The very best comes last."""
    outdated = {part.message.id for part in parts if OUTDATED in part.text}
    ranked = sorted(
        (part for part in parts if part.message.id not in outdated), key=lambda p: -p.probability
    )
    near = (p.message.id for p in ranked if p.probability >= NEAR_BEST * ranked[0].probability)
    ids = [*dict.fromkeys(near)][:MAX_BEST]
    return {id_: place for place, id_ in enumerate(reversed(ids))}


def _with_lead_ins(hit: Hit) -> list[int]:
    """Return the index of the hit's segment, after those of the segments that introduce it."""
    own, indexes = segments(hit.message.text), [hit.index]
    while (lead_in := own[indexes[0]].lead_in) is not None:
        indexes.insert(0, lead_in)
    return indexes


def _verbatim_positions(blocks: Sequence[Block]) -> set[int]:
    return {block.messages[0][0] for block in blocks if block.kind == "recent"}


def _with_related_anchors(
    view: View, requested: Sequence[RequestedAnchor]
) -> list[RequestedAnchor]:
    """If the message goes back to a query, add those that led to it and followed from it."""
    if not requested or not GOES_BACK.search(view.asked):
        return list(requested)
    graph, best = view.keyword_graph, requested[0].anchor
    by_id = {anchor.id: anchor for anchor in view.anchors}
    needs = needed_steps({graph.index[best.id]: 1} if best.id in graph.index else {}, graph)
    related = [
        RequestedAnchor(by_id[node.id], f"on the line of {best.name}: {need:.2f}")
        for index, need in needs.items()
        for node in graph.steps[index].nodes
        if need >= MIN_RELATED_NEED and node.id in by_id and node.id != best.id
    ]
    as_wanted = [m for m in requested[1:] if m.is_named or m.why == requested[0].why]
    return [requested[0], *related[:MAX_RELATED], *as_wanted]
