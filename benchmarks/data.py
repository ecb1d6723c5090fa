"""Crowds with known truth: the real sets in ../shared/data, smaller versions, and simulations."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from crowdsets import Annotations
from crowdsets.datasets import CandidateCrowd, MultilabelCrowd

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True, eq=False)
class Task:
    """Answers, and the truth of the items where `known` is true.

    `truth` has a row for every item: a class code (-1 if unknown), or 0/1 for each label.
    """

    name: str
    kind: str  # "candidate", "multilabel" or "single"
    answers: Annotations
    truth: np.ndarray
    known: np.ndarray
    copies_once: Annotations | None = None  # where annotators are copies: with one of them only


def index() -> pd.DataFrame:
    """The sets with truth, by name: their kind of answer, who answered, and their source."""
    return pd.read_csv(DATA / "index.csv", index_col="name")


def _folder(name: str) -> Path:
    for folder in DATA.glob(f"*/{name}"):
        return folder
    raise FileNotFoundError(f"There is no data set {name!r} under {DATA}.")


def _classes(folder: Path) -> list[str]:
    return (folder / "classes.txt").read_text(encoding="utf-8").splitlines()


def _table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def load_truth(name: str) -> pd.DataFrame:
    """A set's true labels as 0/1, indexed by item, with a column for each class."""
    folder = _folder(name)
    labels = _table(folder / "truth.csv.gz").set_index("item")["labels"]
    return labels.str.get_dummies("|").reindex(columns=_classes(folder), fill_value=0)


def load(name: str) -> Task:
    """A real set, with any offers and confidences, and its truth in the order of its items."""
    folder = _folder(name)
    table = _table(folder / "annotations.csv.gz")
    for column in table.columns.intersection(["labels", "offered"]):
        table[column] = [cell.split("|") if cell else [] for cell in table[column]]
    if "confidence" in table:
        table["confidence"] = pd.to_numeric(table["confidence"])
    answers = Annotations.from_long(table, classes=_classes(folder))
    labels = load_truth(name)
    known = pd.Index(answers.item_ids).isin(labels.index)
    truth = labels.reindex(answers.item_ids, fill_value=0)[list(answers.classes)].to_numpy()
    kind = folder.parent.name
    if kind != "multilabel":
        truth = np.where(known, truth.argmax(axis=1), -1)
    return Task(name, kind, answers, truth, known)


def simulated(name: str, crowd: CandidateCrowd | MultilabelCrowd) -> Task:
    """A generated crowd as a task."""
    if isinstance(crowd, MultilabelCrowd):
        kind = "multilabel"
    else:
        kind = "single" if (crowd.answers._answers.sizes() == 1).all() else "candidate"
    return Task(name, kind, crowd.answers, crowd.truth, np.ones(len(crowd.answers), dtype=bool))


def with_truth(least: int, only: Iterable[str] = ()) -> Iterator[Task]:
    """The sets with truth for so many items and at most 60 classes, or just those named."""
    for task in map(load, only or index().index):
        if task.known.sum() >= least and len(task.answers.classes) <= 60:
            yield task


def keep_answers(task: Task, mask: np.ndarray) -> Task:
    """Only the answers where `mask` is true, and the items that still have one."""
    whole = task.answers
    kept = whole._answers.keep(mask)
    rows = np.flatnonzero(np.diff(kept.item_ptr))
    answers = Annotations(kept.take(rows), whole.item_ids[rows], whole.annotator_ids, whole.classes)
    return replace(task, answers=answers, truth=task.truth[rows], known=task.known[rows])


def thin(task: Task, answers_per_item: int, seed: int) -> Task:
    """At most so many answers an item, chosen at random."""
    answers = task.answers._answers
    item = answers.items()
    shuffled = np.lexsort((np.random.default_rng(seed).random(len(item)), item))
    return keep_answers(task, shuffled - answers.item_ptr[item] < answers_per_item)


def annotator_subset(task: Task, n_annotators: int, seed: int) -> Task:
    """The answers of at most so many annotators, chosen at random."""
    answers = task.answers._answers
    chosen = np.random.default_rng(seed).permutation(answers.n_annotators)[:n_annotators]
    return keep_answers(task, np.isin(answers.annotator, chosen))


def shuffle_confidence(answers: Annotations, seed: int) -> Annotations:
    """The same answers, with their confidences dealt out anew."""
    arrays = answers._answers
    if arrays.confidence is not None:
        arrays = replace(
            arrays, confidence=np.random.default_rng(seed).permutation(arrays.confidence)
        )
    return Annotations(arrays, answers.item_ids, answers.annotator_ids, answers.classes)
