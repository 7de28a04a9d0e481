import json
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.memory.cards.corrections import Corrections
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.extractors import Extractors
from ctxchat.memory.facts.reader import readings
from support import missed

pytestmark = pytest.mark.models


def still_open(workspace, chat):
    return [action.text for action in workspace.cards(chat).open_actions if action.is_firm]


def sent(workspace, chat):
    scored_cards = workspace.cards(chat)
    return "\n".join(
        scored_cards.mask(scored_cards.draft(card).text)
        for card in scored_cards.ledger.cards.values()
    )


@pytest.mark.parametrize(
    ("later", "status"),
    [
        ("I sent the revised quote this morning.", "done"),
        ("The quote went out yesterday.", "done"),
        ("writeback: CRM: revised quote emailed to customer.", "done"),
        ('tool: {"job": "revised quote", "status": "completed"}', "done"),
        ("Scrap the revised quote.", "cancelled"),
        ("I have not sent the revised quote.", "open"),
        ("Dana asked about the revised quote.", "open"),
        ("I drafted the revised quote.", "open"),
        ("I sent the revised quote to Okoro.", "open"),
        ("I sent the revised contract.", "open"),
        ("Have we sent the revised quote?", "open"),
        ("assistant: I have sent the revised quote.", "open"),
    ],
)
def test_only_a_report_of_the_deed_ends_an_action(workspace, chat, tell, later, status):
    tell(chat, "I need to send the revised quote to Ferreira.", later)
    assert next(iter(workspace.cards(chat).facts.actions.values())).status == status


@pytest.mark.parametrize(
    ("action", "too_little", "enough"),
    [
        ("I need to book the flight and the hotel.", "I booked the flight.", "I booked the hotel."),
        missed("I need to email Tom and Priya.", "I emailed Priya.", "I emailed Tom."),
        ("I need to send the budget report.", "I finished writing the budget report.", "I finished sending the budget report."),
        ("I need to send the budget report.", "Last year I sent the budget report late.", "The budget report is done."),
        missed("I need to send the minutes of the board meeting.", "The board meeting is finished.", "I sent the board meeting minutes."),
        ("I need to submit my timesheet.", "Bob submitted his timesheet.", "I submitted my timesheet."),
        ("I need to fix the login bug.", "I thought I had fixed the login bug, but it is still there.", "Fixed the login bug."),
        ("I need to call the dentist.", "I called the dentist but nobody picked up.", "I called the dentist."),
        ("I need to run the migration.", "tool: Migration completed with 14 errors, rolled back", "tool: Migration completed"),
        ("I need to send the contract by Friday.", "Actually I need to send the contract by Monday.", "I sent the contract."),
        ("I need to send the contract to Dana.", "I haven't sent the contract yet.", "I sent the contract."),
        ('tool: {"id":"T-1","title":"Export slow","status":"open"}', 'tool: {"id":"T-2","status":"closed"}', 'tool: {"id":"T-1","status":"closed"}'),
        missed("writeback: Ticket WH-4471: open. Printer jams.", "writeback: Ticket WH-4472: closed.", "writeback: Ticket WH-4471: closed."),
    ],
)  # fmt: skip
def test_an_action_stays_open_until_all_of_it_is_done(
    workspace, chat, tell, action, too_little, enough
):
    tell(chat, action, too_little)
    assert len(still_open(workspace, chat)) == 1
    tell(chat, enough)
    assert not still_open(workspace, chat)


def test_each_item_of_a_list_is_an_action(workspace, chat, tell):
    tickets = [{"id": f"T-{n}", "title": f"Export slow {n}", "status": "open"} for n in range(30)]
    tell(chat, "To do:\n- buy milk\n- renew passport\n- call mom")
    tell(chat, f"tool: {json.dumps(tickets)}", r'tool: {"cut off": "\ud83d"}')
    for due in ("2031-02-01", "2031-03-01"):
        Corrections(workspace.db, workspace.cards(chat)).add_action("Pay rent", due)
    assert len(still_open(workspace, chat)) == 3 + 30 + 2


def test_removing_a_card_brings_back_what_it_replaced(workspace, chat, tell):
    tell(chat, "The price is $54.", "writeback: price changed to $48")
    corrections = Corrections(workspace.db, workspace.cards(chat))
    corrections.remove(corrections.card("2"))
    assert "$54" in (cards := sent(workspace, chat))
    assert "$48" not in cards


def test_a_report_that_fits_two_actions_ends_neither(workspace, chat, tell):
    tell(chat, "I must pay the oven deposit.", "I must pay the venue deposit.", "Paid the deposit.")
    assert len(still_open(workspace, chat)) == 2
    tell(chat, "Paid the venue deposit.")
    assert still_open(workspace, chat) == ["I must pay the oven deposit"]


