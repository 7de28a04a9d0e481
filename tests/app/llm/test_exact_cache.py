"""Whatever was done to the cache, the logits are those of a fresh read of the same prompt."""

import random
from itertools import count

import numpy as np
import pytest

from ctxchat.app.llm import native
from ctxchat.app.llm.cache import Cache
from ctxchat.app.llm.runner import Runner
from ctxchat.app.llm.state_files import StateFiles
from ctxchat.app.llm.states import States
from ctxchat.app.llm.wire import CacheLane, Generate, Runtime, Sampling
from tiny_gguf import WINDOW, write_random

RUNTIME = Runtime(threads=1)
LETTERS = tuple("abcdefghijklmnopqrstuvwxyz")
REWINDABLE = ("llama", "gemma3", "phi3")


@pytest.fixture(scope="module", params=[*REWINDABLE, "lfm2"])
def model(request, tmp_path_factory):
    return write_random(tmp_path_factory.mktemp("models") / f"{request.param}.gguf", request.param)


@pytest.fixture
def lanes(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    return [CacheLane(str(tmp_path / name), recalls) for name in "ab" for recalls in (False, True)]


def text(length, seed=0):
    return random.Random(seed).choices(range(97, 123), k=length)


def weigh(runner, ids, lane=None, room=1, past=0):
    """How many tokens were reused, and the logits."""
    started, done = runner.run(
        Generate(0, ids, Sampling(room, 0, 1, 1, 0, LETTERS), lane=lane, past=past), bool
    )
    return started.reused, np.array(done.logits)


def reused_exactly(runner, model, ids, lane, room=1, past=0):
    reused, logits = weigh(runner, ids, lane, room, past)
    _, fresh = weigh(Runner(model, RUNTIME), ids, room=room)
    assert logits == pytest.approx(fresh, abs=0.05)
    return reused


def abort(runner, ids, lane, after, sampling=None, past=0):
    asked = count()
    list(runner.run(Generate(0, ids, sampling, lane=lane, past=past), lambda: next(asked) >= after))


@pytest.mark.parametrize("between", ["restart", "background", "recall", "other chat", "growth"])
def test_a_cache_that_was_put_back_can_be_extended_and_rewound(model, lanes, between):
    runner, ids, lane = Runner(model, RUNTIME), text(5 * WINDOW), lanes[0]
    room = 5000 if between == "growth" else 1
    weigh(runner, ids, lane)
    if between == "restart":
        runner.close()
        runner = Runner(model, RUNTIME)
    elif between != "growth":
        other = {"background": None, "recall": lanes[1], "other chat": lanes[2]}[between]
        weigh(runner, text(300, seed=1), other)
    reused = reused_exactly(runner, model, ids + text(40, seed=2), lane, room)
    assert reused == (0 if (model.stem, between) == ("phi3", "growth") else len(ids))
    for kept in (4 * WINDOW, WINDOW // 2):
        reused = reused_exactly(runner, model, ids[:kept] + [65] * 9, lane, room)
        assert reused == kept or model.stem not in ("llama", "phi3")


def test_a_short_prompt_reads_the_same_after_the_context_has_grown(model, lanes):
    runner, ids = Runner(model, RUNTIME), text(200)
    weigh(runner, ids, lanes[0], room=5000)
    runner.close()
    reused_exactly(runner, model, [*ids, 65], lanes[0])
    reused_exactly(Runner(model, RUNTIME), model, [*ids, 66], lanes[0])


@pytest.mark.parametrize("sampling", [None, Sampling(4, 0, 1, 1, 0)], ids=["read ahead", "reply"])
@pytest.mark.parametrize("after", [3, 25, 60])
def test_an_aborted_batch_leaves_nothing_behind(model, lanes, sampling, after):
    runner, ids = Runner(model, RUNTIME), text(300)
    weigh(runner, ids[:200], lanes[0])
    abort(runner, ids, lanes[0], after, sampling, past=200)
    assert reused_exactly(runner, model, [*ids, 65], lanes[0]) >= 200


@pytest.mark.parametrize("between", ["nothing", "background", "restart"])
def test_a_changed_draft_or_reply_costs_no_model_its_past(model, lanes, between):
    runner, past, draft, lane = Runner(model, RUNTIME), text(200), text(30, seed=1), lanes[0]
    for ids in (past, past + draft[:10] + [32], past + draft + [32]):
        list(runner.run(Generate(0, ids, None, lane=lane, past=len(past)), bool))
    if between == "background":
        weigh(runner, text(300, seed=2))
    elif between == "restart":
        runner.close()
        runner = Runner(model, RUNTIME)
    assert reused_exactly(runner, model, past + draft + [65] * 9, lane, past=200) >= 225
    assert reused_exactly(runner, model, past + [66] * 9, lane, past=200) == 200


@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_requests_stays_exact(model, lanes, seed):
    chance, runner, ids = random.Random(seed), Runner(model, RUNTIME), text(400)
    for step in range(25):
        kept = chance.choice([len(ids), len(ids), chance.randrange(len(ids))])
        ids = ids[: min(kept, 600)] + text(chance.randrange(1, 150), step)
        lane = chance.choice([None, *lanes, lanes[0], lanes[0]])
        past = chance.randrange(len(ids))
        match chance.choice(["check", "check", "reply", "abort", "restart"]):
            case "check":
                reused_exactly(runner, model, ids, lane, chance.choice([1, 1, 1, 5000]), past)
            case "reply":
                list(runner.run(Generate(0, ids, Sampling(5, 0, 1, 1, 0), lane=lane), bool))
            case "abort":
                sampling = chance.choice([None, Sampling(5, 0, 1, 1, 0)])
                abort(runner, ids, lane, chance.randrange(300), sampling, past)
            case "restart":
                runner.close()
                runner = Runner(model, RUNTIME)


def test_the_context_grows_by_little_more_than_is_needed(tmp_path):
    runner = Runner(write_random(tmp_path / "m.gguf", "llama"), RUNTIME)
    weigh(runner, [97], room=32_768 + 512)
    assert 32_768 + 512 < runner._llama.n_ctx() < 36_000


def test_states_of_the_earlier_format_are_deleted(model, lanes, tmp_path):
    (old := tmp_path / "b" / "0123456789abcdef").write_bytes(b"lost its window")
    runner = Runner(model, RUNTIME)
    weigh(runner, text(50), lanes[0])
    runner.close()
    assert not old.exists()


def test_a_state_of_over_two_gibibytes_is_saved_and_loaded(tmp_path, monkeypatch):
    """Filling so large a cache takes minutes, so llama.cpp's buffer is only made that large."""
    runner, size = Runner(write_random(tmp_path / "m.gguf", "llama"), RUNTIME), 2**31 + 1
    llama, ids, write = runner._llama, text(50), native.llama_cpp.llama_state_get_data
    weigh(runner, ids)
    monkeypatch.setattr(native, "state_size", lambda _: size)
    monkeypatch.setattr(native.llama_cpp, "llama_state_get_data", lambda *a: write(*a) and size)
    (tmp_path / "chat").mkdir()
    request = Generate(0, ids, None, lane=CacheLane(str(tmp_path / "chat")))
    states = States(Cache(llama), StateFiles("m", 2**32))
    states.enter(request)
    states.close()
    del states
    native.clear(llama)
    States(Cache(llama), StateFiles("m", 2**32)).enter(request)
    (file,) = (tmp_path / "chat").iterdir()
    assert file.stat().st_size > size
    file.unlink()
    assert native.cached_ids(llama) == ids
