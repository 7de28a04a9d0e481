"""Applies the user's edits of pins and actions to the fold of facts."""

from dataclasses import replace

from msgspec.structs import replace as with_fields

from ctxchat.memory.core.pin import Change, Pin, Source, fold_key
from ctxchat.memory.facts.actions import Action
from ctxchat.memory.facts.fact import Ending, Fact, FactId
from ctxchat.memory.facts.reader.statement import Statement
from ctxchat.memory.facts.state import Facts
from ctxchat.memory.language.grammar import pattern
from ctxchat.memory.language.terms import terms_of
from ctxchat.memory.language.values import same_value, values_in
from ctxchat.memory.store.edits import ChangeAction, PinEdit


def apply_pin_edit(facts: Facts, chat: str, edit: PinEdit) -> None:
    # All are looked up first, since one change can free or take the key that another names.
    chains = [_chain_named(facts, chat, change) for change in edit.changes]
    for change, chain in zip(edit.changes, chains, strict=True):
        if change.pin:
            _set(facts, chat, chain, change.pin, edit.at)
        elif chain:
            _remove(facts, chat, chain, edit.at, is_outdated=change.is_outdated)
    if edit.order is not None:
        named = (Change(key, None, edit.order_sources.get(key)) for key in edit.order)
        found = (_chain_named(facts, chat, change) for change in named)
        facts.orders[chat] = [chain for chain in found if chain]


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
    elif action.status_by_hand:  # No later report ends one that was reopened or removed.
        _reopen(facts, action, edit.at)
    elif is_reworded:
        typed = Statement("todo", action.text, 0)
        facts.stand(Fact(_new_id(facts), old.id, chat, None, typed, turn=facts.turn))


def _reopen(facts: Facts, action: Action, at: str) -> None:
    """Undo the action's last ending, and give it back the pin that it lost by that."""
    versions = facts.versions.get(action.id, ())
    last = facts.endings.get(versions[-1].id) if versions else None
    reopened = [fact for fact in versions if last and facts.endings.get(fact.id) is last]
    for fact in reopened:
        del facts.endings[fact.id]
    if action.status != "open":
        facts.index.remove(action.id)
    elif reopened:
        facts.standing[action.id] = reopened[0]
        facts.index.add(reopened[0])
        pins = [event.pin for event in facts.events if event.chain == action.id and event.pin]
        is_deleted = any(fact.id in facts.dismissed for fact in reopened)
        # The pin has the action's old words, so an action that was reworded gets none.
        if pins and not is_deleted and (pins[-1].locked or not action.by_hand):
            facts.set_pin(action.id, facts.owners[action.id], pins[-1], at, by_hand=True)


def _set(facts: Facts, chat: str, chain: FactId | None, pin: Pin, at: str) -> None:
    quoted = _fact_at(facts, Source(pin.message_id, pin.value)) if pin.message_id else None
    words = quoted.statement.value if quoted else ""
    details = (*values_in(words), *(day[0] for day in pattern("<date>").finditer(words)))
    if quoted and any(detail not in pin.entry for detail in details):
        # The pin holds only a part of that fact, which must therefore keep a pin of its own.
        chain, quoted = None if chain == quoted.chain else chain, None
    if quoted and not chain and quoted.chain in facts.pins:
        quoted = None  # A new pin of selected words leaves the pin that has them alone.
    old = facts.standing.get(chain) if chain else None
    chain = chain or (quoted.chain if quoted else _new_id(facts))
    typed = Statement("fact", pin.entry, 0, pin.key)
    # A pin that was renamed is still about the same thing, which later messages may name.
    subject = (old and old.subject) or pin.key
    new = quoted or Fact(_new_id(facts), chain, chat, None, typed, subject, facts.turn)
    if new.chain != chain and facts.standing.get(new.chain) is new:
        facts.set_pin(new.chain, chat, None, at, by_hand=True)
        facts.index.remove(facts.standing.pop(new.chain).chain)
    new, shown = replace(new, chain=chain), facts.pins.get(chain)
    if said := facts.said.get(new.id[0]):
        facts.said[new.id[0]] = tuple(new if fact.id == new.id else fact for fact in said)
    is_same = old and (old.id == new.id or (shown and same_value(shown.reads, pin.reads)))
    if not is_same:
        if old:
            facts.retire(chain, Ending("replaced", new))
        facts.stand(new)
    facts.doubts.pop(chain, None)
    if (conflict := facts.conflicts.get(chain)) and conflict.fact.id != new.id:
        facts.endings[conflict.fact.id] = Ending("replaced", facts.standing[chain])
    # A key that was chosen by hand goes ahead of an automatic one, which gets a number.
    rival = facts.keys.get((chat, fold_key(pin.key)), chain)
    if displaced := facts.pins[rival] if rival != chain else None:
        facts.set_pin(rival, chat, None, at, by_hand=False)
    facts.set_pin(chain, chat, pin, at, by_hand=True)
    if displaced:
        facts.set_pin(rival, chat, with_fields(displaced, topic=""), at, by_hand=False)


