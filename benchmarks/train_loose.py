"""Fits the weights that rank loose ends, on the scenarios in work/tune alone.

    python benchmarks/train_loose.py

A note is a positive if it is the first to name something that is labelled as open or done.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from contenders import scratch_assistant
from pin_scores import squeeze
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold
from tiers import WORK, entries_of, stored

from ctxchat.app.chat.assistant import Assistant
from ctxchat.memory.progress import UNWATCHED
from ctxchat.memory.tiers.fragment import Note
from ctxchat.memory.tiers.loose import PROBE, WEIGHTS, form_of

FOLDS = 9


def labelled(assistant: Assistant, path: Path) -> Iterator[tuple[Note, bool]]:
    entries = entries_of(path)
    unseen = {squeeze(entry.text) for entry in entries if entry.name in ("open", "done")}
    chat, _ = stored(assistant, entries, "tiered", apart=False)
    for card in assistant.view(chat).deck.ledger.cards.values():
        for _, _, note in card.notes():
            named = {label for label in unseen if label in squeeze(note.text)}
            unseen -= named
            yield note, bool(named)


def fit(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    model = LogisticRegression(C=2, class_weight="balanced", fit_intercept=False, max_iter=1000)
    return model.fit(rows, labels).coef_[0].astype(np.float32)


def main() -> None:
    with scratch_assistant("smollm2-135m") as assistant:
        paths = sorted((WORK / "tune").glob("*.txt"))
        found = [(*pair, path.stem) for path in paths for pair in labelled(assistant, path)]
        notes, labels, scenarios = zip(*found, strict=True)
        view = assistant.view(assistant.workspace.chats.create().id)
        embed = partial(view.embeddings_of(view.chat).embed, progress=UNWATCHED)
        vectors, weights = embed([note.text for note in notes]), {"probe": embed([PROBE])[0]}
    forms, labels = np.array([form_of(note) for note in notes]), np.array(labels)
    loose = np.array([not note.task for note in notes])
    print(f"{loose.sum():,} notes that no rule takes for an action; {labels[loose].sum()} are one")
    for name, rows in (("form", forms), ("form and meaning", np.hstack([forms, vectors]))):
        weights[name], logits = fit(rows, labels), np.zeros(len(rows))
        for train, test in GroupKFold(FOLDS).split(rows, groups=scenarios):
            logits[test] = rows[test] @ fit(rows[train], labels[train])
        area = roc_auc_score(labels[loose], logits[loose])
        print(f"{name}: area under the ROC curve {area:.3f}, cross-validated by scenario")
    save_file(weights, WEIGHTS)


if __name__ == "__main__":
    main()
