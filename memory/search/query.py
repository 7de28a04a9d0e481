"""Turns the new message, and what came just before it, into the queries to search for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from ctxchat.memory.core.messages import EXCHANGE, Message
from ctxchat.memory.language.lexicon import is_function_word
from ctxchat.memory.language.terms import search_terms
from ctxchat.memory.language.text import CJK, sentences, without_code, words

LONGEST_QUERY = 1000
"""A longer message is cut to this many characters from its two ends, where its question stands."""
MAX_FOLLOW_UPS = 3
LONGEST_PLAIN_QUESTION = 7
"""Up to this `Query.length`, a question mark or a question word in any clause makes a question."""

_NUMBER = r"#\d{1,9}(?:\.\d+)?"
_WHICH = "what|when|where|which|who|whose|why|how"
_OPENS_A_QUESTION = "did|does|do|is|are|was|were|has|have|had|would"
_WHICH_IN_CHINESE = "为什么|什么时候|在?哪[里儿个]?|多少钱?|多久|几|怎么样?|是?谁|是?什么"
_WHICH_IN_OTHERS = (
    "wann|wo|wer|wen|wem|wie|warum|welche[mnrs]?|wieviele?|quand|où|qui|quel(?:le)?s?|combien"
    "|comment|pourquoi|qu[eé]|cu[aá]l(?:es)?|cu[aá]ndo|cu[aá]nt[oa]s?|d[oó]nde|c[oó]mo|qui[eé]n"
    "|qual[ei]?|quando|quant[oaie]s?|onde|dove|что|где|когда|кто|как\\w{0,3}|сколько|почему|напомни"
)
"""These ask in German, French, Spanish, Portuguese, Italian and Russian."""
_ASKS = re.compile(
    rf"^(?:\w+[,:] )?(?:(?:\w+ ){{0,2}}(?:{_WHICH})s?|{_OPENS_A_QUESTION})\b|\btell me\b"
    rf"|^¿|^(?:\w+,? ){{0,2}}(?:{_WHICH_IN_OTHERS})\b|{_WHICH_IN_CHINESE}|啥|[吗呢]$|来着$"
)
_REFERS_BACK = re.compile(
    r"(?:^|please |you )remind me\b(?! to)"
    r"|\b(?:remember|recall|earlier|mentioned|back to|from before|previous(?:ly)?|forgot"
    r"|last time|(?:i|you|we) (?:said|told|wrote|gave|suggested|discussed|decided|chose))\b"
    r"|\b(?:(?:give|show|send|tell) me\b.{0,99}\bagain|noch ?mal|otra vez|de nuevo|ещ[её] раз)\b"
    r"|\b(?:du (?:meintest|sagtest|hattest)|dijiste|tu as dit|ты (?:говорил|писал|советовал)а?)\b"
    "|再[发说讲]|记得|之前|刚才|上次|回到|说过|提到"
)
_ARTICLE = (
    "the|your|that|d(?:er|ie|as|en)|dein\\w*|an|l[ae]|el|tu|ton|ta|il|[oa](?= (?:prim|seg|ter))"
)
_ORDINALS = tuple(
    re.compile(
        rf"\b(?:(?:{_ARTICLE}) (?:{words})|(?:option|number|step|point|item) #?{n}"
        rf"|{russian})\b(?!-)"
        rf"|第[{n}{numeral}][个条种点项步]"
    )
    for n, numeral, words, russian in (
        (1, "一", r"first|erste\w?|premi[eè]re?|prime[ir]\w{0,2}", r"перв(?:ый|ая|ое|ую|ым)"),
        (2, "二", r"second[oa]?|zweite\w?|deuxième|segund[oa]", r"втор(?:ой|ая|ое|ую|ым)"),
        (3, "三", r"third|dritte\w?|troisième|terce[ir]\w{0,2}|terz[oa]", r"трет(?:ий|ь\w+)"),
        (4, "四", r"fourth|vierte\w?|quatrième|[cq]uart[oa]", r"четв[её]рт\w+"),
        (5, "五", r"fifth|fünfte\w?|cinquième|quint[oa]", r"пят(?:ый|ая|ое|ую|ым)"),
    )
)
_FIRST_MESSAGE = re.compile(
    r"\bmy (?:very )?(?:first|opening|original) (?:message|question|prompt)"
    r"|\bfirst (?:thing|message|question) (?:that )?i (?:said|asked|wrote|typed|sent)"
    r"|\b(?:did i (?:ask|say|write)|i (?:asked|said|wrote))(?: you)?"
    r" (?:first|originally|at the (?:very )?(?:start|beginning))"
    r"|\bmeine (?:aller)?erste (?:frage|nachricht)|\bmi primera? (?:pregunta|mensaje)"
    r"|\bma première question|\bмо[йё] (?:сам\w+ )?перв\w+ (?:вопрос|сообщение)"
    "|我.{0,4}(?:第一[个条句]|[最一]开始).{0,3}(?:问|消息|话|说)"
)
_FROM_TODAY = re.compile(
    r"\b(?:today'?s date|what(?:'?s| is) (?:the date|today)|(?:what|which) (?:day|date|year|month)"
    r" (?:is|will) (?:it|that|today|tomorrow|this)|how (?:long|many \w+) (?:ago|until|till|since"
    r"|left|to go|(?:\w+ ){1,3}(?:until|till|since))|overdue)\b"
    "|今天(?:是)?(?:几|星期几|周几|多少)|还[有剩](?:几|多少)[天周个]|多久以?前"
)
_SUMS_UP = re.compile(r"\b(?:sum(?: \w+)? up|summar\w+|recap|tl;?dr|overview)\b|总结|概括|回顾")
_WHOLE_CHAT = re.compile(
    r"\b(?:give|quick|short|brief\w*|so far|everything|whole|chat|conversation|thread|discussed"
    r"|talked|covered|said|discussion|main|key|points)\b|请|帮?我们?|一下|到?目前为止|对话|聊天?|内容"
)
_COUNTS = re.compile(
    r"\b(?:how many|how often|list|all (?:the|of|my|our)|every|total|altogether|order of|which ones"
    r"|wie viele|alle|combien|cu[aá]nt[oa]s|todos|сколько|все)\b|哪些|几[个次件种]|所有|一共|总共"
)
_PERSONAL = re.compile(
    r"\b(?:my|our|(?:did|was|were|am|are|have|had) (?:i|we)|did you|(?:mein|unser)\w*|mon|ma|mes"
    r"|notre|nos|mis?|nuestr\w+|me[ui]s?|minhas?|noss\w+|mi[oa]|nostr\w|мо[йяеёи]\w*|наш\w*"
    r"|у (?:меня|нас))\b|我"
)
_YOU = re.compile(r"\b(?:(?<!can )(?<!could )your?|how are|how's)\b", re.I)
_GREETS = re.compile(r"^(?:\w+,? )?(?:how are you|how(?:'s| is) it going|what'?s up)\b|你好吗")
# This finds definite references: "the Dockerfile", "Maya's flight", 把请假邮件, and names in code.
_NAMES = re.compile(
    r"(?:(?i:\b(?:the|that|those) )|\b(?!(?:It|That|Let|What|He|She|Here|There)\b)[A-Z]\w+['’]s )"
    r"(\w+(?: \w+)?)|\b(\w+_\w+|\w*[a-z][A-Z]\w*)"
    rf"|(?:把|那[个家条份段])([{CJK}]{{2,4}})",
    re.A,
)
_ANAPHOR = re.compile(
    r"^(?:and|what about|how about)\b|^(?:那|还有)|呢$|^[他她它这]"
    r"|\b(?:it|its|that|this|those|he|him|his|she|her|they|them|their|more|else)\b|there$"
)
_CONTINUES = re.compile(
    r"^(?:and|also|now|only|just|then|ok|okay|what about|how about|of|among|for each)\b"
    r"|\b(?:it|its|those|these|them|they|their|his|her|instead|as well|too|ones?)\b"
    "|^[那还再只也]|[他她它其这该]|呢"
)
GOES_BACK = re.compile(
    r"\b(?:let'?s |please |i want to )?(?:(?:go|carry) on|continue|pick up|resume|return"
    r"|(?:go|get|come|going) back|back)(?: (?:to|with|from|on|where))\b|继续|接着|回到",
    re.I,
)
"""This matches words that go back to an earlier subject, such as "let's continue with"."""
CODE_WORD = (
    r"(?<![a-z])(?:quer(?:y|ies)|sql|statement|code|script|snippet|function|re-?run)s?(?![a-z])"
    "|查询|语句|代码|脚本|函数"
)
SHORTEST_QUOTE = 12
"""A question of fewer bytes, such as "and now", counts as quoted only inside quotation marks."""
_CHINESE_STOP_WORDS = re.compile(f"{_WHICH_IN_CHINESE}|[他她它们那这个是的了吗呢呀啊好谢嗯行对]")


@dataclass(frozen=True)
class Query:
    text: str
    is_follow_up: bool = False
    has_question_mark: bool = False

    @cached_property
    def terms(self) -> list[str]:
        return [term for term in search_terms(self.text) if _CHINESE_STOP_WORDS.sub("", term)]

    @cached_property
    def known_terms(self) -> set[str]:
        """The terms of the things that the text expects the reader to know, as "the Dockerfile"."""
        names = map("".join, _NAMES.findall(self.text))
        return {term for name in names for term in search_terms(name)}

    @property
    def refers_back(self) -> bool:
        """Whether the text says outright that it means something earlier, as "you said" does."""
        return bool(_REFERS_BACK.search(self.text.lower()))

    @cached_property
    def ordinal(self) -> int:
        """Which item of a list the text names, as "the second option" does, or else 0."""
        text = self.text.lower()
        return next((n for n, words in enumerate(_ORDINALS, 1) if words.search(text)), 0)

    @property
    def asks_for_first_message(self) -> bool:
        return bool(_FIRST_MESSAGE.search(self.text.lower()))

    @property
    def asks_for_summary(self) -> bool:
        """Whether the text wants the whole chat summed up, and names no subject of it."""
        rest, requests = _SUMS_UP.subn(" ", self.text.lower())
        return bool(requests) and not Query(_WHOLE_CHAT.sub(" ", rest)).length

    @property
    def counts_or_lists(self) -> bool:
        """Whether the answer may have to be gathered from many messages."""
        return bool(_COUNTS.search(self.text.lower()))

    @cached_property
    def length(self) -> float:
        """The number of words that carry meaning. Two Chinese characters count as one word."""
        terms = search_terms(_CHINESE_STOP_WORDS.sub(" ", self.text))
        chinese = [term for term in terms if re.match(f"[{CJK}]", term)]
        characters = sum(len(term) == 1 for term in chinese)  # The others are pairs of these.
        return len(terms) - len(chinese) + characters / 2

    @property
    def brevity(self) -> float:
        """It falls from 1 to 0, since a long message names all sorts of things in passing."""
        return min(max((10 - self.length) / 5, 0), 1)

    @cached_property
    def asks(self) -> bool:
        """Whether the text is worded as a question, or speaks of something that was said before."""
        if self.is_follow_up or self.refers_back:
            return True
        text = _GREETS.sub("", self.text.lower())
        # A long message often has a question in passing, which does not need the past.
        if self.length > LONGEST_PLAIN_QUESTION:
            return bool(_ASKS.search(text))
        is_marked = self.has_question_mark and not _YOU.search(self.text)
        return is_marked or any(_ASKS.search(clause) for clause in re.split("[,:] |[，：]", text))

    @property
    def is_personal(self) -> bool:
        """Whether the text speaks of the user, or of what the assistant did."""
        return bool(_PERSONAL.search(self.text.lower()))

    @property
    def is_small_talk(self) -> bool:
        """Whether the text names nothing to look for, like "sounds good"."""
        is_vague = not (self.asks or self.ordinal) and all(map(is_function_word, words(self.text)))
        return not self.length or is_vague


def queries_for(message: str, history: Sequence[Message]) -> list[Query]:
    """Return a query for the whole message, and for its first and last sentence if they ask.

    A follow-up such as "and when was that" gives one query, joined to the question before it.
    """
    whole = Query(_normalised(message), has_question_mark=message.rstrip().endswith(("?", "？")))
    if _is_follow_up(whole) and (earlier := _asked_before(history)):
        return [Query(f"{earlier} {whole.text}", is_follow_up=True)]
    parts = sentences(without_code(_both_ends(message)))
    ends = map(Query, dict.fromkeys(_normalised(part) for part in parts[:1] + parts[-1:]))
    return [
        whole,
        *(sentence for sentence in ends if sentence != whole and _stands_alone(sentence)),
    ]


def is_continuation(message: str) -> bool:
    """Whether the message is worded as the next step of what was just said."""
    return bool(_CONTINUES.search(_normalised(message).lower()))


def reckons_from_today(message: str) -> bool:
    """Whether the answer depends on today's date, as that to "how many days until Friday" does."""
    return bool(_FROM_TODAY.search(_both_ends(message).lower()))


