"""The ways of extracting pins that are compared. Only `grammar` is in the product."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from llama_cpp import LlamaGrammar, llama_get_logits_ith
from pin_scores import Extractor, Pairs, Row, typed

from ctxchat.app.llm.catalogue import EMBEDDER
from ctxchat.app.llm.discover import locate
from ctxchat.app.llm.runner import load
from ctxchat.app.llm.tokenizer import GgufTokenizer
from ctxchat.app.llm.wire import Runtime
from ctxchat.memory.messages import Message
from ctxchat.memory.pins.fold import Fold
from ctxchat.memory.pins.reading.reader import read_message
from ctxchat.memory.protocols import Turn

TASK = (
    "Extract the constraints and facts that the user states, as a JSON object of short keys and "
    "exact values. Reuse a key when its value changes. Give {} if there are none."
)
EXAMPLES = [
    (
        "The report is due on 4 June and must be under 10 pages.",
        {"due": "4 June", "length": "under 10 pages"},
    ),
    ("Thanks, what does that word mean?", {}),
    (
        "I can't eat gluten, and I need a flat in Leeds.",
        {"diet": "can't eat gluten", "city": "Leeds"},
    ),
    ("我要买一台电脑，不超过六千元。", {"商品": "电脑", "价格": "不超过六千元"}),
    ("Make the report due on 9 June.", {"due": "9 June"}),
]
FLAT_OBJECT = r"""
root ::= "{" (pair (", " pair){0,5})? "}"
pair ::= text ": " text
text ::= "\"" [^"\\\n]{1,40} "\""
"""


def folds(rows: Sequence[Row], keep: Any = None) -> Iterator[tuple[Message, Fold]]:
    """The product's dictionary after each message. `keep` may filter its statements."""
    fold, before = Fold(), None
    for number, row in enumerate(rows, start=1):
        message = Message(
            number, number - 1 or None, number, row["role"], row["content"], "complete", ""
        )
        statements = read_message(message, before) if message.role == "user" else []
        fold.hear(message, list(filter(keep, statements)))
        before = message
        yield message, fold


def fold_of(rows: Sequence[Row], keep: Any = None) -> Fold:
    return list(folds(rows, keep))[-1][1]


def grammar(rows: Sequence[Row], keep: Any = None) -> Pairs:
    return [(pin.key, pin.value) for pin in fold_of(rows, keep).pins.values()]


@cache
def _chat_model(name: str) -> tuple[Any, GgufTokenizer]:
    path = locate(name)[1]
    return load(path, Runtime()), GgufTokenizer(path)


def few_shot_json(model: str) -> Extractor:
    """The chat model writes JSON for each message. Its examples stay in llama.cpp's cache."""
    llama, tokenizer = _chat_model(model)
    shape = LlamaGrammar.from_string(FLAT_OBJECT, verbose=False)
    turns = [Turn("system", TASK)]
    for text, answer in EXAMPLES:
        turns += [Turn("user", text), Turn("assistant", json.dumps(answer, ensure_ascii=False))]

    def extract(rows: Sequence[Row]) -> Pairs:
        pins: dict[str, str] = {}
        for row in typed({"messages": rows}):
            ids = tokenizer.render([*turns, Turn("user", row["content"])]).ids
            reply = llama.create_completion(ids, max_tokens=96, temperature=0, grammar=shape)
            with suppress(ValueError):
                pins |= json.loads(reply["choices"][0]["text"], strict=False)
        return list(pins.items())

    return extract


def model_choosing(model: str) -> Extractor:
    """The grammar proposes spans, and the chat model says yes or no to each."""
    llama, tokenizer = _chat_model(model)
    yes, no = (llama.tokenize(word, add_bos=False)[0] for word in (b"Yes", b"No"))

    def question(sentence: str, span: str) -> Turn:
        return Turn("user", f'"{sentence}"\nIs "{span}" a constraint or fact to remember?')

    turns = [Turn("system", "Answer Yes or No.")]
    for text, answer in EXAMPLES[:4]:
        turns += [
            question(text, next(iter(answer.values()), "that word")),
            Turn("assistant", "Yes" if answer else "No"),
        ]

    def keep(statement: Any) -> bool:
        if statement.form in ("topic", "withdrawal"):
            return True
        ids = tokenizer.render([*turns, question(statement.quote, statement.value)]).ids
        next(llama.generate(ids))
        logits = llama_get_logits_ith(llama.ctx, -1)
        return bool(logits[yes] > logits[no])

    return lambda rows: grammar(rows, keep)


def tagger(training: Sequence[Row]) -> Extractor:
    """A linear tagger on the embedder's token vectors. A slot's new span replaces its old one."""
    from sentence_transformers import SentenceTransformer
    from sklearn.linear_model import SGDClassifier

    embedder = SentenceTransformer(str(EMBEDDER.path), local_files_only=True)

    def tokens(text: str) -> tuple[np.ndarray, list[tuple[int, int]]]:
        vectors = embedder.encode(text, output_value="token_embeddings").numpy()
        spans = embedder.tokenizer(text, return_offsets_mapping=True)["offset_mapping"]
        return vectors[1:-1], spans[1 : len(vectors) - 1]

    features, labels = [], []
    for turn in (turn for row in training for turn in typed(row)):
        vectors, spans = tokens(turn["content"])
        values = [
            (slot, match.span())
            for slot, spellings in turn["state"].items()
            for value in spellings
            for match in re.finditer(re.escape(value), turn["content"], re.I)
        ]
        features.append(vectors)
        labels += [
            next((s for s, (a, b) in values if a < end and start < b), "") for start, end in spans
        ]
    is_value = np.array([bool(label) for label in labels])
    matrix = np.concatenate(features)
    finder = SGDClassifier("log_loss", class_weight={True: 3}, random_state=0).fit(matrix, is_value)
    namer = SGDClassifier("log_loss", random_state=0).fit(
        matrix[is_value], np.array(labels)[is_value]
    )

    def extract(rows: Sequence[Row]) -> Pairs:
        pins: dict[str, str] = {}
        for row in typed({"messages": rows}):
            vectors, spans = tokens(row["content"])
            marks = "".join("x" if found else "." for found in finder.predict(vectors))
            for run in re.finditer("x+", marks):
                slot = namer.predict(vectors[run.start() : run.end()].mean(axis=0, keepdims=True))[
                    0
                ]
                pins[str(slot)] = row["content"][
                    spans[run.start()][0] : spans[run.end() - 1][1]
                ].strip()
        return list(pins.items())

    return extract
