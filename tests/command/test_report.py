"""The HTML report."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import crowdsets as cs
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd
from tests.gold.crowds import drawn, harsh_judges, panel
from tests.helpers import answers


@pytest.fixture
def page(tmp_path):
    def write(model, X, gold=None, **options):
        cs.write_report(model, X, tmp_path / "report.html", gold, **options)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.split("<body>")[1])).split())


@pytest.fixture(scope="module")
def fit():
    crowd = make_candidate_crowd(
        1500, 12, 4, answers_per_item=3, spammers={"random": 0.25}, random_state=0
    )
    return cs.CandidateEM().fit(crowd.answers), crowd.answers, pd.Series(crowd.truth)


def test_without_gold_it_says_what_checking_would_tell_and_names_the_flagged(page, fit):
    model, X, _ = fit
    text = words(page(model, X))
    assert "1,500 items labelled from 4,500 answers by 12 annotators" in text
    assert f"alpha {cs.metrics.krippendorff_alpha(X):.2f}" in text
    assert "unknown accuracy" in text
    assert "Checking 100 items drawn at random" in text
    flagged = model.annotator_report(X).query("flagged")["n_answers"]
    assert len(flagged)
    assert all(f" {who} No better than chance {n} " in text for who, n in flagged.items())
    assert f"Answers {model.item_report(X).index[0]} " in text


def test_random_gold_gives_the_figures_of_evaluate_and_prevalence(page, fit):
    model, X, truth = fit
    gold = truth[:100].to_dict()
    text = words(page(model, X, gold))
    for row in model.evaluate(X, gold).iloc[0], model.prevalence(X, gold).iloc[2]:
        assert f"{row['estimate']:.0%} ({row['low']:.0%} to {row['high']:.0%})" in text


def test_chosen_gold_is_no_error_and_gives_no_figures(page, fit):
    model, X, truth = fit
    text = words(page(model, X, truth[model.item_report(X).index[:100]].to_dict()))
    assert "not a whole random sample" in text
    assert "True share" not in text
    assert "to_frame" not in text


def test_several_labels_with_gold(page):
    crowd = make_multilabel_crowd(200, 4, 3, random_state=0)
    gold = np.where(np.arange(200)[:, None] < 60, crowd.truth, np.nan)
    text = words(page(cs.BMMB(2).fit(crowd.answers, gold), crowd.answers, gold))
    assert "an F1 score of" in text
    assert "going by 60 checked items" in text


def test_copies_are_named(page):
    rng = np.random.default_rng(0)
    codes = np.where(
        rng.random((600, 6)) < 0.7, rng.integers(4, size=(600, 1)), rng.integers(4, size=(600, 6))
    )
    codes[:, 5] = codes[:, 4]
    X = cs.Annotations.from_array(codes)
    assert "Near-copy of 4 600" in words(page(cs.CandidateEM().fit(X), X))


def test_names_stay_text_and_nothing_is_fetched(page):
    names = [f'<script src="//x/{k}">{"long " * 150}</script>' for k in range(3)]
    X = cs.Annotations.from_long(
        {"item": names * 2, "annotator": names[:2] * 3, "labels": [[name] for name in names * 2]}
    )
    text = page(cs.MajorityVoting().fit(X), X, title=names[0])
    assert "&lt;script" in text
    assert not re.search(r'<script|src="|href="[^#]|url\(|@import', text)
    assert "long " * 30 not in text


def test_answers_that_never_overlap_still_get_a_report(page):
    X = answers("i1: A{cat}; i2: B{dog}")
    assert "agreement cannot be measured" in words(page(cs.CandidateEM().fit(X), X))


def test_the_page_does_not_grow_with_the_crowd(page):
    X = make_candidate_crowd(
        3000, 3000, 300, answers_per_item=3, single_label=True, random_state=0
    ).answers
    assert len(page(cs.CandidateVoting().fit(X), X)) < 150_000


def test_the_page_leads_with_the_promise(page, fit):
    model, X, truth = fit
    gold = truth[:100].to_dict()
    text = words(page(model, X, gold)).split("labelled from")[0]
    assert f"At least 95% right {len(model.to_review(X, gold)):,} items" in text
    assert "At least 99% right First 299 items drawn at random" in text
    assert "At least 90% right First 29 items" in words(page(model, X))


@pytest.mark.parametrize(
    ("accuracies", "model", "vote", "single"),
    [
        ([0.7] * 9, cs.CandidateEM, "cannot tell whether the labels beat", "The labels beat"),
        (
            [0.99, 0.55, 0.55, 0.55],
            cs.CandidateEM,
            "The labels beat",
            "cannot tell whether the labels beat",
        ),
        (
            [0.99, 0.55, 0.55, 0.55],
            cs.ApprovalVoting,
            "cannot tell whether the labels beat",
            "are worse than",
        ),
    ],
)
def test_the_words_follow_the_paired_intervals(page, accuracies, model, vote, single):
    X, truth = panel(accuracies)
    gold = drawn(X, truth, 300)[0]
    text = words(page(model().fit(X, gold), X, gold))
    assert f"{vote} a plain vote" in text
    assert f"{single} the best single annotator" in text
    assert f"would save {1500 * (len(accuracies) - 3):,} answers" in text


def test_grades_get_the_ordinal_alpha_and_their_mix_ups(page):
    X = harsh_judges()[0]
    text = words(page(cs.CandidateEM().fit(X), X, ordered=True))
    assert f"alpha is {cs.metrics.krippendorff_alpha(X, 'ordinal'):.2f}" in text
    assert not re.search("MASI|kappa|AC1", text)
    true, ticked = text.split("Share of their answers")[1].split()[:2]
    assert abs(int(true) - int(ticked)) == 1
    assert "One annotator alone may be better" in text


def test_a_saved_model_and_its_newcomers_are_named(page, tmp_path):
    cs.CandidateEM().fit(answers("a: A{x} B{x}; b: A{y} B{y}")).save(tmp_path / "m.npz")
    text = words(page(cs.load(tmp_path / "m.npz"), answers("c: A{x} Zoe{x}; d: A{y} Zoe{y}")))
    assert re.search("A saved model .* New to the model .*: Zoe", text)
    assert "too few answers" in text
