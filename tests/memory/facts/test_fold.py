"""What the fold makes of the models' answers. Here they are scripted, in the training marks."""

from datetime import date, timedelta

import pytest

from ctxchat.memory.cards.corrections import Corrections
from ctxchat.memory.facts.pins.dictionary import Pins
from ctxchat.memory.facts.pins.settling import settle
from ctxchat.memory.facts.reader.labels import Relation
from ctxchat.memory.facts.reader.statement import Statement
from ctxchat.memory.store.checkpoints import drop_checkpoints
from ctxchat.memory.strategies import STRATEGIES
from support import WITH_PINS, add, blocks, chatter, pins_of, prompt_for

pytestmark = pytest.mark.usefixtures("reader")

BUDGET = "{{Our budget is $3,000|a limit budget|budget}}."
RAISED = "Her dad is helping, so {{we have $4,200 now|b limit budget >a}}."
FILLER = [*chatter(14)]


@pytest.fixture
def tell(reader, workspace, chat):
    def tell(*lines, role="user", reply="Noted.", ago=0, unsure=False):
        at = f"{date.today() - timedelta(ago)}T12:00:00"
        for line in lines:
            parent = next(reversed(workspace.history(chat)), None)
            said = workspace.log.append(
                chat, parent, role, reader.script(role, line, unsure), created_at=at
            )
            if role == "user":
                workspace.log.append(chat, said, "assistant", reply, created_at=at)

    return tell


def entries(workspace, chat):
    return [pin.entry for pin in workspace.dictionary(chat).pins]


def sent_later(assistant, chat, strategy, asked):
    """The prompt, once the chat's start is out of view."""
    settings = {"strategy": strategy, "compact_after_messages": 8, "keep_recent": 2}
    assistant.workspace.change_settings(chat, settings)
    add(assistant.workspace, chat, *FILLER)
    return prompt_for(assistant, chat, asked).text


@pytest.mark.parametrize("name", ["west hall fee", "east hall deposit", "west annex deposit"])
def test_two_names_of_one_pattern_stay_two_pins_whatever_the_model_says(
    workspace, chat, tell, name
):
    tell("{{The west hall deposit is $500|a fact price|west hall deposit}}.")
    tell(f"{{{{The {name} is $900|b fact price >a|{name}}}}}.")
    assert entries(workspace, chat) == ["west hall deposit: $500", f"{name}: $900"]


def test_forget_cuts_the_words_though_the_reader_saw_only_a_withdrawal(assistant, chat, tell):
    tell("{{The supplier is Hodgson Mill|a fact name|supplier}}.")
    tell("Please {{forget the supplier|b drop -a}}.")
    assert "Hodgson" not in sent_later(assistant, chat, "pinned", "Who is the supplier?")


def test_undo_names_the_other_chat_that_it_changed(workspace, chat, reader):
    other = workspace.chats.create("Kitchen").id
    for member in (chat, other):
        workspace.set_project(member, "House")
    workspace.pins.edits.set(other, "floor", "oak", None)
    assert workspace.pins.edits.undo(chat) == 'floor in "Kitchen"'


def test_a_replacement_keeps_the_key_and_the_history(workspace, chat, tell):
    tell(BUDGET, RAISED)
    assert entries(workspace, chat) == ["budget: we have $4,200 now"]
    history = workspace.dictionary(chat).history_of("budget")
    assert [event.pin.value for event in history] == ["we have $4,200 now", "$3,000"]


@pytest.mark.parametrize(
    ("old", "new", "reads"),
    [("500 rows", "200", "200 rows"), ("18k", "17", "17k"), ("18k", "17000", "17000")],
)
def test_a_bare_figure_keeps_its_unit(workspace, chat, tell, old, new, reads):
    tell(f"{{{{The limit is {old}|a limit|limit}}}}.", f"Make that {{{{{new}|b limit >a}}}}.")
    assert entries(workspace, chat) == [f"limit: {reads}"]


def test_two_facts_on_one_subject_get_keys_that_are_both_true(workspace, chat, tell):
    tell(
        "I need {{a quiet hotel|a want|hotel}} {{for 3 nights|b want duration|hotel}}, "
        "{{with a lift|c want|hotel}}"
    )
    assert list(pins_of(workspace, chat)) == ["hotel", "hotel duration", "hotel (2)"]


