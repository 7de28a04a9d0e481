"""The one way to derive a state from a chat: fold its messages, and resume from an earlier result.

This is also the rule for threads in all of `memory/`. A value that has been handed out is never
changed: work makes a new one, and publishes it with a single assignment. So any thread may call
without a lock, and at worst two threads do the same work.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from ctxchat.memory.core.messages import Message
from ctxchat.memory.store.checkpoints import Checkpoints
from ctxchat.memory.store.projects import ChatBranch
from ctxchat.memory.store.timeline import Cursor, Edit, TimelineEntry, since

State = TypeVar("State")

STATES_IN_MEMORY = 6
SAVE_AFTER = 64
"""A checkpoint is saved once this many messages and edits have been folded since the last one."""


class _Result(NamedTuple, Generic[State]):
    key: object
    cursors: Mapping[str, Cursor[Any]]
    """By chat, how much of it has been folded."""
    state: State
    length: int = 0
    """How many messages and edits have been folded."""
    saved_length: int = 0
    """The `length` of the latest checkpoint among the results that this one grew from."""


class Fold(Generic[State]):
    def __init__(self, empty: State, checkpoints: Checkpoints | None = None) -> None:
        """With `checkpoints`, a later run resumes where this one left off."""
        self._empty = empty
        self._checkpoints = checkpoints
        self._results: Sequence[_Result[State]] = ()

    def over_project(
        self,
        branches: Sequence[ChatBranch],
        edits: Mapping[str, Sequence[Edit]],
        step: Callable[[State, Sequence[TimelineEntry[Edit]]], State],
        key: object = None,
        *,
        is_replay: bool = False,
    ) -> State:
        """Return the state after the branches' messages and edits, in order of time.

        `step` returns the state after some more entries, and must not change the one that it is
        given. `key` names all else that the state depends on. A replay shows the past, so it
        neither uses nor replaces the checkpoint of the present.
        """
        checkpoints = None if is_replay else self._checkpoints
        for start in self._starting_points(branches, key, checkpoints):
            if (new_entries := since(start.cursors, branches, edits)) is not None:
                break
        result, newest_first = start, [start]
        for number, batch in enumerate(_batches(new_entries or ())):
            cursors = {**result.cursors, **{entry.branch.chat: entry.cursor for entry in batch}}
            state, length = step(result.state, batch), result.length + len(batch)
            result = _Result(key, cursors, state, length, result.saved_length)
            # The first batch ends before the last exchange, so a retry can resume from it too.
            if checkpoints and number == 0 and length - result.saved_length >= SAVE_AFTER:
                result = result._replace(saved_length=length)
                checkpoints.save(branches, key, result)
            newest_first.insert(0, result)
        newest_first += (old for old in self._results if old is not start)
        self._results = [kept for kept in newest_first if kept.length][:STATES_IN_MEMORY]
        return result.state

    def over_branch(
        self,
        chat: str,
        history: Sequence[Message],
        step: Callable[[State, Sequence[Message]], State],
        key: object = None,
        *,
        is_replay: bool = False,
    ) -> State:
        """Return the state after one chat's messages, with a reply that is still being written."""

        def step_entries(state: State, entries: Sequence[TimelineEntry[Any]]) -> State:
            return step(state, [entry.item for entry in entries])

        branches = [ChatBranch(chat, history)]
        state = self.over_project(branches, {chat: ()}, step_entries, key, is_replay=is_replay)
        is_growing = bool(history) and history[-1].status == "partial"
        return step(state, history[-1:]) if is_growing else state

    def _starting_points(
        self, branches: Sequence[ChatBranch], key: object, checkpoints: Checkpoints | None
    ) -> Iterator[_Result[State]]:
        """Yield the results to resume from, those that spare the most work first."""
        in_memory = (result for result in self._results if result.key == key)
        yield from sorted(in_memory, key=lambda result: -result.length)
        if checkpoints and isinstance(saved := checkpoints.load(branches, key), _Result):
            yield saved._replace(key=key)
        yield _Result(key, {}, self._empty)


def editable_copy(state: State) -> State:
    """Copy a state's containers, so that a step can change them. The values inside are frozen."""
    new = copy.copy(state)
    vars(new).update(
        {name: part.copy() for name, part in vars(state).items() if hasattr(part, "copy")}
    )
    return new


def _batches(entries: Sequence[TimelineEntry[Edit]]) -> Iterator[Sequence[TimelineEntry[Edit]]]:
    """Cut the entries on both sides of the user's last message, to keep a result at each cut.

    A new reply goes back to before that message, and an undo to after it.
    """
    from_users = (
        index
        for index in reversed(range(len(entries)))
        if isinstance(item := entries[index].item, Message) and item.role != "assistant"
    )
    last = next(from_users, len(entries))
    return filter(None, (entries[:last], entries[last : last + 1], entries[last + 1 :]))
