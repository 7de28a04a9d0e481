import json
import os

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
        ".ollama/models/manifests/registry.ollama.ai/library/gamma/3b": json.dumps(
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


def in_ollama(home, name, data):
    layer = {"mediaType": "application/vnd.ollama.image.model", "digest": f"sha256:{data}"}
    write(home / ".ollama/models/manifests" / name, json.dumps({"layers": [layer]}))
    write(home / f".ollama/models/blobs/sha256-{data}", data)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_an_ollama_name_means_that_publisher_s_model(empty_machine):
    in_ollama(empty_machine, "registry.ollama.ai/acme/qwen3/8b", "acme")
    in_ollama(empty_machine, "example.org/library/qwen3/8b", "example")
    with pytest.raises(ModelError, match=r"needs its publisher; choose .*acme/qwen3:8b"):
        locate("qwen3:8b")
    in_ollama(empty_machine, "registry.ollama.ai/library/qwen3/8b", "official")
    names = ("qwen3:8b", "acme/qwen3:8b", "example.org/library/qwen3:8b")
    assert [locate(name)[1].read_text() for name in names] == ["official", "acme", "example"]


def test_files_of_one_name_are_told_apart_by_publisher(empty_machine):
    write(empty_machine / ".cache/huggingface/hub/models--acme--x/snapshots/1/m.gguf", "acme")
    assert locate("m")[1] == locate("acme/m")[1]
    write(empty_machine / ".lmstudio/models/zenith/x/m.gguf", "zenith")
    write(empty_machine / ".lmstudio/models/zenith/x/smollm2-135m.gguf", "not ours")
    assert locate("zenith/m")[1].read_text() == "zenith"
    with pytest.raises(ModelError, match="choose acme/m or zenith/m"):
        locate("m")
    with pytest.raises(ModelError, match="not downloaded"):
        locate("smollm2-135m")


@pytest.mark.parametrize("locked", [".ollama", "manifests", "blobs"])
def test_an_unreadable_folder_hides_only_its_own_models(empty_machine, monkeypatch, locked):
    in_ollama(empty_machine, "registry.ollama.ai/library/qwen3/8b", "official")
    write(empty_machine / ".lmstudio/models/a/b/m.gguf", "readable")

    def refusing(call):  # File modes would not stop tests that run as root.
        def refuse(path, *args, **kwargs):
            if f"/{locked}/" in f"{path}/":
                raise PermissionError(13, "Permission denied", str(path))
            return call(path, *args, **kwargs)

        return refuse

    for name in ("stat", "lstat", "scandir"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    assert [offer.name for offer in offers() if offer.path] == ["m"]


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
