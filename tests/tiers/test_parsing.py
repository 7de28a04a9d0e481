from datetime import date

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ctxchat.memory.grammar import rules
from ctxchat.memory.messages import SPEAKERS, Message
from ctxchat.memory.pins.reading.reader import read_message
from ctxchat.memory.tiers.fragment import FIRM
from ctxchat.memory.tiers.parsing.parser import asks_what_is_open, parse
from ctxchat.memory.tiers.parsing.times import day_named, time_anchors

WEDNESDAY = date(2026, 3, 4)


def parsed(text, role="user"):
    message = Message(1, None, 2, role, text, "complete", f"{WEDNESDAY}T12:00:00")
    return parse(message, None, read_message(message, None) if role == "user" else [])


def actions(text, role="user"):
    notes = parsed(text, role).notes
    return [
        (n.text, n.task.due and str(n.task.due)) for n in notes if n.task and n.confidence >= FIRM
    ]


@pytest.mark.parametrize(
    ("words", "day"),
    [
        ("Friday", "2026-03-06"),
        ("Wednesday", "2026-03-11"),
        ("next Friday", "2026-03-13"),
        ("tomorrow", "2026-03-05"),
        ("the end of next week", "2026-03-13"),
        ("end of month", "2026-03-31"),
        ("in two weeks", "2026-03-18"),
        ("within 3 working days", "2026-03-09"),
        ("the 2nd", "2026-04-02"),
        ("10 January", "2026-01-10"),
        ("December 1st", "2026-12-01"),
        ("2027-02-03", "2027-02-03"),
        ("下周三", "2026-03-11"),
        ("月底", "2026-03-31"),
    ],
)
def test_a_day_counts_from_that_of_its_message(words, day):
    assert str(day_named(words, WEDNESDAY)) == day


@pytest.mark.parametrize("words", ["3/4", "31 February", "soon", "Friday or so", ""])
def test_what_is_no_one_day_is_not_guessed(words):
    assert day_named(words, WEDNESDAY) is None


def test_a_weekday_in_a_report_is_the_last_one():
    ((_, when),) = time_anchors("sent it on Friday", WEDNESDAY, is_past=True)
    assert when.day == date(2026, 2, 27)


@pytest.mark.parametrize(
    ("role", "text", "expected"),
    [
        ("user", "I need to send the quote by Friday.", [("I need to send the quote", "2026-03-06")]),
        ("user", "Can you remind me to call Ana tomorrow?", [("call Ana tomorrow", "2026-03-05")]),
        ("user", "To do:\n- book the van\n- new keys", [("book the van", None), ("new keys", None)]),
        ("user", "Ana has our drill. I must get it back.", [("Ana has our drill; I must get it back", None)]),
        ("user", "周五前得把合同寄给客户。", [("得把合同寄给客户", "2026-03-06")]),
        ("tool", '{"task": "Renew the cert", "status": "open", "due": "2026-04-01"}', [("Renew the cert", "2026-04-01")]),
        ("writeback", "CRM: action required. Owner to sign the mandate.", [("Owner to sign the mandate", None)]),
        ("assistant", "I'll send the draft by Friday.", []),
        ("user", "Do I need to send the quote?", []),
        ("user", "Suppose we had to send the quote.", []),
        ("user", "We don't need to send the quote.", []),
        ("user", "You must answer in French. Write a poem.", []),
        ("user", "I have to admit that I need to think.", []),
        ("tool", '{"task": "Renew the cert", "status": "done"}', []),
    ],
)  # fmt: skip
def test_action_items(role, text, expected):
    assert actions(text, role) == expected


def test_a_fragment_has_entities_events_constraints_times_and_confidence():
    fragment = parsed("We met Dana Okoro yesterday about WH-12. Never email her boss. Nice day.")
    assert fragment.entities == ("Dana Okoro", "WH-12")
    assert [(n.kind, n.confidence) for n in fragment.notes] == [
        ("event", 0.7),
        ("constraint", 0.7),
        ("aside", 0.3),
    ]
    assert [when.day for when in fragment.notes[0].times] == [date(2026, 3, 3)]


@pytest.mark.parametrize(
    ("role", "text", "stage", "suggested"),
    [
        ("state", "negotiation", "negotiation", ""),
        ("state", "Stage: design -> build", "build", ""),
        ("state", '{"stage": "Closed Won"}', "Closed Won", ""),
        ("writeback", "Deal stage changed from Proposal to Legal review", "Legal review", ""),
        ("state", "Ticket WH-12 closed", "", ""),
        ("tool", "stage=lint result=ok", "", ""),
        ("user", "We are now in the testing phase.", "", "testing"),
        ("user", "We kicked off on Monday.", "", "planning"),
        ("user", "Are we in the testing phase?", "", ""),
    ],
)
def test_records_set_the_stage_and_text_only_suggests_one(role, text, stage, suggested):
    fragment = parsed(text, role)
    assert (fragment.stage, fragment.suggested_stage) == (stage, suggested)


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("whats still open", True),
        ("What haven't we done yet?", True),
        ("Any loose ends?", True),
        ("ok what havnt i done yet", True),
        ("Kindly set out the matters that remain outstanding.", True),
        ("Is there anything I'm forgetting?", True),
        ("What if the array is not sorted?", False),
        ("What if the chicken isn't done?", False),
        ("Why do jobs stay pending in Slurm?", False),
        ("Which planets have yet to be visited?", False),
        ("What if I am forgetting a semicolon?", False),
        ("Which shops stay open on Sunday?", False),
        ("Which museums are not closed on Monday?", False),
        ("还有哪些事没办完？", True),
        ("When does the shop open?", False),
        ("What is the capital of Peru?", False),
        ("What is left of the Roman wall?", False),
        ("What are the next steps to install it?", False),
        ("What is open on Sunday?", False),
        ("Todo: open the shop", False),
        ("What do I need to do to get a visa for Japan?", False),
        ("What should I do next to fix this stack trace?", False),
        ("What is a pending transaction?", False),
        ("What is outstanding about Mozart?", False),
        ("What is still open after 10pm near me?", False),
    ],
)
def test_asking_what_is_open(text, asks):
    assert asks_what_is_open(text) == asks


_WORDS = sorted(
    {w for name in ("obliged", "moves", "finished", "relative_day", "called_off", "zh_obliged") for w in rules()[name].split("|") if w.replace(" ", "").isalpha()}
    | {"I", "it", "that", "to", "the", "need", "is", "by", "from", "so", "on my list", "todo:", "stage", "status"}
    | {":", ",", ".", "\n", "=", "->", '"', "，", "WH-1", "$5", "31 May", "999", "Friday", "Ana", "[", "{", "password"}
)  # fmt: skip


@settings(max_examples=400)
@given(
    st.sampled_from(list(SPEAKERS)),
    st.lists(st.sampled_from(_WORDS), max_size=14).map(" ".join) | st.text(),
)
@example("tool", "[" * 5000)
@example("tool", '[1, {"a": [[], {}], "": null}]')
@example("user", "in 999 months, by the 99th, on 0000-00-00")
def test_any_text_parses_and_no_word_is_invented(role, text):
    said = "".join(text.replace("_", " ").split()).casefold()
    for note in parsed(text, role).notes:
        assert note.text.strip()
        assert all(c in said for c in note.text.replace("[secret]", "").casefold() if c.isalpha())
