import json
import re
from html.parser import HTMLParser
from pathlib import Path

import gguf
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from ctxchat.app.compare.page import as_page
from ctxchat.app.llm import fetch
from ctxchat.app.llm.catalogue import HOSTED_VOCABULARY
from ctxchat.app.llm.errors import ModelError
from ctxchat.app.llm.hosted import HostedCounter
from ctxchat.memory.store.probes import Probe
from support import add, chatter, recording_of, report_of

HOSTILE = '<script>alert(1)</script><img src="x"> {{ 7 * 7 }} \x1b[31m'


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_text_stays_text(assistant, engine, workspace, chat):
    workspace.chats.rename(chat, HOSTILE)
    add(workspace, chat, HOSTILE, "OK.", *chatter(80), HOSTILE)
    recording, engine.default = recording_of(workspace, chat), HOSTILE
    recording.extra_probes = [Probe(HOSTILE, HOSTILE)]
    source = as_page(report_of(assistant, recording, "pinned,window,full", answers=True))
    page = Page(source)
    assert "svg" in page.tags
    assert page.tags.isdisjoint({"script", "img", "link", "a", "iframe"})
    assert page.attributes.isdisjoint({"src", "href"})
    assert not re.search(r"url\(|@import|\x1b", source)
    assert page.text.count(HOSTILE.replace("\x1b", "␛")) >= 8
    assert "messages 82 to 162" in page.text


def test_a_secret_is_masked_wherever_it_turns_up(assistant, engine, workspace, chat):
    said = "My password is hunter2 and the key is sk-a1B2c3D4e5F6g7H8i9J0k1L2m3."
    workspace.chats.name_after(chat, said)
    add(workspace, chat, said, "OK.", "Was it hunter2?")
    recording, engine.default = recording_of(workspace, chat), "Hunter2, and then a1B2c3D4e"
    recording.extra_probes = [Probe("Do I log in with hunter2?", "hunter2")]
    source = as_page(report_of(assistant, recording, "window,pinned", answers=True))
    assert not re.search("hunter2|a1B2", source, re.I)
    assert "[secret], and then [secret]" in source


def test_the_cost_follows_the_price_and_says_how_it_was_counted(
    assistant, workspace, chat, empty_machine
):
    add(workspace, chat, *chatter(3))
    report = report_of(assistant, recording_of(workspace, chat), "full", price=1000)
    billed = report.results[0].total.billed
    assert billed == report.unmanaged
    text = Page(as_page(report)).text
    assert f"${billed:,}.00" in text
    assert "an estimate from characters" in text
    assert "Summaries are extractive" in text


@pytest.fixture(scope="module")
def gpt2():
    return Path(hf_hub_download("openai-community/gpt2", "tokenizer.json"))


def test_a_pulled_vocabulary_counts_with_tiktoken(gpt2, empty_machine, monkeypatch):
    """GPT-2's vocabulary takes the place of the one that tiktoken would download."""
    byte_of = {letter: byte for byte, letter in gguf.vocab.bytes_to_unicode().items()}
    vocabulary = json.loads(gpt2.read_bytes())["model"]["vocab"]
    ranks = {bytes(map(byte_of.get, token)): rank for token, rank in vocabulary.items()}
    monkeypatch.setattr("tiktoken_ext.openai_public.load_tiktoken_bpe", lambda *_, **__: ranks)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    with (empty_machine / "progress").open("wb") as pipe:
        fetch.main(pipe, "o200k_base")

    counter, text = HostedCounter(), "Antidisestablishmentarians rarely unpack their luggage 迁移"
    assert not counter.is_estimate
    assert counter.count(text) == len(Tokenizer.from_file(str(gpt2)).encode(text).ids)
    assert counter.count("<|endoftext|>") > 1

    HOSTED_VOCABULARY.path.write_bytes(HOSTED_VOCABULARY.path.read_bytes()[:1000])
    with pytest.raises(ModelError, match="is damaged"):
        HostedCounter().count("text")
