"""Answers stored in format 1 open whole. The first release wrote these files: never renew them."""

import pickle
from pathlib import Path

import pandas as pd
import pytest
from scipy import sparse

from crowdsets import Annotations, read_annotations
from tests.annotations.helpers import as_dict

STORED = Path(__file__).parent / "format_1"
OPENERS = {
    "answers.pickle": lambda path: pickle.loads(path.read_bytes()),
    "long.csv": read_annotations,
    "long.parquet": read_annotations,
    "column.parquet": lambda path: Annotations.from_column(pd.read_parquet(path)),
    "sparse.npz": lambda path: Annotations.from_sparse(
        sparse.load_npz(path), ["NA", "cat", "dog"], ["007", "p2"], ["A", "B", "C"]
    ),
}


@pytest.mark.parametrize("name", OPENERS)
def test_stored_answers_open(name):
    answers = OPENERS[name](STORED / name)
    assert as_dict(answers) == {
        ("007", "A"): {"cat", "NA"},
        ("007", "B"): set(),
        ("p2", "A"): {"dog"},
        ("p2", "C"): {"cat"},
    }
    assert (answers.has_offers, answers.has_confidence) == (False, False)
    assert Annotations.concat([answers[:1], answers[1:]]) == answers
    assert answers.merged == ({"identical repeats": 1} if name.endswith("pickle") else {})
    assert (answers.to_sparse() != sparse.load_npz(STORED / "sparse.npz")).nnz == 0
