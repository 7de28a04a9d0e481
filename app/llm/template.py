"""A model's chat template, run so that message text never passes through it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from ctxchat.app.llm.errors import ModelError
from ctxchat.memory.core.protocols import Speaker

_SLOT = re.compile(r"\ue000(\d+)\ue001")
# Thinking spends `max_reply` before the answer begins. Each family of templates has its own switch.
_LEAST_THINKING: dict[str, Any] = {
    "enable_thinking": False,
    "thinking": False,
    "thinking_budget": 0,
    "reasoning_effort": "low",
}


class ChatTemplate:
    def __init__(self, source: str, bos: str, eos: str, adds_bos: bool) -> None:
        with _as_model_error():
            self._formatter = Jinja2ChatFormatter(source, eos_token=eos, bos_token=bos)
        self._start = bos if adds_bos else ""
        try:
            self.sample = self.frames(["system", "user", "assistant", "user"])
            self.has_system_role = True
        except ModelError:
            self.sample = self.frames(["user", "assistant", "user"])
            self.has_system_role = False

    def frames(self, roles: Sequence[Speaker]) -> list[str]:
        """Return the template's own text: before the first turn, between turns, after the last."""
        messages: list[Any] = [
            {"role": role, "content": f"\ue000{index}\ue001"} for index, role in enumerate(roles)
        ]
        with _as_model_error():
            text = self._formatter(messages=messages, **_LEAST_THINKING).prompt
        parts = _SLOT.split(text if text.startswith(self._start) else self._start + text)
        if parts[1::2] != [str(index) for index in range(len(roles))]:
            raise ModelError(
                "the model's chat template drops or reorders messages; choose another model"
            )
        return parts[::2]


@contextmanager
def _as_model_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A template is a program, and can raise anything.
        message = f"the model's chat template failed: {error}; choose another model"
        raise ModelError(message) from error
