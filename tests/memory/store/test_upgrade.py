"""Hand edits of version 0.1 hold, though they name pins and actions that its rules worded.

Version 0.1 wrote the two files beside this one. Never change them.
"""

import json
import re
import shutil
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.exchange.archive import restore
from support import archive_of

pytestmark = pytest.mark.models

FIRST_RELEASE = Path(__file__).with_name("first_release")
EXPORT = json.loads(FIRST_RELEASE.with_suffix(".json").read_text("utf-8"))


@pytest.fixture(params=["database", "export", "exported again"])
def opened(request, home):
    if request.param != "export":
        home.mkdir()
        shutil.copy(FIRST_RELEASE.with_suffix(".db"), home / "chats.db")
    with closing(Workspace()) as workspace:
        if request.param == "export":
            restore(workspace.db, EXPORT)
        chat = workspace.chats.get("Move").id
        if request.param == "exported again":
            archive = archive_of(workspace, chat)
            workspace.delete(chat)
            chat = restore(workspace.db, archive).chat
        yield workspace, chat


def test_pins_that_were_set_or_locked_stand_in_place_of_the_automatic_ones(opened):
    workspace, chat = opened
    pins = workspace.dictionary(chat).pins
    assert {pin.entry for pin in pins if pin.locked} == {
        "budget: $2,500",
        "tone: formal",
        "son: allergic to eggs",
        "home: Bradford",
        "van to: York",
    }
    text = "\n".join(pin.entry for pin in pins)
    assert [text.count(word) for word in ("3,000", "Leeds", "eggs")] == [0, 0, 1]
    assert "Biscuit" in text


def test_deleted_pins_stay_deleted_and_ordered_ones_first(opened):
    workspace, chat = opened
    entries = [pin.entry for pin in workspace.dictionary(chat).by_priority]
    assert not any(word in str(entries) for word in ("cardboard", "vegetarian", "desk"))
    assert ("morning" in entries[0], "notice" in entries[1]) == (True, True)


def test_added_reworded_and_finished_actions_stay_so(opened):
    workspace, chat = opened
    firm = [(a.text, a.due) for a in workspace.cards(chat).open_actions if a.is_firm]
    assert [action for action in firm if not re.search("van|Lift", action[0])] == [
        ("Cancel broadband by phone", date(2031, 1, 2)),
        ("Call the bank", date(2031, 2, 3)),
        ("I must order the new curtains", None),
    ]


def test_edited_cards_keep_their_text_and_removed_ones_stay_out(opened):
    workspace, chat = opened
    scored_cards = workspace.cards(chat)
    text = "\n".join(scored_cards.draft(card).text for card in scored_cards.ledger.cards.values())
    assert all(typed in text for typed in ("Storage is $75 a month", "Chores before the move"))
    assert not any(word in text for word in ("$80", "Lift"))


def test_the_old_export_adds_no_edit_twice(opened):
    workspace, _ = opened
    assert restore(workspace.db, EXPORT).added == 0
