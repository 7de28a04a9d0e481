"""The blocks that `auto` recalls for the new message: old messages, and the relevant pins.

The wording and the order were chosen with the `answers` benchmark.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from ctxchat.memory.assembly.assembler import SEPARATOR, separator_tokens
from ctxchat.memory.assembly.room import Room
from ctxchat.memory.blocks.messages import BY_KEYWORD, beside_message, block_tokens
from ctxchat.memory.blocks.pins import pin_blocks
from ctxchat.memory.blocks.recalled_lines import RecalledLines
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.prompt import Block, LeftOut
from ctxchat.memory.graph.dependencies import needed_steps
from ctxchat.memory.language.dates import full_date
from ctxchat.memory.search.anchors import RequestedAnchor, anchors_described_in, anchors_named_in
from ctxchat.memory.search.finder import Hit, RecallResult
from ctxchat.memory.search.pins import relevant_pins
from ctxchat.memory.search.query import GOES_BACK, queries_for
from ctxchat.memory.sql.find import replace_code
from ctxchat.memory.view import View

HEADING, BEST_HEADING = "From earlier in this chat:", "Most relevant:"
PINS_HEADING = "Keep in mind what I told you:"
PREFILLED = "read ahead for the draft"

MAX_SHARE = 0.42
"""Recall takes at most this share of the budget, since every token of it delays the reply."""
LONGEST_SHARE = 0.7
"""One message takes at most this share of recall's room. A longer one is cut to an excerpt."""
TOKEN_PRICE = 0.17
"""A message is worth sending if probability * need >= TOKEN_PRICE * tokens / budget."""
DISTRACTION_TOKENS = 30
"""These are added to each message's cost: however short it is, it can mislead a small model."""
MIN_OF_BEST = 0.01
"""A message is never sent if its probability is below this share of the highest."""
LIKELY = 0.1
SOME_NEED = 0.3
MAX_BEST, NEAR_BEST = 3, 0.3
"""Up to so many messages go under `BEST_HEADING`, if they have this share of the top score."""
TOKENS_PER_CANDIDATE, FEWEST_CANDIDATES, MAX_CANDIDATES = 50, 20, 100
DATE_TOKENS = 10
MIN_RELATED_NEED, MAX_RELATED = 0.3, 8
LONGEST_LEAD_IN = 40
"""Up to this many characters of prose, as in "Here is the query:", add nothing to a query."""


