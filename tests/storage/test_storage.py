"""Saved models and pickles."""

import datetime as dt
import json
import pickle
import re
import zipfile
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import crowdsets as cs
from crowdsets._storage import pickles
from crowdsets.datasets import make_candidate_crowd

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def named(crowd, start=0):
    table = crowd.answers.to_long()
    table["item"] = [f"secret-{start + item}" for item in table["item"]]
    return cs.Annotations.from_long(table, classes=crowd.answers.classes)


RELEASE = Path(__file__).parent / "release_0_2_0"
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
    manifest = json.dumps({"format": 3, "written_by": "9.0"}).encode()
    np.savez(tmp_path / "model.npz", crowdsets=np.frombuffer(manifest, dtype=np.uint8))
    with pytest.raises(ValueError, match=r"crowdsets 9\.0 in format 3.*Upgrade"):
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
    monkeypatch.setattr(pickles, "VERSION", "9.0")
    with pytest.raises(ValueError, match="Fit it again"):
        pickle.loads(pickled)


@pytest.mark.parametrize("name", ["fit", "partial_fit", "vote"])
def test_a_pickle_of_the_last_release_gets_the_clear_message(name):
    with pytest.raises(ValueError, match=r"pickled by crowdsets 0\.2\.0.*Fit it again"):
        pickle.loads((RELEASE / f"estimator-{name}.pkl").read_bytes())


def contents(path):
    with np.load(path) as stored:
        arrays = dict(stored)
    return json.loads(arrays.pop("crowdsets").tobytes()), arrays


def rewrite(path, manifest, arrays):
    np.savez(path, crowdsets=np.frombuffer(json.dumps(manifest).encode(), np.uint8), **arrays)
    return path


@pytest.fixture(params=["options-CandidateEM_gold", "exclusive-BMMB", "labels-PairwiseIBCC_gold"])
def saved(request, tmp_path):
    """The same model's file in format 1 and in format 2, and answers for it."""
    old, new = RELEASE / f"{request.param}.npz", tmp_path / "new.npz"
    cs.load(old).save(new)
    return old, new, pd.read_pickle(RELEASE / f"{request.param.partition('-')[0]}.pickle")


def test_a_number_that_is_not_finite_is_refused(saved, tmp_path):
    for manifest, arrays in map(contents, saved[:2]):
        for name in [name for name, x in arrays.items() if x.dtype.kind == "f" and x.size]:
            edited = arrays | {name: np.full_like(arrays[name], np.nan)}
            with pytest.raises(ValueError, match="is damaged"):
                cs.load(rewrite(tmp_path / "edited.npz", manifest, edited))


def test_a_shorter_array_is_refused_or_plays_no_part(saved, tmp_path):
    *paths, X = saved
    whole = cs.load(paths[0]).predict_proba(X)
    for manifest, arrays in map(contents, paths):
        for name in [name for name, x in arrays.items() if x.ndim and len(x)]:
            edited = rewrite(tmp_path / "edited.npz", manifest, arrays | {name: arrays[name][:-1]})
            try:
                model = cs.load(edited)
            except ValueError:
                continue
            assert manifest["format"] == 1, name
            np.testing.assert_array_equal(model.predict_proba(X), whole, name)
            model.annotator_report(X)


def test_shapes_are_checked_against_each_other_too(tmp_path):
    cs.CandidateEM().fit(X).save(path := tmp_path / "model.npz")
    manifest, arrays = contents(path)
    for name in ("shift/summed", "member0/states/log_prior", "boxes/hits", "rates/hit"):
        shorter = arrays[name][:-1]
        listed = manifest | {"shapes": manifest["shapes"] | {name: list(shorter.shape)}}
        with pytest.raises(ValueError, match="wrong shape"):
            cs.load(rewrite(path, listed, arrays | {name: shorter}))


