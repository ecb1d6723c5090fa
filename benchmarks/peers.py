"""crowd-kit's models on `Annotations`, giving probabilities in our order of items and classes.

crowd-kit 1.4.2 asks for an older pandas but runs on pandas 3. Install it with
``pip install --no-deps crowd-kit==1.4.2 && pip install attrs nltk``.
"""

from __future__ import annotations

import warnings

import numpy as np
import pandas as pd
from crowdkit.aggregation import BinaryRelevance, DawidSkene, OneCoinDawidSkene

from crowdsets import Annotations
from crowdsets._engine.answers import owners

warnings.filterwarnings("ignore", message="The copy keyword is deprecated")


def row_per_tick(annotations: Annotations) -> pd.DataFrame:
    """crowd-kit's table of single labels, in integer codes."""
    answers = annotations._answers
    answer = owners(answers.tick_ptr)
    return pd.DataFrame(
        {
            "task": answers.items()[answer],
            "worker": answers.annotator[answer],
            "label": answers.tick,
        }
    )


def row_per_answer(annotations: Annotations) -> pd.DataFrame:
    """crowd-kit's table of label lists, in integer codes."""
    answers = annotations._answers
    labels = answers.tick_matrix().tolil().rows
    return pd.DataFrame({"task": answers.items(), "worker": answers.annotator, "label": labels})


def fit_per_label(table: pd.DataFrame, **params: float) -> dict[int, DawidSkene]:
    """Fit ``BinaryRelevance(DawidSkene(**params))`` and return its model of each ticked label."""
    model = BinaryRelevance(DawidSkene(**params))
    model.aggregators_ = {}  # crowd-kit shares this dict between all instances
    return model.fit(table).aggregators_


def _aligned(model: DawidSkene, n_items: int, n_classes: int) -> np.ndarray:
    """A fitted model's probabilities; an item that it never saw gets its prior."""
    proba = model.probas_.reindex(range(n_items)).fillna(model.priors_)
    return proba.reindex(columns=range(n_classes), fill_value=0.0).to_numpy()


def dawid_skene(answers: Annotations) -> np.ndarray:
    """A confusion matrix for each annotator, on one row per tick."""
    return _aligned(DawidSkene().fit(row_per_tick(answers)), len(answers), len(answers.classes))


def one_coin(answers: Annotations) -> np.ndarray:
    """One skill for each annotator, on one row per tick."""
    model = OneCoinDawidSkene().fit(row_per_tick(answers))
    return _aligned(model, len(answers), len(answers.classes))


def dawid_skene_per_label(answers: Annotations) -> np.ndarray:
    """Dawid-Skene on each label by itself."""
    proba = np.zeros((len(answers), len(answers.classes)))
    for label, model in fit_per_label(row_per_answer(answers)).items():
        proba[:, label] = _aligned(model, len(answers), 2)[:, 1]
    return proba


# crowd-kit's best model on the real sets of each kind.
BEST = {"candidate": one_coin, "multilabel": dawid_skene_per_label, "single": dawid_skene}


def best(answers: Annotations, multilabel: bool) -> np.ndarray:
    """By the kind of answer."""
    arrays = answers._answers
    kind = "multilabel" if multilabel else "single" if arrays.sizes().max() == 1 else "candidate"
    return BEST[kind](answers)