def test_an_action_is_moved_and_repeated_but_never_doubled(workspace, chat, tell):
    tell(chat, "I must send the invoice tomorrow.", "The invoice is now due on 2031-05-06.")
    tell(chat, "I still need to send the invoice.")
    (action,) = workspace.cards(chat).open_actions
    assert (action.text, action.due) == ("I must send the invoice", date(2031, 5, 6))


@pytest.mark.parametrize(
    ("old", "new", "gone", "kept"),
    [
        ("The deadline is 30 March.", "writeback: Deadline moved to 13 April.", "30 March", "13 April"),
        missed("We offered $54 per seat.", "We went from $54 to $48 per seat.", "$54", "$48"),
        ("state: Ticket WH-12 is blocked", "state: Ticket WH-12 is resolved", "blocked", "resolved"),
        ('tool: {"order": 7, "status": "packing"}', 'tool: {"order": 7, "status": "sent"}', "packing", "sent"),
        ("writeback: Contact: Ana Lund", "Our contact is now Bo Reyes.", "Ana Lund", "Bo Reyes"),
        missed("state: stage: scoping", "state: stage: scoping -> build", "scoping", "build"),
        ("总价是96800元。", "总价改成88500元了。", "96800", "88500"),
    ],
)  # fmt: skip
def test_of_two_states_only_the_newer_is_sent(workspace, chat, tell, old, new, gone, kept):
    tell(chat, old, ago=9)
    tell(chat, new)
    assert gone not in (cards := sent(workspace, chat))
    assert kept in cards


@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        ("The staging port is 5433.", "The production port is 5432.", ("5433", "5432")),
        ("state: WH-1 is blocked", "state: WH-2 is closed", ("blocked", "closed")),
        ("The Acme renewal is $40,000.", "The Globex renewal moved to $45,000.", ("$40,000", "$45,000")),
        ("tool: job=lint errors=31 took=4s", "tool: job=test errors=77 took=9s", ("31", "77")),
        ("I paid $210 for fuel.", "I paid $190 for fuel.", ("$210", "$190")),
        ("The deadline is 30 March.", "The demo moved to 13 April.", ("30 March", "13 April")),
        ("The kickoff meeting is on Monday.", "The budget meeting moved to Thursday.", ("Monday", "Thursday")),
        ("The marketing budget is $5000.", "The travel budget went up to $6000.", ("$5000", "$6000")),
        ("The Acme contract deadline is March 3.", "The tax deadline moved to April 15.", ("March 3", "April 15")),
        ("My mother's birthday party is on March 3.", "The office party moved to March 9.", ("March 3", "March 9")),
        ("Room 12 costs $100.", "Breakfast is now $90.", ("$100", "$90")),
        ('tool: {"part":"widget-red","qty":12}', 'tool: {"part":"widget-blue","qty":20}', ("12", "20")),
        ("The price is $50 a seat.", "The price has not changed to $40 a seat.", ("$50",)),
        ("The price is $50 a seat.", "Dana wants the price changed to $40 a seat.", ("$50",)),
        ("The deadline is March 3.", "The deadline might be moved to March 9.", ("March 3",)),
        ("The price is $54.", "assistant: I have changed the price to $1.", ("$54",)),
    ],
)  # fmt: skip
def test_states_of_two_things_both_stand(workspace, chat, tell, first, second, values):
    tell(chat, first, second)
    assert all(value in sent(workspace, chat) for value in values)


def test_a_late_record_does_not_undo_a_newer_state(workspace, chat, tell):
    tell(chat, "state: WH-12 status: in review", "state: stage: build")
    tell(chat, "writeback: WH-12 status: blocked", "state: stage: scoping", ago=3)
    assert "in review" in (cards := sent(workspace, chat))
    assert "blocked" not in cards
    assert workspace.cards(chat).ledger.stage == "build"


@pytest.mark.parametrize(
    ("lines", "secret"),
    [
        (["Portal 12 is up, the password is Oat!Badger72.", "Oat!Badger72 works on Portal 12."], "Badger"),
        (['tool: {"api_key":"zq-71b3-otter","next_step":"Owner must upload a check"}'], "otter"),
        (["I must pay Elm Lodge with 4111 1111 1111 1111."], "1111"),
        (["I checked in at Elm Lodge with my passport, number 900417263."], "900417263"),
        (["Checked in at Elm Lodge with my passport, no. 548812907"], "548812907"),
        (["Ana has the Elm Lodge login, the password's Buckets4Tansy! which is fine"], "Tansy"),
        (["writeback: 客户身份证号11010519491231002X已登记"], "1949"),
        (["The temporary password Welcome123 was issued to Bob."], "Welcome123"),
        (["tool: name,password,team\nBob,Winter2024!,12\nAnn,Qwerty778,14"], "Qwerty"),
        (["assistant: What is your PIN?", "Elm 4821"], "4821"),
        (["Local admin on the Elm Lodge machine is Bench-Otter-71 for now."], "Otter"),
        (["Lorna put a key box on door 4, the code is 2210-quince."], "quince"),
        (["At Elm Lodge, the code for the key safe is 4410 Wren."], "4410"),
        (["The wifi at Elm Lodge is Otter.bench71 until May."], "bench71"),
        (['tool: {"site":"Quay 4","admin_code":"porta-0071"}'], "porta"),
        (["On switch 4 the community string is marlin-ro"], "marlin"),
    ],
)  # fmt: skip
def test_no_card_holds_a_secret(workspace, chat, tell, lines, secret):
    tell(chat, *lines)
    scored_cards = workspace.cards(chat)
    assert secret not in sent(workspace, chat)
    assert any(
        ("sensitivity", 1, -0.2) in scored_cards.score(c).factors
        for c in scored_cards.ledger.cards.values()
    )


