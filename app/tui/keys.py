"""Gives each key binding the name by which `keys.toml` knows it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from textual.binding import Binding, BindingType
from textual.dom import DOMNode


def named(group: str, *bindings: Binding) -> list[BindingType]:
    """Give each binding an id made of the group and its description, such as `chat.new_chat`.

    Users write these ids in `keys.toml`, so a binding that is described anew must state its old id.
    """
    bindings_with_ids: list[BindingType] = []
    for binding in bindings:
        name = re.sub(r"\W+", "_", binding.description.lower())
        bindings_with_ids.append(replace(binding, id=f"{group}.{binding.id or name}"))
    return bindings_with_ids


def bindings_of(*owners: type[DOMNode]) -> Iterator[Binding]:
    return (b for owner in owners for b in owner.BINDINGS if isinstance(b, Binding))
