import pytest

from ctxchat.app.chat.assistant import Assistant


@pytest.fixture(autouse=True)
def scripted(assistant, monkeypatch):
    """These tests are about the screen. `e2e` has those with the real model."""
    monkeypatch.setattr(Assistant, "load", lambda *_: assistant)
