"""The process of the embedder, the reranker and the reader. It answers each line with a line."""

import os
import sys
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from ctxchat.app.llm.catalogue import EMBEDDER
from ctxchat.app.llm.child import serve
from ctxchat.app.llm.errors import ModelError
from ctxchat.app.llm.wire import Question, Reading, Relating, Scoring
from ctxchat.memory.core.encoder import Encoder, load_tokenizer
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.facts.reader.labels import Relation
from ctxchat.memory.facts.reader.learned import LearnedReader
from ctxchat.memory.facts.reader.statement import Pair, Passage, Statement

LONGEST_EMBEDDED, LONGEST_RERANKED = 128, 160
"""The most tokens of an input. The embedder was trained on no more, and a segment needs no more."""

_READER = LearnedReader(EMBEDDER.path)
_encoder = cache(Encoder)


# The screen's threads, and the strategies of a comparison, often ask the same at the same time.
@lru_cache(maxsize=512)
def _statements(passage: Passage) -> list[Statement]:
    return _READER.read(passage, UNWATCHED.check)


@lru_cache(maxsize=4096)
def _relation(pair: Pair) -> Relation:
    return _READER.relate([pair], UNWATCHED.check)[0]


def _embedded(text: str) -> Vectors:
    """Return the text's unit vector from the default embedder, by mean pooling."""
    ids = load_tokenizer(EMBEDDER.path).encode(text).ids
    mean = _encoder(EMBEDDER.path).states(_truncated(ids, LONGEST_EMBEDDED)).mean(axis=0)
    unit: Vectors = mean / np.linalg.norm(mean)
    return unit


def _reranked(folder: Path, query: str, texts: list[str]) -> Iterator[Vectors]:
    """Yield the cross-encoder's score of each text for the query."""
    tokenizer, encoder = load_tokenizer(EMBEDDER.path), _encoder(folder, quantised=True)
    hidden, output = (
        (encoder.weight(f"classifier.{name}.weight"), encoder.weight(f"classifier.{name}.bias"))
        for name in ("dense", "out_proj")
    )
    for text in texts:
        first_state = encoder.states(
            _truncated(tokenizer.encode(query, text).ids, LONGEST_RERANKED)
        )[0]
        yield output[0] @ np.tanh(hidden[0] @ first_state + hidden[1]) + output[1]


def _truncated(ids: list[int], length: int) -> list[int]:
    return [*ids[:-1][: length - 1], ids[-1]]  # The end marker is kept.


@cache
def _named_embedder(folder: Path) -> Any:
    """Load an embedder that the user named. It can have any architecture."""
    # These are read at import. Without them, even a model in a folder contacts the hub.
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(folder), local_files_only=True)


def _answer(question: Question) -> object:
    match question:
        case Reading(passage):
            return _statements(passage)
        case Relating(pairs):
            return [*map(_relation, pairs)]
    folder, texts = Path(question.folder), question.texts
    if question.query is not None:
        rows = _reranked(folder, question.query, texts)
    elif folder == EMBEDDER.path:
        rows = map(_embedded, texts)
    else:
        model = _named_embedder(folder)
        rows = model.encode(texts, normalize_embeddings=True, show_progress_bar=False)
    return [row.astype(np.float32).tobytes() for row in rows]


def main(pipe: IO[bytes]) -> None:
    os.nice(5)  # A reply that is being written goes first.
    for question in map(msgspec.json.Decoder(Question).decode, sys.stdin.buffer):
        try:
            answer = _answer(question)
        except Exception as error:  # Each kind of damaged file raises another type of error.
            folder = question.folder if isinstance(question, Scoring) else EMBEDDER.path
            cause = str(error).partition("\n")[0]
            raise ModelError(
                f"cannot run {folder}: {cause}; delete it and download it again"
            ) from error
        pipe.write(msgspec.json.encode(answer) + b"\n")
        pipe.flush()


if __name__ == "__main__":
    serve(main)
