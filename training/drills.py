"""Makes short dialogues from the frames in `drills.toml`, which differ in one thing at a time.

Written dialogues vary in everything at once, so from them alone the models learn the plainest
changes poorly. As a script, this prints some.
"""

import random
import re
import tomllib
from pathlib import Path

from dialogues import Dialogue, parse_dialogues

CHOICES: dict[str, list[str]] = tomllib.loads(
    Path(__file__).with_suffix(".toml").read_text("utf-8")
)
_GAP = re.compile(r"<(\w+)(?::(\d))?>")


def drills(count: int, chance: random.Random) -> list[Dialogue]:
    return list(parse_dialogues("\n".join(_filled(chance) for _ in range(count)), "drills"))


def _filled(chance: random.Random) -> str:
    drawn: dict[str, str] = {}

    def draw(gap: re.Match[str]) -> str:
        name, part = gap.groups()
        if name not in drawn:
            choices = CHOICES.get(name) or CHOICES[name.rstrip("23")]
            drawn[name] = chance.choice([c for c in choices if c not in drawn.values()] or choices)
        return drawn[name].split(" / ")[int(part)] if part else drawn[name]

    text = "== <drill>"
    while _GAP.search(text):
        text = _GAP.sub(draw, text)
    return text


if __name__ == "__main__":
    print(*(_filled(random.Random(seed)) for seed in range(40)), sep="\n")
