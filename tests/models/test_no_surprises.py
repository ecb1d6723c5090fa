"""What anyone would expect of the defaults, on tiny and degenerate inputs too."""

import numpy as np
import pandas as pd
import pytest

import crowdsets as cs
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd
from tests.helpers import answers

pytestmark = pytest.mark.filterwarnings("error")

DEFAULTS = [cs.CandidateEM, cs.IBCC, cs.BNC, cs.BMMB]
MODELS = [*DEFAULTS, cs.CandidateEM.from_paper, cs.BNC.from_paper, cs.BMMB.from_paper]


def decided(model, X):
    """Each item's predicted labels, as a set."""
    labels = model.predict(X)
    if labels.ndim == 1:
        return [{label} for label in labels]
    return [set(model.classes_[row == 1]) for row in labels]


def agreeing(labels, annotators, start=0):
    return "; ".join(
        f"i{start + i}: " + " ".join(f"{who}{{{label}}}" for who in annotators)
        for i, label in enumerate(labels)
    )


@pytest.mark.parametrize("make", DEFAULTS)
@pytest.mark.parametrize("annotators", ["A", "AB", "ABC"])
@pytest.mark.parametrize("common", [1, 3, 9, 40, 300])
@pytest.mark.parametrize("rare", [["owl"], ["owl", "fox", "dog"]])
def test_agreeing_annotators_keep_a_rare_class(make, annotators, common, rare):
    labels = ["cat"] * common + rare
    X = answers(agreeing(labels, annotators))
    assert decided(make().fit(X), X) == [{label} for label in labels]


@pytest.mark.parametrize("make", [cs.BNC, cs.BMMB])
@pytest.mark.parametrize(("n_items", "annotators"), [(1, "ABC"), (8, "ABC"), (500, "A")])
@pytest.mark.parametrize("share_true", [1, 0.97, 0.8, 0.5, 0.05])
def test_agreeing_annotators_keep_their_labels_however_many(make, n_items, annotators, share_true):
    truth = np.random.default_rng(n_items).random((n_items, 4)) < share_true
    classes = np.array(list("abcd"))
    X = answers(agreeing([",".join(classes[row]) for row in truth], annotators), list(classes))
    np.testing.assert_array_equal(make().fit_predict(X), truth)


@pytest.mark.parametrize("make", DEFAULTS)
@pytest.mark.parametrize("who", ["A", "Z"])
@pytest.mark.parametrize("common", [2, 10, 40, 300])
@pytest.mark.parametrize("others", [[], ["dog"] * 3])
def test_a_single_answer_is_kept(make, who, common, others):
    X = answers(agreeing(["cat"] * common + others, "ABC") + f"; last: {who}{{owl}}")
    assert decided(make().fit(X), X)[-1] == {"owl"}


@pytest.mark.parametrize("make", DEFAULTS)
def test_single_answers_by_strangers_are_kept(make):
    labels = ["cat"] * 250 + ["dog"] * 10 + ["owl"]
    X = answers("; ".join(f"i{i}: w{i}{{{label}}}" for i, label in enumerate(labels)))
    assert decided(make().fit(X), X) == [{label} for label in labels]


@pytest.mark.parametrize("make", DEFAULTS)
@pytest.mark.parametrize("n", [2, 20, 300])
@pytest.mark.parametrize("trained_on", [False, True])
def test_a_newcomer_cannot_veto_the_others(make, n, trained_on):
    history, last = agreeing(["cat", "dog"] * n, "ABC"), "x: A{cat} B{cat} C{cat} Z{dog}"
    model = make().fit(answers(f"{history}; {last}" if trained_on else history))
    assert decided(model, answers(last)) == [{"cat"}]


@pytest.mark.parametrize("make", DEFAULTS)
def test_the_majority_wins_on_one_item(make):
    X = answers("i1: A{cat} B{dog} C{dog}")
    assert decided(make().fit(X), X) == [{"dog"}]


def test_sets_among_many_declared_labels():
    X = answers("i1: A{cat,dog} B{cat,dog} C{dog}", ["cat", "dog", *"abcdefghijkl"])
    assert decided(cs.BMMB().fit(X), X) == [{"cat", "dog"}]
    assert decided(cs.CandidateEM().fit(X), X) == [{"dog"}]
    assert np.isfinite(cs.BMMB().fit(X).score(X))


