"""Gold that records which of its items were drawn at random."""

import numpy as np

from crowdsets._engine.gold import Gold


def test_slices_of_gold_keep_the_record_of_the_draw():
    labels = np.eye(4, dtype=bool)
    gold = Gold(np.array([1, 4, 6, 9]), labels, drawn=np.array([True, False, False, True]))
    assert gold.take(np.array([9, 0, 4])).drawn.tolist() == [True, False]
    assert gold.random().rows.tolist() == [1, 9]
    assert gold.random().labels.tolist() == labels[[0, 3]].tolist()
    assert gold.take(np.array([4, 6])).random() is None


def test_gold_without_a_record_counts_as_random():
    gold = Gold(np.array([1, 4]), np.eye(2, dtype=bool))
    assert gold.random() is gold
