"""The models that ctxchat can download."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ctxchat.app.llm.errors import ModelError
from ctxchat.memory.core.downloads import EMBEDDER_NAME, models_folder


@dataclass(frozen=True)
class Entry:
    name: str
    about: str
    repository: str
    form: Literal["gguf", "safetensors", "folder", "vocabulary"]
    files: tuple[str, ...]
    download_bytes: int
    stored_as: str = ""
    """The name of its file or folder, if another model once had the entry's name."""
    bits: Literal[4, 8] = 8
    """How many bits a weight gets when safetensors are converted."""

    @property
    def path(self) -> Path:
        suffix = {"folder": "", "vocabulary": ".msgpack"}.get(self.form, ".gguf")
        return models_folder() / f"{self.stored_as or self.name}{suffix}"


_LLAMA_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")

CHAT_MODELS = (
    Entry(
        "qwen2.5-1.5b",
        "recommended, though we have not tested it",
        "Qwen/Qwen2.5-1.5B-Instruct-GGUF",
        "gguf",
        ("qwen2.5-1.5b-instruct-q4_k_m.gguf",),
        1_120_000_000,
    ),
    Entry(
        "smollm2-1.7b",
        "better answers, but slow without a GPU; English",
        "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        "safetensors",
        _LLAMA_FILES,
        3_425_000_000,
        bits=4,
    ),
    Entry(
        "smollm2-360m",
        "small and quick, English",
        "HuggingFaceTB/SmolLM2-360M-Instruct",
        "safetensors",
        _LLAMA_FILES,
        726_000_000,
    ),
    Entry(
        "smollm2-135m",
        "tiny, for trying things out",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "safetensors",
        _LLAMA_FILES,
        271_000_000,
    ),
)
EMBEDDER = Entry(
    EMBEDDER_NAME,
    "automatic pins, and recall by meaning",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "folder",
    (
        "config.json",
        "modules.json",
        "sentence_bert_config.json",
        "1_Pooling/config.json",
        "tokenizer.json",
        "tokenizer_config.json",
        "model.safetensors",
    ),
    480_000_000,
)
RERANKER = Entry(
    "reranker",
    "sharper recall",
    "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1",
    "folder",
    ("config.json", "model.safetensors"),  # It has the embedder's vocabulary.
    471_000_000,
    stored_as="multilingual-reranker",
)
RECALL_MODELS = (EMBEDDER, RERANKER)
HOSTED_VOCABULARY = Entry(
    "o200k_base", "counts what a hosted API would bill", "", "vocabulary", (), 3_600_000
)
CATALOGUE = {entry.name: entry for entry in (*CHAT_MODELS, *RECALL_MODELS, HOSTED_VOCABULARY)}


def entry_named(name: str) -> Entry:
    if name.lower() not in CATALOGUE:
        raise ModelError(f"{name!r} is not in the catalogue; choose from {', '.join(CATALOGUE)}")
    return CATALOGUE[name.lower()]


def comes_with(entry: Entry) -> list[Entry]:
    """Return the missing models to fetch after this one.

    The first chat model brings the embedder and the reranker, and the embedder brings the reranker.
    """
    is_first = not any(other.path.exists() for other in CHAT_MODELS if other is not entry)
    if entry is EMBEDDER or (entry in CHAT_MODELS and is_first):
        return [other for other in RECALL_MODELS if other is not entry and not other.path.exists()]
    return []


def fallback_for(entry: Entry) -> Entry | None:
    """Return the chat model to offer when this one cannot be downloaded, which is no larger."""
    later = CHAT_MODELS[CHAT_MODELS.index(entry) + 1 :] if entry in CHAT_MODELS else ()
    return next((other for other in later if other.download_bytes < entry.download_bytes), None)
