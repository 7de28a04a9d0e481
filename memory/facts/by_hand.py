"""Applies the user's edits of pins and actions to the fold of facts."""

from dataclasses import replace

from msgspec.structs import replace as with_fields

from ctxchat.memory.core.pin import Change, Pin, Source, normalise_key
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.facts.fact import Ending, Fact, FactId
from ctxchat.memory.facts.reader.requests import asks_to_forget
from ctxchat.memory.facts.reader.statement import Statement
from ctxchat.memory.facts.state import Facts
from ctxchat.memory.language.grammar import pattern
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.values import same_value, values_in
from ctxchat.memory.store.edits import ChangeAction, PinEdit


def apply_pin_edit(facts: Facts, chat: str, edit: PinEdit) -> None:
    # Chains are looked up first, since one change can free or take the key that another names.
    chains = [_chain_named(facts, chat, change) for change in edit.changes]
    for change, chain in zip(edit.changes, chains, strict=True):
        if change.pin:
            _set_pin(facts, chat, chain, change.pin, edit.at)
        elif chain:
            _remove_pin(facts, chat, chain, edit.at, is_outdated=change.is_outdated)
    if edit.order is not None:
        named = (Change(key, None, edit.order_sources.get(key)) for key in edit.order)
        ordered = (_chain_named(facts, chat, change) for change in named)
        facts.orders[chat] = [chain for chain in ordered if chain]


def apply_action_edit(facts: Facts, chat: str, edit: ChangeAction) -> None:
    old = _action_named(facts, chat, edit)
    if not old:
        id_ = _new_id(facts, edit.message)
        old = Action(id_, chat, edit.origin, "", None, 1.0, None)
    action = facts.actions[old.id] = replace(
        old,
        origin=edit.origin,
        text=edit.text,
        due=edit.due,
        confidence=1.0,
        status=edit.status,
        ended_by=old.ended_by if edit.status == old.status else None,
        by_hand=old.by_hand or (edit.text, edit.due) != (old.text, old.due),
        status_by_hand=old.status_by_hand or edit.status != old.status,
    )
    is_reworded = (action.text, action.due) != (old.text, old.due)
    pin = facts.pins.get(old.id)
    if pin and (action.status != "open" or (is_reworded and not pin.locked)):
        facts.set_pin(old.id, chat, None, edit.at, by_hand=True)
    if action.status in ("done", "cancelled"):
        facts.retire(old.id, Ending("done" if action.status == "done" else "withdrawn", None))
    elif action.status_by_hand:  # A later message must not end a reopened or removed action.
        _reopen(facts, action, edit.at)
    elif is_reworded:
        typed = Statement("todo", action.text, 0)
        facts.set_current(Fact(_new_id(facts), old.id, chat, None, typed, turn=facts.turn))


def _reopen(facts: Facts, action: Action, timestamp: str) -> None:
    """Undo the action's last ending, and restore the pin that was removed by that ending."""
    versions = facts.versions.get(action.id, ())
    last_ending = facts.endings.get(versions[-1].id) if versions else None
    reopened = [
        fact for fact in versions if last_ending and facts.endings.get(fact.id) is last_ending
    ]
    for fact in reopened:
        del facts.endings[fact.id]
    if action.status != "open":
        facts.index.remove(action.id)
    elif reopened:
        facts.current[action.id] = reopened[0]
        facts.index.add(reopened[0])
        pins = [event.pin for event in facts.events if event.chain == action.id and event.pin]
        is_deleted = any(fact.id in facts.dismissed for fact in reopened)
        # The pin has the action's old words, so an action that was reworded gets none.
        if pins and not is_deleted and (pins[-1].locked or not action.by_hand):
            facts.set_pin(action.id, facts.owners[action.id], pins[-1], timestamp, by_hand=True)


def _set_pin(facts: Facts, chat: str, chain: FactId | None, pin: Pin, timestamp: str) -> None:
    """Give the chain this pin, and make the fact behind the pin the one that holds.

    Without a chain, the pin joins that of the fact which it quotes, or starts a new one.
    """
    quoted = _quoted_fact(facts, Source(pin.message_id, pin.value)) if pin.message_id else None
    words = quoted.statement.value if quoted else ""
    details = (*values_in(words), *(day[0] for day in pattern("<date>").finditer(words)))
    if quoted and any(detail not in pin.entry for detail in details):
        # The pin holds only a part of that fact, which must therefore keep a pin of its own.
        if chain == quoted.chain:
            chain = None
        quoted = None
    if quoted and not chain and quoted.chain in facts.pins:
        quoted = None  # Pinning selected words must not change the pin that already has them.
    old = facts.current.get(chain) if chain else None
    chain = chain or (quoted.chain if quoted else _new_id(facts))
    typed = Statement("fact", pin.entry, 0, pin.key)
    # A pin that was renamed is still about the same thing, which later messages may name.
    subject = (old and old.subject) or pin.key
    new = quoted or Fact(_new_id(facts), chain, chat, None, typed, subject, facts.turn)
    if new.chain != chain and facts.current.get(new.chain) is new:
        facts.set_pin(new.chain, chat, None, timestamp, by_hand=True)
        facts.index.remove(facts.current.pop(new.chain).chain)
    new, old_pin = replace(new, chain=chain), facts.pins.get(chain)
    if stated := facts.by_message.get(new.id[0]):
        facts.by_message[new.id[0]] = tuple(new if fact.id == new.id else fact for fact in stated)
    is_same = old and (
        old.id == new.id or (old_pin and same_value(old_pin.full_value, pin.full_value))
    )
    if not is_same:
        if old:
            facts.retire(chain, Ending("replaced", new))
        facts.set_current(new)
    facts.doubts.pop(chain, None)
    if (conflict := facts.conflicts.get(chain)) and conflict.fact.id != new.id:
        facts.overrule_conflict(chain, facts.current[chain])
    # If another pin has the key that the user chose, that other pin gets a numbered key.
    rival = facts.keys.get((chat, normalise_key(pin.key)), chain)
    displaced = facts.pins[rival] if rival != chain else None
    if displaced:
        facts.set_pin(rival, chat, None, timestamp, by_hand=False)
    facts.set_pin(chain, chat, pin, timestamp, by_hand=True)
    if displaced:
        facts.set_pin(rival, chat, with_fields(displaced, topic=""), timestamp, by_hand=False)