@pytest.mark.parametrize("strategy", WITH_PINS)
def test_every_strategy_agrees_after_a_write_back(assistant, workspace, chat, tell, strategy):
    tell(BUDGET)
    tell("CRM: {{budget raised to $5,100|b fact budget >a|budget}}", role="writeback")
    assert entries(workspace, chat) == ["budget: budget raised to $5,100"]
    text = sent_later(assistant, chat, strategy, "What is our budget?")
    assert "$5,100" in text
    assert text.count("$3,000") == text.count("$3,000 [outdated, now budget raised to $5,100]")


def test_a_mark_stands_beside_its_value_in_a_summary(assistant, chat, tell):
    tell(f"We sail from Oban with Morag on 4 June. {BUDGET} The boat is called Selkie.")
    add(
        assistant.workspace,
        chat,
        "Is that enough?",
        "A budget of $3,000 covers the boat for a week.",
    )
    add(assistant.workspace, chat, *chatter(4))
    tell(RAISED)
    assistant.workspace.change_settings(chat, {"strategy": "pinned", "compact_after_messages": 8})
    summary, *_ = blocks(prompt_for(assistant, chat), "summary")
    assert "$3,000 [outdated, now we have $4,200 now]" in summary["text"]
    assert summary["text"].count("[outdated") == 1


@pytest.mark.parametrize("strategy", sorted(set(STRATEGIES) - {"window", "full"}))
def test_what_was_forgotten_is_in_no_summary_card_or_recall(assistant, chat, tell, strategy):
    tell("{{My salary is $71,000|a fact|salary}}.", reply="A salary of $71,000 is good.")
    tell("{{My salary rose to $74,500|b fact >a|salary}}.")
    tell("{{Forget my salary|c forget -b}}.", reply="I will forget the $74,500 salary.")
    text = sent_later(assistant, chat, strategy, "What is my salary?")
    assert not any(figure in text for figure in ("71,000", "74,500"))


@pytest.mark.parametrize(("is_yes", "left"), [(True, 1), (False, 2)])
def test_in_doubt_both_stay_in_order_until_one_key_settles_it(workspace, chat, tell, is_yes, left):
    tell(BUDGET)
    tell(RAISED, unsure=True)
    dictionary = workspace.dictionary(chat)
    old, new = dictionary.pins
    assert (dictionary.doubts, dictionary.by_priority) == ({"budget": new}, [new, old])
    settle(workspace.pins.edits, chat, dictionary, old, is_yes)
    settled = workspace.dictionary(chat)
    assert [pin.value for pin in settled.pins] == ["$3,000", "we have $4,200 now"][-left:]
    assert not settled.doubts
    assert bool(workspace.cards(chat).facts.endings) == is_yes


def test_a_doubted_withdrawal_is_sent_after_the_pin(assistant, chat, tell):
    tell("{{The flat must have a balcony|a must|flat}}.")
    tell("{{We can live without one|b drop -a}}.", unsure=True)
    pins = sent_later(assistant, chat, "pinned", "Go on.").partition("Summary")[0]
    assert pins.index("must have a balcony") < pins.index("We can live without one")


@pytest.mark.parametrize("is_yes", [True, False])
def test_a_near_miss_is_sent_only_once_it_is_accepted(assistant, workspace, chat, tell, is_yes):
    tell("{{I rather like teal|a want may}}")
    workspace.change_settings(chat, {"strategy": "pinned"})
    dictionary = workspace.dictionary(chat)
    assert not blocks(prompt_for(assistant, chat), "pins")
    settle(workspace.pins.edits, chat, dictionary, *dictionary.near_misses, is_yes)
    assert not workspace.dictionary(chat).near_misses
    assert bool(blocks(prompt_for(assistant, chat), "pins")) == is_yes


def test_a_thing_holds_for_one_reply_until_a_day_or_for_good(workspace, chat, tell):
    tell("{{Just for today keep it short|a must until}}", "{{Always use metres|b must}}", ago=2)
    tell("{{Use feet this once|c must once >b}}", "{{Until tomorrow use feet|d must until >b}}")
    until = date.today() + timedelta(1)
    assert [pin.full_value for pin in workspace.dictionary(chat).pins] == [
        "Always use metres",
        f"Until tomorrow use feet (until {until.day} {until:%B %Y})",
    ]


@pytest.mark.parametrize(
    ("said", "note", "days"), [("is tomorrow", "", -39), ("ist morgen", "said on ", -40)]
)
def test_a_relative_day_is_sent_with_its_date(workspace, chat, tell, said, note, days):
    tell(f"{{{{Check-up {said}|a fact date dated}}}}", ago=40)
    day = date.today() + timedelta(days)
    assert entries(workspace, chat) == [f"date: Check-up {said} ({note}{day.day} {day:%B %Y})"]


