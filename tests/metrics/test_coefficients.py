"""Scales, kappas and AC1, against published examples and other libraries."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

from crowdsets import Annotations
from crowdsets.datasets import make_multilabel_crowd
from crowdsets.metrics import (
    _distances,
    _pairs,
    agreement_report,
    cohen_kappa,
    fleiss_kappa,
    gwet_ac1,
    krippendorff_alpha,
    pairwise_agreement,
)

# Krippendorff's four observers of twelve units, with gaps. Gwet's irrCAC has it as cac.raw4raters.
OBSERVERS = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]


def ratings(rows, name=str, **options):
    """From a string for each annotator, with a character for each item and a dot for a gap."""
    cells = [
        (i, who, name(c)) for who, row in enumerate(rows) for i, c in enumerate(row) if c != "."
    ]
    return Annotations.from_long(
        pd.DataFrame(cells, columns=["item", "annotator", "labels"]), **options
    )


def noisy(n_items, n_annotators, n_classes, gaps=0.0, seed=0):
    rng, shape = np.random.default_rng(seed), (n_items, n_annotators)
    truth = rng.binomial(n_classes - 1, 0.4, (n_items, 1))
    codes = np.where(rng.random(shape) < 0.6, truth, rng.integers(n_classes, size=shape))
    return np.where(rng.random(shape) < gaps, np.nan, codes)


@pytest.mark.parametrize("crowded", [80, 2])
@pytest.mark.parametrize(
    ("distance", "published"),
    [
        ("nominal", 0.743),
        ("ordinal", 0.815),
        ("interval", 0.849),
        (lambda a, b: ((int(a) - int(b)) / (int(a) + int(b))) ** 2, 0.797),
    ],
)
def test_alpha_equals_krippendorffs_example(monkeypatch, crowded, distance, published):
    monkeypatch.setattr(_distances, "_CROWDED", crowded)
    report = agreement_report(ratings(OBSERVERS), distance)
    assert report.alpha == krippendorff_alpha(ratings(OBSERVERS), distance)
    assert report.alpha == pytest.approx(published, abs=5e-4)
    assert report.interval[0] < report.alpha < report.interval[1] <= 1


def test_kappa_and_ac1_equal_gwets_example():
    assert fleiss_kappa(ratings(OBSERVERS)).estimate == pytest.approx(0.76117, abs=5e-6)
    assert gwet_ac1(ratings(OBSERVERS)).estimate == pytest.approx(0.77544, abs=5e-6)


def test_two_raters_equal_gwets_table_of_abstractors():
    counts = np.array([[13, 0, 0], [0, 20, 7], [0, 4, 56]])
    answers = Annotations.from_array(np.repeat(list(np.ndindex(3, 3)), counts.ravel(), axis=0))
    assert fleiss_kappa(answers) == pytest.approx((0.7962397, 0.679, 0.913), abs=2e-3)
    assert cohen_kappa(answers)["kappa"].item() == pytest.approx(0.7964094)


@pytest.mark.parametrize("distance", ["ordinal", "interval"])
def test_scales_follow_numbers_in_text_and_declared_words(distance):
    expected = pytest.approx(krippendorff_alpha(ratings(OBSERVERS, int), distance))
    as_text = ratings(OBSERVERS, lambda c: str(4 * int(c) - 6))  # sorted: -2, 10, 14, 2, 6
    assert krippendorff_alpha(as_text, distance) == expected
    for words in ["never", "seldom", "at times", "often", "always"], list("abcde"):
        undeclared = ratings(OBSERVERS, dict(zip("12345", words, strict=True)).get)
        assert krippendorff_alpha(undeclared.with_classes(words)[:], distance) == expected
        with pytest.raises(ValueError, match="no order was declared"):
            krippendorff_alpha(undeclared, distance)


def test_a_scale_needs_one_tick_an_answer():
    with pytest.raises(ValueError, match="1 have several"):
        krippendorff_alpha(ratings(["12", "13"], lambda c: c.replace("3", "2|3")), "interval")
    with pytest.raises(ValueError, match="drop_empty"):
        cohen_kappa(ratings(["12", "13"], lambda c: [] if c == "3" else [c]), "linear")


def test_a_function_gets_sets_where_answers_are_sets():
    def jaccard(a, b):
        return 1 - len(a & b) / len(a | b)

    answers = make_multilabel_crowd(40, 4, 5, random_state=0).answers
    assert krippendorff_alpha(answers, jaccard) == pytest.approx(
        krippendorff_alpha(answers, "jaccard")
    )
    pd.testing.assert_frame_equal(*(pairwise_agreement(answers, d) for d in (jaccard, "jaccard")))


def test_a_function_that_fails_is_told_what_it_got():
    with pytest.raises(TypeError, match="called with '1' and '2'"):
        krippendorff_alpha(ratings(["12", "12"]), lambda a, b: abs(a - b))
    with pytest.raises(ValueError, match="not negative"):
        krippendorff_alpha(ratings(["12", "12"], int), lambda a, b: a - b)


def test_fleiss_kappa_equals_statsmodels_overall_and_by_class():
    def theirs(codes):
        return inter_rater.fleiss_kappa(inter_rater.aggregate_raters(codes)[0])

    codes = noisy(60, 5, 4)
    answers = Annotations.from_array(codes)
    assert fleiss_kappa(answers).estimate == pytest.approx(theirs(codes))
    by_class = fleiss_kappa(answers, per_class=True)["estimate"]
    assert by_class.tolist() == pytest.approx([theirs(codes == c) for c in range(4)])


@pytest.mark.parametrize("function", [fleiss_kappa, gwet_ac1])
def test_a_class_is_measured_as_a_question_of_its_own(function):
    codes = noisy(60, 3, 4, gaps=0.4)
    table = function(Annotations.from_array(codes), per_class=True)
    for c in range(4):
        alone = Annotations.from_array(np.where(np.isnan(codes), np.nan, codes == c))
        assert table.loc[c].tolist() == pytest.approx(function(alone))


@pytest.mark.parametrize("function", [fleiss_kappa, gwet_ac1])
def test_intervals_match_the_jackknife_with_partial_overlap(function):
    answers, n = Annotations.from_array(noisy(200, 3, 3, gaps=0.5)), 200
    others = [function(answers[np.arange(n) != item]).estimate for item in range(n)]
    _, low, high = function(answers)
    assert (high - low) / 2 == pytest.approx(1.97 * np.sqrt((n - 1) * np.var(others)), rel=0.02)


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
def test_cohens_kappa_equals_scikit_learn_and_its_interval_statsmodels(monkeypatch, weights):
    monkeypatch.setattr(_pairs, "_AT_ONCE", 150)
    codes = noisy(120, 5, 5, gaps=0.3)
    table = cohen_kappa(Annotations.from_array(codes), weights)
    for (a, b), row in zip(combinations(range(5), 2), table.itertuples(index=False), strict=True):
        x, y = codes[~np.isnan(codes[:, [a, b]]).any(axis=1)].T[[a, b]].astype(int)
        counts = np.bincount(5 * x + y, minlength=25).reshape(5, 5)
        kappa = cohen_kappa_score(x, y, labels=range(5), weights=weights)
        assert row[:4] == pytest.approx((a, b, len(x), kappa))
        theirs = inter_rater.cohens_kappa(counts, wt=weights)
        assert row[4:] == pytest.approx((theirs.kappa_low, theirs.kappa_upp))


def test_no_tick_is_a_category_among_single_ticks():
    rows = ["aab-b-a", "ab--bba"]
    named, empty = ratings(rows), ratings(rows, lambda c: [] if c == "-" else [c])
    assert fleiss_kappa(empty) == pytest.approx(fleiss_kappa(named))
    assert gwet_ac1(empty) == pytest.approx(gwet_ac1(named))
    pd.testing.assert_frame_equal(cohen_kappa(empty), cohen_kappa(named))


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
def test_kappa_is_undefined_where_all_answers_are_the_same(weights):
    table = cohen_kappa(ratings(["14.", "222", "222"]), weights)
    assert table["kappa"].isna().tolist() == [False, False, True]
    assert np.isnan(fleiss_kappa(ratings(["22", "22"]))).all()
    assert gwet_ac1(ratings(["22", "22"])) == (1, 1, 1)


def test_the_report_shows_in_a_notebook():
    page = agreement_report(ratings(OBSERVERS), "interval")._repr_html_()
    assert "Krippendorff&#x27;s alpha</th>" in page
    assert "0.849 (interval distance)" in page


def test_cohens_kappa_among_many_classes_equals_scikit_learn():
    codes = noisy(30, 3, 500)
    table = cohen_kappa(Annotations.from_array(codes).with_classes(range(500)))
    theirs = [cohen_kappa_score(*pair) for pair in combinations(codes.T.astype(int), 2)]
    assert table["kappa"].tolist() == pytest.approx(theirs)
