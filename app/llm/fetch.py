"""The download process."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

import msgspec
from filelock import FileLock
from tqdm import tqdm

from ctxchat.app.llm.catalogue import Entry, entry_named
from ctxchat.app.llm.child import serve
from ctxchat.app.llm.convert import convert
from ctxchat.app.llm.download import Step
from ctxchat.app.llm.errors import ModelError
from ctxchat.app.llm.hosted import download_vocabulary
from ctxchat.memory.core.downloads import models_folder


def main(pipe: IO[bytes], name: str) -> None:
    def report(step: Step) -> None:
        pipe.write(msgspec.json.encode(step) + b"\n")
        pipe.flush()

    entry = entry_named(name)
    # Finished files stay here after a failure or a kill, and the next attempt skips them.
    staging = models_folder() / f".{name}.partial"
    try:
        models_folder().mkdir(parents=True, exist_ok=True)
        with FileLock(models_folder() / f".{name}.lock"):
            if entry.path.exists():
                return
            _prepared(entry, staging, report).rename(entry.path)
            shutil.rmtree(staging, ignore_errors=True)
    except ModelError:
        raise
    except Exception as error:  # The hub's client, the network and the disk raise many types.
        raise ModelError(f"cannot get {name}: {_cause(error)}") from error


def _prepared(entry: Entry, staging: Path, report: Callable[[Step], None]) -> Path:
    """Download the entry into `staging`, convert it if necessary, and return the result's path."""
    converted = staging / "converted"
    if entry.form == "vocabulary":
        report(Step("Downloading", 0, None))
        staging.mkdir(exist_ok=True)
        download_vocabulary(entry.name, converted)
        return converted
    _download(entry, staging, report)
    if entry.form == "safetensors":
        report(Step("Converting", 0, None))
        convert(staging, converted, entry.name, entry.bits)
        return converted
    return staging if entry.form == "folder" else staging / entry.files[0]


def _download(entry: Entry, staging: Path, report: Callable[[Step], None]) -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # It is read at import.
    from huggingface_hub import hf_hub_download

    finished = 0

    class Bar(tqdm):  # type: ignore[type-arg]
        def display(self, *_: Any, **__: Any) -> None:
            done = min(finished + int(self.n), entry.download_bytes)
            report(Step("Downloading", done, entry.download_bytes))

    for file in entry.files:
        path = hf_hub_download(entry.repository, file, local_dir=staging, tqdm_class=Bar)
        finished += Path(str(path)).stat().st_size


def _cause(error: BaseException) -> str:
    """Return the root cause in one line, since the hub's client wraps it in pages of advice."""
    chain = [error]
    while cause := chain[-1].__cause__:
        chain.append(cause)
    for link in chain:
        if (response := getattr(link, "response", None)) is not None:
            return f"{urlsplit(str(response.url)).hostname} answered {response.status_code}"
    return str(chain[-1]).partition("\n")[0] or type(chain[-1]).__name__


if __name__ == "__main__":
    serve(main)
