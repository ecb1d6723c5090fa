import subprocess
import sys

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import crowdsets as cs
from crowdsets import plot
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd
from tests.helpers import answers

Figure = pytest.importorskip("matplotlib.figure").Figure

NAMES = [f"$\\nosuch{k}$ <b> {'very ' * 20}long" for k in range(6)]


@pytest.fixture
def ax():
    return Figure(dpi=30).subplots()


@pytest.fixture(scope="module")
def fit():
    crowd = make_multilabel_crowd(300, 5, ratio=(1, 1, 0), random_state=0)
    X = cs.Annotations(crowd.answers._answers, range(300), NAMES[:5], NAMES)
    return cs.BMMB(2).fit(X), X, crowd.truth


@pytest.mark.parametrize("name", plot.__all__)
def test_each_plot_draws_on_the_given_axes_with_names_as_text(name, fit, ax):
    arguments = fit[: {"confusion": 2, "calibration": 3, "comparison": 3}.get(name, 1)]
    assert getattr(plot, name)(*arguments, ax=ax) is ax
    ax.figure.draw_without_rendering()  # as mathematics, these names would raise
    assert ax.has_data()
    assert all(len(text.get_text()) < 50 for text in ax.get_xticklabels() + ax.get_yticklabels())


def test_points_are_the_reported_rates(fit, ax):
    points = plot.annotators(fit[0], ax=ax).collections[0].get_offsets()
    assert np.allclose(points, fit[0].annotator_report()[["false_tick_rate", "hit_rate"]])


def test_the_comparison_shows_each_estimate(fit, ax):
    points = [x for line in plot.comparison(*fit, ax=ax).lines[:-1] for x in line.get_xdata()]
    assert sorted(points) == sorted(fit[0].compare(*fit[1:])["estimate"])


def test_the_busiest_flagged_annotators_are_named_with_their_workload(ax):
    X = make_candidate_crowd(
        1500, 60, answers_per_item=6, spammers={"random": 0.3}, random_state=0
    ).answers
    model = cs.CandidateEM().fit(X)
    flagged = model.annotator_report().query("flagged")["n_answers"]
    expected = {f"{who}: {n} answers" for who, n in flagged.nlargest(12).items()}
    assert len(flagged) > 12
    assert {text.get_text() for text in plot.annotators(model, ax=ax).texts} == expected


def test_a_large_crowd_is_drawn_as_its_busiest_and_bands_of_the_others(ax):
    X = make_candidate_crowd(
        2000, 550, 60, answers_per_item=3, single_label=True, random_state=0
    ).answers
    vote = cs.CandidateVoting().fit(X)
    names = [text.get_text() for text in plot.annotator_classes(vote, ax=ax).get_yticklabels()]
    assert ax.images[0].get_array().shape == (30, 30)
    assert all(name.startswith("105 others") for name in names[25:])
    busiest = vote.annotator_report()["n_answers"].nlargest(25)
    assert sorted(int(name.split("(")[1][:2]) for name in names[:25]) == sorted(busiest)
    chosen = plot.annotator_classes(vote, annotators=[3, 7], ax=Figure().subplots())
    assert {text.get_text()[0] for text in chosen.get_yticklabels()} == {"3", "7"}
    assert "30 of 60" in plot.confusion(vote, X, ax=Figure().subplots()).get_xlabel()


def test_confusion_counts_only_the_answers_that_were_shown_the_box(ax):
    columns = {"item": [1] * 4, "annotator": list("ABCD"), "labels": ["cat"] * 3 + ["dog"]}
    X = cs.Annotations.from_long(columns | {"offered": ["cat|fox"] * 2 + ["cat|dog"] * 2})
    vote = cs.CandidateVoting().fit(X)
    assert plot.confusion(vote, X, ax=ax).images[0].get_array()[0, 1] == pytest.approx(1 / 2)


def test_boxes_that_are_plainly_empty_do_not_hide_overconfidence(ax):
    X = answers("; ".join(f"i{k}: A{{cat}} B{{cat}}" for k in range(20)))
    X = X.with_classes(["cat", *map(str, range(50))])
    gold = {f"i{k}": ["cat"] * (k % 2) for k in range(20)}
    plot.calibration(cs.MajorityVoting().fit(X), X, gold, ax=ax)
    assert "mean gap 0.500\nFurthest off: a claimed 1.00 is true 50%" in ax.get_title()


def test_confusion_has_true_classes_in_rows(ax):
    X = answers("i1: A{cat} B{cat} C{cat} D{dog}; i2: A{dog} B{dog}")
    known = {"annotator_ids": list("ABCD"), "classes": ["cat", "dog"]}
    model = cs.CandidateEM.from_rates([0.999] * 4, [0.001] * 4, **known)
    shares = plot.confusion(model, X, ax=ax).images[0].get_array()
    assert [shares[0, 1], shares[1, 0]] == pytest.approx([0.25, 0], abs=1e-6)


def test_calibration_by_hand_and_the_note_on_training_gold(ax):
    X = answers("i1: A{cat} B{cat}; i2: A{cat} B{cat}; i3: A{cat} B{dog}; i4: A{dog}")
    vote = cs.CandidateVoting().fit(X, {"i1": "cat"})
    plot.calibration(vote, X, {"i1": "cat", "i2": "dog", "i3": "dog"}, ax=ax)
    assert ax.lines[1].get_xydata().tolist() == [[0.5, 0.5], [1, 0.5]]
    assert ax.get_title().startswith("3 gold items, mean gap 0.333\n")
    assert ax.get_title().endswith("\n1 of them were gold in the fit")


def test_what_cannot_be_drawn_is_named(fit):
    vote = cs.MajorityVoting().fit(fit[1])
    for draw, message in [
        (lambda: plot.components(vote), "Fit BMMB"),
        (lambda: plot.convergence(vote), "no lower_bounds_"),
        (lambda: plot.annotators(vote.annotator_report()), "takes a fitted aggregator"),
        (lambda: plot.annotators(cs.BMMB()), "not fitted"),
        (lambda: plot.calibration(vote, fit[1], {}), "no gold"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw()


def test_a_missing_matplotlib_names_the_extra(fit, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"crowdsets\[plot\]"):
        plot.convergence(fit[0])


def test_importing_the_package_leaves_matplotlib_alone():
    code = "import sys, crowdsets; crowdsets.plot.annotators; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_an_unfitted_classifier_is_called_unfitted():
    with pytest.raises(NotFittedError, match="CrowdClassifier instance is not fitted"):
        plot.annotators(cs.CrowdClassifier(LogisticRegression()))


def test_a_figure_or_several_axes_are_refused_as_ax(fit):
    for wrong in (Figure(), Figure().subplots(1, 2)):
        with pytest.raises(ValueError, match="ax must be one matplotlib Axes"):
            plot.annotators(fit[0], ax=wrong)
