"""The worked example of docs/contributing.md needs no change to any other file."""

import numpy as np
import pytest

from crowdsets import CandidateEM
from crowdsets.datasets import make_candidate_crowd
from examples.one_coin import OneCoin

X = make_candidate_crowd(300, 8, 3, answers_per_item=3, single_label=True, random_state=0).answers


def test_it_equals_a_plain_loop():
    rows = [(row.item, row.annotator, row.labels[0]) for row in X.to_long().itertuples()]
    belief = np.zeros((300, 3))
    for item, _, label in rows:
        belief[item, label] += 1 / 3
    for _ in range(4):
        right, given = np.full(8, 4.0), np.full(8, 5.0)
        for item, who, label in rows:
            right[who], given[who] = right[who] + belief[item, label], given[who] + 1
        belief, rate = np.tile(belief.sum(axis=0) + 1, (300, 1)), right / given
        for item, who, label in rows:
            belief[item] *= np.where(np.arange(3) == label, rate[who], (1 - rate[who]) / 2)
        belief /= belief.sum(axis=1, keepdims=True)
    model = CandidateEM(annotator_model=OneCoin(3), calibrate=False, max_iter=4, tol=0)
    with pytest.warns(match="did not converge"):
        np.testing.assert_allclose(model.fit_transform(X), belief)


def test_it_fits_on_threads(monkeypatch):
    expected = CandidateEM(annotator_model=OneCoin(3)).fit_transform(X)
    monkeypatch.setattr("crowdsets._engine.data.MAX_BLOCK_CELLS", 100)
    model = CandidateEM(annotator_model=OneCoin(3), n_jobs=2)
    np.testing.assert_allclose(model.fit_transform(X), expected)
    assert len(model.annotator_report()) == 8


def test_it_fits_on_dask(client):
    import dask.dataframe as dd

    frame = X.to_long().assign(labels=lambda table: table["labels"].str[0])
    model = CandidateEM(annotator_model=OneCoin(3))
    on_cluster = model.fit(dd.from_pandas(frame, npartitions=3)).predict_proba(X)
    np.testing.assert_allclose(on_cluster, model.fit_transform(X), atol=1e-6)