def test_a_task_is_one_pin_and_one_action_which_move_and_end_together(workspace, chat, tell):
    tell("{{I must send the invoice by 2031-05-01|a todo|invoice}}.")
    tell("{{It has slipped to 2031-05-06|b fact >a}}.", "{{Still not sent it|c todo =a}}.")
    (action,) = workspace.cards(chat).open_actions
    assert (action.text, action.due) == ("I must send the invoice", date(2031, 5, 6))
    assert "now due 6 May 2031" in entries(workspace, chat)[0]
    tell("{{It went out this morning|d event !a}}.")
    assert not workspace.cards(chat).open_actions
    assert not entries(workspace, chat)


def test_ending_an_action_by_hand_takes_its_pin(workspace, chat, tell):
    tell("{{I must call the bank|a todo}}.")
    corrections = Corrections(workspace.db, workspace.cards(chat))
    corrections.set_status(corrections.action("1.1"), "done")
    assert not entries(workspace, chat)
    corrections.undo()
    assert entries(workspace, chat) == ["to do: I must call the bank"]


def test_reopening_an_action_gives_it_back_its_pin(workspace, chat, tell):
    tell("{{I must call the bank|a todo}}.", "{{That is now on 2031-05-06|d fact >a}}.")
    tell("{{Called them|b event !a}}.")
    assert not entries(workspace, chat)
    corrections = Corrections(workspace.db, workspace.cards(chat))
    corrections.set_status(corrections.action("1.1"), "open")
    tell("{{That is sorted|c event !a}}.")
    assert entries(workspace, chat) == ["to do: I must call the bank (now due 6 May 2031)"]


@pytest.mark.parametrize(
    ("old", "is_kept"),
    [("{{I like walnuts|a want}}", False), ("{{Walnuts make me ill|a fact health}}", True)],
)
def test_a_fact_about_health_ends_only_if_that_is_very_likely(
    workspace, chat, tell, reader, old, is_kept
):
    tell(old, "{{Drop the walnuts|b drop -a}}")
    reader.relations = dict.fromkeys(reader.relations, Relation(0.45, withdraws=0.55))
    assert bool(workspace.dictionary(chat).doubts) == bool(entries(workspace, chat)) == is_kept


def test_a_near_miss_that_may_replace_a_pin_is_sent_after_it(workspace, chat, tell):
    tell(BUDGET, "{{Call it 4,200|b limit may >a}}", unsure=True)
    dictionary = workspace.dictionary(chat)
    assert [pin.value for pin in dictionary.with_doubting_pins(dictionary.pins)] == [
        "$3,000",
        "Call it 4,200",
    ]


def test_saying_a_value_again_turns_a_doubt_round(workspace, chat, tell):
    tell(BUDGET)
    tell(RAISED, unsure=True)
    tell("{{We stay at $3,000|c limit budget =a}}.")
    dictionary = workspace.dictionary(chat)
    assert dictionary.with_doubting_pins(dictionary.pins)[-1].value == "$3,000"


def test_an_event_can_be_forgotten(assistant, chat, tell):
    tell("{{I was fired from Norvik|a event}}.", "{{Forget that I was fired|b forget}}.")
    assert "Norvik" not in sent_later(assistant, chat, "auto", "Where was I fired from?")


def folded_afresh(workspace, chat):
    drop_checkpoints(workspace.db, chat)
    return Pins(workspace.db, workspace.embedders.reader).dictionary(chat, workspace.history(chat))


def test_an_edit_stays_with_its_fact_when_the_keys_shift(workspace, chat, tell, reader):
    tell("I dislike fuss.", "{{No glitter|a ban}}.", "{{No balloons|b ban}}.")
    workspace.pins.edits.remove(chat, pins_of(workspace, chat)["rule"])
    # A later reader finds one more statement, which then takes the deleted pin's key.
    reader.script("user", "{{I dislike fuss|c ban}}.", unsure=False)
    with workspace.db.write() as db:
        db.execute("DELETE FROM derived")
    pins = folded_afresh(workspace, chat).pins
    assert [pin.value for pin in pins] == ["I dislike fuss", "No balloons"]


def test_a_statement_is_set_against_a_few_facts_and_only_once(workspace, chat, tell, reader):
    tell(*(f"{{{{Locker {n} holds kit {n}|f{n} fact}}}}" for n in range(60)))
    assert len(entries(workspace, chat)) == 60
    assert 60 <= len(reader.asked) <= 60 * 9
    reader.asked.clear()
    assert len(folded_afresh(workspace, chat).pins) == 60
    assert not reader.asked


