"""Random starts follow the seed and the item's id, which is what lets a cluster repeat them."""

import numpy as np
import pytest
from scipy import stats

from crowdsets._aggregation.item_keys import item_keys
from crowdsets._annotations.ids import objects
from crowdsets._engine.hashing import gamma


@pytest.mark.parametrize("shape", [0.05, 0.5, 1.0, 30.0])
def test_draws_are_gamma(shape):
    draws = gamma(np.full((20_000, 2), shape), np.arange(20_000), seed=1)
    assert stats.kstest(draws.ravel(), stats.gamma(shape).cdf).statistic < 0.01


def test_draws_are_independent_across_columns_items_and_seeds():
    one, two = (gamma(np.ones((20_000, 2)), np.arange(20_000), seed) for seed in (0, 1))
    series = [*one[1:].T, *one[:-1].T, *two[1:].T]
    np.testing.assert_allclose(np.corrcoef(series), np.eye(6), atol=0.03)


def test_an_item_draws_the_same_in_any_company():
    shapes = np.random.default_rng(0).uniform(0.5, 4, (9000, 3))
    keys, some = np.arange(9000), np.arange(9000)[::-7]
    np.testing.assert_allclose(gamma(shapes[some], keys[some], 5), gamma(shapes, keys, 5)[some])


def test_an_id_has_one_key_among_ids_of_any_type():
    everything = slice(None)
    mixed = item_keys(objects([-3, "a", (1, "b")]), everything)
    assert mixed[0] == item_keys(np.array([-3]), everything)[0]
    assert mixed[1] == item_keys(objects(["a"]), everything)[0]
    assert len(set(mixed)) == 3