def message_numbers_in(message: str) -> list[str]:
    """Return the numbers of the messages or anchors that the message names, such as "#4".

    "#2" is just as often a rank or a ticket, so a number counts only beside a word such as "query"
    or "message", or if the message says little else.
    """
    rest = GOES_BACK.sub(" ", re.sub(_NUMBER, " ", message))
    is_meant = re.search(rf"{CODE_WORD}|\bmessage\b", rest, re.I) or len(search_terms(rest)) <= 2
    return re.findall(_NUMBER, message) if is_meant else []


def quoted_questions(message: str, questions: Sequence[str]) -> list[int]:
    """Return the index of the longest question that the message repeats, or several if they tie."""
    whole = _letters(message)
    quotes = set(map(_letters, re.split('["“”「」『』:：]', message)[1:]))
    lengths = {
        index: len(question)
        for index, question in enumerate(map(_letters, questions))
        if question in quotes or (question in whole and len(question.encode()) >= SHORTEST_QUOTE)
    }
    longest = max(lengths.values(), default=0)
    return [index for index, length in lengths.items() if 0 < length == longest]


@lru_cache(maxsize=20_000)
def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def _stands_alone(sentence: Query) -> bool:
    """Whether the sentence is worth a search by itself. A polite "how have you been?" is not."""
    is_put_to_you = _YOU.search(sentence.text) and not sentence.refers_back
    return sentence.asks and sentence.length >= 1 and not is_put_to_you


