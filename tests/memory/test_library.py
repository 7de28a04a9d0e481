import pytest

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.library import ChatMemory, Embedding
from support import chatter

pytestmark = pytest.mark.models


def words(text):
    return len(text.split())


def test_an_early_message_comes_back_within_the_callers_budget(tmp_path):
    def encode(texts):
        return [[1, 9 * ("kayak" in text or "boat" in text)] for text in texts]

    with ChatMemory(tmp_path / "chats.db", "Trip", count=words) as memory:
        memory.pin("colour", "teal")
        for index, text in enumerate(
            [*chatter(9), "The kayak was in the shed.", "Noted.", *chatter(30)]
        ):
            memory.add("assistant" if index % 2 else "user", text)
    options = {"count": words, "budget": 400, "embedding": Embedding("toy", encode)}
    with ChatMemory(tmp_path / "chats.db", "Trip", **options) as memory:
        sent = memory.messages_for("Where did I say the boat was?")
        assert memory.pins()["colour"] == "teal"
    assert sum(words(message["content"]) + 8 for message in sent) <= 400
    assert sent[-1]["role"] == "user"
    assert sent[-1]["content"].endswith("Where did I say the boat was?")
    assert "colour: teal" in sent[0]["content"]
    with ChatMemory(tmp_path / "chats.db", "Trip", strategy="semantic", **options) as memory:
        assert "the shed" in str(memory.messages_for("Where did I say the boat was?"))


def test_bad_input_is_named(tmp_path):
    with pytest.raises(CtxchatError, match="bugdet"):
        ChatMemory(tmp_path / "chats.db", "Trip", bugdet=400)
    with (
        ChatMemory(tmp_path / "chats.db", "Trip") as memory,
        pytest.raises(CtxchatError, match="bot"),
    ):
        memory.add("bot", "Hello.")
    with pytest.raises(CtxchatError, match="not NoneType"):
        memory.add("assistant", None)
