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
    found: dict[str, str] = {}
    for file in files(__name__).iterdir():
        if file.name.endswith(".toml"):
            found |= tomllib.loads(file.read_text("utf-8"))
    return found


@cache
def pattern(source: str) -> regex.Pattern[str]:
    """A regular expression that may name rules. It is compiled when first used."""
    return regex.compile(_expanded(source), regex.IGNORECASE)


@cache
def word_set(name: str) -> frozenset[str]:
    """A rule that is only a list of words, for looking them up."""
    return frozenset(regex.findall(r"[^|\s]+", rules()[name]))


def _expanded(source: str) -> str:
    def alternatives(reference: Match) -> str:
        lines = filter(None, map(str.strip, rules()[reference[1]].split("\n")))
        return f"(?:{_expanded('|'.join(lines))})"

    return regex.sub(r"(?<!\?P)<([a-z_]+)>", alternatives, source)
