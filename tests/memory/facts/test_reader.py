"""What the real reader pins. Its wording is learned, so these check what a pin must hold."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import add, missed, pins_of

pytestmark = pytest.mark.models


@pytest.fixture
def pinned(workspace):
    def pinned(*turns):
        """A turn that starts with "bot: " is the assistant's."""
        chat, parent = workspace.chats.create().id, None
        for turn in turns:
            role = "assistant" if turn.startswith("bot: ") else "user"
            parent = workspace.log.append(chat, parent, role, turn.removeprefix("bot: "))
        return list(pins_of(workspace, chat).values())

    return pinned


def lines(pins):
    return [pin.line.removeprefix("- ") for pin in pins]


def sent(pins):
    return "\n".join(lines(pins))


@pytest.mark.parametrize(
    ("said", "needed"),
    [
        ("The notice period is 30 days.", ["notice period", "30 days"]),
        ("Liability is capped at £50,000.", ["iability", "capped at £50,000"]),
        ("The tenant may not sublet the flat.", ["tenant", "not sublet"]),
        ("Class names should be PascalCase.", ["lass names", "PascalCase"]),
        ("I can't take ibuprofen because of my kidneys.", ["can't take ibuprofen"]),
        ("My son is allergic to eggs, milk and soy.", ["son", "allergic to eggs, milk and soy"]),
        ("I prefer aisle seats.", ["aisle seats"]),
        ("btw i live in Leeds", ["Leeds"]),
        ("Deadline: 14 May", ["eadline", "14 May"]),
        ("The minimum temperature is -5 degrees.", ["minimum temperature", "-5 degrees"]),
        ("from now on no emojis pls", ["no emojis"]),
        ("所有接口必须返回JSON。", ["接口", "必须返回JSON"]),
        ("我女儿对牛奶过敏。", ["女儿", "对牛奶过敏"]),
        ("违约金为10万元。", ["违约金", "10万元"]),
        ("Mi hija es celíaca, por cierto.", ["hija", "celíaca"]),
        ("Antworte bitte immer auf Deutsch.", ["auf Deutsch"]),
    ],
)
def test_a_statement_keeps_its_negation_its_units_and_whose_it_is(pinned, said, needed):
    pins = pinned(said)
    assert all(words in sent(pins) for words in needed)
    assert {(pin.quote, pin.message) for pin in pins} == {(said, 1)}


def test_a_request_is_broken_into_its_details(pinned):
    pins = pinned("I need a van from Leeds to York on Friday.", "bot: What time?", "After 9:30.")
    assert len(pins) > 1
    assert all(detail in sent(pins) for detail in ("van", "Leeds", "York", "Friday", "9:30"))


@pytest.mark.parametrize(
    "turns",
    [
        ["Morning! How are you today?", "Ha, lovely, thanks."],
        ["I had a rough day, my boss was so annoying."],
        ["It must be hard being an AI."],
        ["What is the limit of 1/x as x goes to 0?", "Python 3.12 is faster than 3.11, right?"],
        ["Write a function that never returns more than 10 rows."],
        ["If the deadline were 3 March, could we make it?", "Imagine my rent is 900 euros."],
        ["Any tips?", "bot: Your budget is probably $900, and you must be vegan.", "Thanks."],
        ["What did I say?", "bot: You said: never use tabs. The limit is 500.", "Right."],
        ["Here is the letter:\nThe rent is 900 euros and you must pay by Friday."],
        ['She wrote "the budget is $5 and we must leave".', "> The limit is 3 days."],
        ["2026-01-02 10:00 ERROR the timeout is 30 seconds"],
        ["假如预算是一万元呢？", "帮我写一首关于春天的诗。", "今天天气真好。"],
    ],
    ids=lambda turns: turns[0][:20],
)
def test_what_is_not_stated_gives_no_pin(pinned, turns):
    assert pinned(*turns) == []


