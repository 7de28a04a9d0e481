"""The groups of keys, and the user's own from `keys.toml`."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec
from textual.binding import Binding
from textual.keys import Keys, _character_to_key
from textual.widgets import TextArea

from ctxchat.app.chat.config import keys_path
from ctxchat.app.tui.keys import bindings_of
from ctxchat.memory.core.errors import SettingsError

EVERYWHERE, BESIDE_TYPING = "chat", ("chat", "draft")
OWN_SCREENS = ("tiers", "compare")

_MODIFIED = re.compile(r"((?:(?:ctrl|alt|shift|super)\+)*)(.+)")


class Group(NamedTuple):
    title: str
    hint: str
    bindings: list[Binding]


def groups() -> list[Group]:
    # These import this module, and the last two are kept out of start-up.
    from ctxchat.app.tui.anchors_pane import AnchorsPane
    from ctxchat.app.tui.app import ChatApp
    from ctxchat.app.tui.compare.screen import CompareScreen
    from ctxchat.app.tui.conversation import Conversation
    from ctxchat.app.tui.editor import DraftEditor
    from ctxchat.app.tui.main_screen import MainScreen
    from ctxchat.app.tui.pins_pane import PinsPane
    from ctxchat.app.tui.prompt_pane import PromptPane
    from ctxchat.app.tui.summaries_pane import SummariesPane
    from ctxchat.app.tui.tiers_dialog import TiersDialog

    found = [
        ("Anywhere", "Tab moves between panes", (ChatApp, MainScreen)),
        ("Draft", "Up from its start selects a message", (DraftEditor,)),
        ("Conversation", "selecting a reply shows its prompt", (Conversation,)),
        ("Pins", "● automatic  ■ locked  ○ outside the prompt  ! in conflict", (PinsPane,)),
        ("Summaries", "Enter opens a node", (SummariesPane,)),
        ("Anchors", "● whole in the next prompt  ← grew out of", (AnchorsPane,)),
        ("Prompt", "grey text is the model's template", (PromptPane,)),
        ("Tiers", "? a possible action  ■ set by hand  ○ all replaced", (TiersDialog,)),
        ("Compare", "the chat itself is never changed", (CompareScreen,)),
    ]
    return [Group(title, hint, list(bindings_of(*owners))) for title, hint, owners in found]


def load_keymap() -> dict[str, str]:
    """By a binding's id, its keys, for those that the file changes."""
    if not (path := keys_path()).exists():
        return {}
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
        if loose := [name for name, table in tables.items() if not isinstance(table, dict)]:
            raise ValueError(
                f"put {loose[0]} under its heading, such as [chat]; see `ctxchat keys`"
            )
        chosen = msgspec.convert(tables, dict[str, dict[str, str | list[str]]])
        return _laid_over_defaults(dict(_chosen_keys(chosen)))
    except (ValueError, OSError) as error:
        raise SettingsError(f"fix {path}: {error}") from None


def keys_of(binding: Binding, keymap: Mapping[str, str]) -> list[str]:
    return keymap.get(str(binding.id), binding.key).split(",")


def _chosen_keys(
    tables: Mapping[str, Mapping[str, str | list[str]]],
) -> Iterator[tuple[str, list[str]]]:
    for group, table in tables.items():
        for name, keys in table.items():
            id_ = f"{group}.{name}".lower()
            yield id_, [_key(id_, key) for key in ([keys] if isinstance(keys, str) else keys)]


def _key(id_: str, typed: str) -> str:
    """Textual's name for it."""
    match = _MODIFIED.fullmatch(typed.strip() if len(typed.strip()) == 1 else typed.strip().lower())
    modifiers, key = match.groups() if match else ("", "")
    if len(key) != 1 and key not in (*(known.value for known in Keys), "plus", "minus"):
        raise ValueError(f"{typed!r} is no key; write one such as ctrl+b, f10 or x")
    types = (len(key) == 1 or key in ("space", "plus", "minus")) and modifiers in ("", "shift+")
    if types and _group(id_) in BESIDE_TYPING:
        raise ValueError(f"{typed!r} could no longer be typed; give {id_} a key such as ctrl+b")
    return modifiers + (_character_to_key(key) if len(key) == 1 else key)


def _laid_over_defaults(chosen: Mapping[str, list[str]]) -> dict[str, str]:
    """A default key stays, so that the hints on the screen hold, unless it is given away."""
    bindings = {str(binding.id): binding for group in groups() for binding in group.bindings}
    editing = {key for binding in bindings_of(TextArea) for key in binding.key.split(",")}
    if unknown := [id_ for id_ in chosen if id_ not in bindings]:
        raise ValueError(f"there is no command {unknown[0]}; `ctxchat keys` lists them")
    keymap = {}
    for id_, binding in bindings.items():
        default, own = binding.key.split(","), chosen.get(id_, [])
        is_behind_draft = _group(id_) == EVERYWHERE and not binding.priority
        if is_behind_draft and (lost := editing.intersection(own)):
            raise ValueError(f"{min(lost)} edits the draft; give {id_} another key")
        rivals = (other for other in chosen if other != id_ and _meet(id_, other))
        taken = {key: other for other in rivals for key in chosen[other]}
        if twice := [key for key in own if key in taken]:
            raise ValueError(f"{twice[0]} is given to both {id_} and {taken[twice[0]]}")
        if not (keys := [key for key in dict.fromkeys([*own, *default]) if key not in taken]):
            raise ValueError(f"{default[0]} is the key of {id_}; give that another one too")
        if keys != default:
            keymap[id_] = ",".join(keys)
    return keymap


def _meet(a: str, b: str) -> bool:
    """Whether both can be pressed in one place."""
    both = {_group(a), _group(b)}
    return len(both) == 1 or (EVERYWHERE in both and both.isdisjoint(OWN_SCREENS))


def _group(id_: str) -> str:
    return id_.partition(".")[0]
