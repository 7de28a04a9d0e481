from ctxchat.memory.facts.changes import Candidate, end_probabilities
from ctxchat.memory.facts.effects import decide
from ctxchat.memory.facts.fact import Fact
from ctxchat.memory.facts.reader.labels import Relation
from ctxchat.memory.facts.reader.statement import Statement


def fact(turn, words, kind="fact"):
    return Fact((turn, 0), (turn, 0), "chat", None, Statement(kind, words, 0), turn=turn)


def candidate(words, ends=0.9, kind="fact"):
    return Candidate(fact(1, words, kind), Relation(1 - ends, replaces=ends), link=4)


def test_a_sure_correction_ends_a_short_fact():
    old = candidate("I prefer tea")
    assert decide(fact(2, "coffee"), [old]).ended == [old]


def test_a_change_to_one_of_two_figures_does_not_lose_the_other():
    old = candidate("The hall takes 80 guests for $900")
    effect = decide(fact(2, "It costs $950"), [old])
    assert (effect.ended, effect.doubted) == ([], [old.fact])


def test_a_fact_is_less_likely_to_end_if_another_fits_as_well():
    new, old = fact(2, "make that blue"), candidate("the door is red")
    (alone,) = end_probabilities(new, [old])
    rivalled, _ = end_probabilities(new, [old, candidate("the gate is red")])
    assert rivalled < alone / 1.5


def test_nothing_ends_against_the_pair_model():
    task = candidate("send the quote", ends=0.3, kind="todo")._replace(link=12)
    report = fact(2, "the quote is not out", "event")
    assert end_probabilities(report, [task])[0] > 0.6
    assert not decide(report, [task]).ended


def test_words_that_call_off_two_things_leave_neither_as_plainly_true():
    both = [candidate("We fly to Oslo", ends=0.95), candidate("We sleep in Oslo", ends=0.95)]
    effect = decide(fact(3, "Oslo is off", "drop"), both)
    assert {*effect.doubted, *(one.fact for one in effect.ended)} == {one.fact for one in both}


def test_a_long_fact_that_surely_changed_is_at_least_in_doubt():
    old = candidate("The hall takes 80 guests for $900, " + "and it has a fine view " * 8)
    assert decide(fact(2, "It costs $950"), [old]).doubted == [old.fact]


def test_a_further_detail_puts_nothing_in_doubt():
    old = candidate("I'm vegetarian", ends=0.01)._replace(link=8)
    assert not decide(fact(2, "I've been vegetarian for 10 years"), [old]).doubted
