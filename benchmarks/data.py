"""Crowds with known truth: the real sets in ../shared/data, smaller versions, and simulations."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from crowdsets import Annotations
from crowdsets.datasets import CandidateCrowd, MultilabelCrowd

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# The sets whose means are the headline figures, by kind.
GROUPS = {
    "candidate": (
        "cifar10s_possible",
        "cifar10s_top2",
        "shah_animals",
        "shah_languages",
        "shah_textures",
    ),
    "multilabel": ("football", "snow_affect", "sonyc_coarse", "sonyc_fine", "varierr_nli"),
    "single": ("CF", "MS", "SP", "ZC_all", "ZC_us", "bird", "dog", "product", "trec", "web"),
}
WITH_TRUTH = (*(name for names in GROUPS.values() for name in names), "labelme")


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
    """A real set, with its truth in the order of its items and classes."""
    folder = _folder(name)
    table = _table(folder / "annotations.csv.gz")
    table["labels"] = [cell.split("|") if cell else [] for cell in table["labels"]]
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
