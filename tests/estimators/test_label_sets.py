"""`PowersetIBCC` and `PairwiseIBCC`."""

import pickle
import tracemalloc
from itertools import product
from math import prod

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.utils.estimator_checks import parametrize_with_checks

from crowdsets import BNC, IBCC, Annotations, MajorityVoting, PairwiseIBCC, PowersetIBCC
from crowdsets._engine.blocks import Block
from crowdsets.datasets import make_multilabel_crowd
from tests.helpers import answers
from tests.papers import plain

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

MAKERS = [PowersetIBCC, PairwiseIBCC, PowersetIBCC.from_paper, PairwiseIBCC.from_paper]
each_model = pytest.mark.parametrize("make", MAKERS, ids=["set", "pair", "set-paper", "pair-paper"])
ROWS = plain.random_rows(50, 4, 3, seed=0)
ANSWERS = plain.annotations(ROWS, 3)
CROWD = make_multilabel_crowd(400, 20, 5, answers_per_item=5, random_state=0)


@parametrize_with_checks([make() for make in MAKERS])
def test_estimator_checks(estimator, check):
    check(estimator)


def as_classes(labels):
    """The sets of `labels` that occur, and the answers with each set as one class."""
    sets = sorted({tuple(j in ticks for j in labels) for *_, ticks in ROWS})
    rows = [(i, a, {sets.index(tuple(j in ticks for j in labels))}) for i, a, ticks in ROWS]
    return np.array(sets), rows


def plain_ibcc(labels, n_iter):
    sets, rows = as_classes(labels)
    pseudo = np.where(np.eye(len(sets)), 4 * (len(sets) - 1), 1)
    return (
        plain.dawid_skene(rows, plain.candidate_vote(rows, len(sets)), n_iter, pseudo, True)[1]
        @ sets
    )


@pytest.mark.parametrize("n_iter", [1, 5])
def test_the_baselines_equal_plain_ibcc_on_sets(n_iter):
    powerset = PowersetIBCC.from_paper(max_iter=n_iter, tol=0)
    assert_allclose(powerset.fit_transform(ANSWERS), plain_ibcc([0, 1, 2], n_iter))
    pairwise = PairwiseIBCC.from_paper(pairs=[(2, 0)], max_iter=n_iter, tol=0)
    expected = np.hstack([plain_ibcc([2, 0], n_iter), plain_ibcc([1], n_iter)])
    assert_allclose(pairwise.fit_transform(ANSWERS)[:, [2, 0, 1]], expected)


def test_the_bound_equals_that_of_dense_matrices():
    sets, rows = as_classes([0, 1, 2])
    coded, search = plain.annotations(rows, len(sets)), {"max_iter": 4, "tol": 0}
    dense = IBCC(prior=(28, 1), inference="variational", calibrate=False, **search).fit(coded)
    model = PowersetIBCC.from_paper(**search).fit(ANSWERS)
    assert_allclose(model.lower_bounds_, dense.lower_bounds_)


def test_the_pooled_model_equals_dense_matrices_centred_on_bnc():
    model = PowersetIBCC(calibrate=False, tol=1e-13, max_iter=2000).fit(ANSWERS)
    q_labels, group = model.predict_proba(ANSWERS), model.fitted_.model.predictor.members[0]
    sets = [set(np.flatnonzero(row)) for row in group.truth.states.members.toarray()]
    q = softmax(group.evidence(Block(ANSWERS._answers)) + group.truth.log_prior, axis=1)
    bnc = BNC(calibrate=False, tol=1e-13, max_iter=2000).fit(ANSWERS)
    rates, counts = np.stack([bnc.false_tick_rate_, bnc.hit_rate_]), np.zeros((4, 8, 8))
    for a, (s, true), (k, ticks) in product(range(4), enumerate(sets), enumerate(sets)):
        chances = [rates[int(j in true), a, j] for j in range(3)]
        centre = prod(p if j in ticks else 1 - p for j, p in enumerate(chances))
        seen = sum(q[i, s] for i, who, given in ROWS if (who, given) == (a, ticks))
        counts[a, s, k] = group.matrix.strength * centre + seen
    joint = np.tile(group.truth.state_prior, (len(q), 1))
    for i, a, ticks in ROWS:
        joint[i] *= counts[a, :, sets.index(ticks)] / counts[a].sum(axis=1)
    expected = joint @ group.truth.states.members.toarray() / joint.sum(axis=1, keepdims=True)
    assert_allclose(q_labels, expected, atol=1e-5)


@each_model
def test_the_objective_never_falls(make):
    model = make(max_iter=30, tol=0, init="random", n_init=2, random_state=0).fit(CROWD.answers)
    assert model.n_iter_ == 30
    assert np.diff(model.lower_bounds_).min() > -1e-7


@each_model
def test_they_beat_the_vote_and_tell_good_annotators_from_random_ones(make):
    model, random = make().fit(CROWD.answers), CROWD.annotator_types == "random"
    vote = MajorityVoting().fit_predict(CROWD.answers)
    assert model.converged_
    assert (model.labels_ != CROWD.truth).sum() < (vote != CROWD.truth).sum()
    skill = (model.hit_rate_ - model.false_tick_rate_).mean(axis=1)
    assert skill[random].max() < skill[~random].min()


@each_model
def test_the_forecasts_of_all_answers_sum_to_one(make):
    model = make().fit(ANSWERS)
    for annotator in (2, 99):
        lone = [plain.annotations([(0, annotator, ticks)], 3) for ticks in plain.all_sets(3)]
        assert np.exp([model.score(answer) for answer in lone]).sum() == pytest.approx(1)


