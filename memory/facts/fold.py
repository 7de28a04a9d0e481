"""The fold of facts: how the statements of the next message change what is known."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

from msgspec.structs import replace as with_fields

from ctxchat.memory.core.messages import RECORDS, Message
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.facts.changes import Candidate
from ctxchat.memory.facts.effects import decide, is_named_by, pair_of, with_rules
from ctxchat.memory.facts.fact import Ending, Fact, FactId
from ctxchat.memory.facts.reader.labels import Relation
from ctxchat.memory.facts.reader.requests import asks_to_forget
from ctxchat.memory.facts.reader.statement import Pair, Statement
from ctxchat.memory.facts.state import Conflict, Facts
from ctxchat.memory.facts.wording import can_be_pinned, deserves_pin, pin_of
from ctxchat.memory.language.dates import full_date, time_anchors
from ctxchat.memory.language.grammar import word_set
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.values import figures_in, same_value
from ctxchat.memory.store.edits import Status

MAX_FORGOTTEN = 50
SURE_REPLACEMENT = 0.85
"""A less probable replacement gets a new key, since the old key might misdescribe it."""

Relate = Callable[[Sequence[Pair]], Sequence[Relation]]


def apply_message(
    facts: Facts,
    chat: str,
    message: Message,
    statements: Sequence[Statement],
    relate: Relate,
    card_text: str | None = None,
) -> None:
    """Add the message's statements to the facts, and end the facts that they supersede.

    `card_text` is the text that the user gave the message's card. If it is empty, the card was
    removed, and the message ends no fact. For a record, it is used in place of the record's words.
    """
    facts.lengths[chat] = message.position
    if message.role == "user" or message.role in RECORDS:
        facts.turn += 1
    stated = []
    for index, statement in enumerate(statements):
        id_ = (message.id, index)
        new = Fact(id_, id_, chat, message, statement, statement.about, facts.turn)
        effect = decide(new, _candidates(facts, new, relate))
        if effect.repeated:
            new = _repeat(facts, effect.repeated, new)
        elif not effect.ended:
            _add(facts, new)
        elif card_text != "":
            if card_text and message.role in RECORDS:
                typed = with_fields(statement, words=card_text, before="", after="")
                new = replace(new, statement=typed)
            best, *others = effect.ended
            new = _supersede(facts, best.fact, new, best.relation)
            for other in others:
                _end(facts, other.fact, new, other.relation)
        if new.id not in facts.endings:
            facts.doubts.update((old.chain, new) for old in effect.doubted)
        stated.append(new)
    if stated:
        facts.by_message[message.id] = tuple(stated)


def _candidates(facts: Facts, new: Fact, relate: Relate) -> list[Candidate]:
    """Return the current facts that the new one may affect, each with its relation to it."""
    log_odds = facts.index.candidates(new, facts.current)
    log_odds = {old: odds for old, odds in log_odds.items() if not new.sets_sibling_name(old)}
    if new.message and new.message.role in RECORDS:  # A record does not correct itself.
        log_odds = {old: odds for old, odds in log_odds.items() if old.message != new.message}
    if new.statement.kind == "forget":
        _forget_past(facts, new)
        named = [fact for fact in facts.current.values() if is_named_by(new, fact)]
        log_odds |= dict.fromkeys(named[-MAX_FORGOTTEN:])
    relations = relate([pair_of(old, new) for old in log_odds]) if log_odds else []
    return [with_rules(new, one) for one in map(Candidate, log_odds, relations, log_odds.values())]


def _forget_past(facts: Facts, request: Fact) -> None:
    """Mark as forgotten the ended facts and the events that the request names."""
    for fact in (fact for stated in facts.by_message.values() for fact in stated):
        is_past = fact.id in facts.endings or fact.statement.kind == "event"
        if is_past and is_named_by(request, fact):
            facts.endings[fact.id] = Ending("forgotten", request)
            facts.doubts = {old: later for old, later in facts.doubts.items() if later != fact}


def _add(facts: Facts, new: Fact) -> None:
    if not new.statement.is_lasting:
        return
    facts.set_current(new)
    if new.statement.is_task:
        facts.actions[new.chain] = Action.from_fact(new)
    if deserves_pin(new):
        _pin(facts, new)


def _repeat(facts: Facts, old: Fact, new: Fact) -> Fact:
    """Add a repeat to the old fact's chain. It can confirm an action or restore a deleted pin."""
    new = replace(new, chain=old.chain)
    facts.versions[old.chain] += (new,)
    facts.conflicts.pop(old.chain, None)
    if (rival := facts.doubts.pop(old.chain, None)) and rival.chain in facts.current:
        facts.doubts[rival.chain] = new  # The repeat is now the later of the two facts.
    if (action := facts.actions.get(old.chain)) and new.statement.is_task:
        repeated = Action.from_fact(new)
        if not action.by_hand:
            action = action.moved_to(repeated.due or action.due)
        confidence = max(action.confidence, repeated.confidence)
        facts.actions[old.chain] = replace(action, confidence=confidence)
    if old.chain not in facts.pins and deserves_pin(new):
        facts.set_current(new)
        _pin(facts, new)
    return new


