"""The chat models that are already on this machine, and finding one by name."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ctxchat.app.llm.catalogue import CHAT_MODELS, models_folder
from ctxchat.app.llm.errors import ModelError

# Vision projectors, embedders, and all but the first part of a split model.
_NOT_FOR_CHAT = re.compile(r"mmproj|embed|-(?!00001)\d{5}-of-\d{5}$", re.I)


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
    order = {entry.name: index for index, entry in enumerate(CHAT_MODELS)}
    found: dict[str, Offer] = {}
    for name, source, path in (*_gguf_files(), *_ollama_models()):
        if path.is_file() and not _NOT_FOR_CHAT.search(name):
            found.setdefault(name, Offer(name, path.stat().st_size, source, path))
    return sorted(found.values(), key=lambda offer: order.get(offer.name, len(order)))


def offers() -> list[Offer]:
    """What is here, then what can be downloaded."""
    missing = [entry for entry in CHAT_MODELS if not entry.path.exists()]
    return on_this_machine() + [Offer(e.name, e.download_bytes, e.about, None) for e in missing]


def locate(name: str) -> tuple[str, Path]:
    """The name and file of the model that has this path or name."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - `Path.expanduser` raises on `~nobody`.
    if path.is_file():
        return path.stem, path.absolute()
    for offer in offers():
        if offer.name.lower() == name.lower():
            if not offer.path:
                raise ModelError(f"{name} is not downloaded; run `ctxchat models pull {name}`")
            return offer.name, offer.path
    raise ModelError(f"there is no model or GGUF file {name!r}; `ctxchat models list` shows them")


def lasting_name(name: str) -> str:
    """What to save, so that the same model is found from any folder."""
    short, path = locate(name)
    return short if short.lower() == name.lower() else str(path)


def _gguf_files() -> Iterator[tuple[str, str, Path]]:
    cache = _folder("XDG_CACHE_HOME", Path.home() / ".cache")
    hub = _folder("HF_HUB_CACHE", _folder("HF_HOME", cache / "huggingface") / "hub")
    for source, folder in (
        ("ctxchat", models_folder()),
        ("Hugging Face", hub),
        ("LM Studio", Path.home() / ".lmstudio" / "models"),
        ("LM Studio", cache / "lm-studio" / "models"),
    ):
        for path in sorted(folder.glob("*.gguf" if source == "ctxchat" else "**/*.gguf")):
            yield path.stem, source, path


def _ollama_models() -> Iterator[tuple[str, str, Path]]:
    for root in (
        _folder("OLLAMA_MODELS", Path.home() / ".ollama" / "models"),
        Path("/usr/share/ollama/.ollama/models"),
    ):
        for manifest in sorted(root.glob("manifests/*/*/*/*")):
            try:
                layers = json.loads(manifest.read_bytes())["layers"]
                digest = next(x["digest"] for x in layers if x["mediaType"].endswith(".model"))
            except (OSError, ValueError, LookupError, TypeError, StopIteration):
                continue  # Another program's files are not ours to complain about.
            name = f"{manifest.parent.name}:{manifest.name}"
            yield name, "Ollama", root / "blobs" / digest.replace(":", "-")


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)
