"""Crowds that break the models' assumptions, against the vote."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.stats import norm

import crowdsets as cs
from benchmarks import crowds, data, scores
from benchmarks.comparison import Comparison, defaults
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

HARD = {
    "teams": crowds.teams,
    "small teams": lambda seed: crowds.teams(team_size=3, shares=(0.05, 0.5), seed=seed),
    "rules": crowds.rules,
    "rules and one person": lambda seed: crowds.rules(people=(0.75,), seed=seed),
    "rules, more for one class": lambda seed: crowds.rules(n_rules=3, seed=seed),
    "copies": crowds.copies,
    "loose copies": lambda seed: crowds.copies(n_copies=3, alike=0.9, seed=seed),
    "many close copies": lambda seed: crowds.copies(n_copies=5, alike=0.95, seed=seed),
    "label rules": crowds.label_rules,
    "own thresholds, two classes": lambda seed: crowds.own_thresholds(n_labels=None, seed=seed),
    "label teams": crowds.label_teams,
    "label teams, mostly alone": lambda seed: crowds.label_teams(thrice=0.1, seed=seed),
    "own thresholds": crowds.own_thresholds,
    "a question per label": crowds.label_questions,
    "label copies": crowds.label_copies,
    "loose label copies": lambda seed: crowds.label_copies(n_copies=3, alike=0.95, seed=seed),
}


@pytest.mark.parametrize("name", HARD)
def test_the_default_keeps_up_with_the_vote(name):
    result = Comparison().mean(HARD[name](seed=seed) for seed in range(3))
    assert result["ours"].quality > result["voting"].quality - 0.01


@pytest.mark.parametrize(
    "task",
    [crowds.copies(n_copies=20, alike=0.85), crowds.own_thresholds(n_readers=9)],
    ids=["twenty loose copies pass for the crowd", "nine readers with own thresholds"],
)
def test_where_the_crowd_errs_together_it_keeps_near_the_plain_vote(task):
    result = Comparison().run(replace(task, copies_once=None))
    assert result["ours"].quality > result["voting"].quality - 0.02


@pytest.mark.parametrize("name", ["teams", "rules", "copies", "own thresholds, two classes"])
def test_confidence_is_near_accuracy_or_on_the_safe_side(name):
    task = HARD[name](seed=0)
    proba = defaults(task.answers, False)
    assert -0.13 < proba.max(axis=1).mean() - scores.accuracy(task.truth, proba) < 0.03


@pytest.mark.parametrize(
    ("crowd", "make"), [(crowds.copies, cs.CandidateEM), (crowds.label_copies, cs.BMMB)]
)
def test_copies_are_named_and_not_ranked_first(crowd, make):
    X = crowd(seed=0).answers
    sets = X.to_long().groupby("annotator")["labels"].apply(lambda cells: str(list(cells)))
    twins = {
        who: tuple(sets.index[(sets == own) & (sets.index != who)]) for who, own in sets.items()
    }
    model = make().fit(X)
    for report in (model.annotator_report(), model.annotator_report(X[:400])):
        assert report["near_copies"].to_dict() == twins
        copied = report["near_copies"].map(bool)
        assert 0 < report["bits"][copied].max() < report["bits"][~copied].min()


@pytest.mark.parametrize("adversaries", [0, 0.25])
def test_own_confusions_are_learned_nearly_as_well_as_by_dawid_and_skene(adversaries):
    task = crowds.own_confusions(adversaries=adversaries)
    plain = cs.IBCC(prior="flat", calibrate=False).fit_transform(task.answers)
    ours = defaults(task.answers, False)
    assert scores.accuracy(task.truth, ours) > scores.accuracy(task.truth, plain) - 0.03


def test_experts_among_weak_annotators_are_no_copies():
    task = crowds.copies(independent=(0.95, 0.95, *[0.4] * 6), n_copies=1, right=0.4)
    assert scores.accuracy(task.truth, defaults(task.answers, False)) > 0.96


def test_classes_with_few_items_each_are_not_lost_to_noise_in_the_prior():
    made = (
        make_candidate_crowd(800, 10, 200, options_per_item=5, random_state=s) for s in range(4)
    )
    result = Comparison().mean(data.simulated("", crowd) for crowd in made)
    assert result["ours"].quality > result["voting"].quality


def test_accurate_annotators_are_not_taken_for_copies():
    task = crowds.plain_labels(n_annotators=5, per_item=5, hit=(0.85, 0.99), false_tick=(0, 0.02))
    report = cs.BMMB().fit(task.answers).annotator_report()
    assert not report["near_copies"].map(bool).any()


def test_independent_labels_have_one_component_in_a_noisy_crowd():
    assert cs.BMMB().fit(crowds.plain_labels(false_tick=(0.1, 0.3)).answers).n_components_ == 1


@pytest.mark.parametrize(("per_label", "covered"), [(1, 0.95), (2, 0.8)])
def test_answers_about_other_labels_do_not_narrow_an_interval(per_label, covered):
    """Two answers on a box cannot tell a miss from a false tick, so hit rates read high."""
    task = crowds.label_questions(per_label=per_label)
    arrays = task.answers._answers
    hits, true = (
        np.bincount(arrays.annotator, boxes.multiply(task.truth[arrays.items()]).sum(axis=1))
        for boxes in (arrays.tick_matrix(), arrays.offer_matrix())
    )
    report = cs.BMMB().fit(task.answers).annotator_report()
    assert report["hit_rate_low"].le(hits / true).mean() >= covered
    assert report["hit_rate_high"].ge(hits / true).mean() >= 0.95


@pytest.mark.parametrize(
    "task", [crowds.exclusive_labels(3000), crowds.label_copies(n_copies=3, alike=0.97)]
)
def test_a_large_batch_makes_up_for_a_small_first_fit(task):
    X = task.answers
    whole, grown = cs.BMMB().fit(X), cs.BMMB().fit(X[:20]).partial_fit(X[20:])
    once, twice = (scores.micro_f1(task.truth, m.predict_proba(X)) for m in (whole, grown))
    assert twice > once - 0.01


def test_one_more_item_moves_few_labels():
    X = crowds.own_thresholds(n_items=200, n_labels=None, seed=0).answers
    before, after = (cs.CandidateEM().fit(part).predict(X[:199]) for part in (X[:199], X))
    assert np.mean(before != after) < 0.01


def with_confidence(X, values):
    return cs.Annotations(
        replace(X._answers, confidence=values), X.item_ids, X.annotator_ids, X.classes
    )


MAKERS = [(make_candidate_crowd, cs.CandidateEM), (make_multilabel_crowd, cs.BMMB)]


@pytest.mark.parametrize(("generate", "make"), MAKERS)
@pytest.mark.parametrize("n_items", [300, 8000])  # the second exceeds the sample
def test_a_constant_confidence_or_offering_everything_changes_nothing(generate, make, n_items):
    X = generate(n_items, 12, 4, answers_per_item=3, random_state=0).answers
    offered = X.to_long().assign(offered=[list(X.classes)] * X.n_answers, confidence=0.7)
    same = cs.Annotations.from_long(offered, classes=X.classes)
    np.testing.assert_allclose(make().fit_transform(same), make().fit_transform(X), atol=1e-9)


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_confidence_helps_on_any_scale_and_does_no_harm_when_shuffled(multilabel):
    generate, make = MAKERS[multilabel]
    crowd = generate(2000, 12, 4, answers_per_item=3, confidence=0.8, random_state=0)
    stated = crowd.answers._answers.confidence
    forms = (
        None,
        stated,
        norm.ppf(stated.clip(1e-9, 1 - 1e-9)),
        np.random.default_rng(0).permutation(stated),
    )
    none, given, rescaled, shuffled = (
        scores.score(
            crowd.truth, make().fit_transform(with_confidence(crowd.answers, form))
        ).quality
        for form in forms
    )
    assert given > none + 0.005
    assert rescaled == pytest.approx(given, abs=1e-3)
    assert shuffled > none - 0.005


@pytest.mark.parametrize("make", [cs.CandidateEM, partial(cs.CandidateEM.from_paper, n_init=2)])
def test_equal_items_that_share_a_row_give_the_same_fit(make, monkeypatch):
    X = make_candidate_crowd(9000, 4, 3, single_label=True, random_state=0).answers
    merged = make(random_state=0).fit(X)
    proba, rates = merged.predict_proba(X), merged.hit_rate_
    monkeypatch.setattr("crowdsets._engine.blocks.PROBE_ITEMS", 10**6)
    plain = make(random_state=0).fit(X)
    np.testing.assert_allclose(plain.predict_proba(X), proba, atol=1e-9)
    np.testing.assert_allclose(plain.hit_rate_, rates, atol=1e-9)


@pytest.mark.parametrize(("hit", "name"), [(0.75, "symmetric"), (0.55, "two_rates")])
def test_with_rare_labels_it_is_as_good_as_the_annotator_model_that_is_right(hit, name):
    rates = {"hit": (hit, hit), "false_tick": (0.25, 0.25), "prevalence": (0.05, 0.2)}
    task = crowds.plain_labels(4000, per_item=5, **rates)
    models = cs.BMMB(), cs.BMMB(annotator_model=name)
    ours, right = (scores.micro_f1(task.truth, m.fit_transform(task.answers)) for m in models)
    assert ours > right - 0.01


@pytest.mark.parametrize("sort", ["tick_everything", "tick_nothing", "adversarial"])
@pytest.mark.parametrize("multilabel", [False, True])
def test_spammers_cost_no_more_than_their_answers(multilabel, sort):
    shape = {"answers_per_item": 6, "class_weights": 0.85 ** np.arange(20), "random_state": 0}
    make = make_multilabel_crowd if multilabel else make_candidate_crowd
    rare = {"ratio": (1, 1, 0), "false_tick_scale": 0.1} if multilabel else {}
    crowd = make(400, 12, 20, spammers={sort: 1 / 3}, **shape, **rare)
    honest = crowd.answers.select(annotators=np.flatnonzero(crowd.annotator_types != sort))
    ours, without = (
        scores.score(crowd.truth, defaults(answers, multilabel))[0]
        for answers in (crowd.answers, honest)
    )
    assert ours > without - 0.05


def test_a_weak_crowd_on_common_labels_is_not_read_as_adversaries():
    shape = {"answers_per_item": 3, "ratio": (4, 4, 6), "hit_scale": 0.7, "random_state": 273}
    crowd = make_multilabel_crowd(100, 37, 3, class_weights=np.ones(3), **shape)
    ours, vote = (
        scores.score(crowd.truth, model.fit_transform(crowd.answers)).quality
        for model in (cs.BMMB(), cs.MajorityVoting())
    )
    assert ours > vote - 0.02
