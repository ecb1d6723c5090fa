"""Crowds with a known right result, properties of the default, and the dense reference."""

import numpy as np
import pandas as pd
import pytest

import crowdsets as cs
from benchmarks import crowds, data, reference, scores, sweep
from benchmarks.comparison import defaults
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

SHAPE = {"answers_per_item": 4, "random_state": 0}
SETS = make_candidate_crowd(1250, 20, 5, confusion=0.2, **SHAPE)
SINGLE = make_candidate_crowd(1250, 20, 4, single_label=True, confusion=0.2, **SHAPE)
LABELS = make_multilabel_crowd(1250, 20, **SHAPE)
each_kind = pytest.mark.parametrize(
    ("X", "multilabel"),
    [(SETS.answers, False), (SINGLE.answers, False), (LABELS.answers, True)],
    ids=["sets", "single", "labels"],
)


def changed(X, other, multilabel):
    """The share of the decisions on `X` that differ in a fit of `other`, which begins like it."""
    both = (defaults(each, multilabel)[: len(X), : len(X.classes)] for each in (X, other))
    return np.mean(np.not_equal(*(p > 0.5 if multilabel else p.argmax(axis=1) for p in both)))


@each_kind
@pytest.mark.parametrize("n_unused", [5, 200])
def test_unused_classes_change_no_decision(X, multilabel, n_unused):
    assert changed(X, X.with_classes(range(len(X.classes) + n_unused)), multilabel) == 0


@pytest.mark.parametrize("make", [cs.CandidateEM, cs.BMMB, cs.IBCC])
def test_a_class_that_the_fit_never_saw_ticked_wins_where_all_tick_it(make):
    model = make().fit(SINGLE.answers.with_classes(range(6)))
    new = cs.Annotations.from_long({"item": [0] * 3, "annotator": [0, 1, 2], "labels": [5] * 3})
    assert model.predict_proba(new)[0, 5] > 0.8
    assert model.class_prior_[5] == 0


@each_kind
@pytest.mark.parametrize("change", ["a duplicated item", "a hidden box", "one more tick"])
def test_a_small_change_changes_next_to_nothing(X, multilabel, change):
    table, classes = X.to_long(), list(X.classes)
    blank = next(c for c in classes if c not in table["labels"][0])
    if change == "a duplicated item":
        table = pd.concat([table, table[table["item"] == 0].assign(item=10**6)])
    elif change == "a hidden box":
        table["offered"] = [[c for c in classes if c != blank], *[classes] * (len(table) - 1)]
    else:
        table["labels"] = [[*table["labels"][0], blank], *table["labels"][1:]]
    limit = 0.003 if change == "a hidden box" else 0.005
    assert changed(X, cs.Annotations.from_long(table, classes=classes), multilabel) <= limit


def test_rare_labels_beside_common_ones():
    rng = np.random.default_rng(0)
    truth = rng.random((3000, 25)) < np.repeat([0.3, 0.01], [5, 20])
    item, who = (
        np.repeat(np.arange(3000), 4),
        rng.integers(50, size=12000) * 4 + np.tile(range(4), 3000),
    )
    chance = np.where(
        truth[item], rng.uniform(0.6, 0.9, 200)[who, None], np.repeat([0.1, 0.003], [5, 20])
    )
    labels = [np.flatnonzero(row).tolist() for row in rng.random(chance.shape) < chance]
    X = cs.Annotations.from_long(
        {"item": item, "annotator": who, "labels": labels}, classes=range(25)
    )
    model = cs.BMMB().fit(X)
    assert scores.micro_f1(truth, model.predict(X)) > 0.91
    assert model.annotator_report()["flagged"].sum() <= 2


def test_a_rare_class_among_three_independent_annotators():
    rng = np.random.default_rng(0)
    truth = rng.random(20_000) < 0.1
    X = 1 * (truth[:, None] ^ (rng.random((20_000, 3)) < 0.25))
    model = cs.CandidateEM().fit(X)
    assert model.class_prior_[1] == pytest.approx(0.1, abs=0.015)
    assert np.mean(model.predict(X) == truth) > 0.92


