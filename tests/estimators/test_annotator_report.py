import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.exceptions import NotFittedError

import crowdsets as cs
from benchmarks import data
from crowdsets import Annotations
from crowdsets._reports import box_counts
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd
from tests.helpers import answers

ONE_CLASS = [cs.CandidateEM, cs.IBCC, cs.CandidateVoting, cs.ApprovalVoting]
SEVERAL = [cs.BMMB, cs.BNC, cs.MajorityVoting, cs.PowersetIBCC, cs.PairwiseIBCC]
PAPERS = [lambda: cs.CandidateEM.from_paper(n_init=1, random_state=0), cs.BNC.from_paper]
SPAM = dict.fromkeys(["random", "adversarial", "tick_everything", "tick_nothing"], 0.05)
DESIGN = {"answers_per_annotator": 60, "spammers": SPAM, "random_state": 0}


def candidates():
    return make_candidate_crowd(700, 100, 6, skill=((0.7, 1), (0, 0.3)), **DESIGN)


def labels(**options):
    return make_multilabel_crowd(700, 100, **{"ratio": (1, 1, 0), **DESIGN, **options})


def with_rows(crowd, annotator, sets, items=None):
    items = range(len(sets)) if items is None else items
    rows = pd.DataFrame({"item": items, "annotator": annotator, "labels": sets})
    return Annotations.from_long(pd.concat([crowd.answers.to_long(), rows]))


@pytest.mark.parametrize(
    ("make", "model"),
    [
        (candidates, cs.CandidateEM()),
        (candidates, cs.ApprovalVoting()),
        (labels, cs.BMMB()),
        (labels, cs.MajorityVoting()),
        (lambda: labels(n_classes=24, false_tick_scale=0.1, hit_scale=0.6), cs.BNC()),
    ],
)
def test_each_sort_of_spammer_is_named_and_nobody_else(make, model):
    crowd = make()
    report = model.fit(crowd.answers).annotator_report()
    planted = np.isin(crowd.annotator_types, list(SPAM))
    assert (report["flag"][planted] == crowd.annotator_types[planted]).mean() >= 0.9
    assert (report["flag"][~planted] == "ok").all()
    assert report["flagged"].equals(report["flag"].isin(list(SPAM)))


@pytest.mark.parametrize("model", [cs.CandidateEM(), cs.BNC(), cs.CandidateVoting()])
def test_always_ticking_the_common_class_is_random(model):
    skewed = {"class_weights": [8, 1, 1], "single_label": True, "skill": ((0.85, 1), (0, 0))}
    crowd = make_candidate_crowd(400, 5, 3, random_state=0, **skewed)
    row = model.fit(with_rows(crowd, 99, [[0]] * 400)).annotator_report().loc[99]
    assert row["hit_rate"] > 0.7
    assert row["flag"] == "random"
    assert row["bits"] < 0.05


def test_ticking_nothing_where_nothing_is_true_is_no_fault():
    crowd = labels(class_weights=[1, 0.1, 0.1, 0.1, 0.1, 0.1], spammers=None)
    bare = np.flatnonzero(crowd.truth.sum(axis=1) == 0)[:30]
    model = cs.BMMB().fit(with_rows(crowd, 999, [[]] * 30, bare))
    assert not model.annotator_report().loc[999, "flagged"]


@pytest.mark.parametrize("make", [cs.CandidateEM, cs.BMMB, cs.CandidateVoting])
@pytest.mark.parametrize("shift", [0, 1])
def test_three_answers_are_unknown_whether_right_or_wrong(make, shift):
    crowd = candidates()
    model = make().fit(with_rows(crowd, 999, [[(c + shift) % 6] for c in crowd.truth[:3]]))
    row = model.annotator_report().loc[999]
    assert (row["flag"], row["n_answers"], row["mean_set_size"]) == ("unknown", 3, 1)
    assert 0.2 < row["hit_rate"] < 0.95
    assert row["hit_rate_high"] - row["hit_rate_low"] > 0.5


@pytest.mark.parametrize("make", [cs.CandidateEM, cs.CandidateVoting])
def test_answers_that_nothing_checks_prove_nothing_until_there_is_gold(make):
    truth = np.arange(90) % 6
    X = with_rows(candidates(), 999, [[c] for c in truth], range(1000, 1090))
    row = make().fit(X).annotator_report().loc[999]
    assert (row["flag"], row["n_answers"], row["hit_rate_low"]) == ("unknown", 90, 0)
    row = make().fit(X, dict(enumerate(truth, 1000))).annotator_report().loc[999]
    assert row["flag"] == "ok"
    assert row["hit_rate_low"] == pytest.approx(0.025 ** (1 / 90), abs=1e-4)


