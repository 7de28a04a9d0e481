"""Puts a request about a source to the model, such as whether a summary agrees with it."""

from dataclasses import dataclass

from ctxchat.memory.assembly.assembler import assemble
from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.core.prompt import Block
from ctxchat.memory.core.protocols import Generator, Tokenizer
from ctxchat.memory.core.settings import Settings

QUESTION = 'Based on the conversation above, can we conclude that "{}"? Answer Yes or No.'


@dataclass(frozen=True)
class Asker:
    generator: Generator
    tokenizer: Tokenizer
    settings: Settings
    source: str = ""

    def prompt(self, request: str) -> list[int]:
        """Return the prompt's tokens. The source leads, so that all requests share its KV cache."""
        blocks = [
            Block("source", self.source, "", "user", fit="clip"),
            Block("message", request, "", "user"),
        ]
        return assemble(Selection(blocks), self.tokenizer, self.settings).ids

    def agrees(self, summary: str) -> bool:
        yes, no = self.generator.logits(self.prompt(QUESTION.format(summary)), ("Yes", "No"))
        return yes > no
