"""Cuts a message into the points that a summary can make, and says how much each one matters."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxchat.memory.language.lexicon import is_function_word
from ctxchat.memory.language.pasted import without_pasted
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.text import without_code
from ctxchat.memory.language.text import words as words_in
from ctxchat.memory.search.chunks import both_ends
from ctxchat.memory.search.segments import Segment, segments
from ctxchat.memory.sql.find import replace_code

CODE_MENTION = "[code]"
LONGEST_POINT, LONGEST_OPTION, MAX_OPTIONS = 300, 50, 6
PINNED_SHARE = 0.6
"""A sentence with this share of its terms in pins adds too little to them."""
OPTIONS, DETAIL = 2.2, 0.4
"""The emphasis of a line of options, and of a sentence that is unclear without its neighbours."""

_MARKUP = re.compile(r"^(?:[#>*+•-]+\s+)+|(?<!\w)\*\*|\*\*(?![A-Za-z\d])")
_LONE_MENTION = re.compile(rf"^[^\S\n]*{re.escape(CODE_MENTION)}[^\S\n]*$", re.M)
_OPTION_NAME = re.compile(
    r"^(?:.{0,12}?\*\*.{1,99}?\*\*|.{15,99}?(?=[：，；（。]|[:,;.] | [(–—-])|.*)"
)
_COURTESY = re.compile(
    r"^(?:(?:good|great|excellent) (?:question|idea|choice|news)|great|sure|of course|absolutely"
    r"|certainly|thanks|thank you|hi|hello|hey|wow|perfect|好的|当然|好问题)[!！] ?(?=\w)",
    re.I,
)
_OFFER = re.compile(
    r"^(?:let me know|hope th|feel free|(?:would|do) you (?:like|want)|shall i)", re.I
)
_RULE = re.compile(
    r"^(?:please )?(?:never|always|do not|don't)\b|\bmust (?!have been)|\bcannot\b|必须|不要|不能",
    re.I,
)
_CONCLUDES = re.compile(
    r"\b(?:i(?:'d| would)? (?:recommend|suggest|pick|choose|go with|start with|use)"
    r"|the (?:fix|cause|problem|answer|solution|reason)|because|means|so (?:the|you|it)|in short"
    r"|let's|(?:i|we)(?:'ll| will)? (?:go|went) (?:with|for)|decided)\b|建议|推荐|原因|所以|决定",
    re.I,
)
_LEANS_BACK = re.compile(r"(?:it|this|they|these|then|also|but|and|otherwise|afterwards)\b", re.I)


class SpeakerText(NamedTuple):
    speaker: str
    """The speaker is empty for prose that a model or a person wrote about the chat."""
    text: str
    pinned: Sequence[str] = ()
    """The words of the text that pins already say."""
    is_point: bool = False
    """Whether the text is a line of another summary, which is kept whole or not at all."""


class Point(NamedTuple):
    speaker: str
    text: str
    emphasis: float


def points_of(source: SpeakerText) -> Iterator[Point]:
    speaker, text = source.speaker, prose(source.text)
    if source.is_point:
        yield Point(speaker, text, _emphasis(speaker, text, is_opening=True))
        return
    own = segments(without_pasted(text) if speaker == "User" else text)
    pinned = {term for words in source.pinned for term in terms_of(words)}
    lists = _lists(own) if speaker == "Assistant" else {}
    is_opening = True
    for segment in both_ends(own):
        if segment in lists:
            if line := lists[segment]:
                yield Point(speaker, line, OPTIONS)
            continue
        words = _COURTESY.sub("", _MARKUP.sub("", segment.text))
        if _says_something(words, pinned) and not (speaker == "Assistant" and _OFFER.search(words)):
            emphasis = _emphasis(speaker, words, is_opening=is_opening)
            # The options are named in a line of their own, so what is said of each is detail.
            if lists and segment.lead_in is not None and not _CONCLUDES.search(words):
                emphasis *= DETAIL
            yield Point(speaker, cut(words, LONGEST_POINT), emphasis)
            is_opening = False


def prose(text: str) -> str:
    """Leave code out. SQL in a sentence gets a mention, since a cut could break it."""
    return without_code(_LONE_MENTION.sub("", replace_code(text, CODE_MENTION)))


def cut(text: str, width: int) -> str:
    """Shorten at a space where there is one, so that no number loses its last digits."""
    if len(text) <= width:
        return text
    return re.sub(r"\s\S*$|(?<![\d.,])[\d.,]+$", "", text[:width]) + "…"


def _lists(own: Sequence[Segment]) -> dict[Segment, str]:
    """Return, for the first of each run of options, a line that names them all. The rest get ""."""
    lines: dict[Segment, str] = {}
    options = defaultdict[tuple[str, int | None], list[Segment]](list)
    for segment in own:
        is_nested = segment.lead_in is not None and own[segment.lead_in].form == "item"
        if segment.ordinal and segment.form in ("heading", "item") and not is_nested:
            options[segment.form, segment.lead_in].append(segment)
    for (_, lead_in), items in options.items():
        if len(items) > 1:
            names = (_option_name(item) for item in items[:MAX_OPTIONS])
            line = "; ".join(names) + ("; …" if len(items) > MAX_OPTIONS else "")
            lines |= dict.fromkeys(items, "") | {items[0]: line}
            if lead_in is not None and own[lead_in].introduces:
                above = cut(_MARKUP.sub("", own[lead_in].text), 2 * LONGEST_OPTION)
                lines |= {
                    own[lead_in]: lines.get(own[lead_in], ""),
                    items[0]: f"{above.rstrip(':：')}: {line}",
                }
    return lines


def _option_name(item: Segment) -> str:
    """Return a heading, or an item's words in bold, or else its first clause."""
    name = item.text if item.form == "heading" else _OPTION_NAME.findall(item.text)[0]
    return cut(_MARKUP.sub("", name).rstrip(":：.。"), LONGEST_OPTION)


def _says_something(text: str, pinned: set[str]) -> bool:
    """Whether the text is about anything, and the pins do not say nearly all of it."""
    terms = terms_of(text)
    has_subject = not all(map(is_function_word, words_in(text)))
    return has_subject and sum(term in pinned for term in terms) < PINNED_SHARE * len(terms)


def _emphasis(speaker: str, text: str, *, is_opening: bool) -> float:
    """A reply opens with its answer, and its later sentences are detail unless they conclude."""
    concludes = bool(_CONCLUDES.search(text))
    if speaker == "User":
        return 8 if _RULE.search(text) else 4.5 if concludes else 3.5
    if speaker != "Assistant":
        return 1
    if concludes:
        return 3.5
    if text.endswith(("?", "？", ":", "：")) or (_LEANS_BACK.match(text) and not is_opening):
        return DETAIL
    return 2 if is_opening else 1