def _both_ends(text: str) -> str:
    half = LONGEST_QUERY // 2
    return text if len(text) <= LONGEST_QUERY else f"{text[:half]}\n{text[-half:]}"


def _normalised(text: str) -> str:
    """Shorten and tidy the text. Question marks go, since people often leave them out anyway."""
    return " ".join(re.sub("[?？]", " ", _both_ends(text)).split()).rstrip(".!。！")


def _is_follow_up(query: Query) -> bool:
    """Whether the query asks for more without saying about what, as "and when was that" does."""
    text = query.text.lower()
    if text.startswith("and ") and query.length <= 2:
        return not text.startswith(("and then ", "and thank"))
    if not query.asks or query.length > 2:
        return False
    anaphor = _ANAPHOR.search(text)
    # In "when did Gina get her tattoo", "her" points no further back than to Gina.
    return not query.length or (anaphor is not None and Query(text[: anaphor.start()]).length < 1)


def _asked_before(history: Sequence[Message]) -> str:
    """Return the user's last message that could stand alone, joined to the follow-ups since."""
    asked: list[str] = []
    for message in reversed(history[-EXCHANGE * MAX_FOLLOW_UPS :]):
        if message.role == "user":
            asked.insert(0, _normalised(message.text))
            if not _is_follow_up(Query(asked[0])):
                break
    return " ".join(asked)
