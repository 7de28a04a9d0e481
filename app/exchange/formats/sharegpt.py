"""Reads a conversation in ShareGPT's format, cleaned or as it was scraped."""

import re

from ctxchat.app.exchange.conversation import (
    Conversation,
    Fields,
    UnreadableError,
    fields_of,
    text_of,
    word,
)
from ctxchat.app.exchange.formats import openai
from ctxchat.memory.messages import Role

ROLES: dict[str, Role] = {
    **openai.ROLES,
    **dict.fromkeys(("chatgpt", "bing", "bard", "bot", "function_call"), "assistant"),
    "observation": "tool",
}
_HTML = re.compile(r"\s*(?:\d+ / \d+\s*)?(?P<page><(?:div|p|ol|ul|pre|h\d)[ >].*>)\s*", re.S)
# A reply that is only HTML may well be what was asked for. These come from the scraped page.
_DEBRIS = re.compile(r'^\s*\d+ / \d+\s*<|^\s*<div class="markdown|^\s*<div><p>|>\s*Copy code\s*<')
_COUNTER = re.compile(r"^\d+ / \d+(?=[^\W\d])")
_CODE_HEADER = re.compile(r"```\n([\w+#-]*)\s*Copy code\s*")


def is_line(fields: Fields) -> bool:
    return "from" in fields and bool(fields.keys() & {"value", "text"})


def read(fields: Fields, lines: list[Fields]) -> Conversation:
    conversation = Conversation(openai.title_in(fields))
    replies = (_text(line) for line in lines if word(line.get("from")) != "human")
    is_scraped = any(_HTML.fullmatch(reply) and _DEBRIS.search(reply) for reply in replies)
    if system := text_of(fields.get("system")):
        conversation.add("system", system)
    for number, line in enumerate(lines, start=1):
        if not (role := ROLES.get(tag := word(line.get("from")))):
            raise UnreadableError(
                f"message {number} is from {line.get('from')!r}; use human or gpt"
            )
        text = _text(line)
        if is_scraped:
            html = _HTML.fullmatch(text) if role == "assistant" else None
            text = _markdown(html["page"]) if html else _COUNTER.sub("", text)
        conversation.add(role, f"[called {text}]" if tag == "function_call" else text)
    # Of a preference pair, the chosen reply is the active branch.
    asked = conversation.head
    for reply in filter(None, map(fields.get, ("rejected", "chosen"))):
        conversation.head = asked
        conversation.add("assistant", _text(fields_of(reply)) or text_of(reply))
    return conversation


def _text(line: Fields) -> str:
    return text_of(line.get("value", line.get("text")))


def _markdown(html: str) -> str:
    from markdownify import markdownify  # Slow to import, and seldom needed.

    text = markdownify(html, heading_style="ATX", escape_asterisks=False, escape_underscores=False)
    return _CODE_HEADER.sub(r"```\1\n", text).strip()
