"""The main screens as text. After a change that is meant, run `pytest --snapshot-update`."""

import re

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from support import add, chatter, fence, opened, screen_text, settled, until


class Text(SingleFileSnapshotExtension):
    _write_mode = WriteMode.TEXT
    file_extension = "txt"


def status_is_idle(main):
    """Return whether the status line, which a timer draws, has caught up with the workers."""
    setup, activity = (str(main.query_one(part).content) for part in ("#setup", "#activity"))
    return setup == "auto · scripted" and not activity


@pytest.mark.parametrize(
    ("size", "keys"),
    [((80, 24), "escape f2 f3 f4 f7 f1 ctrl+o ctrl+s ctrl+t f12"), ((140, 42), "escape")],
    ids=["small", "wide"],
)
async def test_screen(workspace, snapshot, size, keys):
    chat = workspace.chats.create("Museum", {"embedder": "off", "compact_after_messages": 8}).id
    add(workspace, chat, "Our budget is $3,000. I need to book the guide.", "Noted.", *chatter(6))
    add(workspace, chat, "List the lamps.", fence("SELECT name FROM lamps"))
    async with opened(workspace, chat, size) as pilot:
        for key in keys.split():
            await pilot.press(key)
            await settled(pilot)
            await until(lambda: key != "ctrl+t" or "book the guide" in screen_text(pilot.app))  # noqa: B023
            await pilot.wait_for_scheduled_animations()
            await until(lambda: status_is_idle(pilot.app.main))
            await pilot.pause()
            text = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "YYYY-MM-DD hh:mm", screen_text(pilot.app))
            text = re.sub(r"\d+ \w+(\), confidence [\d.]+) +", r"today\1 ", text)
            assert text == snapshot(name=key.replace("+", "_"), extension_class=Text)
            await pilot.press("escape")
