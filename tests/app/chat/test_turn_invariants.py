"""What holds for every strategy, whatever is said, edited, branched and set."""

from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxchat.app.chat.records import add_record
from ctxchat.memory.core.errors import DoesNotFitError
from ctxchat.memory.strategies import STRATEGIES
from support import WITH_PINS, fence, say

# Each text has a mark of its own in place of `{}`, by which it is traced.
TEXTS = (
    "Never use {}.",
    "Our contact is {}.",
    "Our contact is now {}.",
    "I need to send {} the quote by Friday.",
    "Who is our contact, and what is still open for {}?",
    "What did I say about the quote, {}?",
    "明天迁移{}表 🙂",
    fence("SELECT name FROM {} WHERE age > 40"),
    "{} " + "and so on " * 150,
)
ACTIONS = (*["say"] * 5, "edit", "regenerate", "switch", "pin", "record", "set")
CHANGES = st.fixed_dictionaries(
    {
        "budget": st.sampled_from([128, 200, 350, 600, 1000]),
        "compact_after_messages": st.integers(2, 8),
        "summaries": st.sampled_from(["extractive", "model"]),
    }
)
STEPS = st.tuples(
    st.sampled_from(ACTIONS), st.sampled_from([0, 0, 1]), st.sampled_from(TEXTS), st.integers(0, 99)
)
_numbers = count(100)


class Chats:
    """Two chats in one database, and all that was ever written in them."""

    def __init__(self, assistant, strategy, changes):
        self.assistant, self.workspace, self.changes = assistant, assistant.workspace, changes
        own = {"strategy": strategy, "embedder": "default" if strategy == "semantic" else "off"}
        self.ids = [self.workspace.chats.create(settings=own | changes[0]).id for _ in range(2)]
        self.marks, self.pins = [], {chat: {} for chat in self.ids}

    def marked(self, text):
        self.marks.append(f"Zq{next(_numbers)}x")
        return text.replace("{}", self.marks[-1])

    def do(self, action, chat, text, dice):
        workspace, history = self.workspace, self.workspace.history(chat)
        asked = [message for message in history if message.role == "user"]
        old = asked[dice % len(asked)] if asked else None
        if action == "switch" and old:
            versions = workspace.log.children(chat, old.parent)
            workspace.log.switch_to(chat, versions[dice % len(versions)])
        elif action == "pin":
            key = ("contact", "colour")[dice % 2]
            self.pins[chat][key] = self.marked("{}")
            workspace.pins.edits.set(chat, key, self.pins[chat][key])
        elif action == "record":
            add_record(workspace, chat, "writeback", self.marked(text))
        elif action == "set":
            workspace.change_settings(chat, self.changes[dice % len(self.changes)])
        elif action == "regenerate" and old:
            self.turn(chat, old.content, old)
        else:
            self.turn(chat, self.marked(text), old if action == "edit" else None)

    def turn(self, chat, text, instead_of):
        engine, before = self.assistant.engine, self.workspace.history(chat)
        engine.default = self.marked("Noted, {}.")
        try:
            turn = say(self.assistant, chat, text, instead_of=instead_of)
        except DoesNotFitError as refusal:
            assert "budget" in str(refusal)
            assert self.workspace.history(chat) == before
            return
        prompt, chosen = turn.prompt, self.workspace.settings(chat)
        assert prompt.tokens <= chosen.budget
        assert engine.requests[-1][0] == prompt.ids == self.workspace.log.prompt_of(turn.reply).ids
        if chosen.strategy in WITH_PINS:
            assert all(f"{key}: {value}" in prompt.text for key, value in self.pins[chat].items())
        branch = [message.content for message in self.workspace.history(chat)[:-1]]
        own = " ".join([*branch, *self.pins[chat].values()]).lower()
        sent = (mark.lower() for mark in self.marks if mark.lower() in prompt.text.lower())
        assert [mark for mark in sent if mark not in own] == []
        engine.default = "The user talked about their work."
        self.assistant.digest(chat)


@pytest.mark.parametrize("strategy", STRATEGIES)
@settings(max_examples=12)
@given(st.lists(CHANGES, min_size=1, max_size=3), st.lists(STEPS, min_size=8, max_size=24))
def test_a_turn_is_refused_or_sends_what_it_should(assistant, strategy, changes, steps):
    chats = Chats(assistant, strategy, changes)
    for action, which, text, dice in steps:
        chats.do(action, chats.ids[which], text, dice)
