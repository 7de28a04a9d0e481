"""Saved keys and values go where they belong, and bring no trace of what must not be sent."""

import numpy as np
import pytest

from ctxchat.app.llm import native
from ctxchat.app.llm.runner import Runner
from ctxchat.app.llm.wire import CacheLane, Generate, Runtime, Sampling, SaveLines, Splicing
from ctxchat.memory.core.prompt import Line
from tiny_gguf import write_random

RUNTIME = Runtime(threads=1, splice=True)
LOGITS = Sampling(1, 0, 1, 1, 0, tuple("abcdefghijklmnopqrstuvwxyz"))
OPENING, ASKED = "the opening of a turn\n", "\nwhat was it"
LINES = [Line("puffins nest on the island\n"), Line("the boat leaves at noon\n", "on monday\n")]
RECENT = "these are the recent messages, which a compaction moves\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_random(tmp_path_factory.mktemp("models") / "llama.gguf", "llama")


class Chat:
    def __init__(self, model, folder, runtime=RUNTIME):
        folder.mkdir(exist_ok=True)
        self.folder, self.runner = folder, Runner(model, runtime)
        self.encode = native.Vocabulary(model).encode

    def run(self, past, new, sampling, sources, allowed, lines, stop):
        splicing = allowed and Splicing(frozenset(sources), frozenset(allowed), lines, 10**6)
        lane, ids = CacheLane(str(self.folder)), self.encode(past + new)
        request = Generate(0, ids, sampling, False, lane, len(self.encode(past)), splicing)
        return list(self.runner.run(request, stop))

    def reply(self, past, new=ASKED, sources="a", allowed="ab", lines=(), stop=bool):
        """Return the texts that were spliced, and the logits."""
        started, *done = self.run(past, new, LOGITS, sources, allowed, lines, stop)
        spliced = [(past + new)[start:end] for start, end in started.spliced]
        return spliced, np.array(done[0].logits if done else [])

    def read_ahead(self, past, draft="", sources="a", allowed="ab", stop=bool):
        self.run(past, draft, None, sources, allowed, (), stop)

    def save(self, lines, stop=bool):
        list(self.runner.run(SaveLines(0, str(self.folder), self.encode(OPENING), lines), stop))


@pytest.fixture
def chat(model, tmp_path):
    return Chat(model, tmp_path / "chat")


@pytest.fixture
def exact(model, tmp_path):
    return lambda text: Chat(model, tmp_path / "fresh").reply("", text, allowed=None)[1]


def after(calls):
    asked = iter(range(10**9))
    return lambda: next(asked) >= calls


def test_a_line_in_the_place_where_it_was_read_is_as_good_as_read(chat, exact):
    chat.save(LINES)
    new = LINES[1].context + LINES[1].text + ASKED
    spliced, logits = chat.reply(OPENING, new, lines=LINES[1:])
    assert spliced == [LINES[1].text]
    assert logits == pytest.approx(exact(OPENING + new), abs=0.05)


def test_with_one_layer_a_moved_line_is_exact(tmp_path):
    """The first layer's keys and values depend only on a token and its position."""
    model = write_random(tmp_path / "flat.gguf", "llama", layers=1)
    chat, new = Chat(model, tmp_path / "chat"), f"{LINES[1].text}a gap\n{LINES[0].text}{ASKED}"
    chat.save(LINES)
    spliced, logits = chat.reply(RECENT, new, lines=LINES[::-1])
    assert spliced == [LINES[1].text, LINES[0].text]
    _, exact = Chat(model, tmp_path / "other").reply(RECENT, new, allowed=None)
    assert logits == pytest.approx(exact, abs=0.05)


def test_a_saved_line_has_no_trace_of_the_cache_or_of_other_lines(model, chat, tmp_path):
    other = Chat(model, tmp_path / "other")
    other.reply("a secret that is then forgotten\n")
    other.save([Line("another secret\n", "on sunday\n"), *LINES])
    chat.save(LINES[:1])
    one, two = (c.reply(RECENT, LINES[0].text + ASKED, lines=LINES[:1]) for c in (chat, other))
    assert one[0] == two[0] != []
    assert one[1] == pytest.approx(two[1], abs=0.01)


