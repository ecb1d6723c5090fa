from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdsets import Annotations
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd
from crowdsets.metrics import (
    _distances,
    _overlaps,
    _pairs,
    agreement_report,
    class_agreement,
    krippendorff_alpha,
    pairwise_agreement,
)

DISTANCES = ["masi", "jaccard", "exact"]


def annotations(items, classes=None):
    """From a list of {annotator: set}; a string stands for the set of its letters."""
    rows = [(i, who, list(ticks)) for i, item in enumerate(items) for who, ticks in item.items()]
    frame = pd.DataFrame(rows, columns=["item", "annotator", "labels"])
    return Annotations.from_long(frame, classes=classes)


def plain_distance(first, second, distance):
    if first == second:
        return 0
    if distance == "exact":
        return 1
    factor = 1 if distance == "jaccard" else 2 / 3 if first < second or second < first else 1 / 3
    return 1 - factor * len(first & second) / len(first | second)


def mean_distance(sets, distance):
    return np.mean([plain_distance(*pair, distance) for pair in permutations(sets, 2)])


def plain_alpha(items, distance):
    units = [list(item.values()) for item in items if len(item) > 1]
    pool = [ticks for unit in units for ticks in unit]
    observed = sum(len(unit) * mean_distance(unit, distance) for unit in units) / len(pool)
    expected = mean_distance(pool, distance)
    return 1 - observed / expected if expected else 1


def random_items(seed, n_classes, n_items=12):
    """Sets of mixed sizes that often overlap, some empty, on items with 1 to 9 answers."""
    rng = np.random.default_rng(seed)
    used = rng.permutation(n_classes)[:20]
    return [
        {
            int(who): set(used[rng.random(len(used)) < rng.choice([0, 0.1, 0.2, 0.9])].tolist())
            for who in rng.permutation(9)[: rng.integers(1, 10)]
        }
        for _ in range(n_items)
    ]


@pytest.mark.parametrize(
    ("first", "second", "distances"),
    [
        ("c", "cdf", (7 / 9, 2 / 3, 1)),
        ("cd", "df", (8 / 9, 2 / 3, 1)),
        ("c", "d", (1, 1, 1)),
        ("", "c", (1, 1, 1)),
        ("", "", (0, 0, 0)),
        ("cd", "dc", (0, 0, 0)),
    ],
)
def test_distances_by_hand(first, second, distances):
    answers = annotations([{"A": first, "B": second}], classes=list("cdf"))
    found = [agreement_report(answers, name).observed_disagreement for name in DISTANCES]
    assert found == pytest.approx(distances)


def test_alpha_by_hand():
    # With d the distance of {c} and {c, d}: observed 2d / 4, expected 2 (d + 4) / 12.
    answers = annotations([{"A": "c", "B": "cd"}, {"A": "f", "B": "f"}])
    found = [krippendorff_alpha(answers, name) for name in DISTANCES]
    assert found == pytest.approx([4 / 7, 2 / 3, 2 / 5])
    assert type(found[0]) is float


def test_one_item_has_alpha_zero_and_says_why():
    report = agreement_report(annotations([{"A": "cd", "B": "cf"}]))
    assert (report.alpha, report.raw_overlap) == pytest.approx((0, 1 / 3))
    assert (report.distance, report.n_items) == ("masi", 1)
    assert np.isnan(report.interval).all()
    assert "interval          none" in repr(report)
    assert "With one item" in repr(report)


@pytest.mark.parametrize("same", ["c", ""])
def test_identical_answers_give_one_and_lone_answers_are_left_out(same):
    answers = annotations([{"A": same, "B": same}, {"A": "d"}, {"B": same, "C": same}])
    report = agreement_report(answers)
    assert krippendorff_alpha(answers) == report.alpha == report.raw_overlap == 1
    assert (report.interval, report.n_items, report.n_items_left_out) == ((1, 1), 2, 1)
    assert "0/0" in repr(report)
    assert (class_agreement(answers)["alpha"] == 1).all()
    assert pairwise_agreement(answers)["alpha"].tolist() == [1, 1]


