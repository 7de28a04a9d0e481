from datetime import date

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ctxchat.memory.cards.asking import asks_what_is_open
from ctxchat.memory.core.messages import RECORDS, SPEAKERS
from ctxchat.memory.language.records import record_text
from ctxchat.memory.language.secrets.find import masked

pytestmark = pytest.mark.models

WEDNESDAY = date(2026, 3, 4)


@pytest.fixture
def deck_of(workspace):
    def deck_of(text, role="user"):
        chat = workspace.chats.create().id
        workspace.log.append(chat, None, role, text, created_at=f"{WEDNESDAY}T12:00:00")
        return workspace.cards(chat)

    return deck_of


def fragment_in(scored_cards):
    (card,) = scored_cards.ledger.cards.values()
    return card.parts[0].fragment


@pytest.mark.parametrize(
    ("role", "text", "expected"),
    [
        ("user", "I need to send the quote by Friday.", [("I need to send the quote", "2026-03-06")]),
        ("user", "Can you remind me to call Ana tomorrow?", [("call Ana tomorrow", "2026-03-05")]),
        ("user", "To do:\n- book the van\n- new keys", [("book the van", None), ("new keys", None)]),
        ("user", "Ana has our drill. I must get it back.", [("I must get it back", None)]),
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
def test_action_items(deck_of, role, text, expected):
    firm = [action for action in deck_of(text, role).open_actions if action.is_firm]
    assert len(firm) == len(expected)
    for action, (words, due) in zip(firm, expected, strict=True):
        assert words in action.text
        assert (action.due and str(action.due)) == due


def test_a_fragment_has_entities_events_constraints_times_and_confidence(deck_of):
    said = "We met Dana Okoro yesterday about WH-12. Never email her boss. Nice day."
    fragment = fragment_in(deck_of(said))
    assert set(fragment.entities) == {"Dana Okoro", "WH-12"}
    event, constraint, aside = fragment.notes
    assert event.kind in ("event", "fact")
    assert (constraint.kind, aside.kind) == ("constraint", "aside")
    assert 1 >= constraint.confidence > aside.confidence > 0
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
        ("user", "Are we in the testing phase?", "", ""),
    ],
)
def test_records_set_the_stage_and_text_only_suggests_one(deck_of, role, text, stage, suggested):
    fragment = fragment_in(deck_of(text, role))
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


PARTS = [
    *("I need to", "send it", "todo:", "stage", "status", "by Friday", "moved to", "31 May", "Ana"),
    *(":", ",", ".", "\n", "=", "->", '"', "，", "WH-1", "$5", "[", "{", "password", "周五前得寄"),
]


@given(
    role=st.sampled_from(list(SPEAKERS)),
    text=st.lists(st.sampled_from(PARTS), max_size=14).map(" ".join) | st.text(),
)
@example(role="tool", text="[" * 5000)
@example(role="tool", text='[1, {"a": [[], {}], "": null}]')
@example(role="user", text="in 999 months, by the 99th, on 0000-00-00")
def test_every_note_is_a_span_of_its_message_after_its_subject(deck_of, role, text):
    said = record_text(text) if role in RECORDS else masked(text)
    for note in fragment_in(deck_of(text, role)).notes:
        assert note.text.strip()
        assert all(part in said for part in note.text.split(": "))