@pytest.mark.parametrize("calls", [1, 20, 10**6])
def test_saving_lines_leaves_the_cache_as_it_was(chat, exact, calls):
    chat.read_ahead(RECENT)
    chat.save(LINES, after(calls))
    assert chat.reply(RECENT)[1] == pytest.approx(exact(RECENT + ASKED), abs=0.05)


@pytest.mark.parametrize("calls", [None, 0, 1])
def test_moved_text_stands_in_until_reading_ahead_has_replaced_it(chat, exact, calls):
    chat.reply(f"old pins\n{RECENT}")
    past = f"a corrected pin and a new summary\n{RECENT}"
    if calls is not None:
        chat.read_ahead(past, stop=after(calls))
    (spliced,), _ = chat.reply(past)
    assert RECENT in spliced

    chat.read_ahead(past)
    spliced, logits = chat.reply(past)
    assert spliced == []
    assert logits == pytest.approx(exact(past + ASKED), abs=0.05)


@pytest.mark.parametrize("allowed", ["b", None], ids=["deleted", "named strategy"])
@pytest.mark.parametrize("was_spliced", [False, True])
def test_text_that_was_read_after_a_removed_source_is_read_again(chat, exact, allowed, was_spliced):
    chat.reply(f"a secret\n{RECENT}", sources="a")
    if was_spliced:
        assert chat.reply(f"pins\n{RECENT}", sources="b")[0]
    spliced, logits = chat.reply(f"pins\n{RECENT}", sources="b", allowed=allowed)
    assert spliced == []
    assert logits == pytest.approx(exact(f"pins\n{RECENT}{ASKED}"), abs=0.05)


def test_text_that_was_read_after_a_draft_is_never_spliced(chat):
    chat.read_ahead("old pins\n", draft=f"a secret that was never sent {RECENT}")
    assert chat.reply(f"new pins\n{RECENT}")[0] == []


@pytest.mark.parametrize("calls", [0, 5, 40])
def test_a_reply_that_is_cancelled_while_splicing_leaves_a_sound_cache(chat, exact, calls):
    chat.save(LINES)
    new = LINES[0].text + ASKED * 20
    chat.reply(RECENT, new, lines=LINES[:1], stop=after(calls))
    logits = chat.reply(RECENT, new, allowed=None)[1]
    assert logits == pytest.approx(exact(RECENT + new), abs=0.05)


def test_lines_stay_within_the_limit_and_a_damaged_one_is_read(model, tmp_path):
    chat = Chat(model, tmp_path / "chat", Runtime(threads=1, splice=True, states_mb=1))
    many = [Line(f"{'a long line ' * 15}{n}\n") for n in range(60)]
    chat.save([LINES[0], *many])
    files = sorted(chat.folder.iterdir(), key=lambda file: file.stat().st_size)
    assert 1 < len(files) < 60
    assert sum(file.stat().st_size for file in files) <= 2**20
    files[0].write_bytes(files[0].read_bytes()[:-1] + b"?")
    assert chat.reply(RECENT, LINES[0].text + ASKED, lines=LINES[:1])[0] == []


@pytest.mark.parametrize(("kind", "splice"), [("lfm2", True), ("gemma3", True), ("llama", False)])
def test_nothing_is_spliced_where_it_cannot_or_may_not_be(tmp_path, kind, splice):
    model = write_random(tmp_path / "m.gguf", kind)
    chat = Chat(model, tmp_path / "chat", Runtime(threads=1, splice=splice))
    chat.save(LINES)
    chat.reply(f"old pins\n{RECENT}")
    assert chat.reply(f"new pins\n{RECENT}", LINES[0].text + ASKED, lines=LINES[:1])[0] == []
