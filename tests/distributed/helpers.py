from itertools import pairwise

import numpy as np
import pytest

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")


def shuffled_rows(crowd):
    """A row per answer in random order, with text ids and labels joined by bars."""
    frame = crowd.answers.to_long().sample(frac=1, random_state=0, ignore_index=True)
    return frame.assign(
        item=[f"photo {item}" for item in frame["item"]],
        labels=["|".join(f"c{label}" for label in cell) for cell in frame["labels"]],
    )


def cut(frame, *points):
    """A Dask DataFrame with partitions that end at `points`, and every value as it is."""
    parts = [dask.delayed(frame.iloc[a:b]) for a, b in pairwise([0, *points, len(frame)])]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(parts, meta=frame.iloc[:0])


def in_order(collection, answers):
    """The values of a Dask collection, in the order of the items of `answers`."""
    result = collection.compute()
    assert len(result) == len(answers)
    rows = {item: row for row, item in enumerate(result.index)}
    return result.to_numpy()[[rows[item] for item in answers.item_ids]]


def assert_same_fit(model, X, reference, answers):
    assert model.classes_.tolist() == reference.classes_.tolist()
    proba = in_order(model.predict_proba(X), answers)
    np.testing.assert_allclose(proba, reference.predict_proba(answers), rtol=0, atol=1e-6)
    np.testing.assert_array_equal(in_order(model.labels_, answers), reference.labels_)
