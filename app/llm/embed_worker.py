"""The embedder's process. It answers each line, a `Scoring`, with a line of numbers."""

import os
import sys
from functools import cache
from typing import IO, Any

import msgspec

from ctxchat.app.llm.child import serve
from ctxchat.app.llm.errors import ModelError
from ctxchat.app.llm.wire import Scoring


@cache
def _model(folder: str, reranks: bool) -> Any:
    # These are read at import. Without them, even a model in a folder contacts the hub.
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
    from sentence_transformers import CrossEncoder, SentenceTransformer

    try:
        return (CrossEncoder if reranks else SentenceTransformer)(folder, local_files_only=True)
    except Exception as error:  # Each kind of damaged file has its own.
        cause = str(error).partition("\n")[0]
        raise ModelError(
            f"cannot load {folder}: {cause}; delete it and download it again, or set embedder=off"
        ) from error


def main(pipe: IO[bytes]) -> None:
    os.nice(5)  # A reply that is being written goes first.
    for line in sys.stdin.buffer:
        asked = msgspec.json.decode(line, type=Scoring)
        model = _model(asked.folder, asked.query is not None)
        if asked.query is None:
            numbers = model.encode(asked.texts, normalize_embeddings=True, show_progress_bar=False)
        else:
            # Small batches, as each is padded to its longest text.
            pairs = [(asked.query, text) for text in asked.texts]
            numbers = model.predict(pairs, batch_size=8, show_progress_bar=False)
        pipe.write(msgspec.json.encode(numbers.astype("float32").tobytes()) + b"\n")
        pipe.flush()


if __name__ == "__main__":
    serve(main)