def _remove(facts: Facts, chat: str, chain: FactId, at: str, *, is_outdated: bool) -> None:
    fact, later = facts.standing.get(chain), facts.doubts.pop(chain, None)
    later = conflict.fact if (conflict := facts.conflicts.get(chain)) else later
    facts.set_pin(chain, chat, None, at, by_hand=True)
    if is_outdated:
        if later and later.statement.kind == "forget":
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
    """The chain of the pin that the change is about.

    An automatic pin's source counts first, as its key can differ with the branch or the reader.
    """
    chain = facts.keys.get((chat, fold_key(change.key)))
    if not change.source:
        if change.pin and change.pin.replaces and not chain:
            return facts.keys.get((change.pin.replaces[0], fold_key(change.pin.replaces[1])))
        return chain
    if (source := change.source).chat:
        theirs = facts.keys.get((source.chat, fold_key(source.words)))
        if theirs and (facts.pins[theirs].message_id or 0) == source.message_id:
            return theirs
        same = [chain for chain, pin in facts.pins.items() if pin.message_id == source.message_id]
        return same[0] if len(same) == 1 else None
    if chain and (facts.pins[chain].locked or facts.pins[chain].origin in (None, source)):
        return chain
    fact = _fact_at(facts, change.source, chat)
    if fact and fact.id not in facts.endings and (change.source.message_id or not chain):
        return fact.chain
    is_plain = chain and (facts.pins[chain].form == "attribute" or not change.source.message_id)
    return chain if is_plain else None


def _fact_at(facts: Facts, source: Source, chat: str = "") -> Fact | None:
    """The fact that has most of the source's words. Without a message, the chat's only such."""
    if source.message_id:
        # The words of an accepted offer are in the reply before the message that accepts it.
        offers = (f for f in facts.standing.values() if f.statement.kind == "pick" and f.message)
        among = [
            *facts.said.get(source.message_id, ()),
            *(fact for fact in offers if fact.message and fact.message.parent == source.message_id),
        ]
    else:
        among = [f for f in reversed(facts.standing.values()) if f.chat == chat and f.message]
    wanted = frozenset(terms_of(source.words))

    def fit(fact: Fact) -> float:
        if source.words in fact.statement.value:
            return 1 + len(source.words) / len(fact.statement.value)
        least = min(len(wanted), len(fact.terms)) if source.message_id else len(wanted)
        return len(wanted & fact.terms) / max(least, 1)

    fitting = [f for f in among if f.statement.kind not in ("drop", "forget") and fit(f) > 0.5]
    whole = [fact for fact in fitting if fit(fact) >= 1]
    # To change the wrong fact would be worse than to change none.
    is_ambiguous = not source.message_id and len(whole or fitting) > 1
    return None if is_ambiguous else max(fitting, key=fit, default=None)


def _action_named(facts: Facts, chat: str, edit: ChangeAction) -> Action | None:
    """By its first wording or, as another reader may have worded it otherwise, by its terms."""
    own = [a for a in facts.actions.values() if a.id[0] == edit.message and a.chat == chat]
    if exact := [action for action in own if action.origin == edit.origin]:
        return exact[0]
    wanted = frozenset(terms_of(edit.origin))

    def fit(action: Action) -> float:
        return len(wanted & action.terms) / max(min(len(wanted), len(action.terms)), 1)

    untouched = [a for a in own if edit.message and not (a.by_hand or a.status_by_hand)]
    best = max(untouched, key=fit, default=None)
    return best if best and fit(best) > 0.5 else None


def _new_id(facts: Facts, message: int = 0) -> FactId:
    facts.typed += 1
    return message, -facts.typed
