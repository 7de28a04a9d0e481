"""The fold of facts: how the statements of the next message change what is known."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

from msgspec.structs import replace as with_fields

from ctxchat.memory.core.messages import RECORDS, Message
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.facts.fact import Ending, Fact, FactId
from ctxchat.memory.facts.reader.labels import Relation
from ctxchat.memory.facts.reader.statement import Pair, Statement
from ctxchat.memory.facts.state import Conflict, Facts
from ctxchat.memory.facts.verdict import Candidate, decide, is_named_by, pair_of
from ctxchat.memory.facts.wording import can_be_pinned, deserves_pin, pin_of
from ctxchat.memory.language.dates import spelled, time_anchors
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.values import figures_in, same_value
from ctxchat.memory.store.edits import Status

MOST_FORGOTTEN = 50
KEEPS_KEY = 0.85
"""A replacement that is less sure gets a key of its own, since the old one might be false of it."""

Relate = Callable[[Sequence[Pair]], Sequence[Relation]]


def apply_message(
    facts: Facts,
    chat: str,
    message: Message,
    statements: Sequence[Statement],
    relate: Relate,
    card_text: str | None = None,
) -> None:
    """`card_text` is what the user made of the message's card by hand.

    The message of a removed card replaces nothing. A rewritten record gives the card's words.
    """
    facts.lengths[chat] = message.position
    if message.role == "user" or message.role in RECORDS:
        facts.turn += 1
    said = []
    for place, statement in enumerate(statements):
        id_ = (message.id, place)
        new = Fact(id_, id_, chat, message, statement, statement.about, facts.turn)
        verdict = decide(new, _candidates(facts, new, relate))
        if verdict.repeated:
            new = _repeat(facts, verdict.repeated, new)
        elif not verdict.ended:
            _add(facts, new, verdict.doubted)
        elif card_text != "":
            if card_text and message.role in RECORDS:
                typed = with_fields(statement, words=card_text, before="", after="")
                new = replace(new, statement=typed)
            (best, relation), *others = verdict.ended
            new = _change(facts, best, new, relation)
            for old, relation in others:
                _end(facts, old, new, relation)
        said.append(new)
    if said:
        facts.said[message.id] = tuple(said)


def _candidates(facts: Facts, new: Fact, relate: Relate) -> list[Candidate]:
    found = facts.index.candidates(new, facts.standing)
    if new.message and new.message.role in RECORDS:  # A record does not correct itfacts.
        found = {old: odds for old, odds in found.items() if old.message != new.message}
    if new.statement.kind == "forget":
        found |= dict.fromkeys(_forget_ended(facts, new))
    relations = relate([pair_of(old, new) for old in found]) if found else []
    return list(map(Candidate.judged, found, relations, found.values()))


def _forget_ended(facts: Facts, request: Fact) -> list[Fact]:
    """Forget the past facts and the events that the request names. Return those that stand."""
    for fact in (fact for said in facts.said.values() for fact in said):
        is_past = fact.id in facts.endings or fact.statement.kind == "event"
        if is_past and is_named_by(request, fact):
            facts.endings[fact.id] = Ending("forgotten", request)
            facts.doubts = {old: later for old, later in facts.doubts.items() if later != fact}
    return [fact for fact in facts.standing.values() if is_named_by(request, fact)][
        -MOST_FORGOTTEN:
    ]


def _add(facts: Facts, new: Fact, doubted: Fact | None) -> None:
    if doubted:
        facts.doubts[doubted.chain] = new
    if not new.statement.is_lasting:
        return
    facts.stand(new)
    if new.statement.is_task:
        facts.actions[new.chain] = Action.from_fact(new)
    if deserves_pin(new):
        _pin(facts, new)


def _repeat(facts: Facts, old: Fact, new: Fact) -> Fact:
    """What is said again is surer, and gets back a pin that was deleted."""
    new = replace(new, chain=old.chain)
    facts.versions[old.chain] += (new,)
    facts.conflicts.pop(old.chain, None)
    if (rival := facts.doubts.pop(old.chain, None)) and rival.chain in facts.standing:
        facts.doubts[rival.chain] = new  # These words are now the later ones.
    if (action := facts.actions.get(old.chain)) and new.statement.is_task:
        again = Action.from_fact(new)
        action = action if action.by_hand else action.moved_to(again.due or action.due)
        confidence = max(action.confidence, again.confidence)
        facts.actions[old.chain] = replace(action, confidence=confidence)
    if old.chain not in facts.pins and deserves_pin(new):
        facts.stand(new)
        _pin(facts, new)
    return new


def _change(facts: Facts, old: Fact, new: Fact, relation: Relation) -> Fact:
    """Apply the new fact to the one that it most likely ends, and return it in its chain."""
    message = new.message
    assert message
    pin, action = facts.pins.get(old.chain), facts.actions.get(old.chain)
    is_new_value = relation.replaces >= max(relation.withdraws, relation.completes)
    if action and is_new_value and (due := _new_due(old, new)):
        return _postpone(facts, action, new, due)
    if new.statement.kind == "drop" and not action and relation.replaces >= KEEPS_KEY:
        new = _as_lasting(new)  # "They must not be zipped" ends a rule, and is one too.
    takes_chain = is_new_value and new.statement.kind not in ("drop", "forget")
    if not takes_chain or bool(action) != new.statement.is_task:
        _end(facts, old, new, relation)
        if not (pin and pin.locked):
            _add(facts, new, None)
        return new
    is_own = old.chat == new.chat  # Another chat's words must not get into this one's pins.
    is_own = is_own and relation.replaces >= KEEPS_KEY and not _renames(new, old)
    subject = new.subject or (old.subject if is_own else "")
    new = replace(new, chain=old.chain, subject=subject)
    if pin and pin.locked:
        _contradict(facts, old.chain, new, pin_of(new, pin))
    elif old.message and message.is_late_for(old.message):
        facts.endings[new.id] = Ending("replaced", old)  # It tells of what was so before.
    elif not (action and (action.by_hand or action.status_by_hand)):
        facts.retire(old.chain, Ending("replaced", new))
        facts.stand(new)
        if action:
            facts.actions[new.chain] = Action.from_fact(new)
        if deserves_pin(new) or (pin and can_be_pinned(_as_lasting(new))):
            _pin(facts, new, pin if is_own else None)
        else:
            facts.set_pin(old.chain, new.chat, None, message.created_at, by_hand=False)
    return new


def _end(facts: Facts, old: Fact, new: Fact, relation: Relation) -> None:
    assert new.message
    pin, action = facts.pins.get(old.chain), facts.actions.get(old.chain)
    is_late = old.message and new.message.is_late_for(old.message)
    if is_late or (action and action.status_by_hand):
        return
    is_withdrawn = new.statement.kind in ("drop", "forget") or relation.withdraws > max(
        relation.replaces, relation.completes
    )
    if action:
        status: Status = "cancelled" if is_withdrawn else "done"
        facts.actions[old.chain] = replace(action, status=status, ended_by=new.message)
    if pin and pin.locked:
        said = pin_of(new, pin)
        _contradict(facts, old.chain, new, with_fields(said, value="", frame=("", "")))
        return
    if new.statement.kind == "forget":
        facts.retire(old.chain, Ending("forgotten", new))
        facts.actions.pop(old.chain, None)
    elif is_withdrawn or not (action or new.statement.is_lasting):
        facts.retire(old.chain, Ending("withdrawn", new))
    else:
        facts.retire(old.chain, Ending("done" if action else "replaced", new))
    facts.set_pin(old.chain, new.chat, None, new.message.created_at, by_hand=False)


def _postpone(facts: Facts, action: Action, new: Fact, due: date) -> Fact:
    """The task's own words stay, since "it slipped to Monday" would not say what is to do."""
    assert new.message
    if not action.by_hand:
        facts.actions[action.id] = action.moved_to(due)
    if (pin := facts.pins.get(action.id)) and not pin.locked:
        moved = with_fields(pin, frame=(pin.frame[0], f" (now due {spelled(due)})"))
        # One chat's pin cannot hold another's date, so then only the action is left.
        is_own, at = facts.owners[action.id] == new.chat, new.message.created_at
        facts.set_pin(action.id, new.chat, moved if is_own else None, at, by_hand=False)
    facts.versions[action.id] += (new := replace(new, chain=action.id),)
    return new


