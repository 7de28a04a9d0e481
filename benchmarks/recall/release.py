"""Gets the prompts that another version of ctxchat makes, to compare this one with."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.data import Row
from benchmarks.run import Run
from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.llm.discover import locate
from ctxchat.app.llm.native import Vocabulary
from ctxchat.memory.core.protocols import Rendered

RELEASE = "release"


def release_prompts(
    run: Run, assistant: Assistant, messages: Sequence[Row], texts: Sequence[str]
) -> list[Rendered]:
    if not (command := os.environ.get("CTXCHAT_RELEASE")):
        raise SystemExit("Set CTXCHAT_RELEASE to the path of the other version's ctxchat command.")
    path = locate(assistant.name)[1]
    ask = partial(_prompt_texts, command, path, messages, texts)
    vocabulary = Vocabulary(path)
    return [
        Rendered(text, vocabulary.encode(text, special=True), [])
        for text in run.saved((command, messages, texts), ask, depends_on=())
    ]


def _prompt_texts(
    command: str, model: Path, messages: Sequence[Row], texts: Sequence[str]
) -> list[str]:
    with tempfile.TemporaryDirectory() as home:

        def output_of(*arguments: object) -> list[str]:
            environment = os.environ | {"CTXCHAT_HOME": home, "CTXCHAT_MODEL": str(model)}
            line = [command, *map(str, arguments), "--json"]
            return subprocess.check_output(line, env=environment, text=True).splitlines()

        Path(home, "chat.json").write_text(json.dumps(messages))
        Path(home, "questions.txt").write_text("\n".join(texts))
        output_of("import", Path(home, "chat.json"))
        chat = json.loads("".join(output_of("list")))[0]["chat"]
        lines = output_of("prompt", chat, "--each", Path(home, "questions.txt"))
        return [json.loads(line)["text"] for line in lines]
