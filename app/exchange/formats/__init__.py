"""Other programs' exports. Each format is one file, and is told from the others by content."""

from ctxchat.app.exchange.conversation import MESSAGE_LISTS, Conversation, fields_of, items_of
from ctxchat.app.exchange.formats import chatgpt, claude, openai, openwebui, sharegpt, sillytavern


def is_line(value: object) -> bool:
    """Return whether the value is one message, or a header, and not a whole conversation."""
    return any(module.is_line(fields_of(value)) for module in (openai, sharegpt, sillytavern))


def read_conversation(value: object) -> Conversation:
    fields = fields_of(value)
    if fields.keys() & {"mapping", "current_node", "create_time"} and "messages" not in fields:
        return chatgpt.read(fields)
    if "chat_messages" in fields:
        return claude.read(fields)
    if openwebui.is_chat(fields):
        return openwebui.read(fields)
    items = next((fields[key] for key in MESSAGE_LISTS if key in fields), value)
    lines = [fields_of(item) for item in items_of(items)]
    if any(map(sillytavern.is_line, lines)):
        return sillytavern.read(lines)
    if any(map(sharegpt.is_line, lines)):
        return sharegpt.read(fields, lines)
    return openai.read(fields, items)
