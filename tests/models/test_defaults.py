"""The defaults' choices, calibration and quality."""

import numpy as np
import pytest
from sklearn.metrics import f1_score, log_loss

import crowdsets as cs
from benchmarks import data, quality
from benchmarks.comparison import defaults
from crowdsets._engine.statistics import by_annotator
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

FIXED = [
    cs.CandidateEM(smoothing=1),
    cs.IBCC(prior=(4, 1), inference="variational"),
    cs.BNC(rate_prior=(5, 2), label_prior=(1, 3)),
    cs.BMMB(3, rate_prior=(5, 2), annotator_model="symmetric", inference="mean_field"),
]
POOLED = [
    *(
        cs.CandidateEM(annotator_model=name)
        for name in ["auto", "rates", "choice", "rates+confusion", "choice+confusion"]
    ),
    cs.IBCC(),
    cs.BMMB(),
    cs.BMMB(3, annotator_model="two_rates"),
    cs.BMMB(3, annotator_model="symmetric", inference="mean_field"),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", FIXED + POOLED, ids=repr)
@pytest.mark.parametrize("with_gold", [False, True])
def test_the_objective_never_falls_under_a_fixed_prior_and_settles_under_a_pooled_one(
    model, with_gold
):
    crowd = make_candidate_crowd(80, 9, 4, skill="low", answers_per_item=3, random_state=0)
    gold = dict(enumerate(crowd.truth[:10])) if with_gold else None
    bounds = model.set_params(tol=0, max_iter=80).fit(crowd.answers, gold).lower_bounds_
    assert len(bounds) == 80
    if model in FIXED:
        assert np.diff(bounds).min() > -1e-8
    assert abs(bounds[-1] - bounds[-2]) < 0.05


def test_a_crowd_that_mostly_misses_labels_gets_two_rates():
    def gap(**options):
        crowd = make_multilabel_crowd(600, 15, 5, answers_per_item=5, random_state=0, **options)
        model = cs.BNC().fit(crowd.answers)
        return np.abs(model.hit_rate_ + model.false_tick_rate_ - 1).mean()

    assert gap() < 0.03
    assert gap(hit_scale=0.6) > 0.2


def test_components_help_where_labels_go_together_and_do_no_harm_elsewhere():
    rng = np.random.default_rng(0)
    independent = rng.random((800, 6)) < 0.3
    together = np.repeat(rng.random((800, 2)) < 0.3, 3, axis=1)
    for truth, gain in ((independent, -0.005), (together, 0.03)):
        X = make_multilabel_crowd(800, 20, 6, truth=truth, answers_per_item=3, random_state=0)
        mixed, alone = (
            f1_score(truth, make().fit_predict(X.answers), average="micro")
            for make in (cs.BMMB, cs.BNC)
        )
        assert mixed > alone + gain


def test_subtypes_serve_two_classes():
    crowd = make_candidate_crowd(
        1000, 20, 2, answers_per_item=5, single_label=True, class_weights=[9, 1], random_state=0
    )
    ours, vote = cs.CandidateEM(annotator_model="subtypes", tol=1e-7), cs.CandidateVoting()
    right = [(model.fit_predict(crowd.answers) == crowd.truth).mean() for model in (ours, vote)]
    assert right[0] > right[1] + 0.03
    assert np.diff(ours.lower_bounds_).min() > -1e-8
    assert ours.class_prior_ == pytest.approx([0.9, 0.1], abs=0.04)
    with pytest.raises(ValueError, match="two classes, not 3"):
        ours.fit(np.eye(3) * 2)


@pytest.mark.parametrize("seed", range(4))
def test_as_many_adversaries_as_honest_annotators_do_not_mirror_the_truth(seed):
    sorts = ["random", "tick_everything", "tick_nothing", "adversarial"]
    crowd = make_multilabel_crowd(
        300,
        100,
        6,
        ratio=(1, 1, 0),
        answers_per_item=10,
        spammers=dict.fromkeys(sorts, 0.2),
        random_state=seed,
    )
    assert f1_score(crowd.truth, cs.BMMB().fit_predict(crowd.answers), average="micro") > 0.7


def test_calibration_mends_overconfidence_without_gold():
    crowd = make_candidate_crowd(
        1500, 30, 4, answers_per_item=9, single_label=True, hard_items=0.4, random_state=0
    )
    raw, calibrated = (
        cs.CandidateEM(calibrate=flag).fit_transform(crowd.answers) for flag in (False, True)
    )
    assert log_loss(crowd.truth, calibrated) < log_loss(crowd.truth, raw) - 0.02


@pytest.mark.parametrize("make", [cs.CandidateEM, cs.BNC])
def test_only_gold_lifts_the_doubt_about_a_mistake_that_all_share(make):
    crowd = make_candidate_crowd(
        2000, 5, 3, skill=((0.95, 0.99), (0, 0)), single_label=True, random_state=0
    )
    raw, alone, proven = (
        np.median(1 - make(calibrate=flag).fit_transform(crowd.answers, gold).max(axis=1))
        for flag, gold in [(False, None), (True, None), (True, crowd.truth)]
    )
    assert raw < 1e-7
    assert 1e-4 < alone < 0.1
    assert proven < alone / 2


@pytest.mark.parametrize("make", [cs.CandidateEM, cs.BMMB])
def test_answers_that_nothing_checks_are_kept_but_not_called_sure(make):
    X = make_candidate_crowd(
        2000, 20, 4, answers_per_item=1, single_label=True, random_state=0
    ).answers
    proba = make().fit_transform(X)
    np.testing.assert_array_equal(proba > 0.5, cs.ApprovalVoting().fit_transform(X))
    assert 0.7 < proba.max(axis=1).mean() < 0.9


@pytest.mark.parametrize("make", [cs.CandidateEM, cs.BMMB])
def test_one_gold_item_does_not_make_unchecked_answers_sure(make):
    X = make_candidate_crowd(
        2000, 20, 4, answers_per_item=1, single_label=True, random_state=0
    ).answers
    gold = {0: cs.ApprovalVoting().fit_predict(X)[0]}
    assert make().fit_transform(X, gold).max(axis=1).mean() < 0.95


def test_gold_corrects_the_calibration_where_the_crowd_errs_together():
    crowd = make_candidate_crowd(1000, 10, 3, single_label=True, random_state=0)
    truth = np.where(np.arange(1000) % 4, crowd.truth, (crowd.truth + 1) % 3)  # a quarter fool all
    alone, helped = (
        log_loss(truth[150:], cs.CandidateEM().fit_transform(crowd.answers, gold)[150:])
        for gold in (None, dict(enumerate(truth[:150])))
    )
    assert helped < 0.6 * alone


@pytest.mark.parametrize("make", [cs.CandidateEM, cs.BMMB])
def test_tables_too_wide_for_the_answers_are_pooled(make):
    crowd = make_candidate_crowd(
        3000, 2000, 300, answers_per_item=4, single_label=True, random_state=0
    )
    model = make().fit(crowd.answers)
    assert all(
        count.shape == (2000, 1)
        for count in by_annotator(model.fitted_.model.history.counts).values()
    )
    vote = cs.CandidateVoting().fit_predict(crowd.answers)
    ours = model.predict_proba(crowd.answers).argmax(axis=1)
    assert (ours == crowd.truth).mean() > (vote == crowd.truth).mean() - 0.01


@pytest.mark.parametrize(
    ("multilabel", "least", "most"),
    [(False, 0.728, (0.825, 0.04, 0.0035)), (True, 0.659, (0.4, 0.125, 0.006))],
)
def test_quality_on_real_crowds(shared, multilabel, least, most):
    index = data.index()
    names = index.index[(index["kind"] == "multilabel") == multilabel]
    means = quality.real_table(names, {"ours": defaults}).xs("ours", level="method").mean()
    assert means["quality"] >= least
    assert (means[["log_loss", "too_sure", "shortfall"]] <= most).all()