@pytest.mark.parametrize(
    ("turns", "gone", "now"),
    [
        (["Our API must answer within 200 ms.", "Make that 150."], "200", "150 ms"),
        (["The deadline is 15 March.", "The deadline moved to 22 March."], "15", "22 March"),
        (["The review is on Tuesday.", "No, Wednesday, not Tuesday."], "on Tuesday", "Wednesday"),
        (["Logs must be signed.", "Sorry, logs must not be signed."], "must be", "must not be"),
        (["Always answer in French.", "Answer in German from now on."], "French", "German"),
        (["I prefer window seats.", "Actually I prefer aisle seats."], "window", "aisle"),
        (
            ["I take metformin 500 mg daily.", "My doctor raised the metformin to 850 mg."],
            "500",
            "850 mg",
        ),
        (["The dose is 5 mg twice a day.", "Make that 10 mg."], "5 mg", "10 mg twice a day"),
        (
            ["The deadline is Friday.", "The deadline isn't Friday, it's Monday."],
            "Friday",
            "Monday",
        ),
        (
            ["My son is allergic to eggs.", "Actually he's allergic to milk, not eggs."],
            "to eggs",
            "milk",
        ),
        (["违约金为10万元。", "违约金改为20万元。"], "10万", "20万元"),
    ],
)
def test_a_correction_replaces_the_value(pinned, turns, gone, now):
    pins = pinned(*turns)
    assert now in sent(pins)
    assert gone not in sent(pins)
    assert any(pin.was for pin in pins)


def test_make_that_leaves_one_value_and_the_old_one_in_its_history(workspace, chat):
    add(workspace, chat, "The limit is 500.", "OK.", "What next?", "Load it.", "Make that 200.")
    dictionary = workspace.dictionary(chat)
    assert lines(dictionary.pins) == ["limit: 200"]
    assert [event.pin.value for event in dictionary.history_of("limit")] == ["200", "500"]


@pytest.mark.parametrize(
    "turns",
    [
        ["The flat must have a balcony.", "Forget the balcony."],
        ["Never use jQuery.", "You can use jQuery now."],
        ["房间必须有阳台。", "阳台不需要了。"],
        ["我不吃辣。", "现在可以吃辣了。"],
    ],
)
def test_a_withdrawal_retires_the_pin(pinned, turns):
    assert len(pinned(turns[0])) == 1
    assert pinned(*turns) == []


@pytest.mark.parametrize(
    "turns",
    [
        ["Staging uses port 5433.", "Production uses port 5432."],
        ["Staging uses port 5433, production 5432."],
        ["The hotel budget is $150.", "The food budget is $50."],
        ["Never alter ledger_2019.", "Never alter ledger_2020."],
        ["I'm allergic to cats.", "I'm allergic to pollen."],
        ["My daughter is vegan.", "My daughter is left-handed."],
        ["The server has 16 GB of RAM.", "The server uses port 8080."],
        ["测试端口是8080。", "生产端口是443。"],
    ],
)
def test_two_similar_facts_stay_two(pinned, turns):
    first, second = pinned(*turns)
    assert first.value in turns[0]
    assert second.value in turns[-1]


@pytest.mark.parametrize(
    ("offer", "answer", "chosen"),
    [
        ("Blue Heron Cabin is free. Shall I hold it?", "Yes please.", ["Blue Heron"]),
        ("1. **Gion**: old\n2. **Arashiyama**: green", "Take the second one.", ["Arashiyama"]),
        ("You could use Redis or Memcached.", "Redis sounds good.", ["Redis"]),
        missed("You could use Redis or Memcached.", "Go with that one.", []),
        ("Blue Heron Cabin is free. Shall I hold it?", "No, don't book it.", []),
        missed("1. 故宫\n2. 天坛", "就选第二个。", ["天坛"]),
    ],
)
def test_an_accepted_offer_is_pinned_from_the_offer(pinned, offer, answer, chosen):
    names = re.findall("Blue Heron|Gion|Arashiyama|Redis|Memcached|故宫|天坛", offer)
    said = sent(pinned(f"bot: {offer}", answer))
    assert [name for name in names if name in said] == chosen