def _pin(facts: Facts, fact: Fact, old: Pin | None = None) -> None:
    assert fact.message
    pin, at = pin_of(fact, old), fact.message.created_at
    facts.set_pin(fact.chain, fact.chat, pin, at, by_hand=False)


def _contradict(facts: Facts, chain: FactId, new: Fact, said: Pin) -> None:
    locked = facts.pins[chain]
    if same_value(locked.reads, said.reads):
        facts.conflicts.pop(chain, None)
    else:
        if earlier := facts.conflicts.get(chain):
            facts.endings[earlier.fact.id] = Ending("replaced", new)
        said = with_fields(said, key=locked.key, changed_at=facts.lengths[new.chat])
        facts.conflicts[chain] = Conflict(said, new)


def _renames(new: Fact, old: Fact) -> bool:
    """Whether the old subject was itself the choice, as "window seats" is before "aisle seats"."""
    subject = set(terms_of(old.subject))
    is_partly_named = set() < subject & new.terms < subject
    return is_partly_named and old.statement.kind == "want" and not figures_in(new.text)


def _as_lasting(fact: Fact) -> Fact:
    """An event that gives a new value, such as "I moved to Antwerp", states a fact."""
    return replace(fact, statement=with_fields(fact.statement, kind="fact"))


def _new_due(task: Fact, new: Fact) -> date | None:
    """The day that the new fact moves the task to, unless it is another task or older news."""
    assert new.message
    anchors = [when for _, when in time_anchors(new.statement.value, new.message.day)]
    if not anchors or (task.message and new.message.is_late_for(task.message)):
        return None
    own = new.terms.difference(*(terms_of(when.words) for when in anchors))
    is_another = new.statement.is_task and len(own) > 1 and own.isdisjoint(task.terms)
    return None if is_another or anchors[-1].day < new.message.day else anchors[-1].day
