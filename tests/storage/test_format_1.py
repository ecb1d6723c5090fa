"""Models saved in format 1 open whole. Never renew their files.

Release 0.2.0 wrote those in `release_0_2_0`, with `make.py`; an earlier commit wrote `format_1`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crowdsets as cs
from crowdsets._models import constants

EARLY, RELEASE = (Path(__file__).parent / name for name in ("format_1", "release_0_2_0"))
NAMES = sorted(path.stem for path in RELEASE.glob("*.npz"))
EARLY_RESULTS = json.loads((EARLY / "results.json").read_text())


def stored(name):
    """The model, further answers, and what the release gave."""
    crowd, _, model = name.partition("-")
    expected = json.loads((RELEASE / f"{crowd}.json").read_text())[model]
    return cs.load(RELEASE / f"{name}.npz"), pd.read_pickle(RELEASE / f"{crowd}.pickle"), expected


def assert_as_released(model, X, expected):
    report = model.annotator_report()
    found = {"proba": model.predict_proba(X), "predict": model.predict(X)}
    found |= {column: report[column] for column in ("n_answers", "hit_rate")}
    for name, value in expected.items():
        own = found[name] if name in found else getattr(model, name)
        np.testing.assert_allclose(own, value, atol=1e-9, rtol=0, err_msg=name)


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_model_predicts_and_reports_as_it_did_also_once_saved_again(name, tmp_path):
    model, X, expected = stored(name)
    assert_as_released(model, X, expected)
    model.save(tmp_path / "again.npz")
    assert_as_released(cs.load(tmp_path / "again.npz"), X, expected)
    assert np.isfinite(model.score(X))
    assert len(model.annotator_report(X)) == len(X.annotator_ids)
    assert len(model.predict_sets(X)) == len(X)


@pytest.mark.parametrize("name", EARLY_RESULTS)
def test_an_earlier_file_predicts_and_reports_as_it_did(name):
    model, expected = cs.load(EARLY / f"{name}.npz"), EARLY_RESULTS[name]
    answers = cs.read_annotations(EARLY / "answers.csv")
    answers = answers.drop_confidence() if name == "PairwiseIBCC" else answers
    assert model.classes_.tolist() == ["cat", "dog", "fox"]
    np.testing.assert_allclose(model.predict_proba(answers)[:4], expected["proba"], atol=1e-9)
    assert model.annotator_report()["hit_rate"].to_dict() == pytest.approx(expected["hit_rate"])


LEARNERS = [name for name in NAMES if "Powerset" not in name and "Pairwise" not in name]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", LEARNERS)
def test_a_stored_model_goes_on_from_its_counts(name, tmp_path):
    model, X, expected = stored(name)
    model.partial_fit(X).save(tmp_path / "later.npz")
    model = cs.load(tmp_path / "later.npz")
    assert model.annotator_report()["n_answers"].sum() == sum(expected["n_answers"]) + X.n_answers
    assert np.corrcoef(model.predict_proba(X).ravel(), np.ravel(expected["proba"]))[0, 1] > 0.85


@pytest.mark.parametrize("name", ["single-IBCC", "single-flat", "labels-BNC", "labels-BNC_paper"])
def test_a_stored_model_learns_a_new_annotator_and_remembers_the_old(name):
    model, X, _ = stored(name)
    c, ids = len(X.classes), np.arange(1000, 1300)
    slips = np.random.default_rng(0).random((6, 300)) < 0.15
    says = {**dict(enumerate((ids + 2 * slips) % c)), "contrary": (ids + 1) % c}
    table = pd.DataFrame(says, ids).melt(ignore_index=False).reset_index()
    batch = cs.Annotations.from_long(table.set_axis(["item", "annotator", "labels"], axis=1))
    lone, remembered = batch.select(annotators=["contrary"])[:1], model.predict_proba(X)
    assert model.predict_proba(lone)[0].argmax() == 1001 % c
    model.partial_fit(batch)
    assert model.predict_proba(lone)[0, 1001 % c] < 0.35
    assert np.abs(model.predict_proba(X) - remembered).mean() < 0.15


def test_no_constant_of_the_default_model_moves_a_stored_one(monkeypatch, tmp_path):
    old = {name: stored(name) for name in NAMES}
    new = {}
    for name in ("sets-CandidateEM_gold", "options-CandidateEM_gold", "exclusive-BMMB"):
        model, X, _ = stored(name)
        model.partial_fit(X).save(tmp_path / name)
        new[name] = X, model.predict_proba(X)
    fresh = cs.CandidateEM().fit_transform(X)
    modules = [module for name, module in sys.modules.items() if name.startswith("crowdsets.")]
    for name, value in [*vars(constants).items()]:
        other = tuple(v // 2 + 1 for v in value) if isinstance(value, tuple) else None
        for module in modules if name.isupper() else ():
            if vars(module).get(name) is value:
                monkeypatch.setattr(module, name, other or type(value)(value / 2))
    assert np.abs(cs.CandidateEM().fit_transform(X) - fresh).max() > 0.01
    for name, (_, X, expected) in old.items():
        np.testing.assert_allclose(stored(name)[0].predict_proba(X), expected["proba"], atol=1e-9)
    for name, (X, proba) in new.items():
        np.testing.assert_array_equal(cs.load(tmp_path / name).predict_proba(X), proba)
