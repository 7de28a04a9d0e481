"""Counts and templates in the app's own process, so that a preview never waits for the model."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from ctxchat.app.llm.errors import ModelError
from ctxchat.app.llm.native import Vocabulary
from ctxchat.app.llm.template import ChatTemplate
from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.protocols import Rendered, Turn

UNKNOWN_CONTEXT = 4096


class GgufTokenizer:
    counts_by = "tokenizer"

    def __init__(self, path: Path) -> None:
        self._vocabulary = vocabulary = Vocabulary(path)
        if not vocabulary.template:
            raise ModelError(
                f"{path.name} has no chat template, so it is not a chat model; choose an "
                "instruct or chat GGUF"
            )
        self._template = ChatTemplate(
            vocabulary.template, vocabulary.bos, vocabulary.eos, vocabulary.adds_bos
        )
        self.has_system_role = self._template.has_system_role
        self.context = int(vocabulary.setting("context_length") or UNKNOWN_CONTEXT)

        frames = [vocabulary.encode(frame, special=True) for frame in self._template.sample]
        self.turn_tokens = min(len(frame) for frame in frames[-3:-1])
        self._markers = {
            vocabulary.text_of(token): token
            for frame in frames
            for token in frame
            # Some vocabularies make runs of white space markers too; those are only text.
            if vocabulary.is_marker(token) and not vocabulary.piece(token).isspace()
        }
        choices = "|".join(map(re.escape, sorted(self._markers, key=len, reverse=True)))
        self._marker = re.compile(f"({choices or '(?!)'})")

        sample = [vocabulary.text_of(token) for token in range(0, vocabulary.size, 97)]
        self.id = stable_hash(vocabulary.size, vocabulary.metadata("tokenizer.ggml.pre"), sample)
        # Most of a prompt was in the one before.
        self._plain = lru_cache(maxsize=4096)(self._encode_plain)

    def count(self, text: str) -> int:
        return len(self._plain(text))

    def render(self, turns: Sequence[Turn]) -> Rendered:
        """Apply the chat template and tokenize. Special tokens in a message stay plain text."""
        frames = self._template.frames([turn.role for turn in turns])
        text, plain_text = "", ""
        ids: list[int] = []
        starts: list[int] = []

        def flush_plain_text() -> None:
            strips_space = ids and self._vocabulary.strips_space_after(ids[-1])
            ids.extend(self._plain(plain_text.lstrip() if strips_space else plain_text))

        for frame, content in zip(frames, [*(turn.content for turn in turns), ""], strict=True):
            for part in self._marker.split(frame):
                if part in self._markers:
                    flush_plain_text()
                    ids.append(self._markers[part])
                    plain_text = ""
                else:
                    plain_text += part
            starts.append(len(text) + len(frame))
            text += frame + content
            plain_text += content
        flush_plain_text()
        return Rendered(text, ids, starts[:-1])

    def _encode_plain(self, text: str) -> tuple[int, ...]:
        ids = self._vocabulary.encode(text)
        if set(self._markers.values()).isdisjoint(ids):
            return tuple(ids)
        # llama.cpp matches a user-defined marker even in plain text. Cut each one in two.
        cuts = [0, *(match.start() + 1 for match in self._marker.finditer(text)), len(text)]
        return tuple(
            token for a, b in pairwise(cuts) for token in self._vocabulary.encode(text[a:b])
        )
