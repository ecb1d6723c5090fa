import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

both = pytest.mark.parametrize("make", [make_candidate_crowd, make_multilabel_crowd])
PERFECT = ((1, 1), (0, 0))


def cube(crowd):
    """Items x annotators x classes, for a crowd in which everybody answers everything."""
    answers = crowd.answers._answers
    return answers.tick_matrix().toarray().reshape(answers.n_items, answers.n_annotators, -1)


@pytest.mark.parametrize("single_label", [False, True])
def test_candidate_ticks_follow_the_reported_rates(single_label):
    crowd = make_candidate_crowd(
        40_000,
        5,
        4,
        single_label=single_label,
        spammers={"random": 0.2, "adversarial": 0.2},
        random_state=0,
    )
    ticks = cube(crowd)
    for true in range(4):
        expected = np.where(
            np.arange(4) == true, crowd.hit_rate[:, [true]], crowd.false_tick_rate[:, [true]]
        )
        assert_allclose(ticks[crowd.truth == true].mean(axis=0), expected, atol=0.02)
    assert (ticks.sum(axis=2) == 1).all() == single_label


@pytest.mark.parametrize("scale", [1, 0.4])
def test_multilabel_ticks_follow_the_reported_rates(scale):
    crowd = make_multilabel_crowd(
        30_000, 6, 5, hit_scale=scale, false_tick_scale=scale, random_state=0
    )
    ticks = cube(crowd)
    for label, true in enumerate(crowd.truth.T == 1):
        assert_allclose(ticks[true, :, label].mean(0), crowd.hit_rate[:, label], atol=0.02)
        assert_allclose(ticks[~true, :, label].mean(0), crowd.false_tick_rate[:, label], atol=0.02)
    assert_allclose(crowd.hit_rate + crowd.false_tick_rate, scale)


@pytest.mark.parametrize(
    ("skill", "hit", "false_tick"),
    [("varied", (0.5, 1), (0, 0.5)), ("low", (0.5, 0.7), (0.3, 0.5))],
)
def test_the_candidate_papers_settings(skill, hit, false_tick):
    crowd = make_candidate_crowd(100, 200, 10, skill=skill, random_state=0)
    assert_array_equal(np.bincount(crowd.truth), [10] * 10)
    assert_allclose(np.quantile(crowd.hit_rate, [0, 1]), hit, atol=0.005)
    assert_allclose(np.quantile(crowd.false_tick_rate, [0, 1]), false_tick, atol=0.005)


def test_the_multilabel_papers_settings():
    crowd = make_multilabel_crowd(
        593, 700, 6, ratio=(4, 4, 6), answers_per_annotator=5, random_state=0
    )
    assert_array_equal(np.bincount(crowd.answers._answers.annotator), [5] * 700)
    for kind, count, limits in [
        ("reliable", 200, (0.85, 0.99)),
        ("normal", 200, (0.66, 0.85)),
        ("random", 300, (0.5, 0.5)),
    ]:
        reliability = crowd.reliability[crowd.annotator_types == kind]
        assert len(reliability) == count
        assert_allclose(np.quantile(reliability, [0, 1]), limits, atol=0.005)
    assert_allclose(crowd.hit_rate, crowd.reliability)


@both
@pytest.mark.parametrize(
    ("design", "n_answers"),
    [
        ({}, 2000),
        ({"answers_per_item": 3}, 150),
        ({"answers_per_item": 39}, 1950),
        ({"answers_per_item": 9, "workload_skew": 10}, 450),
        ({"answers_per_annotator": 1}, 40),
        ({"answers_per_annotator": 30}, 1200),
    ],
)
def test_answers_and_ticks_are_sorted_and_distinct(make, design, n_answers):
    answers = make(50, 40, 7, confusion=0.3, random_state=0, **design).answers._answers
    assert (answers.n_items, answers.n_answers) == (50, n_answers)
    assert (np.diff(answers.items() * 40 + answers.annotator) > 0).all()
    assert answers.tick_matrix().has_canonical_format


@both
@pytest.mark.parametrize("n_annotators", [4, 20])
def test_workloads_follow_zipfs_law(make, n_annotators):
    crowd = make(30_000, n_annotators, answers_per_item=1, workload_skew=1, random_state=0)
    weights = 1 / np.arange(1, n_annotators + 1)
    shares = np.bincount(crowd.answers._answers.annotator) / 30_000
    assert_allclose(shares, weights / weights.sum(), atol=0.01)


