"""Patterns for matters of form, such as amounts and dates, kept in the TOML files beside this one.

A rule is a regular expression with one alternative on each line. `<name>` stands for another
rule, and letter case is ignored.
"""

import tomllib
from functools import cache
from importlib.resources import files

import regex

Match = regex.Match[str]


@cache
def rules() -> dict[str, str]:
    by_name: dict[str, str] = {}
    for file in files(__name__).iterdir():
        if file.name.endswith(".toml"):
            by_name |= tomllib.loads(file.read_text("utf-8"))
    return by_name


@cache
def pattern(source: str) -> regex.Pattern[str]:
    """Compile a regular expression in which `<name>` stands for a rule."""
    return regex.compile(_expanded(source), regex.IGNORECASE)


@cache
def word_set(name: str) -> frozenset[str]:
    """Return the words of a rule that is only a list of words."""
    return frozenset(regex.findall(r"[^|\s]+", rules()[name]))


def _expanded(source: str) -> str:
    def alternatives(reference: Match) -> str:
        lines = filter(None, map(str.strip, rules()[reference[1]].split("\n")))
        return f"(?:{_expanded('|'.join(lines))})"

    return regex.sub(r"(?<!\?P)<([a-z_]+)>", alternatives, source)
