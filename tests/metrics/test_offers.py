"""A box that was not shown is not a "no"."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest

from crowdsets import Annotations, metrics


def from_boxes(boxes):
    """From items x annotators x classes, with NaN for a box that was not shown."""
    item, annotator, label = np.nonzero(~np.isnan(boxes))
    columns = {"item": item, "annotator": annotator, "labels": label}
    return Annotations.from_long(columns | {"yes": boxes[item, annotator, label] > 0}, answer="yes")


def random_boxes(n_items, hidden, noise=0.2):
    rng, shape = np.random.default_rng(0), (n_items, 3, 3)
    ticks = (rng.random((n_items, 1, 3)) < [0.2, 0.4, 0.7]) ^ (rng.random(shape) < noise)
    return np.where(rng.random(shape) < hidden, np.nan, ticks)


def choices(options, chosen):
    """A single choice by each of three annotators among each item's options."""
    rows = [(i, who, options[i][k], list(options[i])) for (i, who), k in np.ndenumerate(chosen)]
    return Annotations.from_long(
        pd.DataFrame(rows, columns=["item", "annotator", "labels", "offered"])
    )


def overall(answers):
    return [
        metrics.krippendorff_alpha(answers),
        metrics.fleiss_kappa(answers).estimate,
        metrics.gwet_ac1(answers).estimate,
        metrics.pairwise_agreement(answers)["alpha"].mean(),
        metrics.cohen_kappa(answers)["kappa"].mean(),
    ]


def test_those_who_agree_on_all_that_both_saw_agree_in_full():
    answers = from_boxes(random_boxes(60, hidden=0.4, noise=0))
    report = metrics.agreement_report(answers)
    assert [*overall(answers), report.raw_overlap, *report.interval] == pytest.approx([1] * 8)
    assert report.distance == "box"
    assert metrics.krippendorff_alpha(answers.drop_offers()) < 0.5


def test_each_class_counts_among_those_who_were_shown_it():
    boxes = random_boxes(60, hidden=0.4)
    answers = from_boxes(boxes)
    for c in range(3):
        alone = Annotations.from_array(boxes[:, :, c])
        alpha = metrics.class_agreement(answers)["alpha"][c]
        assert alpha == pytest.approx(metrics.krippendorff_alpha(alone))
        for function in metrics.fleiss_kappa, metrics.gwet_ac1:
            found = function(answers, per_class=True).loc[c].tolist()
            assert found == pytest.approx(function(alone))


def test_alpha_sums_the_disagreement_over_the_classes():
    boxes, observed, expected = random_boxes(40, hidden=0.3), 0, 0
    for column in boxes.transpose(2, 0, 1):
        units = [unit for row in column if len(unit := row[~np.isnan(row)]) > 1]
        pool = np.concatenate(units)
        observed += sum(a != b for u in units for a, b in permutations(u, 2) if len(u) == 2)
        observed += sum(a != b for u in units for a, b in permutations(u, 2) if len(u) == 3) / 2
        expected += sum(a != b for a, b in permutations(pool, 2)) / (len(pool) - 1)
    assert metrics.krippendorff_alpha(from_boxes(boxes)) == pytest.approx(1 - observed / expected)


@pytest.mark.parametrize("hidden", [0, 0.3])
def test_cohens_kappa_sums_over_the_boxes_that_both_were_shown(hidden):
    def plain(x, y):
        both = ~np.isnan(x + y)
        a, b = (np.mean(each, axis=0, where=both) for each in (x, y))
        return 1 - np.sum(x != y, where=both) / (both.sum(axis=0) @ (a + b - 2 * a * b))

    boxes = random_boxes(150, hidden)
    table = metrics.cohen_kappa(from_boxes(boxes))
    for (a, b), row in zip(combinations(range(3), 2), table.itertuples(), strict=True):
        x, y = boxes[:, a], boxes[:, b]
        assert row.n_items == (~np.isnan(x + y)).any(axis=1).sum()
        assert row.kappa == pytest.approx(plain(x, y))
        others = [plain(np.delete(x, i, 0), np.delete(y, i, 0)) for i in range(150)]
        assert row.high - row.kappa == pytest.approx(1.96 * np.sqrt(149 * np.var(others)), rel=0.03)


@pytest.mark.parametrize("n_classes", [8, 300, 100_000])
@pytest.mark.parametrize("skill", [0, 0.8])
def test_options_that_change_by_item_keep_the_scale(n_classes, skill):
    rng = np.random.default_rng(0)
    options = [rng.choice(n_classes, 4, replace=False) for _ in range(1000)]
    chosen = np.where(rng.random((1000, 3)) < skill, 0, rng.integers(4, size=(1000, 3)))
    assert overall(choices(options, chosen)) == pytest.approx([skill**2] * 5, abs=0.06)


def test_offering_everything_changes_nothing():
    answers = choices([range(3)] * 30, np.random.default_rng(0).integers(3, size=(30, 3)))
    assert overall(answers) == pytest.approx(overall(answers.drop_offers()))


def test_what_cannot_respect_offers_is_refused():
    with pytest.raises(ValueError, match="not shown"):
        metrics.krippendorff_alpha(from_boxes(random_boxes(9, 0.3)), lambda a, b: len(a ^ b))
    with pytest.raises(ValueError, match="No box was shown to two"):
        metrics.krippendorff_alpha(from_boxes(np.array([[[1, np.nan], [np.nan, 1]]])))
