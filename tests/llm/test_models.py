import json

import pytest

from ctxchat.app.llm.convert import convert
from ctxchat.app.llm.discover import locate, offers
from ctxchat.app.llm.errors import ModelError
from support import run, run_json, write_vocabulary

TEMPLATE = "{% for m in messages %}<turn>{{ m.role }} {{ m.content }}<end>{% endfor %}"


def test_models_of_other_programs_are_found(empty_machine):
    files = {
        ".cache/huggingface/hub/models--a--b/snapshots/1/alpha.Q4.gguf": b"1",
        ".lmstudio/models/a/b/beta-00001-of-00002.gguf": b"22",
        ".lmstudio/models/a/b/beta-00002-of-00002.gguf": b"",
        ".lmstudio/models/a/b/mmproj-beta.gguf": b"",
        ".ollama/models/blobs/sha256-9": b"333",
        ".ollama/models/manifests/host/library/broken/latest": b"{",
        ".ollama/models/manifests/host/library/gamma/3b": json.dumps(
            {"layers": [{"mediaType": "application/vnd.ollama.image.model", "digest": "sha256:9"}]}
        ).encode(),
    }
    for name, data in files.items():
        (empty_machine / name).parent.mkdir(parents=True, exist_ok=True)
        (empty_machine / name).write_bytes(data)
    assert [(o.name, o.size, o.source) for o in offers() if o.path] == [
        ("alpha.Q4", 1, "Hugging Face"),
        ("beta-00001-of-00002", 2, "LM Studio"),
        ("gamma:3b", 3, "Ollama"),
    ]
    assert locate("GAMMA:3b")[1].name == "sha256-9"


def test_a_model_that_is_not_downloaded_is_not_fetched_unasked(empty_machine, hub):
    assert "run `ctxchat models pull smollm2-135m`" in run("ask", "Hello", ok=False).stderr
    assert hub.asked == []


def test_a_failed_download_says_why_and_offers_the_next(empty_machine, hub):
    (line,) = run("models", "pull", "qwen2.5-1.5b", ok=False).stderr.splitlines()
    assert "404" in line
    assert "ctxchat models pull smollm2-360m" in line
    assert not any(offer.path for offer in offers())


def test_a_download_that_breaks_off_is_fetched_again_and_then_no_more(empty_machine, hub):
    hub.body, hub.cut_at = write_vocabulary(empty_machine / "small.gguf", TEMPLATE).read_bytes(), 0
    assert "try again" in run("models", "pull", "qwen2.5-1.5b", ok=False).stderr
    assert not any(offer.path for offer in offers())
    hub.cut_at = None
    path = run_json("models", "pull", "qwen2.5-1.5b")["path"]
    assert locate("qwen2.5-1.5b")[1].read_bytes() == hub.body
    hub.asked.clear()
    assert run_json("models", "pull", "qwen2.5-1.5b")["path"] == path
    assert hub.asked == []
    run("models", "use", "qwen2.5-1.5b")
    listed = run_json("models", "list", CTXCHAT_MODEL="")
    assert [model["name"] for model in listed if model["chosen"]] == ["qwen2.5-1.5b"]


def test_only_llama_models_are_converted(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(ModelError, match="not a Llama-architecture model"):
        convert(tmp_path, tmp_path / "out.gguf", "gpt2")
