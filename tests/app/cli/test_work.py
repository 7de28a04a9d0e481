import pytest

from support import add, run, run_json

pytestmark = pytest.mark.models


def test_records_actions_cards_feedback_and_projects(workspace, chat):
    add(workspace, chat, "I need to send the quote. The price is $54.", "Noted.")
    other = workspace.chats.create("Later").id
    assert "Later is in the project Acme" in run("project", "add", "Acme", chat, "Later").stdout

    def effects(text):
        return run_json("record", other, "--kind", "writeback", stdin=text)["effects"]

    assert effects(b"Price changed to $48. Sign the NDA by 2031-03-07") == [
        ["open", "Sign the NDA (due Friday 7 March 2031)"],
        ["replaces", "$54"],
    ]
    assert effects(b"CRM: quote emailed to the customer.") == [["done", "I need to send the quote"]]
    run("actions", "edit", chat, f"{other}:1.1", "--due", "2031-04-01")
    (action,) = run_json("actions", "list", chat)
    assert (action["text"], action["due"]) == ("Sign the NDA", "2031-04-01")

    run("tiers", "stage", chat, "Legal review")
    run("feedback", other, "bad", "--card", "1")
    listed = run_json("tiers", "list", other)
    card = next(card for card in listed["cards"] if card["card"] == "1")
    assert listed["stage"] == "Legal review"
    assert card["factors"]["feedback"] == {"value": -0.5, "weight": 0.4}
    assert card["quality"]["coverage"] == 1


def test_mistakes_are_named_and_store_nothing(workspace, chat):
    for arguments, cause in (
        (("record", chat, "--kind", "tool", " "), "the record is empty"),
        (("record", chat, "--kind", "tool", "--at", "3/4", "x"), "--at takes a time"),
        (("feedback", chat, "good"), "there is no reply"),
        (("actions", "add", chat, "Call", "--due", "3/4"), "'3/4' is not a day"),
        (("tiers", "move", chat, "9", "task"), "there is no card '9'"),
    ):
        assert cause in run(*arguments, ok=False).stderr
    assert not workspace.history(chat)
    assert not workspace.cards(chat).open_actions
