"""Finds what may be a secret because it stands in the field after its name, or in lines below."""

import re
from collections.abc import Iterator

from ctxchat.memory.language.secrets.find import could_be_secret
from ctxchat.memory.language.secrets.formats import ARGUMENT, Span
from ctxchat.memory.language.secrets.names import Name, is_ordinary, secret_names

# XML, JSON and Kubernetes settings give the name in one field and its value in the next.
_VALUE_FIELD = re.compile(
    rf"""(?:['"],|['"]?\s)\s{{0,40}}['"]?value['"]? ?[:=] ?{ARGUMENT}""", re.I
)
# In YAML, `|` or `>` after the colon says that the value is on the next lines.
_HEADING_END = re.compile(r"[^\n:：.!?]{0,40}[:：](?: [|>][+-]?)?[ \t\r]{0,9}\n(?:\r?\n)?")
_LINE_OF_ONE_VALUE = re.compile(
    r"[ \t]{0,40}(?:[-*•] |\d\d?[.)] )?(?P<value>\d{3,6}(?: \d{3,6}){1,3}|\S{3,80}(?<!:))"
    r"[ \t\r]{0,9}(?:\n|\Z)"
)
MAX_LINES = 24


def laid_out_secrets(text: str) -> Iterator[Span]:
    for name in secret_names(text):
        field = _VALUE_FIELD.match(text, name.end)
        if field and not is_ordinary(field["secret"].strip("\"'")):
            yield field.span("secret")
        if name.kind != "hint":
            yield from _listed_below(text, name)


def _listed_below(text: str, name: Name) -> Iterator[Span]:
    """Yield the items of a list, such as backup codes, that has one value on each line."""
    above = _HEADING_END.match(text, name.end)
    for _ in range(MAX_LINES):
        if not above or not (line := _LINE_OF_ONE_VALUE.match(text, above.end())):
            return
        value = line["value"].replace(" ", "")
        is_word = name.kind == "password" and value.isalpha() and not is_ordinary(value)
        if is_word or could_be_secret(value, name.kind):
            yield line.span("value")
        above = line
