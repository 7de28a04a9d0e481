"""Reads the theme files: ours, and the user's, which need name only what they change."""

import re
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
from textual.color import Color, ColorParseError
from textual.theme import Theme

from ctxchat.app.chat.config import themes_folder

_TEXT_STYLE = re.compile(r"(?:(?:none|bold|dim|italic|underline|reverse|strike)\b ?)+")


def load_themes() -> tuple[list[Theme], list[str]]:
    """Those that can be used, and what is wrong with each of the others."""
    ours = {
        file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8"))
        for file in files("ctxchat.themes").iterdir()
        if file.name.endswith(".toml")
    }
    themes, problems = {name: Theme(name=name, **ours[name]) for name in sorted(ours)}, []
    for path in sorted(themes_folder().glob("[!.]*.toml")):
        try:
            themes[path.stem] = _user_theme(path, ours)
        except (ValueError, OSError) as error:
            problems.append(f"fix {path}: {error}")
    return list(themes.values()), problems


def _user_theme(path: Path, ours: dict[str, dict[str, Any]]) -> Theme:
    own = tomllib.loads(path.read_text("utf-8-sig"))
    base = ours["dark" if own.get("dark", True) else "light"]
    if unknown := sorted(own.keys() - base.keys()):
        raise ValueError(f"a theme has no {unknown[0]}; it can set {', '.join(base)}")
    theme = msgspec.convert({**base, **own, "name": path.stem}, Theme)
    theme.variables = base["variables"] | theme.variables
    colours = {name: value for name, value in own.items() if name not in ("dark", "variables")}
    for name, value in (colours | theme.variables).items():
        _check(name, value)
    return theme


def _check(name: str, value: str) -> None:
    """Textual meets a bad value only when it draws, and then ends the program."""
    if name.endswith("text-style"):
        if not _TEXT_STYLE.fullmatch(value):
            raise ValueError(f"{name} is {value!r}; write a style such as bold or none")
        return
    try:
        Color.parse(value)
    except ColorParseError:
        raise ValueError(f"{name} is {value!r}; write a colour such as #5ea1f0") from None
