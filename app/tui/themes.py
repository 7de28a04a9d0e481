"""Reads the theme files: the built-in ones, and the user's, which name only what they change."""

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
    """Return the themes that can be used, and what is wrong with each of the others."""
    built_in = {
        file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8"))
        for file in files("ctxchat.themes").iterdir()
        if file.name.endswith(".toml")
    }
    themes = {name: Theme(name=name, **built_in[name]) for name in sorted(built_in)}
    problems = []
    for path in sorted(themes_folder().glob("[!.]*.toml")):
        try:
            themes[path.stem] = _user_theme(path, built_in)
        except (ValueError, OSError) as error:
            problems.append(f"fix {path}: {error}")
    return list(themes.values()), problems


def _user_theme(path: Path, built_in: dict[str, dict[str, Any]]) -> Theme:
    given = tomllib.loads(path.read_text("utf-8-sig"))
    base = built_in["dark" if given.get("dark", True) else "light"]
    if unknown := sorted(given.keys() - base.keys()):
        raise ValueError(f"a theme has no {unknown[0]}; it can set {', '.join(base)}")
    theme = msgspec.convert({**base, **given, "name": path.stem}, Theme)
    theme.variables = base["variables"] | theme.variables
    colours = {name: value for name, value in given.items() if name not in ("dark", "variables")}
    for name, value in (colours | theme.variables).items():
        _check(name, value)
    return theme


def _check(name: str, value: str) -> None:
    """Refuse a bad value now. Textual would notice it only when drawing, and then crash."""
    if name.endswith("text-style"):
        if not _TEXT_STYLE.fullmatch(value):
            raise ValueError(f"{name} is {value!r}; write a style such as bold or none")
        return
    try:
        Color.parse(value)
    except ColorParseError:
        raise ValueError(f"{name} is {value!r}; write a colour such as #5ea1f0") from None
