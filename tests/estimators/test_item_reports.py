from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdsets as cs
from crowdsets._reports.sets import mixture_sets
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd
from tests.helpers import answers


@pytest.fixture(scope="module")
def one():
    crowd = make_candidate_crowd(1500, 20, 5, answers_per_item=5, random_state=0)
    return crowd, cs.CandidateEM().fit(crowd.answers)


@pytest.fixture(scope="module")
def several():
    crowd = make_multilabel_crowd(1500, 20, 6, answers_per_item=3, random_state=0)
    return crowd, cs.BMMB(4).fit(crowd.answers)


def test_ties_are_shown_and_come_first():
    X = answers("i0: A{dog} B{dog}; i1: A{cat} B{dog}; i2: A{cat} B{dog} C{fox}")
    report = cs.CandidateVoting().fit(X).item_report(X)
    assert list(report.index) == ["i2", "i1", "i0"]
    assert report["confidence"].tolist() == pytest.approx([1 / 3, 1 / 2, 1])
    assert report["label"].tolist() == ["cat", "cat", "dog"]
    assert report["tie"].tolist() == report["vote_tie"].tolist() == [True, True, False]
    assert report["n_answers"].tolist() == [3, 2, 2]


def test_a_departure_from_the_vote_is_shown_but_a_settled_tie_is_none():
    known = {"annotator_ids": list("ABC"), "classes": ["cat", "dog"]}
    model = cs.CandidateEM.from_rates([0.99, 0.6, 0.6], [0.01, 0.4, 0.4], **known)
    report = model.item_report(answers("i1: A{dog} B{cat} C{cat}; i2: A{dog} B{cat}"))
    assert report["label"].tolist() == ["dog", "dog"]
    assert report["differs_from_vote"].to_dict() == {"i1": True, "i2": False}
    assert report["vote_tie"].to_dict() == {"i1": False, "i2": True}


def test_several_labels_by_hand():
    X = answers("i1: A{cat,dog} B{cat} C{cat} D{dog}; i2: A{fox} B{fox} C{}")
    report = cs.MajorityVoting().fit(X).item_report(X)
    assert report["labels"].tolist() == report["vote"].tolist() == [("cat",), ("fox",)]
    assert report["confidence"].tolist() == pytest.approx([3 / 4 * 1 / 2, 2 / 3])
    assert report["least_sure"].tolist() == ["dog", "fox"]
    assert report["tie"].tolist() == [True, False]


@pytest.mark.parametrize("kind", ["one", "several"])
def test_the_report_matches_predict_and_leads_with_mistakes(kind, request):
    crowd, model = request.getfixturevalue(kind)
    report, predicted = model.item_report(crowd.answers), model.predict(crowd.answers)
    wanted = [tuple(np.flatnonzero(p)) if p.ndim else p for p in predicted[report.index]]
    assert report.iloc[:, 0].tolist() == wanted
    wrong = (predicted != crowd.truth).reshape(1500, -1).any(axis=1)[report.index]
    assert wrong[:150].mean() > 1.3 * wrong.mean() > 2 * wrong[-150:].mean()


def test_sets_of_many_classes_keep_their_labels():
    X = answers("i1: A{c0,c99}; i2: A{c0}; i3: A{c0,c99}", [f"c{k}" for k in range(100)])
    sets = cs.MajorityVoting().fit(X).predict_sets(X)
    assert sets["labels"].tolist() == [("c0", "c99"), ("c0",), ("c0", "c99")]


def test_gold_items_come_last(one):
    crowd, model = one
    doubtful = model.item_report(crowd.answers).index[0]
    report = model.item_report(crowd.answers, {doubtful: 3})
    assert report.loc[doubtful, ["label", "confidence"]].tolist() == [3, 1]
    assert model.next_items(crowd.answers, y={doubtful: 3}).index[-1] == doubtful


@pytest.mark.parametrize(
    ("options", "labels", "held"),
    [
        ({"coverage": 0.5}, ["dog"], 0.5),
        ({"coverage": 0.51}, ["cat", "dog"], 0.75),
        ({"coverage": 1}, ["cat", "dog", "fox"], 1),
        ({"coverage": 1, "max_labels": 1}, ["dog"], 0.5),
        ({"coverage": 0.1, "min_labels": 2}, ["cat", "dog"], 0.75),
    ],
)
def test_the_smallest_set_that_holds_a_probability(options, labels, held):
    X = answers("i1: A{dog} B{dog} C{cat} D{fox}", ["cat", "dog", "fox", "owl"])
    sets = cs.CandidateVoting().fit(X).predict_sets(X, **options)
    assert sets.loc["i1"].tolist() == [tuple(labels), len(labels), held]


def test_sets_hold_the_true_class_at_least_as_often_as_they_claim(one):
    crowd, model = one
    sets = model.predict_sets(crowd.answers)
    held = np.mean([c in labels for c, labels in zip(crowd.truth, sets["labels"], strict=True)])
    assert sets["probability"].min() >= 0.9
    assert 0 <= held - sets["probability"].mean() < 0.05


def test_a_least_size_breaks_an_empty_vote():
    X = answers("i2: A{cat} B{dog} C{fox}")
    vote = cs.MajorityVoting().fit(X)
    assert vote.predict_sets(X).loc["i2", "labels"] == ()
    assert vote.predict_sets(X, min_labels=1).loc["i2", "labels"] == ("cat",)


