"""The chat models that are already on this machine, and finding one by name."""

import glob
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ctxchat.app.llm.catalogue import (
    CHAT_MODELS,
    EMBEDDER,
    HOSTED_VOCABULARY,
    RECALL_MODELS,
)
from ctxchat.app.llm.errors import ModelError
from ctxchat.memory.core.downloads import models_folder
from ctxchat.memory.core.settings import EMBEDDER_WORDS

# Vision projectors, embedders, and all but the first part of a split model.
_NOT_FOR_CHAT = re.compile(r"mmproj|embed|-(?!00001)\d{5}-of-\d{5}$", re.I)
_OLLAMA_HOST, _OLLAMA_NAMESPACE = "registry.ollama.ai", "library"
"""Ollama leaves these two out of a model's name."""


class _ModelFile(NamedTuple):
    name: str
    publisher: str
    """This is empty where the name alone identifies the model."""
    source: str
    path: Path


@dataclass(frozen=True)
class Offer:
    """A model that the user can choose. It has no path until it is downloaded."""

    name: str
    size: int
    source: str
    path: Path | None

    @property
    def status(self) -> str:
        return f"on this machine ({self.source})" if self.path else f"download: {self.source}"


def on_this_machine() -> list[Offer]:
    """Return the chat models on this machine, those of the catalogue first.

    A name that two publishers use is listed with each, as in `unsloth/gemma-3-4b-it-Q4_0`.
    """
    files = [file for file in _model_files() if not _NOT_FOR_CHAT.search(file.name)]
    publishers = {entry.name: {""} for entry in CHAT_MODELS}
    for file in files:
        publishers.setdefault(file.name.lower(), set()).add(file.publisher.lower())
    by_name: dict[str, Offer] = {}
    for name, publisher, source, path in files:
        if publisher and len(publishers[name.lower()]) > 1:
            name = f"{publisher}/{name}"
        by_name.setdefault(name.lower(), Offer(name, path.stat().st_size, source, path))
    order = {entry.name: index for index, entry in enumerate(CHAT_MODELS)}
    return sorted(by_name.values(), key=lambda offer: order.get(offer.name, len(order)))


def offers() -> list[Offer]:
    """Return the chat models on this machine, and then those that can be downloaded."""
    missing = [entry for entry in CHAT_MODELS if not entry.path.exists()]
    return on_this_machine() + [Offer(e.name, e.download_bytes, e.about, None) for e in missing]


def recall_offers() -> list[Offer]:
    """Return one offer for the embedder and the reranker together, if either is missing."""
    missing = [entry for entry in RECALL_MODELS if not entry.path.exists()]
    size = sum(entry.download_bytes for entry in missing)
    return [Offer(entry.name, size, f"{entry.about}; not for chat", None) for entry in missing[:1]]


def vocabulary_offers() -> list[Offer]:
    entry = HOSTED_VOCABULARY
    offer = Offer(entry.name, entry.download_bytes, f"{entry.about}; not for chat", None)
    return [] if entry.path.exists() else [offer]


def locate(name: str) -> tuple[str, Path]:
    """Return the name and the file of the model that has this path or name."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - `Path.expanduser` raises on `~nobody`.
    if os.path.isfile(path):  # noqa: PTH113 - `Path.is_file` raises in an unreadable folder.
        return path.stem, path.absolute()
    known = offers()
    for offer in known:
        if offer.name.lower() == name.lower():
            if not offer.path:
                raise ModelError(f"{name} is not downloaded; run `ctxchat models pull {name}`")
            return offer.name, offer.path
    for file in _model_files():
        if f"{file.publisher}/{file.name}".lower() == name.lower():
            return name, file.path
    alike = [offer.name for offer in known if offer.name.lower().endswith(f"/{name.lower()}")]
    if alike:
        raise ModelError(f"{name!r} needs its publisher; choose {' or '.join(alike)}")
    raise ModelError(f"there is no model or GGUF file {name!r}; `ctxchat models list` shows them")


def lasting_name(name: str) -> str:
    """Return a name for the model that finds it from any working folder, for saving."""
    short, path = locate(name)
    return short if short.lower() == name.lower() else str(path)


def embedder_folder(name: str) -> Path | None:
    """Return the folder that the `embedder` setting names.

    Return None if the setting is off, or if the default embedder is not downloaded.
    """
    if name in ("default", EMBEDDER.repository) and EMBEDDER.path.exists():
        return EMBEDDER.path
    if name in EMBEDDER_WORDS:
        return None
    if os.path.isdir(folder := os.path.expanduser(name)):  # noqa: PTH111, PTH112 - They never raise.
        return Path(folder).absolute()
    cached = _hub() / f"models--{name.replace('/', '--')}"
    with suppress(OSError, ValueError):
        revision = (cached / "refs" / "main").read_text().strip()
        return (cached / "snapshots" / revision).resolve(strict=True)
    raise ModelError(
        f"the embedder {name!r} is neither a folder nor in the Hugging Face cache; "
        f"run `hf download {name}`, or set embedder=default"
    )


def _hub() -> Path:
    return _folder("HF_HUB_CACHE", _folder("HF_HOME", _cache() / "huggingface") / "hub")


def _model_files() -> Iterator[_ModelFile]:
    files = (*_gguf_files(), *_ollama_models())
    return (file for file in files if os.path.isfile(file.path))  # noqa: PTH113 - It never raises.


def _gguf_files() -> Iterator[_ModelFile]:
    for path in _matching(models_folder(), "*.gguf"):
        yield _ModelFile(path.stem, "", "ctxchat", models_folder() / path)
    for source, folder in (
        ("Hugging Face", _hub()),
        ("LM Studio", Path.home() / ".lmstudio" / "models"),
        ("LM Studio", _cache() / "lm-studio" / "models"),
    ):
        for path in _matching(folder, "**/*.gguf"):
            publisher = path.parts[0].removeprefix("models--").partition("--")[0]
            yield _ModelFile(path.stem, publisher, source, folder / path)


def _ollama_models() -> Iterator[_ModelFile]:
    for root in (
        _folder("OLLAMA_MODELS", Path.home() / ".ollama" / "models"),
        Path("/usr/share/ollama/.ollama/models"),
    ):
        for manifest in _matching(root, "manifests/*/*/*/*"):
            try:
                layers = json.loads((root / manifest).read_bytes())["layers"]
                digest = next(x["digest"] for x in layers if x["mediaType"].endswith(".model"))
            except (OSError, ValueError, LookupError, TypeError, AttributeError, StopIteration):
                continue  # Another program's files are not ours to show_problem about.
            _, host, namespace, model, tag = manifest.parts
            name = f"{host}/{namespace}/{model}:{tag}"
            name = name.removeprefix(f"{_OLLAMA_HOST}/").removeprefix(f"{_OLLAMA_NAMESPACE}/")
            yield _ModelFile(name, "", "Ollama", root / "blobs" / str(digest).replace(":", "-"))


def _matching(folder: Path, pattern: str) -> list[Path]:
    """Return matching paths relative to the folder. Unlike `Path.glob`, skip what is unreadable."""
    return sorted(map(Path, glob.glob(pattern, root_dir=folder, recursive=True)))  # noqa: PTH207


def _cache() -> Path:
    return _folder("XDG_CACHE_HOME", Path.home() / ".cache")


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)
