from datetime import date, timedelta

import pytest

from ctxchat.memory.core.messages import SPEAKERS


@pytest.fixture
def tell(workspace):
    """Appends lines such as "tool: text", the user's by default, written so many days ago."""

    def tell(chat, *lines, ago=0):
        parent = next(reversed(workspace.history(chat)), None)
        at = f"{date.today() - timedelta(ago)}T12:00:00" if ago else None
        for line in lines:
            role, _, text = line.partition(": ")
            role, text = (role, text) if role in SPEAKERS else ("user", line)
            parent = workspace.log.append(chat, parent, role, text, created_at=at)
        return parent

    return tell


@pytest.fixture
def chat(workspace):
    return workspace.chats.create("Acme", {"strategy": "tiered", "budget": 1024}).id
