"""Measures what cards keep, and what `tiered` recalls of work that lasts weeks. No chat model runs.

    python benchmarks/tiers.py values DATA             labelled values in cards, and the cards' size
    python benchmarks/tiers.py work [NAME...]          the scenarios in work/report
    python benchmarks/tiers.py work --set tune --show  those in work/tune, with every miss

A scenario has a scenario's lines, with `chat:` to start another chat, and then its labels.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from contenders import scratch_assistant, store
from pin_scores import Row, rows_of, squeeze, stated_and_replaced

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.compare.script import Entry, read_entries
from ctxchat.memory.core.messages import SPEAKERS, Message
from ctxchat.memory.core.prompt import Prompt
from ctxchat.memory.strategies import build_prompt

WORK = Path(__file__).with_name("work")
LABELS = ("ask", "open", "done", "question", "current", "stale", "secret")
DIALOGUES_A_CHAT = 20
CARDS = ("working", "task", "archive", "actions", "stage")

Counts = dict[str, list[bool]]


def values(assistant: Assistant, rows: Sequence[Row]) -> str:
    """A dialogue a day, up to today. A value counts only in the cards of its own dialogue."""
    held, tokens, before, tiers = list[bool](), 0, 0, defaultdict[str, int](int)
    count = assistant.memory.tokenizer.count
    for start in range(0, len(rows), DIALOGUES_A_CHAT):
        chat = rows[start : start + DIALOGUES_A_CHAT]
        days = [date.today() - timedelta(len(chat) - 1 - n) for n in range(len(chat))]
        messages = [
            message | {"created_at": f"{day}T12:00:00"}
            for row, day in zip(chat, days, strict=True)
            for message in row["messages"]
        ]
        scored_cards = assistant.view(store(assistant.workspace, messages, {})).cards
        texts: dict[date, str] = defaultdict(str)
        for card in scored_cards.ledger.cards.values():
            draft = scored_cards.draft(card)
            tokens += count(scored_cards.mask(draft.text))
            tiers[draft.tier] += bool(draft.text)
            texts[card.day] += (
                squeeze(scored_cards.mask(draft.said)) + "\0"
            )  # No date of ours counts.
        before += sum(count(message["content"]) for message in messages)
        for row, day in zip(chat, days, strict=True):
            held += (
                any(v in texts[day] for v in spellings) for spellings in stated_and_replaced(row)[0]
            )
    return f"{_share(held)} of values, in {tokens / before:.3f} of the tokens; cards {dict(tiers)}"


def entries_of(path: Path) -> list[Entry]:
    return read_entries(path.read_text("utf-8"), ("title", "chat", "date", *SPEAKERS, *LABELS))


def stored(
    assistant: Assistant, entries: Sequence[Entry], name: str, apart: bool
) -> tuple[str, date]:
    """The last chat and its last day. Chats that are not kept `apart` are joined into one."""
    chats: list[list[Row]] = [[]]
    for entry in entries:
        if entry.name == "date":
            day = entry.text
        elif entry.name == "chat" and apart and chats[-1]:
            chats.append([])
        elif entry.name in SPEAKERS:
            chats[-1].append(
                {"role": entry.name, "content": entry.text, "created_at": f"{day}T12:00"}
            )
    ids = [
        store(assistant.workspace, messages, {"strategy": name, "budget": 1024})
        for messages in chats
    ]
    for chat in ids if apart else ():
        assistant.workspace.set_project(chat, ids[0])
    assistant.digest(ids[-1])
    return ids[-1], date.fromisoformat(day)


def work(
    assistant: Assistant, path: Path, name: str, apart: bool
) -> Iterator[tuple[str, bool, str]]:
    """Each check: its figure, whether it holds, and what it was about."""
    entries = entries_of(path)
    labels = {label: [e.text for e in entries if e.name == label] for label in LABELS}
    chat, day = stored(assistant, entries, name, apart)
    later = Message(2**62, None, 0, "user", "", "complete", f"{day + timedelta(1)}T12:00")

    def ask(text: str) -> Prompt:
        return build_prompt(replace(assistant.view(chat, text), replayed=later))

    def sent(prompt: Prompt, kinds: Sequence[str] = ()) -> str:
        blocks = [b for b in prompt.blocks if b.kind in kinds or not (kinds or b.kind == "message")]
        return "\0".join(squeeze(prompt.text[block.start : block.end]) for block in blocks)

    prompts = {text: ask(text) for text in (*labels["ask"], *labels["question"])}
    for text in labels["ask"]:
        for wanted in labels["open"]:
            yield "open actions", squeeze(wanted) in sent(prompts[text]), wanted
        if name in ("tiered", "auto"):
            listed = sent(prompts[text], ["actions"])
            yield from (("open actions listed", squeeze(o) in listed, o) for o in labels["open"])
            yield from (("ended actions listed", squeeze(d) in listed, d) for d in labels["done"])
    for entry in entries:
        if entry.name == "question":
            prompt = prompts[entry.text]
        elif entry.name == "current":
            yield "current values", squeeze(entry.text) in sent(prompt), entry.text
        elif entry.name == "stale":
            yield "superseded, when asked about", squeeze(entry.text) in sent(prompt), entry.text
    for label, figure in (("stale", "superseded, in any card"), ("secret", "secrets, in any card")):
        for text in labels[label] if name == "tiered" else ():
            yield figure, any(squeeze(text) in sent(p, CARDS) for p in prompts.values()), text
    for text in labels["secret"]:
        yield (
            "secrets, in any prompt",
            any(squeeze(text) in sent(p) for p in prompts.values()),
            text,
        )
    for action in assistant.view(chat).cards.open_actions if name == "tiered" else ():
        if action.is_firm:
            is_labelled = any(squeeze(wanted) in squeeze(action.text) for wanted in labels["open"])
            yield "firm actions that are labelled open", is_labelled, action.text


def _share(found: Sequence[bool]) -> str:
    return f"{sum(found) / len(found):.3f} ({sum(found)} of {len(found)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["values", "work"])
    parser.add_argument("names", nargs="*", help="DATA, or the strategies")
    parser.add_argument("--set", default="report", choices=["report", "indirect", "tune"])
    parser.add_argument("--show", action="store_true")
    parser.add_argument("--model", default="smollm2-360m")
    options = parser.parse_args()
    with scratch_assistant(options.model) as assistant:
        if options.part == "values":
            for name in ("sgd", "multiwoz"):
                rows = rows_of(Path(options.names[0], name, "dev.jsonl"))
                print(f"{name}: {values(assistant, rows)}")
            return
        for name in options.names or ["tiered", "auto", "semantic", "pinned"]:
            for apart in (False, True):
                counts: Counts = defaultdict(list)
                for path in sorted((WORK / options.set).glob("*.txt")):
                    for figure, holds, about in work(assistant, path, name, apart):
                        counts[figure].append(holds)
                        is_miss = holds == figure.startswith(("ended", "superseded", "secrets"))
                        if options.show and is_miss and not apart:
                            print(f"  {path.stem}, {figure}: {about}")
                print(f"{name}, {'chats in a project' if apart else 'one chat'}")
                print("\n".join(f"  {figure}: {_share(found)}" for figure, found in counts.items()))


if __name__ == "__main__":
    main()