def _supersede(facts: Facts, old: Fact, new: Fact, relation: Relation) -> Fact:
    """Replace, postpone or end the old fact. Return the new one, with the chain that it joined."""
    message = new.message
    assert message
    pin, action = facts.pins.get(old.chain), facts.actions.get(old.chain)
    is_new_value = relation.replaces >= max(relation.withdraws, relation.completes)
    if action and is_new_value and (due := _new_due(old, new)):
        return _postpone(facts, action, new, due)
    if new.statement.kind == "drop" and not action and relation.replaces >= SURE_REPLACEMENT:
        new = _as_lasting(new)  # "They must not be zipped" ends a rule, and is one too.
    takes_chain = is_new_value and new.statement.kind not in ("drop", "forget")
    if not takes_chain or bool(action) != new.statement.is_task:
        _end(facts, old, new, relation)
        if not (pin and pin.locked):
            _add(facts, new)
        return new
    # The key and the subject of another chat's fact must not get into this chat's pins.
    keeps_key = (
        old.chat == new.chat
        and relation.replaces >= SURE_REPLACEMENT
        and not _changes_subject(new, old)
    )
    subject = new.subject or (old.subject if keeps_key else "")
    new = replace(new, chain=old.chain, subject=subject)
    if pin and pin.locked:
        _record_conflict(facts, old.chain, new, pin_of(new, pin))
    elif old.message and message.is_record_before(old.message):
        facts.endings[new.id] = Ending("replaced", old)  # The message is older news.
    elif not (action and (action.by_hand or action.status_by_hand)):
        facts.retire(old.chain, Ending("replaced", new))
        facts.set_current(new)
        if action:
            facts.actions[new.chain] = Action.from_fact(new)
        if deserves_pin(new) or (pin and can_be_pinned(_as_lasting(new))):
            _pin(facts, new, pin if keeps_key else None)
        else:
            facts.set_pin(old.chain, new.chat, None, message.created_at, by_hand=False)
    return new