DEGENERATE = {
    "one answer": answers("i1: A{cat}", ["cat", "dog"]),
    "one class": answers("i1: A{cat} B{cat}; i2: A{cat} B{}"),
    "all empty": answers("i1: A{} B{}; i2: A{}", ["cat", "dog", "fox"]),
    "all full": answers("i1: A{a,b,c} B{a,b,c}; i2: A{a,b,c}"),
    "2,000 answers": answers(
        "i1: " + " ".join(f"w{i}{{{'cat' if i % 4 else 'dog'}}}" for i in range(2000))
    ),
    "1,000 classes": answers("i1: A{c1} B{c1,c7}; i2: A{c999}", [f"c{i}" for i in range(1000)]),
}


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_input_gives_probabilities(make, case):
    X = DEGENERATE[case]
    model = make(random_state=0).fit(X)
    proba = model.predict_proba(X)
    assert ((proba >= 0) & (proba <= 1)).all()
    assert np.isfinite([model.score(X), *model.lower_bounds_]).all()
    assert np.isfinite([model.hit_rate_, model.false_tick_rate_]).all()
    if model.predict(X).ndim == 1:
        np.testing.assert_allclose(proba.sum(axis=1), 1)


@pytest.mark.parametrize("make", DEFAULTS)
def test_degenerate_input_gives_the_evident_answer(make):
    for case, expected in {"2,000 answers": "cat", "1,000 classes": "c1"}.items():
        X = DEGENERATE[case]
        assert expected in decided(make().fit(X), X)[0]
    X = DEGENERATE["all empty"]
    model = make().fit(X)
    if model.predict(X).ndim == 1:
        np.testing.assert_allclose(model.predict_proba(X), 1 / 3)
    else:
        assert not model.predict(X).any()


def split_ties(proba, truth):
    best = np.isclose(proba, proba.max(axis=1, keepdims=True))
    return (best[np.arange(len(truth)), truth] / best.sum(axis=1)).mean()


@pytest.mark.parametrize("n_items", [15, 60])
@pytest.mark.parametrize("weights", [[9, 1], [8, 1, 1], [16, 4, 2, 1, 1]])
@pytest.mark.parametrize("single_label", [False, True])
def test_small_skewed_data_is_no_worse_than_voting(n_items, weights, single_label):
    lead = []
    for seed in range(12):
        crowd = make_candidate_crowd(
            n_items,
            3,
            len(weights),
            class_weights=weights,
            single_label=single_label,
            random_state=seed,
        )
        ours, vote = (
            split_ties(model.fit_transform(crowd.answers), crowd.truth)
            for model in (cs.CandidateEM(), cs.CandidateVoting())
        )
        lead.append(ours - vote)
    assert np.mean(lead) > -0.01


def disguised(X, seed):
    """The same answers in another order under other names, and where each row and column went."""
    rng = np.random.default_rng(seed)
    names = [
        {old: f"n{new}" for old, new in zip(ids, rng.permutation(len(ids)), strict=True)}
        for ids in (X.item_ids, X.annotator_ids, X.classes)
    ]
    frame = X.to_long().sample(frac=1, random_state=seed)
    frame["item"], frame["annotator"] = frame["item"].map(names[0]), frame.annotator.map(names[1])
    frame["labels"] = [[names[2][label] for label in labels] for labels in frame["labels"]]
    other = cs.Annotations.from_long(frame, classes=sorted(names[2].values()))
    rows = pd.Index(other.item_ids).get_indexer(list(names[0].values()))
    return other, np.ix_(rows, pd.Index(other.classes).get_indexer(list(names[2].values())))


@pytest.mark.parametrize("n_items", [40, 400, 9000])  # the last exceeds the bounded sample
@pytest.mark.parametrize(
    ("make", "generate", "options"),
    [
        (cs.CandidateEM, make_candidate_crowd, {"n_classes": 5}),
        (cs.CandidateEM, make_candidate_crowd, {"n_classes": 2, "single_label": True}),
        (cs.IBCC, make_candidate_crowd, {"n_classes": 4, "single_label": True}),
        (cs.BMMB, make_multilabel_crowd, {"n_classes": 6}),
    ],
)
def test_names_and_order_do_not_matter(make, generate, options, n_items):
    X = generate(n_items, 12, answers_per_item=4, random_state=0, **options).answers
    other, back = disguised(X, 1)
    np.testing.assert_allclose(
        make().fit_transform(other)[back], make().fit_transform(X), atol=1e-6
    )
