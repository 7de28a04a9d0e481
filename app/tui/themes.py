"""Reads the theme files."""

import tomllib
from importlib.resources import files

from textual.theme import Theme


def load_themes() -> list[Theme]:
    return [
        Theme(name=file.name.removesuffix(".toml"), **tomllib.loads(file.read_text("utf-8")))
        for file in sorted(files("ctxchat.themes").iterdir(), key=lambda file: file.name)
        if file.name.endswith(".toml")
    ]
