"""Finds constraints in a message by their wording. Every value is a span of the message."""

import re

from ctxchat.memory.messages import Message
from ctxchat.memory.pins.pin import Change, Kind, Pin
from ctxchat.memory.text import STOP_WORDS, sentences, without_code

VERSION = "cues-1"
"""Stored extractions are filed under this. Change it when the results change."""

LONGEST_MESSAGE = 4000  # More than this was pasted, not said.
LONGEST_SENTENCE = 240

_CLAUSE_END = re.compile(r"[;，；]|,\s|\s(?:and|but)\s(?=(?:I|we|my|our|the|it)\b)", re.I)
_QUOTED = re.compile(r'"[^"]{25,}"|“[^”]{12,}”|^>.*', re.M)
_NOT_STATED = re.compile(r"^(?:if|suppose|imagine|what if)\b|^(?:如果|假如|假设)|[?？]$", re.I)
_SECRET = re.compile(r"pass(?:word|phrase)|secret|token|api.?key|密码|[\w-]{28,}", re.I | re.A)
_NAMED = re.compile(
    r"\b(?:my|our|the) (?P<key>\w+(?: \w+){0,2}?) (?:is|are)(?: now)? (?P<value>.+)"
    r"|(?P<zh_key>\w{2,6}?)(?:是|改成|改为)(?P<zh_value>.+)",
    re.I,
)
_CUES: list[tuple[Kind, re.Pattern[str]]] = [
    (
        "prohibition",
        re.compile(r"^(?:please )?(?:never|do not|don't|avoid)\b|allergic|不要|过敏", re.I),
    ),
    (
        "limit",
        re.compile(r"\b(?:at most|at least|no more than|budget|deadline)\b|不超过|预算", re.I),
    ),
    ("requirement", re.compile(r"\b(?:must|ha(?:s|ve) to|always|from now on)\b|必须", re.I)),
    ("preference", re.compile(r"\b(?:I|we) (?:prefer|dislike|hate|avoid)\b|喜欢", re.I)),
]


def extract(message: Message) -> list[Change]:
    if message.role != "user":
        return []
    said = _QUOTED.sub("\n", without_code(message.text))
    if len(said) > LONGEST_MESSAGE:
        return []
    changes = []
    for sentence in sentences(said):
        if len(sentence) > LONGEST_SENTENCE or _NOT_STATED.search(sentence):
            continue
        if _SECRET.search(sentence):
            continue
        for clause in _CLAUSE_END.split(sentence):
            if found := _read(clause.strip(" .!。！")):
                changes.append(
                    Change(found[0], Pin(*found, sentence, message.position, message.id))
                )
    return changes


def _read(clause: str) -> tuple[str, str, Kind] | None:
    cue = next((kind for kind, pattern in _CUES if pattern.search(clause)), None)
    named = _NAMED.search(clause)
    if named and (cue or re.search(r"\d|\bmy\b|\bour\b", clause, re.I)):
        key, value = (part for part in named.groups() if part)
        return key.lower(), value, cue or "fact"
    topic = [word for word in re.findall(r"\w+", clause.lower()) if word not in STOP_WORDS]
    return (" ".join(topic[-2:]), clause, cue) if cue and topic else None