def test_without_the_reader_remember_and_forget_still_work(workspace, chat, monkeypatch):
    monkeypatch.setattr(workspace.extractors.pins.fact_fold.readings, "_readers", lambda: None)
    add(workspace, chat, "Our budget is $5. Remember that the spare key is in the shed.", "OK.")
    add(workspace, chat, "Remember when we met? Please remember: Ola eats no fish.", "OK.")
    dictionary = workspace.dictionary(chat)
    assert not dictionary.has_reader
    assert [pin.value for pin in dictionary.pins] == [
        "the spare key is in the shed",
        "Ola eats no fish",
    ]
    add(workspace, chat, "Forget the spare key.")
    assert [pin.value for pin in workspace.dictionary(chat).pins] == ["Ola eats no fish"]


def test_forgetting_reaches_what_was_withdrawn_and_what_was_said_twice(assistant, chat, tell):
    tell("{{My salary is $71,000|a fact|salary}}. Yes, $71,000 of salary.")
    tell("{{That job is over|b drop -a}}.", "{{Forget my salary|c forget}}.")
    for strategy in ("pinned", "tiered"):
        assert "71,000" not in sent_later(assistant, chat, strategy, "What is my salary?")


def test_keeping_a_locked_pin_outdates_what_contradicted_it(assistant, workspace, chat, tell):
    tell(BUDGET)
    workspace.pins.edits.lock(chat, pins_of(workspace, chat)["budget"])
    tell(RAISED)
    dictionary = workspace.dictionary(chat)
    settle(workspace.pins.edits, chat, dictionary, *dictionary.pins, False)
    view = assistant.view(chat)
    marked = view.marks.apply(view.history[2:3], view.history[2].text)
    assert marked.endswith("$4,200 now [outdated, now $3,000].")


def test_a_rule_that_ran_out_can_be_stated_for_good(workspace, chat, tell):
    tell("{{Keep it short|a must until}} just for today", ago=5)
    tell("From now on, {{Keep it short|b must =a}}")
    assert [pin.full_value for pin in workspace.dictionary(chat).pins] == ["Keep it short"]


def test_a_secret_that_was_just_given_is_not_pinned_where_it_stands_bare(workspace, chat, reader):
    reader.read = lambda passage, _: [Statement("fact", passage.text, 0)]
    add(workspace, chat, "Hi", "What is your password?", "hollyhock77", "OK.", "hollyhock77 is old")
    assert entries(workspace, chat) == ["note: Hi"]


def test_a_statement_can_end_several_facts(workspace, chat, tell):
    tell("{{We fly to Oslo|a fact place}}.", "{{We sleep in Oslo|b fact place}}.")
    tell("{{Oslo is off|c drop -a -b}}.")
    assert entries(workspace, chat) == []


@pytest.mark.parametrize(
    ("old", "new", "entry"),
    [
        ("{{I prefer tea|a fact|tea}}", "{{coffee|b want >a}}", "preference: coffee"),
        ("{{a quiet hotel|a want|hotel}}", "{{a lively one|b want >a}}", "hotel: a lively one"),
    ],
)
def test_a_key_is_kept_unless_it_was_the_old_choice(workspace, chat, tell, old, new, entry):
    tell(old, new)
    assert entries(workspace, chat) == [entry]


@pytest.mark.parametrize(
    ("new", "sent"),
    [
        ("we can go to 15", "we can go to 15k"),
        ("we can only spend 500", "we can only spend 500"),
        ("make that 15", "got about 15k to spend"),
        ("make that 500", "got about 500 to spend"),
    ],
)
def test_a_figure_after_thousands_is_in_thousands_if_it_is_near(workspace, chat, tell, new, sent):
    tell("{{got about 12k to spend|a limit budget}}", "{{" + new + "|b limit budget >a}}")
    assert entries(workspace, chat) == [f"budget: {sent}"]


def test_settling_a_doubt_pins_the_near_miss_that_raised_it(workspace, chat, tell):
    tell(BUDGET, "{{Call it 4,200|b limit may >a}}", unsure=True)
    dictionary = workspace.dictionary(chat)
    settle(workspace.pins.edits, chat, dictionary, dictionary.pins[0], is_yes=True)
    assert [pin.value for pin in workspace.dictionary(chat).pins] == ["Call it 4,200"]
    workspace.pins.edits.undo(chat)
    assert entries(workspace, chat) == ["budget: $3,000"]


def test_a_fact_about_health_comes_before_a_limit(workspace, chat, tell):
    tell("{{Peanuts make me ill|a fact health}}", "{{We can spend $90|b limit budget}}")
    assert [pin.key for pin in workspace.dictionary(chat).by_priority] == ["health", "budget"]
