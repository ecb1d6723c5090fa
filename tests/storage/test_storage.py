"""Saved models and pickles."""

import datetime as dt
import json
import pickle
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import crowdsets as cs
from crowdsets._estimators import encoding, storage
from crowdsets.datasets import make_candidate_crowd

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def named(crowd, start=0):
    table = crowd.answers.to_long()
    table["item"] = [f"secret-{start + item}" for item in table["item"]]
    return cs.Annotations.from_long(table, classes=crowd.answers.classes)


CROWD = make_candidate_crowd(120, 6, 3, answers_per_item=4, random_state=0)
X, LATER = named(CROWD), named(make_candidate_crowd(40, 8, 3, random_state=1), 1000)
GOLD = {f"secret-{item}": CROWD.truth[item] for item in range(20)}
AGGREGATORS = [
    cs.CandidateEM(),
    cs.CandidateEM(range(3), annotator_model="rates+confusion", calibrate=False),
    cs.CandidateEM.from_paper(n_init=2, random_state=np.random.default_rng(0)),
    cs.IBCC(),
    cs.IBCC(prior=(4, 1), inference="variational"),
    cs.CandidateVoting(),
    cs.ApprovalVoting(classes=np.arange(3)),
    cs.BMMB(),
    cs.BMMB.from_paper(random_state=0),
    cs.BNC(),
    cs.MajorityVoting(),
    cs.PowersetIBCC(),
    cs.PairwiseIBCC.from_paper(pairs=[(0, 2)]),
]


@pytest.mark.parametrize("gold", [None, GOLD], ids=["plain", "gold"])
@pytest.mark.parametrize("model", AGGREGATORS, ids=lambda model: type(model).__name__)
def test_a_loaded_model_goes_on_as_the_saved_one(model, gold, tmp_path):
    model = clone(model).fit(X, gold)
    model.save(tmp_path / "model")
    loaded = cs.load(tmp_path / "model")
    assert b"secret" not in (tmp_path / "model").read_bytes()
    assert type(loaded) is type(model)
    np.testing.assert_array_equal(loaded.predict_proba(LATER), model.predict_proba(LATER))
    pd.testing.assert_frame_equal(loaded.annotator_report(), model.annotator_report())
    if hasattr(model, "partial_fit"):
        after = [each.partial_fit(LATER).predict_proba(X) for each in (loaded, model)]
        np.testing.assert_array_equal(*after)


def test_offers_and_confidences_survive(tmp_path):
    options = {"options_per_item": 3, "confidence": 0.6, "random_state": 0}
    answers = make_candidate_crowd(200, 6, 12, **options).answers
    (model := cs.CandidateEM().fit(answers)).save(tmp_path / "model")
    loaded = cs.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(answers), model.predict_proba(answers))


def test_batches_leave_no_answers_in_the_file(tmp_path):
    cs.CandidateEM().partial_fit(X).partial_fit(LATER).save(tmp_path / "model")
    assert b"item_ptr" not in (tmp_path / "model").read_bytes()


@pytest.mark.parametrize(
    "ids",
    [
        ["007", 7],
        [("a", 1), ("b", 2)],
        [dt.date(2025, 3, 1), dt.date(2025, 3, 2)],
        [pd.Timestamp("2025-03-01", tz="UTC"), pd.Timestamp("2025-03-02", tz="UTC")],
        [UUID(int=1), UUID(int=2)],
        [2**70, 0.5],
    ],
)
def test_ids_keep_their_types(ids, tmp_path):
    columns = {"item": [1, 1], "annotator": ids, "labels": ["=cat", "dög"]}
    (model := cs.CandidateEM().fit(cs.Annotations.from_long(columns))).save(tmp_path / "model")
    loaded = cs.load(tmp_path / "model")
    assert list(map(repr, loaded.annotator_ids_)) == list(map(repr, model.annotator_ids_))
    assert loaded.classes_.tolist() == ["=cat", "dög"]


def test_a_damaged_file_gets_a_clear_error(tmp_path):
    cs.CandidateEM().fit(X).save(path := tmp_path / "model")
    whole = path.read_bytes()
    at = whole.index(b"NUMPY") + 130
    flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    for content in (b"", whole[:-200], flipped, pickle.dumps(cs.CandidateEM())):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="is damaged, or is no model"):
            cs.load(path)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    manifest = json.dumps({"format": 2, "written_by": "9.0"}).encode()
    np.savez(tmp_path / "model.npz", crowdsets=np.frombuffer(manifest, dtype=np.uint8))
    with pytest.raises(ValueError, match=r"crowdsets 9\.0 in format 2.*Upgrade"):
        cs.load(tmp_path / "model.npz")


def test_a_failed_save_leaves_no_file(tmp_path):
    with pytest.raises(NotFittedError):
        cs.BMMB().save(tmp_path / "model")
    odd = cs.Annotations.from_long({"item": [1], "annotator": [Path("a")], "labels": ["cat"]})
    with pytest.raises(ValueError, match="cannot hold a PosixPath"):
        cs.BMMB().fit(odd).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_pickle_from_another_version_fails(monkeypatch):
    pickled = pickle.dumps(cs.CandidateEM().fit(X))
    monkeypatch.setattr(storage, "_version", lambda: "9.0")
    with pytest.raises(ValueError, match="Fit it again"):
        pickle.loads(pickled)


def test_no_two_stored_types_share_a_name():
    source = "".join(path.read_text() for path in Path(cs.__file__).parent.rglob("*.py"))
    assert [
        name
        for name in encoding._records()
        if source.count(f"class {name}(") + source.count(f"class {name}:") != 1
    ] == []