@both
def test_spammers_behave_as_named(make):
    sorts = ["random", "tick_everything", "tick_nothing", "adversarial"]
    crowd = make(200, 20, spammers=dict.fromkeys(sorts, 0.1), random_state=0)
    types, gap = crowd.annotator_types, crowd.hit_rate - crowd.false_tick_rate
    assert all((types == sort).sum() == 2 for sort in sorts[1:])
    assert cube(crowd)[:, types == "tick_everything"].all()
    assert not cube(crowd)[:, types == "tick_nothing"].any()
    assert (gap[types == "adversarial"] < 0).all()
    assert_allclose(gap[types == "random"], 0)


def test_hard_items_share_one_decoy():
    crowd = make_candidate_crowd(200, 100, 6, skill=PERFECT, hard_items=0.25, random_state=0)
    votes = cube(crowd).mean(axis=1)
    assert crowd.is_hard.sum() == 50
    assert_array_equal((votes > 0).sum(axis=1), 1 + crowd.is_hard)
    assert votes[np.arange(200), crowd.truth][crowd.is_hard].mean() == pytest.approx(0.6, abs=0.03)


def test_classes_are_confused_with_their_twins():
    crowd = make_candidate_crowd(300, 50, 3, skill=PERFECT, confusion=0.2, random_state=0)
    shares = [cube(crowd)[crowd.truth == true].mean(axis=(0, 1)) for true in range(3)]
    assert_allclose(shares, [[0.8, 0.2, 0], [0.2, 0.8, 0], [0, 0, 1]], atol=0.02)


def test_multilabel_mistakes_come_only_from_twins_and_hard_items():
    settings = {"truth": np.eye(4)[np.arange(400) % 4], "false_tick_scale": 0, "random_state": 0}
    confused = cube(make_multilabel_crowd(confusion=0.3, **settings))
    assert_array_equal(confused[::4].any(axis=(0, 1)), [True, True, False, False])
    hard = make_multilabel_crowd(hard_items=0.5, **settings)
    wrong = (cube(hard).any(axis=1) > hard.truth).any(axis=1)
    assert not wrong[~hard.is_hard].any()
    assert wrong[hard.is_hard].mean() > 0.5


def test_class_weights():
    assert_allclose(
        make_candidate_crowd(100, 2, 3, class_weights=[8, 2, 0]).class_prior, [0.8, 0.2, 0]
    )
    prior = make_multilabel_crowd(
        20_000, 1, 4, class_weights=[4, 2, 1, 4], random_state=0
    ).class_prior
    assert_allclose(prior / prior[0], [1, 0.5, 0.25, 1], atol=0.04)


def test_generated_labels_are_correlated():
    correlation = np.corrcoef(make_multilabel_crowd(5000, 1, 9, random_state=0).truth.T)
    assert correlation[0, 1] > 0.3
    assert correlation[0, 3] < -0.1


def test_own_classes_keep_their_values():
    crowd = make_candidate_crowd(truth=["dog", "cat", "dog"], skill=PERFECT)
    assert list(crowd.truth) == ["dog", "cat", "dog"]
    assert list(crowd.answers.classes[cube(crowd)[:, 0].argmax(axis=1)]) == ["dog", "cat", "dog"]
    assert len(make_candidate_crowd(n_classes=4, truth=[0, 2]).answers.classes) == 4


@pytest.mark.parametrize("form", [list, np.array, sparse.csr_matrix, pd.DataFrame])
def test_own_labels_in_any_form(form):
    truth = [[1, 0, 1], [0, 0, 0]]
    assert_array_equal(make_multilabel_crowd(truth=form(truth)).truth, truth)


