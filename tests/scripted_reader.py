"""A reader that answers as it is told to, in the marks of the training data."""

from dialogues import parse_turn

from ctxchat.memory.facts.reader.labels import Relation
from ctxchat.memory.facts.reader.statement import Statement


class ScriptedReader:
    """The flag `may` makes a near miss, and `unsure` makes a message's links less likely."""

    def __init__(self):
        self.statements, self.relations, self.words, self.asked = {}, {}, {}, []

    def script(self, role, marked, unsure):
        turn = parse_turn(role, marked)
        self.statements[turn.text] = [self._statement(turn.text, mark) for mark in turn.marks]
        for mark, statement in zip(turn.marks, self.statements[turn.text], strict=True):
            self.words[mark.id] = statement.value
            for old, name in mark.links.items():
                chance = 0.28 if unsure else 0.95
                self.relations[self.words[old], statement.value] = Relation(
                    1 - chance, **{name: chance}
                )
        return turn.text

    def read(self, passage, check):
        return self.statements.get(passage.text, [])

    def relate(self, pairs, check):
        self.asked += pairs
        return [self.relations.get((pair.old_words, pair.new_words), Relation()) for pair in pairs]

    def _statement(self, text, mark):
        lasts = next((flag for flag in ("once", "until") if flag in mark.flags), "good")
        confidence = 0.35 if "may" in mark.flags else 0.9
        said = (mark.kind, text[mark.start : mark.end], mark.start, mark.subject, mark.topic)
        return Statement(*said, confidence, lasts, is_dated="dated" in mark.flags)
