"""How many made-up secrets are hidden, and how much innocent text is hidden with them.

python benchmarks/secret_masking.py benchmarks/secrets/report.txt
python benchmarks/secret_masking.py --chats chats.jsonl
"""

import argparse
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ctxchat.memory.language.secrets.find import masked
from ctxchat.memory.language.secrets.masking import MASK
from ctxchat.memory.language.secrets.redaction import redactor

SETS = Path(__file__).with_name("secrets")


def cases(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield each line of a set, with the secrets that are marked in it."""
    for line in path.read_text("utf-8").splitlines():
        if not line.startswith("#"):
            yield re.sub("[⟦⟧]", "", line).replace("¶", "\n"), re.findall("⟦(.*?)⟧", line)


def redacted(text: str) -> str:
    return redactor([[text]]).mask(text)


def leaks(shown: str, secrets: list[str]) -> bool:
    """Whether any run of three letters or digits of a secret's words is still there whole."""
    pieces = {piece for secret in secrets for piece in re.findall(r"\w{3,}", secret)} - {"the"}
    return any(piece in shown for piece in (*pieces, *secrets))


def score_set(path: Path, name: str, mask: Callable[[str], str]) -> None:
    lines = list(cases(path))
    hidden = [not leaks(mask(text), secrets) for text, secrets in lines if secrets]
    intact = [mask(text) == text for text, secrets in lines if not secrets]
    print(
        f"{name}: {sum(hidden)} of {len(hidden)} secrets hidden, "
        f"{sum(intact)} of {len(intact)} innocent lines intact"
    )


def score_chats(path: Path) -> None:
    with path.open(encoding="utf-8") as rows:
        chats = [[m["content"] for m in json.loads(row)["messages"]] for row in rows]
    texts = [text for chat in chats for text in chat]
    leaving = [shown for chat in chats for shown in map(redactor([chat]).mask, chat)]
    for name, shown in (("pages", leaving), ("prompts", list(map(masked, texts)))):
        changed = sum(old != new for old, new in zip(texts, shown, strict=True))
        lost = 1 - sum(len(text.replace(MASK, "")) for text in shown) / sum(map(len, texts))
        print(f"{name}: {changed} of {len(texts)} messages changed, {lost:.3%} of characters")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--chats", action="store_true", help="the file is JSON Lines of chats")
    arguments = parser.parse_args()
    if arguments.chats:
        score_chats(arguments.path)
    else:
        score_set(arguments.path, "pages", redacted)
        score_set(arguments.path, "prompts", masked)