@given(
    st.lists(
        st.dictionaries(st.integers(0, 4), st.sets(st.integers(0, 3)), min_size=2),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(DISTANCES),
)
def test_alpha_equals_brute_force(items, distance):
    found = krippendorff_alpha(annotations(items, classes=[0, 1, 2, 3]), distance)
    assert found == pytest.approx(plain_alpha(items, distance), abs=1e-12)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("n_classes", [5, 64, 130, 5000])
@pytest.mark.parametrize(
    ("table", "subset_cost", "pair_cost"),
    [(2048, 8, 1), (0, 0, 1e9), (0, 1, 0.2), (0, 1, 2), (0, 8, 0)],
)
def test_every_way_of_summing_equals_brute_force(
    monkeypatch, distance, n_classes, table, subset_cost, pair_cost
):
    monkeypatch.setattr(_distances, "_MAX_TABLE_SETS", table)
    monkeypatch.setattr(_overlaps, "_STEPS_PER_SUBSET", subset_cost)
    monkeypatch.setattr(_overlaps, "_STEPS_PER_PAIR", pair_cost)
    monkeypatch.setattr(_overlaps, "_FREE_STEPS", np.inf)
    monkeypatch.setattr(_overlaps, "_AT_ONCE", 8)
    monkeypatch.setattr(_distances, "_CROWDED", 4)
    items = random_items(n_classes, n_classes)
    found = krippendorff_alpha(annotations(items, list(range(n_classes))), distance)
    assert found == pytest.approx(plain_alpha(items, distance), abs=1e-10)


def test_thousands_of_distinct_sets_on_crowded_items_are_exact():
    answers = make_candidate_crowd(
        2, 2000, 24, skill=((0.9, 1), (0.1, 0.2)), random_state=0
    ).answers
    ticks = answers._answers.tick_matrix().toarray().astype(np.float32)
    shared, sizes = ticks @ ticks.T, ticks.sum(axis=1)
    union = sizes + sizes[:, None] - shared
    distance = (union - shared).astype(float) / np.maximum(union, 1)
    observed = (distance[:2000, :2000].sum() + distance[2000:, 2000:].sum()) / 1999
    report = agreement_report(answers, "jaccard")
    assert report.exact
    assert report.alpha == pytest.approx(1 - observed / (distance.sum() / 3999), abs=1e-10)


def test_sampled_pairs_come_close_and_are_declared(monkeypatch):
    answers = make_multilabel_crowd(30, 100, 40, ratio=(1, 1, 0), random_state=0).answers
    whole = agreement_report(answers)
    monkeypatch.setattr(_overlaps, "_FREE_STEPS", -np.inf)
    monkeypatch.setattr(_distances, "_SAMPLED_PAIRS", 600_000)
    sampled = agreement_report(answers)
    assert (whole.exact, sampled.exact) == (True, False)
    assert sampled.alpha == pytest.approx(whole.alpha, abs=3e-4)
    assert "sample" in repr(sampled)


@pytest.mark.parametrize("n_items", [100, 5000])
def test_interval_matches_recomputing_alpha_on_resampled_items(n_items):
    answers = make_multilabel_crowd(
        n_items, 20, 4, ratio=(1, 0, 0), answers_per_item=3, random_state=0
    ).answers
    rng, ids = np.random.default_rng(0), (answers.item_ids, answers.annotator_ids, answers.classes)
    alphas = [
        krippendorff_alpha(Annotations(answers._answers.take(rng.choice(n_items, n_items)), *ids))
        for _ in range(200)
    ]
    interval = agreement_report(answers, confidence=0.8).interval
    assert interval == pytest.approx(np.quantile(alphas, [0.1, 0.9]), abs=0.4 * np.std(alphas))


def test_class_agreement_by_hand():
    answers = annotations([{"A": "c", "B": "cd", "C": "d"}, {"A": "c", "B": "c"}], list("cdf"))
    table = class_agreement(answers)
    assert table.loc["c"].tolist() == pytest.approx([4, 0, 3 / 5, 3 / 4])
    assert table.loc["d"].tolist() == pytest.approx([2, 1 / 3, 3 / 5, 1 / 2])
    assert table.loc["f"].tolist() == pytest.approx([0, 1, 1, np.nan], nan_ok=True)


def test_class_alpha_is_the_alpha_of_that_class_alone():
    items = random_items(0, 5)
    for label, alpha in class_agreement(annotations(items))["alpha"].items():
        alone = [{who: ticks & {label} for who, ticks in item.items()} for item in items]
        assert alpha == pytest.approx(plain_alpha(alone, "exact"))


@pytest.mark.parametrize(("n_items", "min_items"), [(2, 1), (30, 1), (30, 12)])
def test_pairs_equal_brute_force(n_items, min_items):
    items = random_items(1, 6, n_items)
    answers = annotations(items)
    expected = mean_distance([s for item in items if len(item) > 1 for s in item.values()], "masi")
    rows = []
    for a, b in combinations(answers.annotator_ids, 2):
        both = [(item[a], item[b]) for item in items if a in item and b in item]
        if len(both) >= min_items:
            masi, jaccard = (np.mean([plain_distance(*p, d) for p in both]) for d in DISTANCES[:2])
            rows.append([a, b, len(both), 1 - masi / expected, 1 - jaccard])
    assert pairwise_agreement(answers, min_items=min_items).to_numpy() == pytest.approx(
        np.array(rows)
    )


def test_pairs_keep_ids_and_can_be_chosen():
    answers = annotations([{"A": "c", "B": "c", "C": "d"}, {"C": "c", "D": "cd"}])
    whole = pairwise_agreement(answers)
    assert (whole["annotator_a"] + whole["annotator_b"]).tolist() == ["AB", "AC", "BC", "CD"]
    chosen = pairwise_agreement(answers, annotators=["D", "C"])
    assert chosen.to_numpy().tolist() == whole.tail(1).to_numpy().tolist()
    assert pairwise_agreement(answers, annotators=["A", "D"]).empty
    assert list(pairwise_agreement(answers, min_items=5).columns) == list(whole.columns)


def test_too_many_pairs_are_refused():
    answers = make_candidate_crowd(1, 11_000, 2, random_state=0).answers
    with pytest.raises(ValueError, match=f"{_pairs._MAX_ROWS:,}.*annotators="):
        pairwise_agreement(answers)


@pytest.mark.parametrize(
    "function", [krippendorff_alpha, agreement_report, class_agreement, pairwise_agreement]
)
def test_answers_that_cannot_be_compared_are_refused(function):
    with pytest.raises(ValueError, match="No item has answers from two"):
        function(annotations([{"A": "c"}, {"B": "c"}]))
    with pytest.raises(ValueError, match="from_long"):
        function(pd.DataFrame({"item": [1], "annotator": ["A"], "labels": ["c"]}))


@pytest.mark.parametrize(
    ("function", "name", "value"),
    [
        (krippendorff_alpha, "distance", "dice"),
        (agreement_report, "confidence", 95),
        (agreement_report, "n_resamples", 0),
        (pairwise_agreement, "min_items", 0),
        (pairwise_agreement, "annotators", ["Z"]),
        (pairwise_agreement, "annotators", "A"),
    ],
)
def test_bad_settings_are_named(function, name, value):
    with pytest.raises(ValueError, match=name):
        function(annotations([{"A": "c", "B": "d"}]), **{name: value})