@given(st.integers(0, 999), st.integers(0, 6), st.integers(0, 6))
def test_the_likeliest_set_of_a_mixture_equals_brute_force(seed, a, b):
    rng, least, most = np.random.default_rng(seed), min(a, b), max(a, b)
    rates, weights = 0.02 + 0.96 * rng.beta(0.3, 0.3, (3, 6)), np.array([0.5, 0.3, 0.2])
    evidence, every = rng.normal(size=(20, 6)), np.array(list(product([0, 1], repeat=6)))
    joint = np.exp(evidence @ every.T) * (
        np.where(every[:, None], rates, 1 - rates).prod(2) @ weights
    )
    joint /= joint.sum(axis=1, keepdims=True)
    chosen, chance = mixture_sets((weights, rates), evidence, joint @ every, least, most)
    joint *= (least <= every.sum(axis=1)) & (every.sum(axis=1) <= most)
    assert (chosen == every[joint.argmax(axis=1)]).all()
    assert chance == pytest.approx(joint.max(axis=1))


def test_whole_sets_are_exactly_right_more_often_than_labels_one_by_one(several):
    crowd, model = several
    crowd = replace(crowd, answers=crowd.answers.select(annotators=range(10)))
    sets = model.predict_sets(crowd.answers)
    true = [tuple(np.flatnonzero(row)) for row in crowd.truth]
    right = np.mean([a == b for a, b in zip(true, sets["labels"], strict=True)])
    assert right > (model.predict(crowd.answers) == crowd.truth).all(axis=1).mean()
    assert right == pytest.approx(sets["probability"].mean(), abs=0.08)
    bounded = model.predict_sets(crowd.answers, min_labels=1, max_labels=2)
    assert set(bounded["n_labels"]) == {1, 2}


@pytest.mark.parametrize("make", [cs.CandidateEM, cs.BMMB, cs.CandidateVoting, cs.MajorityVoting])
def test_next_answers_go_to_unseen_then_split_then_thin_items(make):
    usual = "; ".join(f"u{i}: A{{{c}}} B{{{c}}} C{{{c}}}" for i, c in enumerate("xy" * 10))
    model = make().fit(answers(usual + "; v: A{x} B{x} C{y}"))
    X = answers("sure: A{x} B{x} C{x}; thin: A{x}; split: A{x} B{y}; unseen: D{x}")
    X = X.select(annotators=list("ABC"))
    assert list(model.next_items(X).index) == ["unseen", "split", "thin", "sure"]
    assert list(model.next_items(X, 1).index) == ["unseen"]


def test_no_items_give_empty_tables(one, several):
    for crowd, model in (one, several):
        for report in (model.item_report, model.predict_sets, model.next_items):
            assert report(crowd.answers[:0]).empty


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("one", {"coverage": 90}, "coverage must be above 0, up to 1"),
        ("several", {"coverage": 0.9}, "coverage is for one true class"),
        ("several", {"min_labels": 3, "max_labels": 2}, "more than max_labels=2"),
        ("several", {"min_labels": 7}, "more than the 6 classes"),
        ("several", {"max_labels": 1.5}, "max_labels must be"),
    ],
)
def test_bad_sizes_name_the_cause(kind, options, message, request):
    crowd, model = request.getfixturevalue(kind)
    with pytest.raises(ValueError, match=message):
        model.predict_sets(crowd.answers, **options)


@pytest.mark.parametrize("make", [cs.ApprovalVoting, cs.MajorityVoting])
def test_gold_comes_after_items_that_are_just_as_sure(make):
    crowded = " ".join(f"W{k}{{x}}" for k in range(99))
    X = answers(f"checked: W0{{y}}; sure: {crowded}; other: {crowded.replace('x', 'y')}")
    model = make().fit(X)
    gold = {"checked": ["y"] if make is cs.MajorityVoting else "y"}
    assert model.item_report(X, gold).index[-1] == "checked"
    assert model.next_items(X, y=gold).index[-1] == "checked"


def test_a_majority_vote_is_not_sure_of_an_item_without_answers():
    X = answers("seen: A{x} B{x} C{y}; unseen: D{x}").select(annotators=list("ABC"))
    model = cs.MajorityVoting().fit(X)
    first = model.item_report(X).iloc[0]
    assert first.name == "unseen"
    assert first[["labels", "confidence", "tie", "vote_tie"]].tolist() == [(), 0.25, True, True]
    assert model.predict_sets(X).loc["unseen", "probability"] == 0.25


def test_a_model_does_not_overrule_a_vote_that_nobody_cast():
    usual = "; ".join(f"u{i}: A{{x}} B{{x}}" for i in range(20))
    X = answers(usual + "; v: A{y} B{y}; unseen: D{x}").select(annotators=list("AB"))
    row = cs.BMMB().fit(X).item_report(X).loc["unseen"]
    assert row[["labels", "vote_tie", "differs_from_vote"]].tolist() == [("x",), True, False]


@pytest.mark.parametrize("make", [cs.CandidateEM, cs.BMMB])
@pytest.mark.parametrize("in_batches", [False, True])
def test_an_answer_counts_in_the_gain_by_what_it_tells(make, in_batches):
    def said(i, who):  # each of the three slips on items of their own
        return "xy"[(i + (i % 41 == who)) % 2]

    usual = answers(
        "; ".join(
            f"u{i}: A{{{said(i, 0)}}} B{{{said(i, 1)}}} C{{{said(i, 2)}}} "
            f"Clicker{{{'xy'[i // 2 % 2]}}}"
            for i in range(160)
        )
    )
    model = (
        make().partial_fit(usual[:40]).partial_fit(usual[40:]) if in_batches else make().fit(usual)
    )
    X = answers("clicked: Clicker{x}; expert: A{x}; new: Newcomer{x}")
    proba = model.predict_proba(X)
    counted = (proba * (1 - proba)).sum(axis=1) / model.next_items(X)["gain"][X.item_ids] - 2
    assert counted[["clicked", "expert", "new"]].tolist() == pytest.approx([0, 4 / 3, 1], abs=0.05)
