import pytest

from ctxchat.app.compare.facts import blocks_with, is_in_answer, suggested_probes
from support import add, chatter, prompt_for


@pytest.mark.parametrize(
    ("fact", "answer"),
    [
        ("$3,500", "It is **3500** dollars."),
        ("15%", "About 15 percent."),
        ("5,200", "* It is *€5200*."),
        ("walnuts", "She has a Walnut allergy."),
        ("13 April", "By April 13th."),
        ("allergic to eggs", "He has an egg allergy."),
        ("Never alter ledger_2019", "You must not alter `ledger_2019`."),
        ("22万元", "预算是２２万元。"),
        (">= 25", "HAVING COUNT(*)>=25"),
    ],
)
def test_an_answer_in_other_words_counts(fact, answer):
    assert is_in_answer(fact, answer)


@pytest.mark.parametrize(
    ("fact", "answer"),
    [
        ("500", "It is 3,500."),
        ("5", "About 4.5."),
        ("-5 degrees", "5 degrees"),
        ("bats", "Acrobats."),
        ("15%", "From platform 15."),
        ("C#", "Vitamin C"),
        ("a != b", "a = b"),
        ("SELECT *", "SELECT id"),
        ("$15", "On April 15."),
        ("€180", "$180"),
        ("Room 4", "Room 4B"),
        ("三千", "三千五百"),
        ("Never alter ledger_2019", "Alter ledger_2019."),
        ("2 adults and 3 kids", "3 adults and 2 kids"),
        ("x > 10", "x < 10"),
        ("rice flour", "Rice is good. So is flour."),
        ("羊毛", "羊皮和兔毛"),
    ],
)
def test_a_near_miss_does_not(fact, answer):
    assert not is_in_answer(fact, answer)


def test_neither_the_question_nor_a_heading_counts_as_the_fact(assistant, workspace, chat):
    workspace.change_settings(chat, {"strategy": "summary"})
    add(workspace, chat, *chatter(12, start=100))
    prompt = prompt_for(assistant, chat, "Was it Kyoto?")
    assert "#1–24" in prompt.text
    assert [*blocks_with("24", prompt), *blocks_with("Kyoto", prompt)] == []
    assert [block.kind for block in blocks_with("Bronze  lamp", prompt)] == ["summary"]


@pytest.mark.models
def test_probes_are_suggested_for_current_values_in_the_chats_language(workspace, chat):
    add(workspace, chat, "Our budget is $3,000.", "OK.", "Make the budget $3,500.", "OK.")
    add(workspace, chat, "违约金为10万元。", "OK.", "My desk is 12.")
    questions = {p.fact: p.question for p in suggested_probes(workspace.dictionary(chat))}
    assert questions == {
        "$3,500": 'What did I tell you about "budget"?',
        "10万元": "关于违约金，我之前是怎么说的？",
    }
