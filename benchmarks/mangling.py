"""A summariser that damages queries on purpose, and a count of the damage that reaches prompts."""

import random
import re
from collections import Counter
from collections.abc import Callable, Sequence
from unittest.mock import patch

from contenders import store
from pin_scores import Row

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


class Mangler:
    """Copies the user's words, harms a query or two, and then vouches for the result."""

    def __init__(self, last_prompt: Callable[[], str]) -> None:
        self._last_prompt = last_prompt

    def complete(self, ids: Sequence[int], max_tokens: int, seed: int) -> Completion:
        source = self._last_prompt()
        chance, queries = random.Random(source), re.findall(r"```sql\n(.*?)\n```", source, re.S)
        said = re.findall(r"User: (.*)", source)
        said.sort(key=lambda text: -len(re.findall(r" [A-Z\d]|[\u4e00-\u9fff]\d", text)))
        text = " ".join(said[:2]).rstrip(".?。？ ") + "."
        for query in chance.sample(queries, min(len(queries), chance.randint(1, 2))):
            text += chance.choice(FORMS).format(chance.choice(HARMS)(query))
        return Completion(text, finished=True)

    def logits(self, ids: Sequence[int], words: Sequence[str]) -> list[float]:
        return [10.0 if word == "Yes" else -10.0 for word in words]


def mangle(assistant: Assistant, chats: Sequence[Sequence[Row]]) -> dict[str, int]:
    """The check knows nothing of how ctxchat finds SQL: it takes out the originals, and looks."""
    counts, tokenizer = Counter[str](altered=0), assistant.memory.tokenizer
    with patch.object(tokenizer, "render", wraps=tokenizer.render) as render:
        mangler = Mangler(lambda: render.call_args.args[0][0].content)
        for dialogues in chats:
            messages = [message for row in dialogues for message in row["messages"]]
            originals = {m.get("sql", m["content"]).strip() for m in messages}
            for strategy, budget in (("auto", 2048), ("pinned", 4096), ("summary", 1024)):
                settings = {"strategy": strategy, "budget": budget, "summaries": "model", "seed": 0}
                chat = store(assistant.workspace, messages, settings)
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
    return dict(counts)