@pytest.mark.parametrize("make", [candidates, labels])
def test_intervals_hold_the_true_rates(make):
    crowd = make()
    model = (cs.CandidateEM() if make is candidates else cs.BMMB()).fit(crowd.answers)
    by_class = model.annotator_report(per_class=True)
    true = crowd.hit_rate.ravel()
    assert by_class.index[7] == (1, 1)
    held = (by_class["hit_rate_low"] - 0.01 <= true) & (true <= by_class["hit_rate_high"] + 0.01)
    assert held.mean() > 0.93
    wide, narrow = (model.annotator_report(confidence=level) for level in (0.99, 0.5))
    assert (wide["hit_rate_low"] <= narrow["hit_rate_low"]).all()
    assert np.abs(wide["hit_rate"] - crowd.hit_rate.mean(axis=1)).mean() < 0.06


def test_known_rates_are_reported_as_given():
    hit, false_tick = [0.9, 0.3, 1, 0, 0.1], [0.1, 0.3, 1, 0, 0.9]
    model = cs.CandidateEM.from_rates(
        hit, false_tick, annotator_ids=list("abcde"), classes=[0, 1, 2], class_prior=[0.6, 0.3, 0.1]
    )
    report = model.annotator_report()
    assert list(report["flag"]) == [
        "ok",
        *["random", "tick_everything", "tick_nothing", "adversarial"],
    ]
    assert report["hit_rate"].to_numpy() == pytest.approx(hit, abs=1e-6)
    assert report["false_tick_rate_high"].to_numpy() == pytest.approx(false_tick, abs=1e-4)
    assert report.loc["a", ["n_answers", "mean_set_size"]].tolist() == pytest.approx([0, 1.1])


def test_bits_are_those_of_a_binary_channel():
    model = cs.CandidateEM.from_rates([0.9, 0.75, 0.5], [0.1, 0.25, 0.5], classes=[0, 1])
    assert model.annotator_report()["bits"].tolist() == pytest.approx([0.531, 0.189, 0], abs=0.005)


def test_a_vote_judges_each_answer_by_the_others():
    X = answers("i1: A{cat} B{cat} C{dog}; i2: A{cat,dog} B{} C{dog}; i3: A{cat}")
    counts = cs.MajorityVoting().fit(X).fitted_.boxes
    checked = 2 / 3  # each answer has two others beside it, and the lone one none
    np.testing.assert_allclose(counts.true / checked, [[0.5, 1.0], [1.0, 1.5], [1.5, 0.5]])
    np.testing.assert_allclose(counts.hits / checked, [[0.5, 0.5], [0.5, 0.0], [0.0, 0.5]])
    assert (counts.n_answers.tolist(), counts.n_ticks.tolist()) == ([3, 2, 2], [4, 1, 2])


