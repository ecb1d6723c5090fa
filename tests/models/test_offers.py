"""Boxes that were not shown, against enumeration."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import crowdsets as cs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def offered_crowd(n_classes, closed, n_items=40):
    """Each item has three options, and each answer is shown two or three of them."""
    rng, rows = np.random.default_rng(n_classes), []
    for item in range(n_items):
        options = rng.choice(n_classes, 3, replace=False)
        for who in rng.choice(5, 3, replace=False):
            shown = rng.permutation(options)[: rng.integers(2, 4)]
            ticked = shown[rng.random(len(shown)) < np.where(shown == options[0], 0.8, 0.2)]
            rows.append((item, who, ticked.tolist(), shown.tolist(), closed))
    frame = pd.DataFrame(
        rows, columns=["item", "annotator", "labels", "offered", "offer_is_closed"]
    )
    return frame, cs.Annotations.from_long(frame, classes=range(n_classes))


def chance(answers, rate_of):
    """Of these answers, where `rate_of(annotator, box)` is the chance of a tick."""
    return np.prod(
        [
            rate_of(row.annotator, box) if box in row.labels else 1 - rate_of(row.annotator, box)
            for row in answers.itertuples()
            for box in row.offered
        ]
    )


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("n_classes", [4, 12])
@pytest.mark.parametrize(
    "model",
    [cs.CandidateEM.from_paper(n_init=1), cs.CandidateEM(annotator_model="rates", calibrate=False)],
)
def test_one_class_equals_enumeration(model, n_classes, closed):
    frame, X = offered_crowd(n_classes, closed)
    proba, hit, false_tick = model.fit_transform(X), model.hit_rate_, model.false_tick_rate_
    for item, answers in frame.groupby("item"):
        joint = model.class_prior_ * [
            chance(answers, lambda a, box, c=c: (hit if box == c else false_tick)[a, c])
            * (not closed or c in np.concatenate(list(answers.offered)))
            for c in range(n_classes)
        ]
        np.testing.assert_allclose(proba[item], joint / joint.sum(), atol=1e-9)
        assert (proba[item][joint == 0] == 0).all()


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("model", [cs.BNC(calibrate=False), cs.BMMB(3, calibrate=False)])
def test_labels_equal_enumeration(model, closed):
    frame, X = offered_crowd(5, closed)
    proba, rates = model.fit_transform(X), np.array([model.false_tick_rate_, model.hit_rate_])
    sets = np.array(list(product([0, 1], repeat=5)))
    for item, answers in frame.groupby("item"):
        joint = model.label_set_proba(sets) * [
            chance(answers, lambda a, box, true=true: rates[true[box], a, box]) for true in sets
        ]
        possible = np.isin(range(5), np.concatenate(list(answers.offered))) | (not closed)
        np.testing.assert_allclose(proba[item], possible * (joint @ sets) / joint.sum(), atol=1e-9)


def test_the_papers_estimates_sum_over_the_boxes_shown():
    frame, X = offered_crowd(4, True)
    model = cs.CandidateEM.from_paper(init="vote", n_init=1, tol=0, max_iter=1).fit(X)
    start, counts = cs.CandidateVoting().fit_transform(X), np.zeros((2, 2, 5, 4))
    for row, c in product(frame.itertuples(), range(4)):
        for box in row.offered:
            counts[int(box == c), int(box in row.labels), row.annotator, c] += start[row.item, c]
    np.testing.assert_allclose(model.hit_rate_, (counts[1, 1] + 1) / (counts[1].sum(axis=0) + 2))
    np.testing.assert_allclose(model.false_tick_rate_, counts[0, 1] / counts[0].sum(0), atol=1e-5)


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize(
    "make",
    [cs.CandidateEM.from_paper, cs.BNC.from_paper, cs.BMMB.from_paper],
)
def test_under_a_fixed_prior_the_objective_never_falls(make, closed):
    model = make(tol=0, max_iter=15, n_init=1, random_state=0).fit(offered_crowd(8, closed)[1])
    assert np.diff(model.lower_bounds_).min() > -1e-8


@pytest.mark.parametrize("make", [cs.CandidateEM, cs.CandidateVoting, cs.ApprovalVoting])
def test_three_times_no_does_not_make_it_a_cat(make):
    rows = [(1, who, "cat", "no") for who in "ABC"]
    rows += [(2, who, "dog", "yes") for who in "ABC"]
    X = cs.Annotations.from_long(
        pd.DataFrame(rows, columns=["item", "annotator", "label", "answer"])
    )
    assert make().fit_predict(X).tolist() == ["dog", "dog"]


def test_a_majority_is_of_those_who_were_asked():
    offered = ["cat|dog", "dog|fox", "dog|fox"]
    columns = {"item": [1] * 3, "annotator": list("ABC"), "labels": ["cat", "", "dog"]}
    X = cs.Annotations.from_long(columns | {"offered": offered})
    assert cs.MajorityVoting().fit_transform(X).tolist() == [[1, 1 / 3, 0]]


@pytest.mark.parametrize("make", [cs.IBCC, cs.PowersetIBCC, cs.PairwiseIBCC])
def test_what_cannot_hold_offers_refuses_them(make):
    X = offered_crowd(4, True)[1]
    with pytest.raises(ValueError, match="drop_offers"):
        make().fit(X)
    with pytest.raises(ValueError, match="drop_offers"):
        make().fit(X.drop_offers()).predict(X)
