import pytest

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.turn import take_turn
from ctxchat.app.llm.errors import ModelError
from ctxchat.app.llm.native import Vocabulary
from ctxchat.app.llm.tokenizer import GgufTokenizer
from ctxchat.memory.assembly.assembler import assemble
from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.core.prompt import Block
from ctxchat.memory.core.protocols import Turn
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.strategies import STRATEGIES
from support import chatter, say, write_vocabulary

PLAIN = "{% for m in messages %}<turn>{{ m.role }}\n{{ m.content | trim }}<end>{% endfor %}<turn>"
NO_SYSTEM = (
    "{% for m in messages %}{% if m.role != ['user', 'assistant'][loop.index0 % 2] %}"
    "{{ raise_exception('roles must alternate') }}{% endif %}{% endfor %}" + PLAIN
)
SYSTEM_FIRST = (
    "{% set rest = messages[1:] if messages[0].role == 'system' else messages %}"
    + NO_SYSTEM.replace("in messages", "in rest", 1)
)
DROPS_SYSTEM = PLAIN.replace("in messages", "in messages if m.role != 'system'")


@pytest.fixture
def tokenizer_with(tmp_path):
    return lambda *a, **k: GgufTokenizer(write_vocabulary(tmp_path / "v.gguf", *a, **k))


@pytest.mark.models
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("template", [NO_SYSTEM, SYSTEM_FIRST, DROPS_SYSTEM], ids=range(3))
def test_strict_templates_always_get_a_valid_prompt(
    workspace, chat, engine, tokenizer_with, template, strategy
):
    assistant = Assistant(workspace, "strict", tokenizer_with(template), engine)
    budget = 1500 if strategy == "full" else 300
    settings = {"strategy": strategy, "budget": budget, "compact_after_messages": 4}
    workspace.change_settings(chat, settings)
    workspace.log.append(chat, None, "assistant", "Welcome.")
    for text in chatter(3):
        cancelled = take_turn(assistant, chat, "Never mind.")
        next(cancelled)
        cancelled.close()
        prompt = say(assistant, chat, text).prompt
        assert "You are a helpful assistant." in prompt.text
        assert prompt.text.endswith(f"{text}<end><turn>")


def test_a_lone_recalled_reply_is_given_a_turn_of_its_own(tokenizer_with):
    blocks = [
        Block("recall", "Take the train.", "", "assistant"),
        Block("message", "Why?", "", "user"),
    ]
    prompt = assemble(Selection(blocks), tokenizer_with(NO_SYSTEM), Settings())
    assert prompt.text.startswith("<turn>user\n")
    assert "<turn>assistant\nTake the train.<end><turn>user\nWhy?" in prompt.text


@pytest.mark.parametrize("template", [PLAIN, "{{ bos_token }}" + PLAIN])
def test_the_beginning_token_comes_once(tokenizer_with, template):
    rendered = tokenizer_with(template, add_bos=True).render([Turn("user", "<s>")])
    assert rendered.ids[0] == 0
    assert rendered.ids.count(0) == 1


def test_a_user_defined_marker_stays_text(tokenizer_with, tmp_path):
    tokenizer = tokenizer_with(PLAIN.replace("<end>", "<|stop|>"), user_defined=["<|stop|>"])
    (marker,) = Vocabulary(tmp_path / "v.gguf").encode("<|stop|>")
    assert tokenizer.render([Turn("user", "a <|stop|> b")]).ids.count(marker) == 1


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("", "not a chat model"),
        ("{% for", "template failed"),
        ("{{ messages[-1].content }}", "drops or reorders"),
    ],
)
def test_a_model_that_cannot_chat_is_explained(tokenizer_with, template, cause):
    with pytest.raises(ModelError, match=cause):
        tokenizer_with(template)


def test_a_token_longer_than_32_bytes_is_not_dropped(model_path):
    vocabulary, text = Vocabulary(model_path), "\n" + " " * 100 + "x"
    pieces = [vocabulary.piece(token) for token in vocabulary.encode(text)]
    assert max(map(len, pieces)) > 32
    assert b"".join(pieces).decode() == text


def test_the_context_length_is_read_from_the_file(tokenizer):
    assert tokenizer.context == 8192
