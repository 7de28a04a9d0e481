"""Lists the key bindings by group, and reads the user's changes to them from `keys.toml`."""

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

GLOBAL_GROUP = "chat"
GROUPS_WHILE_TYPING = ("chat", "draft")
GROUPS_WITH_OWN_SCREEN = ("tiers", "compare")

_MODIFIERS_AND_KEY = re.compile(r"((?:(?:ctrl|alt|shift|super)\+)*)(.+)")


class Group(NamedTuple):
    title: str
    hint: str
    bindings: list[Binding]


def groups() -> list[Group]:
    # The widgets are imported here because the app imports this module.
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

    table = [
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
    return [Group(title, hint, list(bindings_of(*owners))) for title, hint, owners in table]


def load_keymap() -> dict[str, str]:
    """Return the keys, joined by commas, of each binding that `keys.toml` changes, by its id."""
    if not (path := keys_path()).exists():
        return {}
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
        if loose := [name for name, table in tables.items() if not isinstance(table, dict)]:
            raise ValueError(
                f"put {loose[0]} under its heading, such as [chat]; see `ctxchat keys`"
            )
        chosen = msgspec.convert(tables, dict[str, dict[str, str | list[str]]])
        return _merge_with_defaults(dict(_chosen_keys(chosen)))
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
            yield (
                id_,
                [_textual_key(id_, key) for key in ([keys] if isinstance(keys, str) else keys)],
            )


def _textual_key(id_: str, typed: str) -> str:
    """Return Textual's name for a key as the user wrote it, or raise if it cannot be used."""
    name = typed.strip()
    if len(name) > 1:  # A single letter keeps its case, since `e` and `E` are different keys.
        name = name.lower()
    match = _MODIFIERS_AND_KEY.fullmatch(name)
    modifiers, key = match.groups() if match else ("", "")
    if len(key) != 1 and key not in (*(known.value for known in Keys), "plus", "minus"):
        raise ValueError(f"{typed!r} is no key; write one such as ctrl+b, f10 or x")
    is_character = len(key) == 1 or key in ("space", "plus", "minus")
    if is_character and modifiers in ("", "shift+") and _group(id_) in GROUPS_WHILE_TYPING:
        raise ValueError(f"{typed!r} could no longer be typed; give {id_} a key such as ctrl+b")
    return modifiers + (_character_to_key(key) if len(key) == 1 else key)


def _merge_with_defaults(chosen: Mapping[str, list[str]]) -> dict[str, str]:
    """Add the chosen keys to the default ones, or raise if a command would become unreachable.

    A default key stays unless it is given to another command, so the hints on the screen hold.
    """
    bindings = {str(binding.id): binding for group in groups() for binding in group.bindings}
    editing_keys = {key for binding in bindings_of(TextArea) for key in binding.key.split(",")}
    if unknown := [id_ for id_ in chosen if id_ not in bindings]:
        raise ValueError(f"there is no command {unknown[0]}; `ctxchat keys` lists them")
    keymap = {}
    for id_, binding in bindings.items():
        default, added = binding.key.split(","), chosen.get(id_, [])
        draft_comes_first = _group(id_) == GLOBAL_GROUP and not binding.priority
        if draft_comes_first and (lost := editing_keys.intersection(added)):
            raise ValueError(f"{min(lost)} edits the draft; give {id_} another key")
        rivals = (other for other in chosen if other != id_ and _can_clash(id_, other))
        taken = {key: other for other in rivals for key in chosen[other]}
        if twice := [key for key in added if key in taken]:
            raise ValueError(f"{twice[0]} is given to both {id_} and {taken[twice[0]]}")
        if not (keys := [key for key in dict.fromkeys([*added, *default]) if key not in taken]):
            raise ValueError(f"{default[0]} is the key of {id_}; give that another one too")
        if keys != default:
            keymap[id_] = ",".join(keys)
    return keymap


def _can_clash(a: str, b: str) -> bool:
    """Return whether the bindings with these ids are both active in some place."""
    both = {_group(a), _group(b)}
    return len(both) == 1 or (GLOBAL_GROUP in both and both.isdisjoint(GROUPS_WITH_OWN_SCREEN))


def _group(id_: str) -> str:
    return id_.partition(".")[0]