@pytest.mark.parametrize("n_annotators", [30, 2000])
def test_copies_are_found_at_any_size(n_annotators):
    shape = {"answers_per_item": 3, "single_label": True, "random_state": 0}
    table = make_candidate_crowd(60 * n_annotators, n_annotators, 4, **shape).answers.to_long()
    copies = table[table["annotator"] < 20].assign(annotator=lambda t: t["annotator"] + 10**4)
    report = cs.CandidateEM().fit(cs.Annotations.from_long(pd.concat([table, copies])))
    named = report.annotator_report()["near_copies"]
    assert {who: own for who, own in named.items() if own} == {
        a: (b,) for who in range(20) for a, b in [(who, who + 10**4), (who + 10**4, who)]
    }


def test_three_who_always_agree_are_believed():
    X = np.repeat(np.random.default_rng(0).integers(3, size=(3000, 1)), 3, axis=1)
    assert cs.CandidateEM().fit_transform(X).max(axis=1).min() > 0.95


@pytest.mark.parametrize("name", ["snow_affect", "varierr_nli"])
def test_convergence_is_that_of_the_whole_fit(shared, name):
    X = data.load(name).answers
    usual, long = cs.BMMB().fit(X), cs.BMMB(tol=1e-9, max_iter=1000).fit(X)
    assert usual.converged_
    assert np.abs(usual.hit_rate_ - long.hit_rate_).max() < 0.02


@pytest.mark.parametrize("kind", sweep.KINDS)
@pytest.mark.parametrize(("skew", "per_item"), [(1, 3), (0.3, 3), (0.3, 10)])
def test_where_the_papers_assumptions_hold_it_is_as_good_as_the_true_rates(kind, skew, per_item):
    shape = {"answers_per_item": per_item, "class_weights": skew ** np.arange(4), "random_state": 0}
    if kind == "multilabel":
        crowd = make_multilabel_crowd(6000, 12, 4, ratio=(1, 1, 0), **shape)
    else:
        crowd = make_candidate_crowd(6000, 12, 4, single_label=kind == "single", **shape)
    ours = scores.score(crowd.truth, defaults(crowd.answers, kind == "multilabel"))
    assert (
        ours.quality > scores.score(crowd.truth, sweep.with_true_rates(crowd, kind)).quality - 0.01
    )
    assert abs(ours.overconfidence) < 0.05


def test_random_crowds_are_seldom_far_below_the_vote():
    table = pd.DataFrame([sweep.run(seed, with_reference=False) for seed in range(60)])
    assert (table["ours"] < table["vote"] - sweep.LARGE).sum() <= 2
    assert (table["ours"] - table["vote"]).groupby(table["kind"]).mean().min() > 0.02


SMALL = {
    "sets": make_candidate_crowd(150, 6, 4, **SHAPE),
    "single": make_candidate_crowd(150, 6, 3, single_label=True, hard_items=0.3, **SHAPE),
    "two classes": make_candidate_crowd(200, 5, 2, single_label=True, **SHAPE),
    "options": make_candidate_crowd(150, 6, 8, options_per_item=3, **SHAPE),
    "teams": crowds.teams(300, 3, 4),
    "copies": crowds.copies(200),
    "labels": make_multilabel_crowd(150, 6, 4, **SHAPE),
    "label teams": crowds.label_teams(300, thrice=0.7),
    "label options": crowds.label_options(400, 8, 4),
}


@pytest.mark.parametrize("name", SMALL)
def test_without_the_additions_it_is_the_reference(shared, name):
    X, multilabel = SMALL[name].answers, name.startswith("label")
    model = cs.BNC(annotator_model="two_rates") if multilabel else cs.CandidateEM()
    with reference.without(*reference.ADDITIONS):
        ours = model.set_params(tol=1e-8).fit_transform(X)
    gap = np.abs(ours - reference.predict(X, multilabel))
    assert gap.mean() < 0.002
    assert gap.max() < 0.03