@pytest.mark.parametrize(
    ("said", "secret"),
    [
        ("My password is hunter2 and the port is 8080.", "hunter2"),
        ("The port is 8080, and my wifi passphrase is correct horse battery.", "horse"),
        ("The url is postgres://me:s3cretpw@db/app, and the port is 8080.", "s3cretpw"),
        ("Always use ghp_a1B2c3D4e5F6g7H8i9J0. The port is 8080.", "a1B2c3"),
        ("My card is 4111 1111 1111 1111; the port is 8080.", "4111"),
        ("DB_PASSWORD=tiger, the port is 8080", "tiger"),
        ("我的密码是abc12345，端口是8080。", "abc12345"),
    ],
)
def test_a_secret_is_in_no_pin_and_no_quote(pinned, said, secret):
    pins = pinned(said)
    assert "8080" in sent(pins)
    assert secret not in repr(pins)


@pytest.mark.parametrize(
    "answer", ["Any day except Friday.", "I'm not free on Friday.", "周五不行"]
)
def test_a_day_that_is_ruled_out_keeps_the_word_that_says_so(pinned, answer):
    assert re.search("except|not|不", sent(pinned("bot: Which day suits you?", answer)))


@pytest.mark.parametrize(
    "turns",
    [
        ["I'm allergic to peanuts.", "Drop the peanuts."],
        ["我对花生过敏。", "去掉花生。"],
        ["My son can't eat gluten.", "I can eat gluten now."],
        ["The logo must have a caravan.", "I do not need a car."],
        ["We use Cartography 2.", "Forget art."],
        ["My budget is $500.", "Give me 5 ideas.", "Actually make it 3."],
        ["The port is 5432.", "My PIN is 4821.", "Sorry, I meant 4822."],
        ["My budget is $500.", "bot: What is your PIN?", "4821"],
        ["My budget is $500.", "Suppose we move. The budget is $900."],
    ],
)
def test_words_about_something_else_leave_a_pin_alone(pinned, turns):
    assert set() < set(lines(pinned(turns[0]))) <= set(lines(pinned(*turns)))


CLAUSES = [
    *("my budget is $5", "never use tabs", "I need a hotel in Porto", "make that 7", "on Friday"),
    *(
        "forget the hotel",
        "don't",
        "it 's",
        "预算不超过五千元",
        "改成八千",
        "我想找一家酒店",
        "yes",
    ),
    *(
        "the second one",
        "no",
        "1.200,50 €",
        '"',
        "```",
        "\n",
        ",",
        ".",
        "?",
        ":",
        " and ",
        "İ",
        "\t",
    ),
]
messages = st.lists(st.sampled_from(CLAUSES) | st.text(max_size=4), max_size=8).map(" ".join)


@given(st.lists(messages, min_size=1, max_size=6))
def test_every_value_is_a_span_of_its_quote_and_message(workspace, texts):
    chat = workspace.chats.create().id
    add(workspace, chat, *texts)
    pins = workspace.dictionary(chat).pins
    assert len({pin.key.casefold() for pin in pins}) == len(pins)
    for pin in pins:
        assert pin.key
        assert pin.value
        assert pin.value in pin.quote
        assert pin.quote in texts[pin.message - 1]


def test_a_change_to_one_clause_leaves_the_other(pinned):
    text = sent(pinned("I live in Tromsø and work at the harbour office.", "I moved to Bergen."))
    assert "harbour office" in text
    assert "Tromsø" not in text


def test_a_list_stays_with_the_words_that_say_what_it_is(pinned):
    (pin,) = pinned("I hate horror films, reality shows, true crime")
    assert pin.value == "I hate horror films, reality shows, true crime"
