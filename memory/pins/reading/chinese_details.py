"""Breaks a Chinese request into its details: what, where, when and how many."""

from collections.abc import Iterator, Sequence

from ctxchat.memory.grammar import pattern, word_set
from ctxchat.memory.pins.reading.amounts import Amount, find_amounts
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.pins.reading.statement import Statement, detail

_LABELS = {"money": "价格", "date": "日期", "time": "时间"}
_GRAMMAR_TAGS = "rcpuyedx"
"""First letters of jieba's tags for pronouns, conjunctions, particles, adverbs and punctuation."""


def details(clause: Phrase) -> Iterator[Statement]:
    if route := clause.search("<zh_route>"):
        yield detail(clause.group(route, "from").typed, "出发地", "from")
        yield detail(clause.group(route, "to").typed, "目的地", "to")
        return
    amounts = [a for a in find_amounts(clause) if a.slot != "number" and a.figure[:2] != "一个"]
    chunks = noun_phrases(clause, amounts)
    for amount in amounts:
        measured = next((end for start, end in chunks if start == amount.end), None)
        if measured and clause[: amount.start].search("<zh_governed>"):  # 有24小时热水
            yield detail(clause[amount.start : measured].typed, "", "thing")
            continue
        label = next((clause.text[a:b][-4:] for a, b in chunks if _labels(b, amount)), "")
        value, label = (
            clause[amount.start : amount.end].typed,
            label or _LABELS.get(amount.slot, amount.slot),
        )
        yield detail(value, label, amount.slot, is_limit=amount.bounded)
    yield from _things(clause, [c for c in chunks if c[1] - c[0] > 1], amounts)


def topic_of(sentence: Phrase, verb_at: int) -> str:
    """The noun that a request's modifiers lead up to: the 酒店 of 找一家便宜的酒店住."""
    if among := sentence.search("<zh_among>"):
        return among["topic"]
    # Without their units, amounts cannot pass for nouns.
    text = pattern(r"(?<=\d)个?(?:小时|分钟)").sub("", sentence[verb_at:].before("<zh_aside>").text)
    tagged = _tagged(text)
    words = [word for word, _ in tagged]
    nouns = [tag == "n" and not pattern("<zh_quality>").search(word) for word, tag in tagged]
    heads = [
        index
        for index, word in enumerate(words)
        if nouns[index]
        and not (index and nouns[index - 1])
        and len(word) > 1
        and word not in word_set("chinese_function_words")
        and not pattern(r"[是在为要]?\d").match("".join(words[index + 1 : index + 3]))
    ]
    modified = [index for index in heads if "的" in words[max(index - 2, 0) : index]]
    return next((words[index] for index in (*modified[-1:], *heads)), "")


def noun_phrases(clause: Phrase, amounts: Sequence[Amount]) -> list[tuple[int, int]]:
    """Runs of content words, between function words, punctuation and amounts."""
    chunks: list[tuple[int, int]] = []
    end = 0
    for word, tag in _tagged(clause.text):
        start, end = end, end + len(word)
        is_grammar = tag[0] in _GRAMMAR_TAGS and word not in "()（）·"
        if is_grammar or word in word_set("chinese_function_words"):
            continue
        if not any(amount.overlaps(start, end) for amount in amounts):
            chunks.append((chunks.pop()[0] if chunks and chunks[-1][1] == start else start, end))
    return chunks


def _things(
    clause: Phrase, chunks: Sequence[tuple[int, int]], amounts: Sequence[Amount]
) -> Iterator[Statement]:
    listed_to = None
    for start, end in chunks:
        is_listed = listed_to and clause.text[listed_to:start] in ("和", "、", "及")
        is_wanted = is_listed or clause[:start].search("<zh_governed>")
        is_a_label = any(_labels(end, amount) for amount in amounts)
        is_asked_about = clause[end:].match("[吗么没]")
        if clause[start:end].search("<zh_quality>") or (
            is_wanted and not is_a_label and not is_asked_about
        ):
            listed_to, is_negated = end, clause.text[:start].endswith("不")
            value = clause[start - is_negated : end]
            # A thing is of one 型, so a second takes the place of the first.
            yield detail(value.typed, *(("类型", "type") if value.search("型") else ("", "thing")))


def _labels(end: int, amount: Amount) -> bool:
    """The noun just before an amount says what it measures."""
    return 0 <= amount.start - end <= 2


def _tagged(text: str) -> list[tuple[str, str]]:
    import rjieba  # Its dictionary takes a moment to load, and most chats never need it.

    return rjieba.tag(text)
