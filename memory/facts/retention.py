"""What a summary of some messages should keep, so that its quality can be measured."""

from collections.abc import Sequence
from datetime import date

from ctxchat.memory.core.messages import Message
from ctxchat.memory.facts.state import Facts
from ctxchat.memory.language.dates import time_anchors
from ctxchat.memory.language.quality import Original
from ctxchat.memory.language.values import values_in


def worth_keeping(facts: Facts, messages: Sequence[Message], tokens: int, today: date) -> Original:
    """Collect the values, open actions and dates of the messages' facts that still hold."""
    values, actions, dates = list[str](), list[frozenset[str]](), list[str]()
    for message in messages:
        for fact in facts.by_message.get(message.id, ()):
            statement, action = fact.statement, facts.actions.get(fact.chain)
            is_informative = statement.is_lasting or statement.kind == "event"
            if not is_informative or facts.is_past(fact, today):
                continue
            values += values_in(statement.text)
            if not action:
                dates += (when.words for _, when in time_anchors(statement.text, message.day))
            elif action.is_firm and action.source == message:
                actions.append(action.terms)
    texts = [message.text for message in messages]
    return Original(list(dict.fromkeys(values)), actions, dates, texts, tokens)
