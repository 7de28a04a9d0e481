"""Counts the made-up secrets that are hidden, and the innocent text that is hidden with them."""

import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks.run import Run
from benchmarks.table import Table, count_of
from ctxchat.memory.language.secrets.find import masked
from ctxchat.memory.language.secrets.masking import MASK
from ctxchat.memory.language.secrets.redaction import redactor

SETS = Path(__file__).parent


def measure(run: Run) -> Iterator[Table]:
    """How many made-up secrets are hidden, and how many innocent lines stay whole."""
    part, rows = "tune" if run.tune else "report", []
    for label, file, mask in (
        ("A page or a scenario", f"{part}.txt", redacted),
        ("The same", f"wordings-{part}.txt", redacted),
        ("Pins, cards and actions", f"{part}.txt", masked),
    ):
        lines = list(cases(SETS / file))
        hidden = [not leaks(mask(text), secrets) for text, secrets in lines if secrets]
        intact = [mask(text) == text for text, secrets in lines if not secrets]
        rows.append([f"{label}, `{file}`", count_of(hidden), count_of(intact) if intact else ""])
    yield Table(["", "Secrets hidden", "Innocent lines intact"], rows)


def measure_real_chats(run: Run) -> Iterator[Table]:
    """How many messages of real chats have something hidden."""
    rows = run.subset(run.sets.rows("wild"), quick=20)
    chats = [[message["content"] for message in row["messages"]] for row in rows]
    texts = [text for chat in chats for text in chat]
    on_pages = [shown for chat in chats for shown in map(redactor([chat]).mask, chat)]
    changed = {}
    for place, shown in (("pages", on_pages), ("prompts", list(map(masked, texts)))):
        changed[place] = sum(old != new for old, new in zip(texts, shown, strict=True))
        lost = 1 - sum(len(text.replace(MASK, "")) for text in shown) / sum(map(len, texts))
        run.detail(f"{place}: {changed[place]} of {len(texts)} messages, {lost:.3%} of characters")
    share = f"{changed['pages'] / len(texts):.1%}"
    yield Table(["", "Messages with something hidden"], [["Real chats, on a page", share]])


def cases(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield each line of a set, with the secrets that are marked in it."""
    for line in path.read_text("utf-8").splitlines():
        if not line.startswith("#"):
            yield re.sub("[⟦⟧]", "", line).replace("¶", "\n"), re.findall("⟦(.*?)⟧", line)


def redacted(text: str) -> str:
    return redactor([[text]]).mask(text)


def leaks(shown: str, secrets: list[str]) -> bool:
    """Return whether a secret, or a word of it with three or more characters, is still shown."""
    pieces = {piece for secret in secrets for piece in re.findall(r"\w{3,}", secret)} - {"the"}
    return any(piece in shown for piece in (*pieces, *secrets))
