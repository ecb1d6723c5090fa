"""Models saved in format 1 open whole. Release 0.2.0 wrote these files: never renew them.

They were fitted to a simulated crowd with confidences and a copied annotator, the two defaults with
gold. `results.json` has what each gave before it was saved; `answers.csv` has ten further items.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import crowdsets as cs

STORED = Path(__file__).parent / "format_1"
RESULTS = json.loads((STORED / "results.json").read_text())
ANSWERS = cs.read_annotations(STORED / "answers.csv")


@pytest.mark.parametrize("name", RESULTS)
def test_a_stored_model_predicts_and_reports_as_it_did(name):
    model, expected = cs.load(STORED / f"{name}.npz"), RESULTS[name]
    answers = ANSWERS.drop_confidence() if name == "PairwiseIBCC" else ANSWERS
    assert model.classes_.tolist() == ["cat", "dog", "fox"]
    np.testing.assert_allclose(model.predict_proba(answers)[:4], expected["proba"], atol=1e-9)
    assert model.annotator_report()["hit_rate"].to_dict() == pytest.approx(expected["hit_rate"])


@pytest.mark.parametrize("name", [name for name in RESULTS if name != "PairwiseIBCC"])
def test_a_stored_model_goes_on_learning(name):
    model = cs.load(STORED / f"{name}.npz")
    before = model.annotator_report()["n_answers"].sum()
    model.partial_fit(ANSWERS)
    assert model.annotator_report()["n_answers"].sum() == before + ANSWERS.n_answers
