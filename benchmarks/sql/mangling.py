"""A summariser that damages queries on purpose, and a count of the damage that reaches prompts."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from unittest.mock import patch

from benchmarks.data import Row, messages_of
from benchmarks.run import Run
from benchmarks.scratch import scratch_assistant, store_chat
from benchmarks.sql.dialogues import SETS, on_different_databases
from benchmarks.table import Table
from ctxchat.app.chat.assistant import Assistant
from ctxchat.memory.core.protocols import Completion
from ctxchat.memory.strategies import build_prompt, select

HARMS: list[Callable[[str], str]] = [
    lambda sql: sql,
    lambda sql: sql[: len(sql) * 2 // 3],
    lambda sql: sql[len(sql) // 3 :],
    lambda sql: sql.replace("=", "<>", 1),
    lambda sql: re.sub(r"(?i) where .*", "", sql),
    lambda sql: re.sub(r"(?i) where .*", " where the value is right", sql),
    lambda sql: re.sub(r"(?i)^select (\S+)", "SELECT 所有的名字", sql),
    lambda sql: re.sub(r"(?i)from \w+", "FROM others", sql),
    lambda sql: sql + " LIMIT 5",
    lambda sql: sql.lower(),
]
FORMS = ["\n```sql\n{}\n```", " `{}`.", " {}."]
_LEFT_OVER = re.compile(r"(?i:\bselect\b.*\bfrom\b|```sql\n(?!\n```))|\b(?:FROM|WHERE|LIMIT)\b|<>")


def measure(run: Run) -> Iterator[Table]:
    """Whether a query that a summariser has altered can reach a prompt."""
    counts = Counter[str]()
    with scratch_assistant(run.model) as assistant:
        for name in run.chosen(SETS):
            chats = on_different_databases(run.sets.rows(name))
            for messages in map(messages_of, islice(chats, run.count(5, quick=1))):
                counts += run.saved(messages, partial(count_damage, assistant, messages))
    restored = [counts[f"restored by {step}"] for step in ("position", "tables", "length")]
    rows = [
        ["Prompts with an altered or partial query", f"{counts['altered']} of {counts['prompts']}"],
        ["Summaries in them that had been rejected", counts["rejected"]],
        ["Summaries that had passed", counts["model"]],
        ["Queries restored: by position, by tables, by length", ", ".join(map(str, restored))],
    ]
    yield Table(["", "Count"], rows)


class Mangler:
    """Copies the user's words, harms a query or two, and then vouches for the result."""

    def __init__(self, last_prompt: Callable[[], str]) -> None:
        self._last_prompt = last_prompt

    def complete(self, ids: Sequence[int], max_tokens: int, seed: int) -> Completion:
        source = self._last_prompt()
        rng, queries = random.Random(source), re.findall(r"```sql\n(.*?)\n```", source, re.S)
        questions = re.findall(r"User: (.*)", source)
        questions.sort(key=lambda text: -len(re.findall(r" [A-Z\d]|[\u4e00-\u9fff]\d", text)))
        text = " ".join(questions[:2]).rstrip(".?。？ ") + "."
        for query in rng.sample(queries, min(len(queries), rng.randint(1, 2))):
            text += rng.choice(FORMS).format(rng.choice(HARMS)(query))
        return Completion(text, finished=True)

    def logits(self, ids: Sequence[int], words: Sequence[str]) -> list[float]:
        return [10.0 if word == "Yes" else -10.0 for word in words]


def count_damage(assistant: Assistant, messages: Sequence[Row]) -> Counter[str]:
    """Count the chat's prompts, those with altered SQL, and what became of their summaries.

    The check is independent of how ctxchat finds SQL: it removes the original texts from the
    prompt, and looks for any SQL that is left.
    """
    counts, tokenizer = Counter[str](), assistant.memory.tokenizer
    originals = {m.get("sql", m["content"]).strip() for m in messages}
    with patch.object(tokenizer, "render", wraps=tokenizer.render) as render:
        mangler = Mangler(lambda: render.call_args.args[0][0].content)
        for strategy, budget in (("auto", 2048), ("pinned", 4096), ("summary", 1024)):
            settings = {"strategy": strategy, "budget": budget, "summaries": "model", "seed": 0}
            chat = store_chat(assistant.workspace, messages, settings)
            for length in range(20, len(messages), 8):
                history = assistant.workspace.history(chat)[:length]
                view = assistant.view(chat, "Thanks.", history=history)
                view.summaries.improve(select(view).plan.spans, mangler)
                text = (prompt := build_prompt(view)).text
                for original in sorted(originals, key=len, reverse=True):
                    text = text.replace(original, "")
                counts["prompts"] += 1
                counts["altered"] += bool(_LEFT_OVER.search(text))
                for why in (block.why for block in prompt.blocks if block.kind == "summary"):
                    counts.update(re.findall(r"restored by \w+|rejected|^model", why))
    return counts
