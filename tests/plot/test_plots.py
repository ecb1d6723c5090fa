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
    arguments = fit[: {"confusion": 2, "calibration": 3}.get(name, 1)]
    assert getattr(plot, name)(*arguments, ax=ax) is ax
    ax.figure.draw_without_rendering()  # as mathematics, these names would raise
    assert ax.has_data()
    assert all(len(text.get_text()) < 40 for text in ax.get_xticklabels() + ax.get_yticklabels())


def test_points_are_the_reported_rates(fit, ax):
    points = plot.annotators(fit[0], ax=ax).collections[0].get_offsets()
    assert np.allclose(points, fit[0].annotator_report()[["false_tick_rate", "hit_rate"]])


def test_a_large_crowd_is_drawn_without_names(ax):
    X = make_candidate_crowd(5000, 5000, 60, answers_per_item=3, single_label=True).answers
    vote = cs.CandidateVoting().fit(X)
    assert not plot.annotators(vote, ax=ax).texts
    assert plot.annotator_classes(vote, ax=Figure().subplots()).get_ylim() == (5000.5, 0.5)
    assert "30 of 60" in plot.confusion(vote, X, ax=Figure().subplots()).get_xlabel()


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
    assert ax.get_title() == "3 gold items, mean gap 0.333\n1 of them were gold in the fit"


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