def test_a_file_without_a_fitted_state_is_refused(saved, tmp_path):
    (old, arrays), (new, _) = map(contents, saved[:2])
    for edited in ((old | {"state": {}}, arrays), (new | {"shapes": {}}, {})):
        with pytest.raises(ValueError, match="is damaged"):
            cs.load(rewrite(tmp_path / "edited.npz", *edited))


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_an_archive_that_lists_a_member_again_and_again_is_refused(tmp_path):
    cs.CandidateEM().fit(X).save(path := tmp_path / "model.npz")
    with zipfile.ZipFile(path, "a") as archive:
        archive.filelist += archive.filelist[-1:] * 5000
        archive.comment = b"rewritten"
    with pytest.raises(ValueError, match="overlap"):
        cs.load(path)


def test_a_parameter_that_a_release_adds_or_drops_does_not_touch_a_file(tmp_path):
    (model := cs.CandidateEM().fit(X)).save(path := tmp_path / "model.npz")
    manifest, arrays = contents(path)
    for part in ("parameters", "fitted_with"):
        manifest[part]["dropped"] = manifest[part].pop("smoothing")
    loaded = cs.load(rewrite(path, manifest, arrays))
    np.testing.assert_array_equal(*(m.partial_fit(LATER).predict_proba(X) for m in (loaded, model)))


@pytest.mark.parametrize("model", [cs.CandidateEM(), cs.BMMB(), cs.PairwiseIBCC()], ids=repr)
def test_a_file_names_no_class_and_the_docs_name_all_that_it_holds(model, tmp_path):
    model.fit(X, GOLD).save(path := tmp_path / "model.npz")
    source = "".join(path.read_text() for path in Path(cs.__file__).parent.rglob("*.py"))
    manifest, arrays = contents(path)
    words = set(re.findall(r"\w+", json.dumps(manifest)))
    assert not words & set(re.findall(r"^class (\w+)", source, re.MULTILINE))
    page = set(re.findall(r"\w+", (Path(__file__).parents[2] / "docs/saving.md").read_text()))
    assert set(re.findall(r"\w+", " ".join([*manifest, *arrays]))) <= page


@pytest.mark.parametrize("make", [cs.CandidateEM, cs.BNC])
def test_the_docs_are_enough_to_predict_from_a_file(make, tmp_path):
    (model := make().fit(X)).save(path := tmp_path / "model.npz")
    file, answers, labels = contents(path)[1], X._answers, make is cs.BNC
    who, ticks = answers.annotator.reshape(-1, 4), answers.tick_matrix().toarray().reshape(-1, 4, 3)
    csr = (file[f"weights/likeness/{part}"] for part in ("data", "indices", "indptr"))
    alike = (
        sparse.csr_array(tuple(csr), (7, 7)).toarray()[who[:, :, None], who[:, None]].sum(axis=2)
    )
    by_size = file.get("weights/by_size", np.ones(4))[ticks.sum(axis=2).astype(int)]
    w = (by_size * (1 + alike) ** -file["weights/copy_power"])[..., None]
    tables = {name[17:]: x[who] for name, x in file.items() if name.startswith("member0/evidence")}
    said = tables["tick.one.each"] * ticks + tables["shown.one.each"]
    if not labels:
        said += (tables["pair.one.each"] * ticks[..., None] + tables["shown_pair.one.each"]).sum(2)
    prior = (
        file["member0/mixture/log_rates"][:, 0] if labels else [file["member0/states/log_prior"], 0]
    )
    scores = (w * said + file["shift/summed"][who] + file["shift/averaged"][who] / 4).sum(axis=1)
    scores = (scores + prior[0] - prior[1]) / (1 + file["doubt/softening"] * w.sum(axis=1))
    size, smoothing, votes = (
        file["doubt_vote/size"],
        file["doubt_vote/smoothing"],
        (w * ticks).sum(1),
    )
    if labels:
        own, vote = (
            expit(scores),
            (votes + smoothing * file["doubt_vote/rates"]) / (w.sum(1) + smoothing),
        )
    else:
        own, vote = softmax(scores, 1), softmax(size * np.log(votes / size + smoothing / 3), 1)
    np.testing.assert_allclose(
        model.predict_proba(X), own + file["doubt/vote_share"] * (vote - own)
    )
