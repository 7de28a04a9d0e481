"""Reads a conversation in ShareGPT's format, cleaned or as it was scraped."""

import re
from collections import Counter

from ctxchat.app.exchange.conversation import (
    MESSAGE_LISTS,
    Conversation,
    Fields,
    UnreadableError,
    fields_of,
    keyword_of,
)
from ctxchat.app.exchange.formats import openai
from ctxchat.app.exchange.parts import count_unread, text_of
from ctxchat.memory.core.messages import Role

ROLES: dict[str, Role] = {
    **openai.ROLES,
    **dict.fromkeys(("chatgpt", "bing", "bard", "bot", "function_call"), "assistant"),
    "observation": "tool",
}
_HTML = re.compile(r"\s*(?:\d+ / \d+\s*)?(?P<page><(?:div|p|ol|ul|pre|h\d)[ >].*>)\s*", re.S)
# A reply that is only HTML may be what was asked for, so only these marks show that it was scraped.
_SCRAPING_MARKS = re.compile(
    r'^\s*\d+ / \d+\s*<|^\s*<div class="markdown|^\s*<div><p>|>\s*Copy code\s*<'
)
_COUNTER = re.compile(r"^\d+ / \d+(?=[^\W\d])")
_CODE_HEADER = re.compile(r"```\n([\w+#-]*)\s*Copy code\s*")


def is_line(fields: Fields) -> bool:
    return "from" in fields and bool(fields.keys() & {"value", "text"})


def read(fields: Fields, lines: list[Fields]) -> Conversation:
    conversation = Conversation(openai.title_in(fields))
    left_out = conversation.left_out
    count_unread(fields, (*MESSAGE_LISTS, *openai.TITLES, "system", "rejected", "chosen"), left_out)
    messages = [(line, _text(line, left_out)) for line in lines]
    replies = (text for line, text in messages if keyword_of(line.get("from")) != "human")
    is_scraped = any(_HTML.fullmatch(reply) and _SCRAPING_MARKS.search(reply) for reply in replies)
    if system := text_of(fields.get("system"), left_out):
        conversation.add("system", system)
    for number, (line, text) in enumerate(messages, start=1):
        if not (role := ROLES.get(tag := keyword_of(line.get("from")))):
            raise UnreadableError(
                f"message {number} is from {line.get('from')!r}; use human or gpt"
            )
        count_unread(line, ("value" if "value" in line else "text",), left_out)
        if is_scraped:
            html = _HTML.fullmatch(text) if role == "assistant" else None
            text = _markdown(html["page"]) if html else _COUNTER.sub("", text)
        conversation.add(role, f"[called {text}]" if tag == "function_call" else text)
    # Of a preference pair, the chosen reply is the active branch.
    question = conversation.head
    for reply in filter(None, map(fields.get, ("rejected", "chosen"))):
        conversation.head = question
        conversation.add("assistant", _text(fields_of(reply), left_out) or text_of(reply, left_out))
    return conversation


def _text(line: Fields, left_out: Counter[str]) -> str:
    return text_of(line.get("value", line.get("text")), left_out)


def _markdown(html: str) -> str:
    from markdownify import markdownify  # It is slow to import, and seldom needed.

    text = markdownify(html, heading_style="ATX", escape_asterisks=False, escape_underscores=False)
    return _CODE_HEADER.sub(r"```\1\n", text).strip()
