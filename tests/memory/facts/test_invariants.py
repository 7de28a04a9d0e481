"""Seeded random messages and hand edits, checked against invariants."""

import random

import pytest

from ctxchat.memory.cards.corrections import Corrections
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.pin import find_pin, normalise_key
from ctxchat.memory.facts.marks import Marks
from ctxchat.memory.facts.pins.dictionary import Pins
from ctxchat.memory.facts.pins.settling import settle
from ctxchat.memory.store.projects import ChatBranch

STEPS = 45
SUBJECTS = ("budget", "hotel", "port")
OPERATIONS = [
    *["say"] * 10,
    *["set", "set", "edit", "lock", "lock", "remove", "restore", "settle", "settle"],
    *["order", "undo", "branch", "join", "join", "join", "action", "action"],
]


class Run:
    def __init__(self, workspace, reader, seed):
        self.workspace, self.reader, self.seed = workspace, reader, seed
        self.random, self.edits = random.Random(seed), workspace.pins.edits
        self.chats = [workspace.chats.create().id for _ in range(2)]
        self.marks, self.trail = [], []

    def step(self):
        chat, name = self.random.choice([0, 0, 1]), self.random.choice(OPERATIONS)
        name = "delete" if self.random.random() < 0.01 else name
        self.trail.append(f"{'AB'[chat]} {name}")
        chat = self.chats[chat]
        dictionary = self.workspace.dictionary(chat)
        pin = self.random.choice(dictionary.pins or [None])
        try:
            if pin or name not in ("edit", "lock", "remove", "order"):
                getattr(self, name)(chat, dictionary, pin)
        except CtxchatError:
            pass
        for chat in self.chats:
            self.check(chat)

    def note(self, text):
        self.trail[-1] += f" {text}"
        print(self.trail[-1])  # pytest shows these if the run fails.

    def pins(self, chat):
        return self.workspace.dictionary(chat).pins

    def say(self, chat, *_):
        pick, n = self.random.choice, self.seed * 100 + len(self.trail) + 1000
        kind = pick([*["fact"] * 3, "limit", "want", "todo", "todo", "event", "drop", "forget"])
        subject, flag = pick(SUBJECTS), pick(["", "", "", "", "may"])
        words = pick([f"The {subject} is {n}", f"{subject} needs kit{n}"])
        words = f"Forget {subject}" if kind == "forget" else words
        link = pick(">>>>-!=") + pick(self.marks[-3:]) if self.marks and pick([1, 1, 0]) else ""
        role, unsure = pick(["user"] * 6 + ["writeback"]), pick([False, False, True])
        marked = f"{{{{{words}|m{n} {kind} {flag} {link}|{subject}}}}}."
        self.note(f"{role} {marked}{' unsure' * unsure}")
        self.marks.append(f"m{n}")
        parent = next(reversed(self.workspace.history(chat)), None)
        self.workspace.log.append(chat, parent, role, self.reader.script(role, marked, unsure))

    def set(self, chat, dictionary, _):
        key, value = self.random.choice(SUBJECTS), f"hand{len(self.trail)}"
        self.note(f"{key}={value}")
        self.edits.set(chat, key, value, find_pin(dictionary.pins, key))
        assert any(p.value == value for p in self.pins(chat)), "a set pin is missing"

    def edit(self, chat, dictionary, pin):
        value = f"hand{len(self.trail)}"
        self.note(f"{pin.entry} -> {value}")
        self.edits.set(chat, pin.key, value, pin)
        after = self.pins(chat)
        assert any(p.value == value for p in after), "an edited pin is missing"
        assert len(after) == len(dictionary.pins), "an edit changed the number of pins"

    def lock(self, chat, dictionary, pin):
        self.note(f"{pin.entry} {not pin.locked}")
        self.edits.lock(chat, pin, not pin.locked)
        if not pin.locked:
            after = self.pins(chat)
            assert any(p.value == pin.value and p.locked for p in after), "a lock is lost"
            assert len(after) == len(dictionary.pins), "a lock changed the number of pins"

    def remove(self, chat, dictionary, pin):
        self.note(pin.entry)
        self.edits.remove(chat, pin)
        chain = dictionary.chains[pin.key]
        assert chain not in self.workspace.dictionary(chat).chains.values(), "a deletion is lost"

    def restore(self, chat, dictionary, _):
        if events := [event for event in dictionary.events if event.pin]:
            event = self.random.choice(events)
            self.note(event.pin.entry)
            self.edits.restore(chat, event.pin, dictionary.successor(event))
            assert any(p.value == event.pin.value for p in self.pins(chat)), "a restore is lost"

    def settle(self, chat, dictionary, _):
        pins = [
            p for p in (*dictionary.pins, *dictionary.near_misses) if dictionary.is_unsettled(p)
        ]
        if pins:
            pin, is_yes = self.random.choice(pins), self.random.random() < 0.5
            self.note(f"{pin.entry} {is_yes}")
            settle(self.edits, chat, dictionary, pin, is_yes)
            after = self.workspace.dictionary(chat)
            same = [p for p in (*after.pins, *after.near_misses) if p.value == pin.value]
            assert not any(map(after.is_unsettled, same)), "it is still unsettled"

    def order(self, chat, dictionary, pin):
        self.note(pin.entry)
        self.edits.record(chat, [], [pin.key], dictionary.pins)
        assert self.pins(chat)[0].value == pin.value, "an order is lost"

    def undo(self, chat, *_):
        self.edits.undo(chat)

    def branch(self, chat, *_):
        if history := self.workspace.history(chat):
            self.note(f"at {(message := self.random.choice(history)).position}")
            self.workspace.log.move_head(chat, message.id)

    def join(self, chat, *_):
        for one in self.chats:
            self.workspace.set_project(one, f"project {self.seed}")

    def delete(self, chat, *_):
        self.workspace.delete(chat)
        self.chats[self.chats.index(chat)] = self.workspace.chats.create().id

    def action(self, chat, *_):
        corrections = Corrections(self.workspace.db, self.workspace.cards(chat))
        if actions := list(corrections.action_names):
            action, status = self.random.choice(actions), self.random.choice(["open", "done", ""])
            self.note(f"{action.text} {status or 'reworded'}")
            if status:
                corrections.set_status(action, status)
            else:
                corrections.edit_action(action, f"task{len(self.trail)}", None)

    def check(self, chat):
        workspace, history = self.workspace, self.workspace.history(chat)
        dictionary = workspace.dictionary(chat)
        fresh = Pins(workspace.db, lambda: self.reader).dictionary(chat, history)
        assert dictionary == fresh, "a resumed fold differs from a fresh one"
        keys = [normalise_key(pin.key) for pin in dictionary.pins]
        assert len(keys) == len(set(keys)), "two pins have one key"
        facts = workspace.cards(chat).facts
        Marks(facts, ChatBranch(chat, history)).apply(history, " ".join(m.text for m in history))
        assert facts.index.vectors.keys() <= facts.current.keys(), "an indexed chain does not stand"
        for chain in (chain for chain, pin in facts.pins.items() if not pin.locked):
            assert chain in facts.current, "a pin's chain does not stand"
            assert facts.current[chain].id not in facts.endings, "a pin's fact has ended"
        if chat not in [
            other.id for one in self.chats for other in workspace.chats.others_in_project(one)
        ]:
            assert not any(pin.source_chat for pin in dictionary.pins)
        for pin in dictionary.pins:
            if pin.quote and not pin.source_chat:
                assert workspace.log.message(pin.message_id)[0] == chat, "a quote has no lender"


@pytest.mark.parametrize("seed", [*range(15), 61])
def test_any_run_of_messages_and_edits_keeps_the_invariants(workspace, reader, seed):
    run = Run(workspace, reader, seed)
    for _ in range(STEPS):
        run.step()