def _end(facts: Facts, old: Fact, new: Fact, relation: Relation) -> None:
    """End the old fact with no successor in its chain. A locked pin only gets a conflict."""
    assert new.message
    pin, action = facts.pins.get(old.chain), facts.actions.get(old.chain)
    is_late = old.message and new.message.is_record_before(old.message)
    if is_late or (action and action.status_by_hand):
        return
    is_retraction = new.statement.kind in ("drop", "forget")
    is_withdrawn = is_retraction or relation.withdraws > max(relation.replaces, relation.completes)
    if action:
        status: Status = "cancelled" if is_withdrawn else "done"
        facts.actions[old.chain] = replace(action, status=status, ended_by=new.message)
    if pin and pin.locked:
        withdrawal = with_fields(pin_of(new, pin), value="", frame=("", ""))
        _record_conflict(facts, old.chain, new, withdrawal)
        return
    # A task that is called off in these words stays in the list, as cancelled.
    if new.statement.kind == "forget" or (asks_to_forget(new.statement) and not action):
        facts.retire(old.chain, Ending("forgotten", new))
        facts.actions.pop(old.chain, None)
    elif is_withdrawn or not (action or new.statement.is_lasting):
        facts.retire(old.chain, Ending("withdrawn", new))
    else:
        facts.retire(old.chain, Ending("done" if action else "replaced", new))
    facts.set_pin(old.chain, new.chat, None, new.message.created_at, by_hand=False)


def _postpone(facts: Facts, action: Action, new: Fact, due: date) -> Fact:
    """Move the due date but keep the wording, since "it slipped to Monday" names no task."""
    assert new.message
    if not action.by_hand:
        facts.actions[action.id] = action.moved_to(due)
    if (pin := facts.pins.get(action.id)) and not pin.locked:
        moved = with_fields(pin, frame=(pin.frame[0], f" (now due {full_date(due)})"))
        # One chat's pin cannot hold another's date, so then only the action is left.
        is_same_chat, timestamp = facts.owners[action.id] == new.chat, new.message.created_at
        facts.set_pin(
            action.id, new.chat, moved if is_same_chat else None, timestamp, by_hand=False
        )
    new = replace(new, chain=action.id)
    facts.versions[action.id] += (new,)
    return new


def _pin(facts: Facts, fact: Fact, old: Pin | None = None) -> None:
    assert fact.message
    facts.set_pin(fact.chain, fact.chat, pin_of(fact, old), fact.message.created_at, by_hand=False)


def _record_conflict(facts: Facts, chain: FactId, new: Fact, proposed: Pin) -> None:
    """Record that the new fact contradicts a locked pin, or clear the conflict if they agree."""
    locked = facts.pins[chain]
    if same_value(locked.full_value, proposed.full_value):
        facts.conflicts.pop(chain, None)
    else:
        facts.overrule_conflict(chain, new)
        proposed = with_fields(proposed, key=locked.key, changed_at=facts.lengths[new.chat])
        facts.conflicts[chain] = Conflict(proposed, new)


def _changes_subject(new: Fact, old: Fact) -> bool:
    """Return whether the old subject was itself the choice, as "tea" or "window seats" can be."""
    subject = set(terms_of(old.subject))
    shared = subject & new.terms
    if not subject or shared == subject or figures_in(new.text):
        return False
    # "I prefer tea" has only a verb before its subject, where "a quiet hotel" describes its own.
    words = old.statement.value
    is_a_clause = words.split()[0].lower() not in word_set("determiners")
    is_the_value = is_a_clause and words.endswith(old.subject) and len(old.terms - subject) <= 1
    return is_the_value or (bool(shared) and old.statement.kind == "want")


def _as_lasting(fact: Fact) -> Fact:
    """Turn a statement that gives a new value, such as "I moved to Antwerp", into a fact."""
    return replace(fact, statement=with_fields(fact.statement, kind="fact"))


def _new_due(task: Fact, new: Fact) -> date | None:
    """Return the day that the new fact moves the task to, unless it is another task or old news."""
    assert new.message
    anchors = [when for _, when in time_anchors(new.statement.value, new.message.day)]
    if not anchors or (task.message and new.message.is_record_before(task.message)):
        return None
    other_terms = new.terms.difference(*(terms_of(when.words) for when in anchors))
    is_another_task = (
        new.statement.is_task and len(other_terms) > 1 and other_terms.isdisjoint(task.terms)
    )
    return None if is_another_task or anchors[-1].day < new.message.day else anchors[-1].day