@pytest.mark.parametrize("make", [cs.CandidateEM, cs.BNC, cs.ApprovalVoting])
def test_batches_give_the_report_of_one_fit(make):
    long = (labels() if make is cs.BNC else candidates()).answers.to_long()
    long = long[(long["item"] >= 300) | (long["annotator"] > 9)]
    model = make()
    for _, batch in long.groupby(long["item"] // 300):
        model.partial_fit(Annotations.from_long(batch))
    report = model.annotator_report().sort_index()
    whole = make().fit(Annotations.from_long(long)).annotator_report()
    pd.testing.assert_frame_equal(report.iloc[:, :2], whole.iloc[:, :2])
    assert np.abs(report["hit_rate"] - whole["hit_rate"]).max() < 0.1
    assert (report["flag"] == whole["flag"]).mean() > 0.96


@pytest.mark.parametrize("make", [cs.CandidateEM, cs.CandidateVoting])
def test_one_column_for_all_classes_gives_the_same_overall_rates(make, monkeypatch):
    X = candidates().answers
    full = make().fit(X).annotator_report()
    monkeypatch.setattr(box_counts, "MAX_CELLS", 0)
    model = make().fit(X)
    np.testing.assert_allclose(model.annotator_report().iloc[:, :8], full.iloc[:, :8], atol=0.03)
    assert (model.annotator_report()["flag"] == full["flag"]).mean() > 0.96
    assert len(model.annotator_report(per_class=True)) == 600


def test_rates_by_class_do_not_need_a_model_that_has_them(monkeypatch):
    monkeypatch.setattr("crowdsets._fit.crowd._affords", lambda *_: False)
    crowd = make_candidate_crowd(3000, 8, 4, random_state=0)
    by_class = cs.CandidateEM().fit(crowd.answers).annotator_report(per_class=True)
    assert np.corrcoef(by_class["hit_rate"], crowd.hit_rate.ravel())[0, 1] > 0.9


@pytest.mark.parametrize("make", ONE_CLASS + SEVERAL + PAPERS)
@pytest.mark.parametrize(
    "text", ["i1: A{cat}", "i1: A{cat} B{dog}; i2: A{} B{cat,dog} C{}", "i1: A{cat} B{cat}"]
)
def test_every_aggregator_reports_on_tiny_inputs(make, text):
    X = answers(text)
    model = pickle.loads(pickle.dumps(make().fit(X)))
    report = model.annotator_report()
    assert list(report.index) == list(X.annotator_ids)
    assert (report["flag"] == "unknown").all()
    for table in (report, model.annotator_report(per_class=True)):
        assert np.isfinite(table.select_dtypes("number")).all(axis=None)
    for table in (model.item_report(X), model.predict_sets(X), model.next_items(X)):
        assert sorted(table.index) == list(X.item_ids)
        assert table.notna().all(axis=None)


def test_bad_calls_name_the_cause():
    with pytest.raises(NotFittedError):
        cs.BMMB().annotator_report()
    with pytest.raises(ValueError, match="confidence must be between 0 and 1; got 95"):
        cs.MajorityVoting().fit(answers("i1: A{cat}")).annotator_report(confidence=95)


def test_names_stay_text_in_notebooks():
    X = Annotations.from_long({"item": ["<b>"], "annotator": ["$5 to $9"], "labels": ["<i>$x$"]})
    model = cs.CandidateEM().fit(X)
    for table in (model.annotator_report(per_class=True), model.item_report(X).head(1)):
        html = table._repr_html_()
        assert "mathjax_ignore" in html
        assert "&lt;i&gt;$x$" in html
        assert "<b>" not in html


@pytest.mark.parametrize("make", [cs.CandidateEM, cs.BMMB, cs.ApprovalVoting, cs.MajorityVoting])
def test_with_every_item_gold_the_rates_are_the_counts(make):
    crowd = make_candidate_crowd(150, 6, 3, random_state=0)
    model = make().fit(crowd.answers, crowd.truth.tolist())
    ticks = crowd.answers._answers.tick_matrix().toarray().reshape(150, 6, 3)
    true = np.eye(3)[crowd.truth][:, None]
    report, by_class = model.annotator_report(), model.annotator_report(per_class=True)
    np.testing.assert_allclose(report["hit_rate"], (ticks * true).sum((0, 2)) / 150)
    np.testing.assert_allclose(report["false_tick_rate"], (ticks * (1 - true)).sum((0, 2)) / 300)
    found = {"sensitivity": (ticks, true), "specificity": (1 - ticks, 1 - true)}
    for name, (right, boxes) in found.items():
        np.testing.assert_allclose(by_class[name], ((right * boxes).sum(0) / boxes.sum(0)).ravel())
    interval = binomtest(int(((1 - ticks) * (1 - true))[:, 0, 0].sum()), 100).proportion_ci()
    assert tuple(by_class.iloc[0][["specificity_low", "specificity_high"]]) == pytest.approx(
        interval
    )


@pytest.mark.parametrize("n_gold", [100, 1000])
def test_gold_gets_no_useful_judge_flagged(shared, n_gold):
    task, names = data.load("llmjudge"), pd.read_csv(shared / "data/single/llmjudge/annotators.csv")
    six = "willia-umbrela1 h2oloo-fewself Olz-gpt4o RMITIR-llama70B TREMA-4prompts"
    ids = names.set_index(names.columns[1]).iloc[:, 0][[*six.split(), "NISTRetrieval-instruct0"]]
    X, rows = task.answers.select(annotators=ids), np.random.default_rng(0).permutation(4423)
    gold = {X.item_ids[row]: X.classes[task.truth[row]] for row in rows[:n_gold]}
    report = cs.CandidateEM().fit(X, gold).annotator_report()
    assert (report["flag"] == "ok").all()
    assert report["bits"].idxmax() != ids.iloc[-1]


@pytest.mark.parametrize("n_gold", [0, 100])
def test_a_flag_agrees_with_the_rates_beside_it(shared, n_gold):
    task = data.load("summeval_llms")
    X, rows = task.answers, np.random.default_rng(0).permutation(np.flatnonzero(task.known))
    gold = {X.item_ids[row]: X.classes[task.truth[row]] for row in rows[:n_gold]}
    report = cs.CandidateEM().fit(X, gold or None).annotator_report()
    lead = report["hit_rate"] - report["false_tick_rate"]
    assert n_gold or (report["flag"] == "ok").any()
    assert (lead[report["flag"] == "ok"] > 0).all()
    assert (lead[report["flag"] == "adversarial"] < 0).all()
