"""Turns with real llama.cpp."""

import os
import signal
from contextlib import closing

import pytest

from ctxchat.app.chat.assistant import Assistant, Summariser
from ctxchat.app.chat.turn import take_turn
from ctxchat.app.llm import runner
from ctxchat.app.llm.errors import ModelError
from ctxchat.app.llm.wire import Done, Generate, Runtime, Sampling, Started, Text
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.core.protocols import Turn
from support import add, blocks, chatter, prompt_for, say

pytestmark = pytest.mark.models

GREEDY = Sampling(8, 0, 1, 1, 0)


@pytest.fixture(autouse=True)
def short_replies(workspace, chat):
    workspace.change_settings(chat, {"max_reply": 16, "temperature": 0})


def test_the_converted_model_answers_sensibly(real, chat):
    assert "Paris" in say(real, chat, "What is the capital of France?").reply.content


def test_a_follow_up_evaluates_only_what_is_new(real, workspace, chat):
    for n in range(10):
        workspace.pins.edits.set(chat, f"rule {n}", f"value {n}")
    before = say(real, chat, "Hello.")
    assert (before.reused_tokens, before.evaluated_tokens) == (0, before.prompt.tokens)
    for text in ("Why?", "And then?", "What else?"):
        turn = say(real, chat, text)
        assert turn.reused_tokens >= before.prompt.tokens
        before = turn


def test_japanese_and_emoji_are_counted_and_streamed_whole(real, workspace, chat, reference):
    workspace.change_settings(chat, {"budget": 512, "max_reply": 11})
    streamed = ""
    for n in range(30):
        _, *pieces, finished = take_turn(real, chat, f"「東京🗼は晴れ」と{n}回言って🙂")
        prompt = finished.prompt
        assert prompt.ids == reference.tokenize(prompt.text.encode(), add_bos=False, special=True)
        assert "".join(pieces) == finished.reply.content
        streamed += finished.reply.content
    assert "\ufffd" not in streamed
    assert not streamed.isascii()


def test_a_cancel_stops_prompt_evaluation_inside_a_batch(model_path):
    model, asked = runner.Runner(model_path, Runtime()), []
    ids = list(range(100, 500))
    events = list(
        model.run(Generate(0, ids, GREEDY, False), lambda: asked.append(1) or len(asked) > 20)
    )
    assert events == [Started(0, 0)]
    assert len(asked) < 40  # It is asked after each of about a thousand graph nodes.

    def answer(model):
        return [e for e in model.run(Generate(0, ids, GREEDY, False), bool) if isinstance(e, Text)]

    assert answer(model) == answer(runner.Runner(model_path, Runtime()))


def test_a_reply_goes_ahead_of_background_work_which_then_starts_again(real, chat):
    ids = real.memory.tokenizer.render([Turn("user", "Tell a long story. " * 150)]).ids
    with closing(real.engine.generate(ids, GREEDY, UNWATCHED.check, background=True)) as job:
        assert isinstance(next(job), Started)
        assert say(real, chat, "Hello.").reply.content
        events = list(job)
    assert isinstance(events[0], Started)
    assert isinstance(events[-1], Done)


def test_the_real_model_is_asked_for_summaries_and_they_are_checked(real, workspace, chat):
    workspace.change_settings(chat, {"summaries": "model", "compact_after_messages": 6, "seed": 1})
    add(workspace, chat, *chatter(4))
    real.digest(chat)
    (summary,) = blocks(prompt_for(real, chat), "summary")
    assert summary["why"] == "model" or "the model's was rejected" in summary["why"]


def test_logits_are_those_of_the_next_token(real):
    def margin(question):
        ids = real.memory.tokenizer.render([Turn("user", question)]).ids
        paris, rome = Summariser(real.engine, UNWATCHED).logits(ids, ("Paris", "Rome"))
        return paris - rome

    assert margin("Name the capital of France.") > 0 > margin("Name the capital of Italy.")


def test_a_dead_model_is_explained_and_a_retry_works(real, workspace, chat):
    workspace.change_settings(chat, {"max_reply": 500})
    events = take_turn(real, chat, "Tell a long story.")
    next(events), next(events)
    os.kill(real.engine.child.pid, signal.SIGKILL)
    with pytest.raises(ModelError, match="it was killed"):
        list(events)
    asked, partial = workspace.history(chat)
    assert partial.status == "partial"

    workspace.change_settings(chat, {"max_reply": 16})
    assert say(real, chat, asked.content, instead_of=asked).reply.content


@pytest.mark.parametrize(
    ("keep", "cause"), [(0, ""), (1000, ""), (50_000_000, "corrupted or incomplete")]
)
def test_a_truncated_file_is_explained(workspace, model_path, tmp_path, keep, cause):
    with model_path.open("rb") as whole:
        (tmp_path / "cut.gguf").write_bytes(whole.read(keep))
    with pytest.raises(ModelError, match=rf"cannot load cut\.gguf: .*{cause}.*download it again"):
        Assistant.load(workspace, str(tmp_path / "cut.gguf"))
