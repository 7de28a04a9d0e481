"""Scores the pins that the library extracts, on each set that has labels for them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import cycle, islice

from benchmarks.data import Row
from benchmarks.pins import scores
from benchmarks.run import Run
from benchmarks.scratch import scratch_home
from benchmarks.table import Table, count_of, share_of
from ctxchat.memory.core.downloads import embedder_download
from ctxchat.memory.core.estimate import EstimatingTokenizer
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.extractors import Extractors
from ctxchat.memory.facts.reader.labels import Relation
from ctxchat.memory.facts.reader.learned import LearnedReader
from ctxchat.memory.facts.reader.statement import Pair, Passage, Statement
from ctxchat.memory.store.chats import Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.store.log import Log
from ctxchat.memory.strategies import build_prompt
from ctxchat.memory.view import Memory, View

# Each set's scorer, and how many of its rows are taken.
SETS = {
    "wild": (scores.score_real_chats, 127),
    "plans": (scores.score_changes, 7),
    "memorycode": (scores.score_changes, 10),
    "multiwoz": (scores.score_dialogues, 60),
    "sgd": (scores.score_dialogues, 60),
    "crosswoz": (scores.score_dialogues, 60),
    "prefeval": (scores.score_preferences, 60),
}
BOOKINGS, CASES = ("multiwoz", "sgd", "crosswoz"), ("memory_cases", "pin_cases")
FILLER = (
    {"role": "user", "content": "How are clouds formed?"},
    {
        "role": "assistant",
        "content": "Water vapour cools as it rises, and condenses into droplets.",
    },
)
READER_CODE = ("memory/facts/reader", "memory/language", "memory/core")

Check = Callable[[], None]


def measure(run: Run) -> Iterator[Table]:
    """What the pins keep, and what they should not, on real chats, plans and bookings."""
    results: dict[str, scores.Scores] = {}
    with scratch_home() as home, closing(Database(home / "chats.db")) as db:
        library = Library(db, SavingReader(run))
        for name in run.chosen([*SETS, *CASES]):
            if name in CASES:
                cases = run.subset(run.sets.rows(name), quick=8)
                results[name] = {"passed": [case_passes(run, library, case) for case in cases]}
            else:
                score, usual = SETS[name]
                rows = run.sets.split(name, tune=run.tune)[: run.count(usual, quick=5)]
                results[name] = score(rows, library.pins)
    yield table(results)


def table(results: dict[str, scores.Scores]) -> Table:
    def cell(figure: str, *sets: str, form: Callable[[list[bool]], str] = count_of) -> str:
        outcomes = (results.get(name, {}).get(figure) for name in sets)
        return ", ".join(form(found) for found in outcomes if found)

    def share(figure: str, name: str) -> str:
        return cell(figure, name, form=partial(share_of, digits=2))

    def means(figure: str) -> str:
        return cell(figure, *BOOKINGS, form=lambda found: f"{sum(found) / len(found):.2f}")

    invented = [outcome for found in results.values() for outcome in found.get("invented", ())]
    rows = [
        ["Real chats", "Lasting statements that are kept", share("kept", "wild")],
        ["", "The same, in other languages than English", cell("kept in other languages", "wild")],
        ["", "Pins that are useful", share("useful", "wild")],
        ["Plans, in six languages", "Values that hold, and are pinned", share("current", "plans")],
        ["", "Changed facts whose old value is still pinned", share("stale", "plans")],
        ["", "Idle messages that give a pin", share("idle pinned", "plans")],
        ["MemoryCode", "Rules that hold, and are pinned", share("current", "memorycode")],
        ["", "Changed rules whose old value is still pinned", cell("stale", "memorycode")],
        [
            "MultiWOZ, SGD, CrossWOZ",
            "Values of the final state that were typed, and are pinned",
            means("recall"),
        ],
        ["", "Replaced values that are still pinned", cell("stale", *BOOKINGS)],
        ["", "Characters in pins, over those that the user typed", means("size")],
        ["PrefEval", "Preferences that give a pin", cell("preferences", "prefeval")],
        ["", "Plain questions that give one", cell("junk", "prefeval")],
        ["All but PrefEval", "Pins whose value nobody wrote", count_of(invented)],
        [
            "Short cases, which were tuned on",
            "Passed: `memory_cases`, `pin_cases`",
            cell("passed", *CASES),
        ],
    ]
    return Table(["Set", "Figure", "Measured"], [row for row in rows if row[-1]])


class SavingReader:
    """Saves the network's answers, so that after a change to other code a run takes seconds."""

    def __init__(self, run: Run) -> None:
        self._reader = LearnedReader(embedder_download())
        self._saved = partial(run.saved, depends_on=READER_CODE)

    def read(self, passage: Passage, check: Check) -> list[Statement]:
        return self._saved(passage, partial(self._reader.read, passage, check))

    def relate(self, pairs: Sequence[Pair], check: Check) -> list[Relation]:
        return [self._saved(pair, partial(self._reader.relate, [pair], check))[0] for pair in pairs]


class Library:
    """The memory library alone, with no chat model and no embedder."""

    def __init__(self, db: Database, reader: SavingReader) -> None:
        self._db = db
        self._memory = Memory(
            db, EstimatingTokenizer(), lambda _: None, Extractors(db, lambda: reader)
        )

    def pins(self, messages: Sequence[Row]) -> Sequence[Pin]:
        return self.view(messages).dictionary.pins

    def view(self, messages: Sequence[Row], asked: str = "") -> View:
        log, history = Log(self._db), []
        with self._db.write(derived=True):
            chat = Chats(self._db).create().id
            for row in messages:
                parent, time = history[-1] if history else None, row.get("created_at")
                history.append(
                    log.append(chat, parent, row["role"], row["content"], created_at=time)
                )
        return self._memory.view(chat, history, Settings(budget=512), asked)


def case_passes(run: Run, library: Library, case: Row) -> bool:
    pins = [pin.entry for pin in library.pins(case["messages"])]
    passes = scores.matches(pins, case["want"], case["never"]) and len(pins) <= case.get("most", 99)
    if passes and "ask" in case:
        messages = [*case["messages"], *islice(cycle(FILLER), case.get("filler", 0))]
        prompt = build_prompt(library.view(messages, case["ask"])).text
        passes = scores.matches([prompt], case["prompt_want"], case["prompt_never"])
    if not passes:
        run.detail(f"{case['id']} fails, with the pins {pins}")
    return passes
