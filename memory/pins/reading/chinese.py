"""Reads a Chinese sentence, clause by clause."""

from msgspec.structs import replace

from ctxchat.memory.grammar import pattern
from ctxchat.memory.pins.pin import Kind
from ctxchat.memory.pins.reading.amounts import find_amounts
from ctxchat.memory.pins.reading.chinese_details import details, noun_phrases, topic_of
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.pins.reading.statement import Setting, Statement, attribute, rule, ruled_out

_RULE_KINDS: tuple[Kind, ...] = ("prohibition", "requirement", "preference", "fact")


def read(sentence: Phrase, setting: Setting) -> list[Statement]:
    if sentence.after("<zh_filler>").match("<zh_hypothetical>"):
        return []
    if match := sentence.trimmed().match("<zh_contrast>"):
        value = sentence.trimmed().group(match, "value")
        return [replace(attribute(value, match["subject"]), corrects=True)]
    requesting = sentence.search("<zh_request>") and not sentence.search("<zh_one_off_task>")
    seeking = requesting and sentence.search("<zh_seeks>")
    topic = topic_of(sentence, seeking.start()) if seeking else ""
    found = [Statement("topic", topic)] if topic else []
    for part in sentence.split("<zh_clause_break>"):
        clause = part.after("<zh_filler>")
        if clause.search("<zh_hypothetical>|<zh_past>") and not clause.search("<zh_route>"):
            continue
        asks, wishes = clause.search("<zh_question>"), clause.search("<zh_request>")
        claim = None if asks else _change(clause) or _rule(clause, sentence)
        if not (claim or asks or seeking or wishes):
            claim = _fact(clause)
        if claim:
            found.append(claim)
        elif not asks and clause.search("<zh_rules_out>") and find_amounts(clause):
            found.append(ruled_out(clause.typed, "排除"))
        elif seeking or (requesting and wishes) or (not asks and (requesting or setting.is_answer)):
            found += details(clause)
    corrects, adds = bool(sentence.search("<zh_corrects>")), bool(sentence.search("<zh_adds>"))
    return [replace(statement, corrects=corrects, adds=adds) for statement in found]


def _change(clause: Phrase) -> Statement | None:
    if match := clause.match("<zh_withdrawal>"):
        return Statement("withdrawal", clause.group(match, "value").typed)
    if match := clause.match("<zh_permission>"):
        return Statement("withdrawal", clause.group(match, "value").typed, kind="prohibition")
    if not (match := clause.match("<zh_change>")):
        return None
    changed = attribute(clause.group(match, "value"), match["subject"].strip("那就还是它"))
    return changed if changed.subject else replace(changed, form="amendment")


def _rule(clause: Phrase, sentence: Phrase) -> Statement | None:
    for kind in _RULE_KINDS:
        if match := clause.match(f"<zh_{kind}>"):
            value = clause.group(match, "value")
            # In "我妈有糖尿病，不能吃糖", the second clause is about her too.
            who = None if clause.match("我") else sentence.match("我的?(?P<who><person>)")
            subject = match["subject"].strip() or (who["who"] if who else _theme(value))
            return rule(value, subject, kind)
    return None


def _theme(value: Phrase) -> str:
    if match := value.search(r"过敏|回答|回复|[a-z][a-z\d_.]+"):
        return match[0]
    nouns = [value.text[a:b] for a, b in noun_phrases(value, find_amounts(value)) if a]
    return nouns[-1] if nouns else "要求"


def _fact(clause: Phrase) -> Statement | None:
    if clause.match("<zh_plan>"):
        return rule(clause, "计划", "fact", 0.6)
    if not (match := clause.match("<zh_attribute>")):
        return None
    value, subject = clause.group(match, "value"), match["subject"].replace("叫", "姓名")
    is_specific = find_amounts(value) or value.search(r"[a-z\d]")
    if is_specific or match["owner"] or pattern("<zh_naming>").search(subject):
        return attribute(value, subject)
    return None
