"""What `auto` puts beside the new message: old messages, and the pins that bear on it.

`benchmarks/answers.py` chose the wording and the order.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from ctxchat.memory.assembly.assembler import SEPARATOR, separator_tokens
from ctxchat.memory.assembly.room import Room
from ctxchat.memory.blocks.messages import BY_KEYWORD, beside_message
from ctxchat.memory.blocks.pins import pin_blocks
from ctxchat.memory.blocks.recalled_lines import Lines
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.prompt import Block, LeftOut
from ctxchat.memory.graph.dependencies import line_of
from ctxchat.memory.language.dates import spelled
from ctxchat.memory.search.anchors import Asked, asked_for, named_outright
from ctxchat.memory.search.finder import Found, Hit
from ctxchat.memory.search.pins import relevant_pins
from ctxchat.memory.search.query import RETURNS, readings
from ctxchat.memory.sql.find import without_anchors
from ctxchat.memory.view import View

HEADING, BEST_HEADING = "From earlier in this chat:", "Most relevant:"
PINS_HEADING = "Keep in mind what I told you:"
READ_AHEAD = "read ahead for the draft"

MOST_SHARE = 0.42
"""Of the budget, for recalled messages. The model must read each token before it can answer."""
LONGEST_SHARE = 0.7
"""Of that, for one message."""
PRICE = 0.17
"""The chance of being needed that a message must have for each budget's worth of its tokens."""
DISTRACTION = 30
"""What a message costs beyond its tokens: however short, it can lead a small model astray."""
LEAST_OF_BEST = 0.01
LIKELY = 0.1
SOME_NEED = 0.3
MOST_BEST, NEAR_BEST = 3, 0.3
TOKENS_A_CANDIDATE, CANDIDATES = 50, range(20, 101)
DATE_TOKENS = 10
IN_LINE, MOST_IN_LINE = 0.3, 8
MERE_LEAD = 40
"""Characters of prose, as in "Here is the query:", that add nothing to it."""


