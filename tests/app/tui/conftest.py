import pytest

from ctxchat.app.chat.assistant import Assistant


@pytest.fixture(autouse=True)
def scripted(assistant, monkeypatch):
    """These tests are about the screen. `e2e` has those with the real model."""
    monkeypatch.setattr(Assistant, "load", lambda *_: assistant)


@pytest.fixture
def write_file():
    """Write a file as a Windows editor would, with a byte order mark and CRLF line ends."""

    def write(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")

    return write