class Recall:
    def __init__(self, view: View, out_of_view: int) -> None:
        """Search for the view's message. The prompt lacks the first `out_of_view` messages."""
        self._view = view
        self._count = view.tokenizer.count
        self._gap = separator_tokens(view.tokenizer)
        queries, budget = queries_for(view.asked, view.history), view.settings.budget
        query = queries[0]
        named = anchors_named_in(view.asked, view.anchors)
        # There is no search while the whole chat is in view, which spares loading the embedder.
        # Nor is there one if the message names an anchor, since other hits would only mislead.
        searches = bool(out_of_view) and not named
        embeddings = view.embeddings if searches else None
        self._lacks_embedder = searches and not embeddings and view.settings.embedder != "off"
        self._pins = relevant_pins(view.dictionary, query, embeddings, view.progress)
        self._found = RecallResult(query)
        if searches and not query.is_small_talk:
            most = min(max(budget // TOKENS_PER_CANDIDATE, FEWEST_CANDIDATES), MAX_CANDIDATES)
            pins = [match.pin for match in self._pins]
            self._found = view.find(queries, out_of_view, most, pins)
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
        longest = int(budget * MAX_SHARE * LONGEST_SHARE)
        self._lines = RecalledLines(
            view, self._found, longest, [match.anchor for match in self._requested]
        )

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
        """Return the blocks of all the wanted messages, or None if they need more than `room`."""
        blocks = self._laid_out(self._wanted(in_view), in_view, room)
        return None if (blocks or self._requested) and self._size(blocks) > room else blocks

    def least_room(self) -> int:
        """Return the room for the best requested anchor, or for all within recall's usual share."""
        hits, most = self._anchor_hits([]), int(self._view.settings.budget * MAX_SHARE)
        first, all_ = (self._size(self._blocks([], some)) for some in (hits[:1], hits))
        return max(first, min(all_, most))

    def best_within(self, in_view: Sequence[Block], room: int) -> list[Block]:
        """Return the blocks of as many wanted messages as fit in `room`."""
        wanted = self._wanted(in_view)
        while (blocks := self._laid_out(wanted, in_view, room)) and self._size(blocks) > room:
            wanted.pop()
        return blocks

    def _wanted(self, in_view: Sequence[Block]) -> list[Hit]:
        """Return the messages that are worth their tokens and are not `in_view` already.

        Requested anchors come first. The rest are in order of probability per token.
        """
        found, budget = self._found, self._view.settings.budget
        most = budget * MAX_SHARE
        room = Room(most * found.need, self._count)
        # The likeliest message gets room of its own, even beyond what the need would allow.
        if found.hits and found.need >= SOME_NEED:
            likeliest = max(found.hits, key=lambda hit: hit.probability).message
            room.left = min(room.left + self._count(self._lines.line(likeliest).text), most)
        prompt_text = SEPARATOR.join(block.text for block in in_view)
        threshold = MIN_OF_BEST * max((hit.probability for hit in found.hits), default=0)
        wanted = self._anchor_hits(in_view)
        days: set[date] = set()
        for line in (self._lines.line(hit.message) for hit in wanted):
            room.reserve(line.text, gap=0)
            prompt_text += SEPARATOR + line.text
        shown = _verbatim_positions(in_view) | {hit.message.position for hit in wanted}
        shown |= {
            m.anchor.question_position
            for m in self._requested
            if m.anchor.message.position in shown
        }

        def probability_per_token(hit: Hit) -> float:
            tokens = self._count(self._lines.line(hit.message).text)
            return hit.probability / (tokens + DISTRACTION_TOKENS)

        candidates = (hit for hit in found.hits if hit.probability >= threshold)
        for hit in sorted(candidates, key=probability_per_token, reverse=True):
            line, day = self._lines.line(hit.message), hit.message.day
            gap = self._gap + (0 if day in days else DATE_TOKENS)
            is_worth_it = probability_per_token(hit) * budget * found.need >= TOKEN_PRICE
            is_new = hit.message.position not in shown and not line.is_in(prompt_text)
            is_wanted = is_worth_it and is_new and not self._has_equivalent(hit.message, shown)
            if is_wanted and room.take(line.text, gap=gap):
                wanted.append(hit)
                shown.add(hit.message.position)
                days.add(day)
                prompt_text += SEPARATOR + line.text
        return wanted

    def _anchor_hits(self, in_view: Sequence[Block]) -> list[Hit]:
        """Return a hit for each message with a requested anchor that is not `in_view`.

        An anchor is skipped if an equivalent query is shown, unless it is the best match. Each hit
        gets a probability above 1, so that it outranks those of the search.
        """
        shown, hits = _verbatim_positions(in_view), dict[int, Hit]()
        for rank, (anchor, why, _) in enumerate(self._requested):
            position = anchor.message.position
            is_new = position not in shown or anchor.is_repaired
            if is_new and not (rank and self._has_equivalent(anchor.message, shown | set(hits))):
                hits.setdefault(position, Hit(anchor.message, 1 + 1 / (1 + rank), why))
        return list(hits.values())

    def _has_equivalent(self, message: Message, shown: set[int]) -> bool:
        """Whether the message is only code, and the messages at `shown` have equivalents of it."""
        canonical, anchors = self._view.equivalents.canonical, self._view.anchors
        if not canonical or len(replace_code(message.text, "").strip()) > LONGEST_LEAD_IN:
            return False
        in_message, in_shown = (
            {canonical.get(a.name, a.name) for a in anchors if a.message.position in positions}
            for positions in ({message.position}, shown - {message.position})
        )
        return bool(in_message) and in_message <= in_shown

    def _laid_out(self, wanted: Sequence[Hit], in_view: Sequence[Block], room: int) -> list[Block]:
        """Return the blocks of the wanted messages in time order, but with the best few last.

        Messages that were prefilled for the draft keep their places, so that the KV cache stays
        valid, as long as all that is wanted still fits in `room`.
        """
        current = [hit for hit in wanted if not self._lines.line(hit.message).is_outdated]
        best = sorted(current, key=lambda hit: hit.probability)[-MAX_BEST:]
        best = [hit for hit in best if hit.probability >= NEAR_BEST * best[-1].probability]
        in_order = sorted(wanted, key=lambda hit: hit.message.position)
        rest = {hit.message.position: hit for hit in in_order if hit not in best}
        elsewhere = {hit.message.position for hit in best} | _verbatim_positions(in_view)
        blocks = self._blocks(list(rest.values()), best)
        prefilled: list[Hit] = []
        for position in self._view.prefill.recalled:
            if position in elsewhere:
                break
            hit = rest.pop(position, None)
            prefilled.append(hit or Hit(self._view.history[position - 1], 0, PREFILLED))
            if hit:
                longer = self._blocks([*prefilled, *rest.values()], best)
                if self._size(longer) > room:
                    break
                blocks = longer
        return blocks

    def _blocks(self, rest: Sequence[Hit], best: Sequence[Hit]) -> list[Block]:
        """Return a block for each hit, under the headings, and with a date wherever it changes."""
        history, blocks = self._view.history, []
        is_one_day = bool(history) and history[0].day == history[-1].day
        day = None
        for index, hit in enumerate([*rest, *best]):
            above = [HEADING] if index == 0 else []
            if index == len(rest) > 0:
                above, day = [BEST_HEADING], None
            if hit.message.day != day and not is_one_day:
                day = hit.message.day
                above.append(f"[{full_date(day)}]")
            text = "\n".join([*above, self._lines.line(hit.message).text])
            position = hit.message.position
            blocks.append(Block("recall", text, hit.why, messages=((position, position),)))
        return beside_message(blocks, "recall")

    def _size(self, blocks: Sequence[Block]) -> int:
        return block_tokens(self._view, blocks)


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