class Recalled:
    def __init__(self, view: View, out_of_view: int) -> None:
        """The prompt lacks the first `out_of_view` messages."""
        self._view = view
        self._count = view.tokenizer.count
        self._gap = separator_tokens(view.tokenizer)
        queries, budget = readings(view.asked, view.history), view.settings.budget
        query = queries[0]
        asked = named_outright(view.asked, view.anchors)
        # While the whole chat is in view, nothing is worth loading the embedder for. And beside
        # the very query that was asked for, others would only mislead.
        searches = bool(out_of_view) and not asked
        embeddings = view.embeddings if searches else None
        self._lacks_embedder = searches and not embeddings and view.settings.embedder != "off"
        self._pins = relevant_pins(view.dictionary, query, embeddings, view.progress)
        self._found = Found(query)
        if searches and not query.is_small_talk:
            most = min(max(budget // TOKENS_A_CANDIDATE, CANDIDATES[0]), CANDIDATES[-1])
            pins = [match.pin for match in self._pins]
            self._found = view.find(queries, out_of_view, most, pins)
        likely = {hit.message.id for hit in self._found.hits if hit.chance >= LIKELY}
        if self._found.hits:  # A pin that only sounds like the message would drown out the answer.
            self._pins = [m for m in self._pins if m.is_certain or m.pin.message_id in likely]
        self._asked = _with_their_line(
            view, asked or asked_for(view.asked, view.anchors, self._found.hits)
        )
        if self._asked and RETURNS.search(view.asked):  # The other lines of analysis stay out.
            others = {at for a in view.anchors for at in (a.asked_at, a.message.position)}
            hits = [hit for hit in self._found.hits if hit.message.position not in others]
            self._found = replace(self._found, hits=hits)
        longest = int(budget * MOST_SHARE * LONGEST_SHARE)
        self._lines = Lines(view, self._found, longest, [match.anchor for match in self._asked])

    def pins(self) -> list[Block]:
        """The best match goes last, nearest to the message."""
        matches = self._pins
        why = "; ".join(f"{pin.key} matches the message ({score:.2f})" for pin, score in matches)
        pins = self._view.dictionary.with_later(match.pin for match in reversed(matches))
        blocks = pin_blocks(pins, why, PINS_HEADING)
        return beside_message(blocks, "pins")

    def left_out(self, sent: Sequence[Block]) -> list[LeftOut]:
        for anchor in (match.anchor for match in self._asked[:1]):
            if not any(anchor.text in block.text for block in sent):
                why = (
                    f"its {self._count(anchor.text):,} tokens go whole or not at all; raise budget"
                )
                return [LeftOut("anchor", why, ((anchor.message.position,) * 2,))]
        if self._lacks_embedder:
            return [BY_KEYWORD]
        why = f"{self._found.unembedded:,} messages are not embedded yet, so go by keyword only"
        return [LeftOut("recall", why)] if self._found.unembedded else []

    def all_within(self, in_view: Sequence[Block], room: int) -> list[Block] | None:
        """The messages that are worth their tokens and are not `in_view`, if they all fit."""
        blocks = self._laid_out(self._wanted(in_view), in_view, room)
        return None if (blocks or self._asked) and self._size(blocks) > room else blocks

    def least_room(self) -> int:
        """For the anchor that was asked for, and for others up to recall's usual share."""
        hits, most = self._anchors([]), int(self._view.settings.budget * MOST_SHARE)
        first, all_ = (self._size(self._blocks([], some)) for some in (hits[:1], hits))
        return max(first, min(all_, most))

    def best_within(self, in_view: Sequence[Block], room: int) -> list[Block]:
        """As many of those as fit."""
        wanted = self._wanted(in_view)
        while (blocks := self._laid_out(wanted, in_view, room)) and self._size(blocks) > room:
            wanted.pop()
        return blocks

    def _wanted(self, in_view: Sequence[Block]) -> list[Hit]:
        """Those that give most for their tokens come first."""
        found, budget = self._found, self._view.settings.budget
        most = budget * MOST_SHARE
        room = Room(most * found.need, self._count)
        # Half a query is of no use, so the likeliest message may take more than the need allows.
        if found.hits and found.need >= SOME_NEED:
            likeliest = max(found.hits, key=lambda hit: hit.chance).message
            room.left = min(room.left + self._count(self._lines.line(likeliest).text), most)
        verbatim = _verbatim(in_view)
        seen = SEPARATOR.join(block.text for block in in_view)
        least = LEAST_OF_BEST * max((hit.chance for hit in found.hits), default=0)
        wanted = self._anchors(in_view)
        days: set[date] = set()
        for line in (self._lines.line(hit.message) for hit in wanted):
            room.reserve(line.text, gap=0)
            seen += SEPARATOR + line.text
        shown = verbatim | {hit.message.position for hit in wanted}
        shown |= {m.anchor.asked_at for m in self._asked if m.anchor.message.position in shown}

        def worth(hit: Hit) -> float:
            return hit.chance / (self._count(self._lines.line(hit.message).text) + DISTRACTION)

        for hit in sorted((h for h in found.hits if h.chance >= least), key=worth, reverse=True):
            line, day = self._lines.line(hit.message), hit.message.day
            gap = self._gap + (0 if day in days else DATE_TOKENS)
            pays = worth(hit) * budget * found.need >= PRICE
            is_new = hit.message.position not in shown and not line.is_in(seen)
            is_wanted = pays and is_new and not self._has_equivalent(hit.message, shown)
            if is_wanted and room.take(line.text, gap=gap):
                wanted.append(hit)
                shown.add(hit.message.position)
                days.add(day)
                seen += SEPARATOR + line.text
        return wanted

    def _anchors(self, in_view: Sequence[Block]) -> list[Hit]:
        """Return the messages with an anchor that was asked for. Only the best may be a repeat."""
        shown, hits = _verbatim(in_view), dict[int, Hit]()
        for rank, (anchor, why) in enumerate(self._asked):
            position = anchor.message.position
            is_new = position not in shown or anchor.is_repaired
            if is_new and not (rank and self._has_equivalent(anchor.message, shown | set(hits))):
                hits.setdefault(position, Hit(anchor.message, 1 + 1 / (1 + rank), why))
        return list(hits.values())

    def _has_equivalent(self, message: Message, shown: set[int]) -> bool:
        """Whether it is just a query, and one of these messages has an equivalent."""
        canonical, anchors = self._view.equivalents.canonical, self._view.anchors
        if not canonical or len(without_anchors(message.text, "").strip()) > MERE_LEAD:
            return False
        own, others = (
            {canonical.get(a.name, a.name) for a in anchors if a.message.position in positions}
            for positions in ({message.position}, shown - {message.position})
        )
        return bool(own) and own <= others

    def _laid_out(self, wanted: Sequence[Hit], in_view: Sequence[Block], room: int) -> list[Block]:
        """In time order, but for the best few, which go last.

        What the model has read ahead keeps its place, as long as all that is wanted still fits.
        """
        current = [hit for hit in wanted if not self._lines.line(hit.message).is_outdated]
        best = sorted(current, key=lambda hit: hit.chance)[-MOST_BEST:]
        best = [hit for hit in best if hit.chance >= NEAR_BEST * best[-1].chance]
        in_order = sorted(wanted, key=lambda hit: hit.message.position)
        rest = {hit.message.position: hit for hit in in_order if hit not in best}
        elsewhere = {hit.message.position for hit in best} | _verbatim(in_view)
        blocks = self._blocks(list(rest.values()), best)
        kept: list[Hit] = []
        for position in self._view.prefill.recalled:
            if position in elsewhere:
                break
            hit = rest.pop(position, None)
            kept.append(hit or Hit(self._view.history[position - 1], 0, READ_AHEAD))
            if hit:
                longer = self._blocks([*kept, *rest.values()], best)
                if self._size(longer) > room:
                    break
                blocks = longer
        return blocks

    def _blocks(self, rest: Sequence[Hit], best: Sequence[Hit]) -> list[Block]:
        """A date stands wherever it changes. A chat of one day needs none."""
        history, blocks = self._view.history, []
        is_one_day = bool(history) and history[0].day == history[-1].day
        day = None
        for index, hit in enumerate([*rest, *best]):
            above = [HEADING] if index == 0 else []
            if index == len(rest) > 0:
                above, day = [BEST_HEADING], None
            if hit.message.day != day and not is_one_day:
                above.append(f"[{spelled(day := hit.message.day)}]")
            text = "\n".join([*above, self._lines.line(hit.message).text])
            position = hit.message.position
            blocks.append(Block("recall", text, hit.why, messages=((position, position),)))
        return beside_message(blocks, "recall")

    def _size(self, blocks: Sequence[Block]) -> int:
        return sum(self._count(block.text) + self._gap for block in blocks)


def _verbatim(blocks: Sequence[Block]) -> set[int]:
    return {block.messages[0][0] for block in blocks if block.kind == "recent"}


def _with_their_line(view: View, asked: Sequence[Asked]) -> list[Asked]:
    """For a message that goes back to a query, also those that led to it and followed from it."""
    if not asked or not RETURNS.search(view.asked):
        return list(asked)
    graph, best = view.keyword_graph, asked[0].anchor
    by_id = {anchor.id: anchor for anchor in view.anchors}
    needs = line_of({graph.index[best.id]: 1} if best.id in graph.index else {}, graph)
    line = [
        Asked(by_id[node.id], f"on the line of {best.name}: {need:.2f}")
        for index, need in needs.items()
        for node in graph.steps[index].nodes
        if need >= IN_LINE and node.id in by_id and node.id != best.id
    ]
    others = [match for match in asked[1:] if match.why == asked[0].why]
    return [asked[0], *line[:MOST_IN_LINE], *others]
