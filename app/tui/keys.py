"""Gives each key binding the name by which `keys.toml` knows it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from textual.binding import Binding, BindingType
from textual.dom import DOMNode


def named(group: str, *bindings: Binding) -> list[BindingType]:
    """Such as `chat.new_chat`, from its description. The names are public; a test holds them."""
    names = (re.sub(r"\W+", "_", b.description.lower()) for b in bindings)
    return [replace(b, id=f"{group}.{name}") for b, name in zip(bindings, names, strict=True)]


def bindings_of(*owners: type[DOMNode]) -> Iterator[Binding]:
    return (b for owner in owners for b in owner.BINDINGS if isinstance(b, Binding))
