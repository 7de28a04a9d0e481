"""A fold gives the same state however it resumes: from memory, from a checkpoint or afresh."""

import os
import pickle

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ctxchat.memory.facts.state import Facts
from ctxchat.memory.store.checkpoints import Checkpoints
from ctxchat.memory.store.database import now
from ctxchat.memory.store.edits import SetStage
from ctxchat.memory.store.fold import SAVE_AFTER, Fold
from ctxchat.memory.store.projects import ChatBranch
from support import add, chatter


class Run:
    """One run of a program, whose fold collects the messages themselves."""

    def __init__(self, workspace):
        self.workspace, self.folded = workspace, 0
        self.fold = Fold((), Checkpoints(workspace.db, "messages"))

    def step(self, state, messages):
        self.folded += len(messages)
        return (*state, *messages)

    def state(self, chat, key=None, **options):
        return self.fold.over_branch(chat, self.workspace.history(chat), self.step, key, **options)


@pytest.fixture
def saved(workspace, chat):
    """The chat is long enough for a checkpoint, and an earlier run has saved one."""
    add(workspace, chat, *chatter(SAVE_AFTER))
    Run(workspace).state(chat)


@pytest.mark.usefixtures("saved")
def test_a_later_run_folds_only_the_last_exchange_and_what_is_new(workspace, chat):
    add(workspace, chat, "More?", "Yes.")
    run = Run(workspace)
    assert run.state(chat) == workspace.history(chat)
    assert run.folded == 4


@pytest.mark.usefixtures("saved")
def test_a_checkpoint_of_another_key_is_not_used(workspace, chat):
    run = Run(workspace)
    run.state(chat, key="another tokenizer")
    assert run.folded == 2 * SAVE_AFTER


@pytest.mark.usefixtures("saved")
def test_a_checkpoint_of_other_code_is_not_used(workspace, chat, monkeypatch):
    monkeypatch.setattr("ctxchat.memory.store.checkpoints._code_version", lambda: 0)
    run = Run(workspace)
    run.state(chat)
    assert run.folded == 2 * SAVE_AFTER
    assert workspace.db.row("SELECT count(*) FROM checkpoints") == (1,)


@pytest.mark.usefixtures("saved")
def test_a_checkpoint_goes_with_its_chat(workspace, chat):
    workspace.delete(chat)
    assert workspace.db.rows("SELECT * FROM checkpoints") == []


def test_a_replay_saves_no_checkpoint(workspace, chat):
    add(workspace, chat, *chatter(SAVE_AFTER))
    Run(workspace).state(chat, is_replay=True)
    assert workspace.db.rows("SELECT * FROM checkpoints") == []


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.usefixtures("saved")
@pytest.mark.parametrize("damage", ["cut short", "zeroed", "not a state", "runs code"])
def test_a_damaged_checkpoint_is_passed_over(workspace, chat, tmp_path, damage):
    (state,) = workspace.db.row("SELECT state FROM checkpoints")
    damaged = {
        "cut short": state[: len(state) // 2],
        "zeroed": state[:100] + bytes(len(state) - 100),
        "not a state": pickle.dumps(7),
        "runs code": pickle.dumps(MakesAFolder(str(tmp_path / "made"))),
    }
    with workspace.db.write() as db:
        db.execute("UPDATE checkpoints SET state = ?", [damaged[damage]])
    assert Run(workspace).state(chat) == workspace.history(chat)
    assert not (tmp_path / "made").exists()


@pytest.mark.usefixtures("saved")
def test_a_checkpoint_cannot_change_a_class(workspace, chat):
    get_class = b"cctxchat.memory.facts.state\nFacts\n"
    set_attribute = b"(N}Vplanted\nI1\nstb."
    with workspace.db.write() as db:
        db.execute("UPDATE checkpoints SET state = ?", [get_class + set_attribute])
    assert Run(workspace).state(chat) == workspace.history(chat)
    assert not hasattr(Facts, "planted")


STEPS = st.sampled_from(["add", "branch", "switch", "restart", "edit", "undo"])


@settings(max_examples=150)
@given(st.lists(st.tuples(STEPS, st.integers(0, 20)), min_size=4))
@example([("add", 0), ("edit", 0), ("branch", 3), ("restart", 0), ("switch", 5)])
def test_a_resumed_fold_equals_a_fresh_one_whatever_came_before(workspace, monkeypatch, steps):
    def state(fold):
        branches = [ChatBranch(chat, workspace.history(chat))]
        return fold.over_project(
            branches, {chat: edits}, lambda known, entries: (*known, *(e.item for e in entries))
        )

    monkeypatch.setattr("ctxchat.memory.store.fold.SAVE_AFTER", 2)
    chat, edits, fold = workspace.chats.create().id, [], Run(workspace).fold
    add(workspace, chat, *chatter(2))
    for step, number in steps:
        messages = workspace.log.all_messages(chat)
        message = messages[number % len(messages)]
        if step == "add":
            add(workspace, chat, "And then?", "Then this.")
        elif step == "branch":
            workspace.log.rewrite(chat, message, "In other words.")
        elif step == "switch":
            workspace.log.switch_to(chat, message.id)
        elif step == "edit":
            edits.append(SetStage(stage="Review", after=messages[-1].id, at=now()))
        elif step == "undo":
            del edits[-1:]
        else:
            fold = Run(workspace).fold
        assert state(fold) == state(Fold(()))
