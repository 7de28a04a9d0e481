"""Reads one message of the user's. Every value is a span of it, or of the offer that it accepts."""

from collections.abc import Iterator
from functools import cache
from itertools import chain

from msgspec.structs import replace

from ctxchat.memory.grammar import pattern, rules_version
from ctxchat.memory.language import secrets
from ctxchat.memory.messages import Message
from ctxchat.memory.pins.reading import chinese, english, offers
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.pins.reading.said import own_sentences
from ctxchat.memory.pins.reading.statement import Setting, Statement
from ctxchat.memory.sql.find import SQL, find_code
from ctxchat.memory.text import sentences, without_code

CODE_VERSION = 3
"""Raise it when this code would read a message differently."""

LONGEST_OFFER = 8000
LONGEST_ANSWER = 90
LONGEST_REFUSAL = 300


@cache
def version() -> str:
    """What stored readings are filed under, so that new rules read old messages again."""
    return f"{CODE_VERSION}-{secrets.VERSION}-{rules_version()}"


def read_message(message: Message, before: Message | None) -> list[Statement]:
    """`before` is the message that it follows, for answers, refusals and offers."""
    reply = before.text[-LONGEST_OFFER:] if before and before.role == "assistant" else ""
    # After a query, "find the staff hired in May" asks for the next one, and sets no constraint.
    is_analysis = any(code.language == SQL for code in find_code(reply))
    reply = without_code(reply)
    refusal = " ".join(filter(pattern("<refusal>").search, sentences(reply)))[:LONGEST_REFUSAL]
    setting = Setting(
        is_answer=_is_short(message.text)
        and bool(refusal or pattern("<asks>").search(reply[-200:])),
        is_objection=not pattern("<anything_else>").search(reply[-80:]),
    )
    found: list[Statement] = []
    objected = False
    asked_for_secret = bool(secrets.secrets_in_answer(reply, message.text))
    for number, sentence in enumerate(map(Phrase.of, own_sentences(message.text))):
        if sentence.after("<filler>").match("<sets_a_scene>"):
            break  # The sentences after "suppose…" go on supposing.
        if before and reply:
            conceded = () if number else offers.concessions(sentence, reply)
            for statement, offer in chain(
                conceded, offers.choices(sentence, reply), offers.times(sentence, reply)
            ):
                found += _quoting(statement, offer, before)
        statements = [] if asked_for_secret else _read_sentence(sentence, setting)
        statements = [s for s in statements if not (is_analysis and s.form in ("detail", "topic"))]
        has_secret = asked_for_secret or len(secrets.without_secrets(sentence.source)) > 1
        if has_secret or (not statements and sentence.search("<amount>|<person>")):
            who = sentence.search("(?:my |我的?)<person>")
            found.append(Statement("aside", "", quote=who[0] if who else ""))
        for statement in statements:
            displaces = statement.displaces or ("" if statement.adds else refusal)
            statement = replace(
                statement, corrects=statement.corrects or objected, displaces=displaces
            )
            found += _quoting(statement, sentence.source, message)
        # "No, sorry." by itself makes a correction of what follows.
        objected |= setting.is_objection and bool(sentence.match("<objection>"))
    return found


def warm_up() -> None:
    """Compile the usual rules and load the lexicon now, and not while a reply is awaited."""
    offer = Message(1, None, 1, "assistant", "Sorry, no. How about Elm Lodge?", "complete", "")
    said = "Yes. My desk is 12. I need a cheap room in York on Friday. Write a note, please."
    read_message(Message(2, 1, 2, "user", said, "complete", ""), offer)


def _read_sentence(sentence: Phrase, setting: Setting) -> list[Statement]:
    han, spaced_words = (len(list(sentence.find_all(p))) for p in ("<han>", r"\b[a-z]+ "))
    if han > spaced_words:
        is_japanese = sentence.search(r"[\u3040-\u30ff]")
        return [] if is_japanese else chinese.read(sentence, setting)
    return english.read(sentence, setting)


def _is_short(text: str) -> bool:
    """An exclamation is a reaction and not an answer, unless it comes with a figure."""
    return len(text) <= LONGEST_ANSWER and ("!" not in text or any(map(str.isdigit, text)))


def _quoting(statement: Statement, sentence: str, source: Message) -> Iterator[Statement]:
    """The statement with its quote, which stops short of any secret. A secret itself gives none."""
    clear, value = secrets.without_secrets(sentence), statement.value.lower()
    quote = next((part.strip() for part in clear if value and value in part.lower()), None)
    in_key = (word for word in statement.subject.split() if word in sentence)
    if quote and all(any(word in part for part in clear) for word in in_key):
        yield replace(statement, quote=quote, message=source.position, message_id=source.id)