@both
@pytest.mark.parametrize("seed", [int, np.random.default_rng, np.random.RandomState])
def test_a_seed_repeats_the_crowd(make, seed):
    first, again, other = (cube(make(random_state=seed(number))) for number in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()


@both
def test_smallest_crowd(make):
    assert cube(make(1, 1, 1, hard_items=1, confusion=1)).shape == (1, 1, 1)


@pytest.mark.parametrize(
    ("make", "sparse_ticks"),
    [
        (make_candidate_crowd, {"skill": ((0.5, 1), (0, 0.002))}),
        (make_multilabel_crowd, {"false_tick_scale": 0.005}),
    ],
)
def test_memory_follows_the_answers(make, sparse_ticks):
    tracemalloc.start()
    crowd = make(20_000, 100_000, 1000, answers_per_item=3, random_state=0, **sparse_ticks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert crowd.hit_rate.shape == (100_000, 1000)
    assert peak < 60e6


@both
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_items": 0}, "n_items"),
        ({"n_annotators": 2.5}, "n_annotators"),
        ({"answers_per_item": 8}, "answers_per_item .* 1 to 7"),
        ({"answers_per_item": 2, "answers_per_annotator": 2}, "not both"),
        ({"workload_skew": 1}, "needs answers_per_item"),
        ({"class_weights": [1, 2]}, "class_weights"),
        ({"spammers": {"lazy": 0.1}}, "lazy"),
        ({"spammers": {"random": 0.6, "adversarial": 0.6}}, "sum to 1.2"),
        ({"hard_items": 2}, "hard_items"),
        ({"confusion": np.nan}, "confusion"),
        ({"truth": [0, None]}, "truth must be"),
        ({"truth": [[0, 2]]}, "truth must be"),
        ({"n_items": 10**5, "n_annotators": 10**5}, "answers; the limit"),
        ({"n_items": 10**5, "n_classes": 10**5}, "ticks; the limit"),
    ],
)
def test_bad_settings_are_named(make, settings, message):
    with pytest.raises(ValueError, match=message):
        make(**settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"skill": "high"}, "skill must be"),
        ({"skill": ((0.9, 0.5), (0, 1))}, "skill must be"),
        ({"truth": [0, 1], "n_items": 3}, "truth has 2"),
        ({"single_label": True, "spammers": {"tick_nothing": 0.5}}, "single_label"),
    ],
)
def test_bad_candidate_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        make_candidate_crowd(**settings)


def boxes_and_truth(crowd):
    """For every answer and class: whether it was shown, ticked and true; and the annotators."""
    answers = crowd.answers._answers
    truth = crowd.truth if crowd.truth.ndim == 2 else np.eye(answers.n_classes)[crowd.truth]
    matrices = answers.offer_matrix().toarray(), answers.tick_matrix().toarray()
    return *(matrix > 0 for matrix in (*matrices, truth[answers.items()])), answers.annotator


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (make_candidate_crowd, {"options_per_item": 4}),
        (make_candidate_crowd, {"options_per_item": 4, "single_label": True}),
        (make_candidate_crowd, {"labels_per_answer": 4}),
        (make_multilabel_crowd, {"options_per_item": 4}),
        (make_multilabel_crowd, {"labels_per_answer": 4}),
    ],
)
def test_the_rates_hold_on_the_boxes_shown(make, options):
    crowd = make(10_000, 3, 9, per_class=False, random_state=0, **options)
    shown, ticked, true, annotator = boxes_and_truth(crowd)
    closed = "options_per_item" in options
    assert (crowd.answers._answers.offers.closed == closed).all()
    assert_array_equal(shown.sum(axis=1), np.maximum(4, true.sum(axis=1) * closed))
    assert shown[true].mean() == pytest.approx(1 if closed else 4 / 9, abs=0.02)
    assert np.ptp((shown & ~true).sum(axis=0) / (~true).sum(axis=0)) < 0.04
    assert not (ticked & ~shown).any()
    assert (ticked.sum(axis=1) == 1).all() == ("single_label" in options)
    for person in range(3):
        own = shown & (annotator == person)[:, None]
        found = ticked[own & true].mean(), ticked[own & ~true].mean()
        assert_allclose(
            found, (crowd.hit_rate[person, 0], crowd.false_tick_rate[person, 0]), 0, 0.02
        )


@pytest.mark.parametrize("strength", [0, 0.6])
def test_confidence_follows_being_right(strength):
    options = {"single_label": True, "random_state": 0}
    crowd = make_candidate_crowd(2000, confidence=strength, **options)
    assert crowd.answers.drop_confidence() == make_candidate_crowd(2000, **options).answers
    _, ticked, true, _ = boxes_and_truth(crowd)
    score = special.ndtri(crowd.answers.to_long()["confidence"])
    right = (ticked == true).all(axis=1)
    assert np.corrcoef(score, right)[0, 1] == pytest.approx(strength, abs=0.03)


@both
def test_few_options_among_many_classes(make):
    crowd = make(2000, 9, 5000, options_per_item=5, confidence=1, random_state=0)
    assert len(crowd.answers._answers.offers.box) < 1.01 * 2000 * 9 * 5
    assert crowd.answers.has_confidence
    with pytest.raises(ValueError, match="not both"):
        make(options_per_item=2, labels_per_answer=2)
    with pytest.raises(ValueError, match="labels_per_answer must be"):
        make(labels_per_answer=0)