@each_model
def test_new_annotators_new_sets_and_unanswered_items(make):
    seen = "; ".join(f"i{i}: A{{{s}}} B{{{s}}}" for i, s in enumerate(["a", "b,c", "d", "d"] * 5))
    model = make().fit(answers(seen))
    proba = model.predict_proba(answers("new: Z{a}; unseen: A{b} B{b}; none: A{}").drop_empty())
    assert_array_equal(proba[0] > 0.5, [1, 0, 0, 0])
    assert ((proba >= 0) & (proba <= 1)).all()
    if model.prior == "pooled":
        assert proba[1, 1] > 0.5
    assert_allclose(proba[2], model.class_prior_, atol=1e-6)


@each_model
def test_gold_is_kept_even_if_nobody_ticked_its_set(make):
    crowd = answers("i1: A{cat} B{dog} C{dog}; i2: A{cat} B{fox}; i3: A{fox} C{fox}")
    model = make().fit(crowd, {"i1": {"cat", "fox"}})
    assert_array_equal(model.labels_[0], [1, 0, 1])
    assert model.hit_rate_[0].mean() > model.hit_rate_[1].mean()


@each_model
def test_a_prediction_depends_on_its_item_alone(make, monkeypatch):
    model = make().fit(CROWD.answers)
    proba, rows = model.predict_proba(CROWD.answers), [7, 3, 300]
    assert_allclose(model.predict_proba(CROWD.answers[rows]), proba[rows])
    monkeypatch.setattr("crowdsets._engine.blocks.MAX_PIECE_CELLS", 100)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(CROWD.answers), proba)


@each_model
def test_names_and_order_play_no_part(make):
    table = CROWD.answers.to_long()[::-1]
    other = Annotations.from_long(table.assign(annotator=-table.annotator), classes=[4, 3, 2, 1, 0])
    expected = make().fit_transform(CROWD.answers)
    assert_allclose(make(n_jobs=2).fit_transform(other)[::-1, ::-1], expected, atol=1e-4)


@each_model
@pytest.mark.parametrize("text", ["i1: A{a}", "i1: A{} B{}; i2: A{}", "i1: A{a} B{}; i2: A{a}"])
@pytest.mark.parametrize("classes", [["a"], ["a", "b", "c"]])
def test_degenerate_crowds_give_finite_results(make, text, classes):
    crowd = answers(text, classes)
    model = make().fit(crowd)
    assert np.isfinite([*model.predict_proba(crowd).flat, model.score(crowd)]).all()
    assert not model.labels_[:, 1:].any()


def test_the_power_set_is_that_of_the_answers_likeliest_first():
    model = PowersetIBCC().fit(answers("i1: A{a} B{a}; i2: A{b,c} B{b,c}; i3: A{a} B{a}"))
    assert model.label_sets_.tolist() == [[1, 0, 0], [0, 1, 1]]
    assert_allclose(model.label_set_prior_ @ model.label_sets_, model.class_prior_, atol=1e-5)


def test_labels_that_go_together_or_exclude_each_other_are_paired():
    a, b, c = np.random.default_rng(0).random((3, 500)) < 0.4
    truth = np.column_stack([a, b, c, ~b, a])
    crowd = make_multilabel_crowd(truth=truth, ratio=(1, 1, 0), random_state=0)
    assert sorted(PairwiseIBCC().fit(crowd.answers).pairs_) == [(0, 4), (1, 3)]


@pytest.mark.parametrize(
    ("pairs", "message"),
    [([(0, 9)], "cannot hold 9"), ([(0, 1), (1, 2)], "cannot hold 1"), ([0, 1], "list of pairs")],
)
def test_bad_pairs_are_named(pairs, message):
    with pytest.raises(ValueError, match=message):
        PairwiseIBCC(pairs=pairs).fit(ANSWERS)


def test_too_many_sets_or_labels_are_refused_with_the_limit():
    noisy = make_multilabel_crowd(2000, 7, 30, random_state=0).answers
    with pytest.raises(ValueError, match=r"sets of labels .* limit is 4,096.*BMMB"):
        PowersetIBCC().fit(noisy)
    noisy = make_multilabel_crowd(4000, 500, 11, answers_per_item=5, random_state=0).answers
    with pytest.raises(ValueError, match="limit is 30,000,000"):
        PowersetIBCC().fit(noisy)
    with pytest.raises(ValueError, match="limit is 2,048"):
        PairwiseIBCC(classes=range(3000)).fit(ANSWERS)


def test_memory_follows_the_answers():
    crowd = make_multilabel_crowd(1000, 3000, 7, answers_per_annotator=1, random_state=0)
    tracemalloc.start()
    n_sets = len(PowersetIBCC(max_iter=2).fit(crowd.answers).label_sets_)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * n_sets**2 * 8 / 6  # a sixth of one copy of the dense matrices


@pytest.mark.parametrize("make", MAKERS[:2])
def test_batches_are_refused(make):
    assert not hasattr(make(), "partial_fit")
    with pytest.raises(AttributeError, match="Use BMMB"):
        make().partial_fit(ANSWERS)


@each_model
def test_the_reports_describe_the_same_fit(make):
    model = make().fit(CROWD.answers)
    flagged = model.annotator_report()["flag"].sort_index() == "random"
    assert (flagged == (CROWD.annotator_types == "random")).mean() >= 0.9
    sets = model.predict_sets(CROWD.answers)["labels"]
    assert list(map(set, sets)) == [set(np.flatnonzero(row)) for row in model.labels_]
