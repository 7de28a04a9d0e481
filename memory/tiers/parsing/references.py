"""Gives an action such as "I must send it back" the words that say what "it" is."""

from collections.abc import Sequence

from msgspec.structs import replace

from ctxchat.memory.grammar import pattern
from ctxchat.memory.language.masking import MASK
from ctxchat.memory.tiers.fragment import Note, Task, When
from ctxchat.memory.tiers.parsing.actions import EXPLICIT, OBLIGED, POSSIBLE
from ctxchat.memory.tiers.parsing.values import terms_of

LONGEST_ANTECEDENT = 3
SHORTEST_CHINESE_THING = 6
"""In pairs of characters. A shorter clause has left its topic to the one before."""


def add(notes: list[Note], action: Note, goes_on: bool, cause: Sequence[Note] | None) -> None:
    """`goes_on` is whether it continues a sentence, and `cause` what stood before its "so"."""
    task = action.task
    assert task
    is_chinese = bool(pattern("<han>").search(action.text))
    is_vague = len(task.thing) < (SHORTEST_CHINESE_THING if is_chinese else 1)
    is_same = (is_vague or (is_chinese and goes_on)) and not pattern("<zh_another>").search(
        action.text
    )
    if is_same and notes and (last := notes[-1]).task:  # "…and he says he will send it."
        action = _joined(notes.pop(), last.task, action, task)
    elif is_vague and (before := _antecedent(notes)):
        terms = terms_of(before)
        task = replace(task, thing=task.thing + terms, terms=task.terms.union(terms))
        action = replace(action, text=f"{before}; {action.text}", task=task)
    elif cause and not (
        cause[-1].task or (cause[-1].states and cause[-1].values) or MASK in cause[-1].text
    ):
        action = replace(action, text=f"{cause[-1].text}; {action.text}")
    elif not task.thing and action.confidence < EXPLICIT:  # Nothing says what it is about.
        action = replace(action, confidence=min(action.confidence, POSSIBLE))
    notes.append(action)


def confirm(notes: list[Note], due: When | None) -> bool:
    """Make a firm action of one that was just raised, if there is one."""
    for at in range(len(notes) - 1, max(len(notes) - 3, -1), -1):
        if task := notes[at].task:
            task = replace(task, due=task.due or (due and due.day))
            notes[at] = replace(notes[at], confidence=max(notes[at].confidence, OBLIGED), task=task)
            return True
    return False


def _joined(first: Note, task: Task, second: Note, more: Task) -> Note:
    both = replace(
        task,
        verbs=task.verbs | more.verbs,
        thing=task.thing + more.thing,
        terms=task.terms | more.terms,
        due=more.due or task.due,
    )
    return replace(
        first,
        text=f"{first.text}; {second.text}",
        confidence=max(first.confidence, second.confidence),
        values=first.values + second.values,
        times=second.times or first.times,
        task=both,
    )


def _antecedent(notes: Sequence[Note]) -> str:
    """The clauses before, back to one that names a thing of its own."""
    found: list[str] = []
    for note in reversed(notes[-LONGEST_ANTECEDENT:]):
        if note.task or MASK in note.text:
            break
        if len(terms_of(note.text)) > 1:
            found.insert(0, note.text)
            if pattern("<names_a_thing>").search(note.text) and not pattern(
                r"\b<stands_in>"
            ).search(note.text):
                break
    return "; ".join(found)
