"""What messages pin. Each case is the user's turns, and the lines of the dictionary after them."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.memory import grammar
from support import add, pins_of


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


@pytest.mark.parametrize(
    ("said", "line", "kind"),
    [
        ("The notice period is 30 days.", "notice period: 30 days", "fact"),
        ("Liability is capped at £50,000.", "liability: capped at £50,000", "limit"),
        ("The tenant may not sublet the flat.", "tenant: may not sublet the flat", "prohibition"),
        ("Class names should be PascalCase.", "class names: should be PascalCase", "requirement"),
        (
            "I can't take ibuprofen because of my kidneys.",
            "ibuprofen: can't take ibuprofen",
            "prohibition",
        ),
        (
            "My son is allergic to eggs, milk and soy.",
            "son: allergic to eggs, milk and soy",
            "prohibition",
        ),
        ("I prefer aisle seats.", "aisle seats: prefer aisle seats", "preference"),
        ("btw i live in Leeds", "user lives in: Leeds", "fact"),
        ("Deadline: 14 May", "deadline: 14 May", "limit"),
        ("The minimum temperature is -5 degrees.", "minimum temperature: -5 degrees", "limit"),
        ("所有接口必须返回JSON。", "所有接口: 必须返回JSON", "requirement"),
        ("我女儿对牛奶过敏。", "女儿: 对牛奶过敏", "prohibition"),
        ("违约金为10万元。", "违约金: 10万元", "fact"),
        ("明天迁移orders表", "计划: 明天迁移orders表", "fact"),
    ],
)
def test_a_statement_keeps_its_negation_its_units_and_whose_it_is(pinned, said, line, kind):
    (pin,) = pinned(said)
    assert (lines([pin]), pin.kind, pin.quote, pin.message) == ([line], kind, said, 1)


def test_a_request_is_broken_into_its_details(pinned):
    pins = pinned("I need a van from Leeds to York on Friday.", "bot: What time?", "After 9:30.")
    assert lines(pins) == [
        "van: need a van",
        "van from: Leeds",
        "van to: York",
        "van date: Friday",
        "van time: After 9:30",
    ]


@pytest.mark.parametrize(
    "turns",
    [
        ["Morning! How are you today?", "Ha, lovely, thanks."],
        ["I had a rough day, my boss was so annoying.", "It must be hard being an AI."],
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
def test_case_14_what_is_not_stated_gives_no_pin(pinned, turns):
    assert pinned(*turns) == []


@pytest.mark.parametrize(
    ("turns", "line"),
    [
        (
            ["Our API must answer within 200 ms.", "Make that 150."],
            "API: must answer within 150 ms",
        ),
        (["The deadline is 15 March.", "The deadline moved to 22 March."], "deadline: 22 March"),
        (["The review is on Tuesday.", "No, Wednesday, not Tuesday."], "review: on Wednesday"),
        (["Logs must be signed.", "Sorry, logs must not be signed."], "logs: must not be signed"),
        (["Answer in French.", "Answer in German."], "answer: Answer in German"),
        (
            ["I prefer window seats.", "Actually I prefer aisle seats."],
            "aisle seats: prefer aisle seats",
        ),
        (
            ["I take metformin 500 mg daily.", "My doctor raised the metformin to 850 mg."],
            "user takes: metformin 850 mg daily",
        ),
        (["The dose is 5 mg twice a day.", "Make that 10 mg."], "dose: 10 mg twice a day"),
        (
            ["The deadline is Friday.", "The deadline isn't Friday, it's Monday."],
            "deadline: Monday",
        ),
        (
            ["My son is allergic to eggs.", "Actually he's allergic to milk, not eggs."],
            "son: allergic to milk",
        ),
        (["违约金为10万元。", "违约金改为20万元。"], "违约金: 20万元"),
    ],
)
def test_a_correction_replaces_the_value(pinned, turns, line):
    (pin,) = pinned(*turns)
    assert lines([pin]) == [line]
    assert pin.value in turns[1]
    assert pin.was in turns[0]


def test_case_15_make_that_leaves_one_value_and_the_old_one_in_its_history(workspace, chat):
    add(workspace, chat, "The limit is 500.", "OK.", "What next?", "Load it.", "Make that 200.")
    dictionary = workspace.dictionary(chat)
    assert lines(dictionary.pins) == ["limit: 200"]
    assert [event.pin.value for event in dictionary.history_of("limit")] == ["200", "500"]


@pytest.mark.parametrize(
    "turns",
    [
        ["The flat must have a balcony.", "Forget the balcony."],
        ["I'm vegetarian.", "I'm not vegetarian anymore."],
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
def test_case_17_two_similar_facts_stay_two(pinned, turns):
    first, second = pinned(*turns)
    assert first.value in turns[0]
    assert second.value in turns[-1]


@pytest.mark.parametrize(
    ("offer", "answer", "chosen"),
    [
        ("Blue Heron Cabin is free. Shall I hold it?", "Yes please.", ["Blue Heron Cabin"]),
        ("1. **Gion**: old\n2. **Arashiyama**: green", "Take the second one.", ["Arashiyama"]),
        ("You could use Redis or Memcached.", "Redis sounds good.", ["Redis"]),
        ("You could use Redis or Memcached.", "Go with that one.", []),
        ("Blue Heron Cabin is free. Shall I hold it?", "No, don't book it.", []),
        ("1. 故宫\n2. 天坛", "就选第二个。", ["天坛"]),
    ],
)
def test_an_accepted_offer_is_pinned_from_the_offer(pinned, offer, answer, chosen):
    pins = [pin for pin in pinned(f"bot: {offer}", answer) if pin.slot == "choice"]
    assert [(pin.value, pin.message) for pin in pins] == [(name, 1) for name in chosen]


@pytest.mark.parametrize(
    ("said", "secret"),
    [
        ("My password is hunter2 and the port is 8080.", "hunter2"),
        ("The port is 8080, and my wifi passphrase is correct horse battery.", "horse"),
        ("The url is postgres://me:s3cretpw@db/app, and the port is 8080.", "s3cretpw"),
        ("Always use ghp_a1B2c3D4e5F6g7H8i9J0 and the port is 8080.", "a1B2c3"),
        ("My card is 4111 1111 1111 1111; the port is 8080.", "4111"),
        ("DB_PASSWORD=tiger, the port is 8080", "tiger"),
        ("我的密码是abc12345，端口是8080。", "abc12345"),
    ],
)
def test_a_secret_is_in_no_pin_and_no_quote(pinned, said, secret):
    pins = pinned(said)
    assert "8080" in [pin.value for pin in pins]
    assert secret not in repr(pins)


@pytest.mark.parametrize(
    "answer", ["Any day except Friday.", "I'm not free on Friday.", "周五不行"]
)
def test_a_day_that_is_ruled_out_keeps_the_word_that_says_so(pinned, answer):
    (pin,) = pinned("bot: Which day suits you?", answer)
    assert pin.kind == "prohibition"
    assert re.search("except|not|不", pin.value)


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
    assert lines(pinned(*turns)) == lines(pinned(turns[0])) != []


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


def test_every_rule_compiles_and_is_used():
    folder = Path(grammar.__file__).parents[1]
    source = "".join(p.read_text() for p in folder.rglob("*") if p.suffix in (".py", ".toml"))
    built_up = (
        r"slot_\w+|to_\w+|\w+_done|owed|undone|(?:zh_)?(?:prohibition|requirement|preference|fact)"
    )
    for name in grammar.rules():
        grammar.pattern(f"<{name}>")
        assert f"<{name}>" in source or f'"{name}"' in source or re.fullmatch(built_up, name), name
