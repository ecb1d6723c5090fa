"""Crowds whose mistakes only gold can show."""

import numpy as np

from crowdsets import Annotations


def _answers(columns):
    ids = [f"i{row}" for row in range(len(columns[0]))]
    return Annotations.from_array(np.stack(columns, axis=1).astype(float), item_ids=ids)


def panel(accuracies, n_items=1500, shares=(0.5, 0.5), seed=0):
    """Everyone answers every item, and errs independently."""
    rng, n_classes = np.random.default_rng(seed), len(shares)
    truth = rng.choice(n_classes, n_items, p=shares)
    columns = [
        (truth + (rng.random(n_items) > right) * rng.integers(1, n_classes, n_items)) % n_classes
        for right in accuracies
    ]
    return _answers(columns), truth


def harsh_judges(n_items=1500, seed=0):
    """Four judges mostly grade one step too low, on a scale of four."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(4, n_items, p=[0.04, 0.2, 0.3, 0.46])
    shifts = rng.choice([-1, 0, 1], (4, n_items), p=[0.7, 0.25, 0.05])
    return _answers(list(np.clip(truth + shifts, 0, 3))), truth


def shy_readers(n_items=1500, seed=0):
    """Five readers of three labels. They tick the last on only a quarter of its items."""
    rng = np.random.default_rng(seed)
    truth = rng.random((n_items, 3)) < 0.3
    hit = np.where(rng.random((n_items, 1)) < 0.5, [0.9, 0.9, 0.4], [0.9, 0.9, 0.1])
    ticks = rng.random((5, n_items, 3)) < np.where(truth, hit, [0.05, 0.05, 0.005])
    return _answers(list(ticks)), truth.astype(int)


def gold_of(X, truth, rows):
    return {X.item_ids[row]: truth[row] for row in rows}


def drawn(X, truth, size=100, seed=0):
    """Random gold, and a mask of the other items."""
    rows = np.random.default_rng(seed).choice(len(truth), size, replace=False)
    return gold_of(X, truth, rows), ~np.isin(np.arange(len(truth)), rows)


def accuracy(model, X, truth, rows=slice(None)):
    return np.mean(model.predict(X)[rows] == truth[rows])