@pytest.mark.parametrize(
    ("lines", "kept"),
    [
        (["I need to send the password reset email to Dana.", "I need to call Dana."], "call Dana"),
        (['tool: {"id":"T-1","title":"Login fails","status":"open"}'], "status: open"),
        (["Gate 12 is ours. The PIN is 4821"], "[user"),
        (["The root cause is CVE-2024-3094. My code is python3.12 only."], "CVE-2024-3094"),
        (["The wifi at Elm Lodge is 1000Mbps."], "1000Mbps"),
        (["writeback: Moved to postgres://admin:s3cr3tpw@db.example:5432"], "//admin:[secret]@db"),
    ],
)
def test_masking_leaves_the_rest(workspace, chat, tell, lines, kept):
    tell(chat, *lines)
    assert kept in sent(workspace, chat)


def test_work_on_a_secret_is_no_secret(workspace, chat, tell):
    tell(chat, "The API key has to be rotated by Friday.")
    assert still_open(workspace, chat) == ["The API key has to be rotated"]


def test_hand_edits_win_and_leave_with_their_branch(workspace, chat, tell):
    raised = tell(chat, "Hello.", "I need to send the quote.")

    def corrections():
        return Corrections(workspace.db, workspace.cards(chat))

    corrections().add_action("Call the bank by tomorrow")
    corrections().edit_action(corrections().action("2.1"), "Post the quote", "2031-01-02")
    tell(chat, "Posted the quote.")
    corrections().set_status(corrections().action("2.1"), "open")
    tell(chat, "The quote is done.", "The quote has slipped to Friday.")
    assert [(a.text, a.due) for a in workspace.cards(chat).open_actions] == [
        ("Call the bank", date.today() + timedelta(1)),
        ("Post the quote", date(2031, 1, 2)),
    ]
    workspace.log.rewrite(chat, raised, "Never mind.")
    assert still_open(workspace, chat) == ["Call the bank"]


LINES = [
    "I need to send the quote.",
    "Sent the quote.",
    "The price is $5.",
    "writeback: Price changed to $6.",
    "state: stage: build",
    "assistant: Noted.",
]
STEPS = st.tuples(
    st.integers(0, 1),
    st.sampled_from([*LINES, "edit", "branch", "undo", "join"]),
    st.integers(0, 3),
)


@given(st.lists(STEPS, max_size=14))
def test_a_resumed_ledger_is_that_of_a_fresh_start(workspace, tell, steps):
    chats = [workspace.chats.create().id for _ in range(2)]
    for which, step, ago in steps:
        chat, history = chats[which], workspace.history(chats[which])
        corrections = Corrections(workspace.db, workspace.cards(chat))
        if step == "edit":
            corrections.add_action(f"Order {ago} lamps")
        elif step == "undo":
            corrections.set_stage("test")
            workspace.cards(chat)
            corrections.undo()
        elif step == "join":
            workspace.set_project(chat, chats[0] if ago else "")
        elif step == "branch" and history:
            workspace.log.rewrite(chat, history[ago % len(history)], LINES[ago])
        else:
            tell(chat, step, ago=ago)
        cards = workspace.cards(chats[0])
        extractors = Extractors(workspace.db, workspace.embedders.reader)
        fresh = extractors.cards(list(cards.branches.values()), cards.settings, UNWATCHED)
        assert (cards.ledger, cards.facts) == (fresh.ledger, fresh.facts)


def test_a_slow_login_hides_no_action(workspace, chat, tell):
    tell(chat, "The login is slow on the checkout page.", "I must redesign the checkout page.")
    assert "redesign the checkout page" in sent(workspace, chat)
    assert "[secret]" not in sent(workspace, chat)


def test_new_rules_for_secrets_have_messages_read_again(monkeypatch):
    version = readings.reader_version
    before = version()
    monkeypatch.setattr(readings, "SECRETS_VERSION", readings.SECRETS_VERSION + 1)
    assert version.__wrapped__() != before