def _remove_pin(
    facts: Facts, chat: str, chain: FactId, timestamp: str, *, is_outdated: bool
) -> None:
    """Remove the chain's pin. A fact that is only unwanted, and not outdated, still holds."""
    fact, later = facts.current.get(chain), facts.doubts.pop(chain, None)
    if conflict := facts.conflicts.get(chain):
        later = conflict.fact
    facts.set_pin(chain, chat, None, timestamp, by_hand=True)
    if is_outdated:
        if later and asks_to_forget(later.statement):
            facts.retire(chain, Ending("forgotten", later))
        else:
            is_replaced = later and later.statement.is_lasting
            facts.retire(chain, Ending("replaced" if is_replaced else "withdrawn", later))
        if action := facts.actions.get(chain):
            facts.actions[chain] = replace(action, status="done", status_by_hand=True)
    elif fact and fact.message:
        facts.dismissed.add(fact.id)
    else:
        facts.retire(chain, Ending("withdrawn", None))


def _chain_named(facts: Facts, chat: str, change: Change) -> FactId | None:
    """Return the chain of the pin that the change is about.

    An automatic pin is found by its source if possible, since its key can differ on another branch
    or with another version of the reader.
    """
    chain = facts.keys.get((chat, normalise_key(change.key)))
    if not change.source:
        if change.pin and change.pin.replaces and not chain:
            return facts.keys.get((change.pin.replaces[0], normalise_key(change.pin.replaces[1])))
        return chain
    if (source := change.source).chat:
        shared_chain = facts.keys.get((source.chat, normalise_key(source.words)))
        if shared_chain and (facts.pins[shared_chain].message_id or 0) == source.message_id:
            return shared_chain
        from_message = [
            chain for chain, pin in facts.pins.items() if pin.message_id == source.message_id
        ]
        return from_message[0] if len(from_message) == 1 else None
    if chain and (facts.pins[chain].locked or facts.pins[chain].origin in (None, source)):
        return chain
    fact = _quoted_fact(facts, change.source, chat)
    if fact and fact.id not in facts.endings and (change.source.message_id or not chain):
        return fact.chain
    is_key_enough = chain and (
        facts.pins[chain].form == "attribute" or not change.source.message_id
    )
    return chain if is_key_enough else None


def _quoted_fact(facts: Facts, source: Source, chat: str = "") -> Fact | None:
    """Return the fact that has most of the source's words.

    If the source names no message, the whole chat is searched, and only one fact may match.
    """
    if source.message_id:
        # The words of an accepted offer are in the reply before the message that accepts it.
        offers = (f for f in facts.current.values() if f.statement.kind == "pick" and f.message)
        candidates = [
            *facts.by_message.get(source.message_id, ()),
            *(fact for fact in offers if fact.message and fact.message.parent == source.message_id),
        ]
    else:
        candidates = [f for f in reversed(facts.current.values()) if f.chat == chat and f.message]
    wanted = frozenset(terms_of(source.words))

    def overlap(fact: Fact) -> float:
        if source.words in fact.statement.value:
            return 1 + len(source.words) / len(fact.statement.value)
        term_count = min(len(wanted), len(fact.terms)) if source.message_id else len(wanted)
        return len(wanted & fact.terms) / max(term_count, 1)

    matches = [
        f for f in candidates if f.statement.kind not in ("drop", "forget") and overlap(f) > 0.5
    ]
    full_matches = [fact for fact in matches if overlap(fact) >= 1]
    # To change the wrong fact would be worse than to change none.
    is_ambiguous = not source.message_id and len(full_matches or matches) > 1
    return None if is_ambiguous else max(matches, key=overlap, default=None)


def _action_named(facts: Facts, chat: str, edit: ChangeAction) -> Action | None:
    """Return the action that the edit is about.

    The action is found by its first wording, or else by its terms, since another version of the
    reader may have worded it differently.
    """
    candidates = [a for a in facts.actions.values() if a.id[0] == edit.message and a.chat == chat]
    if exact := [action for action in candidates if action.origin == edit.origin]:
        return exact[0]
    wanted = frozenset(terms_of(edit.origin))

    def overlap(action: Action) -> float:
        return len(wanted & action.terms) / max(min(len(wanted), len(action.terms)), 1)

    untouched = [a for a in candidates if edit.message and not (a.by_hand or a.status_by_hand)]
    best = max(untouched, key=overlap, default=None)
    return best if best and overlap(best) > 0.5 else None


def _new_id(facts: Facts, message: int = 0) -> FactId:
    facts.typed_count += 1
    return message, -facts.typed_count
