"""What to look for, given the new message and what came just before it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from ctxchat.memory.core.messages import EXCHANGE, Message
from ctxchat.memory.language.lexicon import is_function_word
from ctxchat.memory.language.terms import search_terms
from ctxchat.memory.language.text import CJK, sentences, without_code, words

LONGEST = 1000
"""Characters. What a long message asks stands at one of its ends."""
FOLLOW_UP_CHAIN = 3

_NUMBER = r"#\d{1,9}(?:\.\d+)?"
_WHICH = "what|when|where|which|who|whose|why|how"
_OPENS_A_QUESTION = "did|does|do|is|are|was|were|has|have|had|would"
_WHICH_IN_CHINESE = "为什么|什么时候|在?哪[里儿个]?|多少钱?|多久|几|怎么样?|是?谁|是?什么"
_ASKS = re.compile(
    rf"^(?:\w+[,:] )?(?:(?:\w+ ){{0,2}}(?:{_WHICH})s?|{_OPENS_A_QUESTION})\b|\btell me\b"
    rf"|{_WHICH_IN_CHINESE}|[吗呢]$"
)
_REMINDS = re.compile(
    r"(?:^|please |you )remind me\b"
    r"|\b(?:remember|recall|earlier|mentioned|back to|from before|previous(?:ly)?|forgot"
    r"|last time|(?:i|you|we) (?:said|told|wrote|gave|suggested|discussed|decided|chose))\b"
    "|记得|之前|刚才|上次|回到|说过|提到"
)
_GREETS = re.compile(r"^(?:\w+,? )?(?:how are you|how(?:'s| is) it going|what'?s up)\b|你好吗")
# "The Dockerfile", "Maya's flight", 把请假邮件, and whatever is spelled like a name in code.
_NAMES = re.compile(
    r"(?:(?i:\b(?:the|that|those) )|\b(?!(?:It|That|Let|What|He|She|Here|There)\b)[A-Z]\w+['’]s )"
    r"(\w+(?: \w+)?)|\b(\w+_\w+|\w*[a-z][A-Z]\w*)"
    rf"|(?:把|那[个家条份段])([{CJK}]{{2,4}})",
    re.A,
)
_POINTS_BACK = re.compile(
    r"^(?:and|what about|how about)\b|^(?:那|还有)|呢$|^[他她它这]"
    r"|\b(?:it|its|that|this|those|he|him|his|she|her|they|them|their|more|else)\b|there$"
)
_CARRIES_ON = re.compile(
    r"^(?:and|also|now|only|just|then|ok|okay|what about|how about|of|among|for each)\b"
    r"|\b(?:it|its|those|these|them|they|their|his|her|instead|as well|too|ones?)\b"
    "|^[那还再只也]|[他她它其这该]|呢"
)
RETURNS = re.compile(
    r"\b(?:let'?s |please |i want to )?(?:(?:go|carry) on|continue|pick up|resume|return"
    r"|(?:go|get|come|going) back|back)(?: (?:to|with|from|on|where))\b|继续|接着|回到",
    re.I,
)
CODE_WORD = (
    r"(?<![a-z])(?:quer(?:y|ies)|sql|statement|code|script|snippet|function|re-?run)s?(?![a-z])"
    "|查询|语句|代码|脚本|函数"
)
LEAST_QUOTE = 12
"""Bytes of a question. A shorter one, such as "and now", counts only inside quotation marks."""
_EMPTY_IN_CHINESE = re.compile(f"{_WHICH_IN_CHINESE}|[他她它们那这个是的了吗呢呀啊好谢嗯行对]")


@dataclass(frozen=True)
class Query:
    text: str
    is_follow_up: bool = False

    @cached_property
    def terms(self) -> list[str]:
        return [term for term in search_terms(self.text) if _EMPTY_IN_CHINESE.sub("", term)]

    @cached_property
    def named(self) -> set[str]:
        """The terms of things that it takes for known."""
        found = map("".join, _NAMES.findall(self.text))
        return {term for name in found for term in search_terms(name)}

    @property
    def reminds(self) -> bool:
        """Whether it says outright that it means something earlier."""
        return bool(_REMINDS.search(self.text.lower()))

    @cached_property
    def length(self) -> float:
        """In words that carry meaning. A Chinese one has about two characters."""
        terms = search_terms(_EMPTY_IN_CHINESE.sub(" ", self.text))
        return sum(0.5 * (len(t) == 1) if re.match(f"[{CJK}]", t) else 1 for t in terms)

    @cached_property
    def asks(self) -> bool:
        """Whether it is worded as a question, or speaks of something said before."""
        text = _GREETS.sub("", self.text.lower())
        return self.is_follow_up or self.reminds or bool(_ASKS.search(text))

    @property
    def is_small_talk(self) -> bool:
        """Whether it names nothing to look for, as "sounds good" does not."""
        return not self.length or (not self.asks and all(map(is_function_word, words(self.text))))


def readings(message: str, history: Sequence[Message]) -> list[Query]:
    """The message as a whole, and then its first and its last sentence, if they ask something."""
    whole = Query(_bare(message))
    if _is_follow_up(whole) and (earlier := _asked_before(history)):
        return [Query(f"{earlier} {whole.text}", is_follow_up=True)]
    parts = sentences(without_code(_ends(message)))
    ends = map(Query, dict.fromkeys(_bare(part) for part in parts[:1] + parts[-1:]))
    return [whole, *(one for one in ends if one != whole and _stands_alone(one))]


def goes_on(message: str) -> bool:
    """Whether it is worded as the next step of what was just said."""
    return bool(_CARRIES_ON.search(_bare(message).lower()))


def numbers_in(message: str) -> list[str]:
    """Those of messages or anchors that it names. "#2" is as often a rank or a ticket."""
    rest = RETURNS.sub(" ", re.sub(_NUMBER, " ", message))
    is_meant = re.search(rf"{CODE_WORD}|\bmessage\b", rest, re.I) or len(search_terms(rest)) <= 2
    return re.findall(_NUMBER, message) if is_meant else []


def quoted(message: str, questions: Sequence[str]) -> list[int]:
    """The indexes of the longest of these questions that the message repeats."""
    said, quotes = _letters(message), set(map(_letters, re.split('["“”「」『』:：]', message)[1:]))
    lengths = [
        len(own) * (own in quotes or (own in said and len(own.encode()) >= LEAST_QUOTE))
        for own in map(_letters, questions)
    ]
    longest = max(lengths, default=0)
    return [index for index, length in enumerate(lengths) if 0 < length == longest]


@lru_cache(maxsize=20_000)
def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def _stands_alone(sentence: Query) -> bool:
    """A closing "and how have you been?" is conversation, and asks nothing of the past."""
    is_put_to_you = re.search(r"\byour?\b", sentence.text, re.I) and not sentence.reminds
    return sentence.asks and sentence.length >= 1 and not is_put_to_you


def _ends(text: str) -> str:
    return text if len(text) <= LONGEST else f"{text[: LONGEST // 2]}\n{text[-LONGEST // 2 :]}"


def _bare(text: str) -> str:
    """People leave out question marks, so nothing may depend on them."""
    return " ".join(re.sub("[?？]", " ", _ends(text)).split()).rstrip(".!。！")


def _is_follow_up(query: Query) -> bool:
    """Whether it asks for more without saying about what, as "and when was that" does."""
    text = query.text.lower()
    if text.startswith("and ") and query.length <= 2:
        return not text.startswith(("and then ", "and thank"))
    if not query.asks or query.length > 2:
        return False
    back = _POINTS_BACK.search(text)
    # In "when did Gina get her tattoo", "her" points no further back than to Gina.
    return not query.length or (back is not None and Query(text[: back.start()]).length < 1)


def _asked_before(history: Sequence[Message]) -> str:
    """The user's last message that could stand alone, and the follow-ups since."""
    asked: list[str] = []
    for message in reversed(history[-EXCHANGE * FOLLOW_UP_CHAIN :]):
        if message.role == "user":
            asked.insert(0, _bare(message.text))
            if not _is_follow_up(Query(asked[0])):
                break
    return " ".join(asked)
