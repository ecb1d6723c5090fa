"""Every form of X gives the same fit, and every other form a remedy."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from crowdsets import Annotations, CandidateEM, CandidateVoting
from crowdsets.datasets import make_candidate_crowd
from tests.helpers import answers

ANSWERS = make_candidate_crowd(
    60, 5, 3, answers_per_item=3, single_label=True, random_state=0
).answers
LONG = ANSWERS.to_long()
CODES = np.full((60, 5), np.nan)
CODES[LONG["item"], LONG["annotator"]] = LONG["labels"].str[0]
BOXES = np.where(np.isnan(CODES)[..., None], np.nan, CODES[..., None] == np.arange(3))
COLUMN = ANSWERS.to_column()
FORMS = {
    "csr array": ANSWERS.to_sparse(),
    "coo matrix": sparse.coo_matrix(ANSWERS.to_sparse(), dtype=bool),
    "codes": CODES,
    "lists of codes": CODES.tolist(),
    "lists with None": np.where(np.isnan(CODES), None, CODES).tolist(),
    "masked codes": np.ma.masked_equal(np.nan_to_num(CODES, nan=-1).astype(int), -1),
    "tick boxes": BOXES,
    "series": COLUMN,
    "frame": COLUMN.to_frame(),
    "cells": COLUMN.tolist(),
    "array of cells": COLUMN.to_frame().to_numpy(),
    "polars series": pl.Series(COLUMN.tolist()),
    "polars frame": pl.DataFrame({"answers": COLUMN.tolist()}),
    "rows": list(ANSWERS),
    "array of rows": np.asarray(ANSWERS),
}


@pytest.mark.parametrize("form", FORMS)
def test_all_forms_agree(form):
    expected, X = CandidateEM().fit(ANSWERS), FORMS[form]
    proba = expected.predict_proba(ANSWERS)
    np.testing.assert_allclose(CandidateEM([0, 1, 2]).fit_transform(X), proba)
    np.testing.assert_allclose(expected.predict_proba(X), proba)


@pytest.mark.parametrize(
    ("X", "remedy"),
    [
        (LONG, "from_long"),
        (pl.DataFrame({"item": [1], "annotator": [1], "labels": [1]}), "from_long"),
        (LONG.to_dict("list"), "from_long"),
        (pd.DataFrame(CODES), "from_wide"),
        ("answers.csv", "read_annotations"),
        (Path("answers.csv"), "read_annotations"),
        (ANSWERS.to_sparse(), "classes="),
        (np.nan_to_num(CODES, nan=-1), "NaN marks unseen"),
        (CODES + 0.5, "whole numbers"),
        (pd.Series(["cat", "dog"]), "to_column"),
        (np.full((2, 2), np.nan), "no answers"),
        (answers("i: A{}"), "classes="),
        (None, "no answers"),
        ([], "no answers"),
        (["a.csv", "b.csv"], "read_annotations"),
        ([["cat", "dog"]], "from_wide"),
        (LONG.to_dict("records"), "from_long"),
        (pl.LazyFrame({"item": [1]}), "LazyFrame.*from_long"),
        ([ANSWERS, ANSWERS], "concat"),
    ],
)
def test_other_forms_are_refused(X, remedy):
    with pytest.raises(ValueError, match=remedy):
        CandidateEM().fit(X)


def test_a_matrix_must_have_the_annotators_of_the_fit():
    with pytest.raises(ValueError, match="4 annotators, but the fit had 5"):
        CandidateEM().fit(ANSWERS).predict(CODES[:, :4])


def test_annotators_are_matched_by_id_whatever_its_type():
    model = CandidateEM().fit(ANSWERS)
    as_text = Annotations.from_long(LONG.astype({"annotator": str}))
    np.testing.assert_allclose(model.predict_proba(as_text), model.predict_proba(ANSWERS))
    further = Annotations.from_long(LONG.astype({"annotator": str}).assign(item=LONG["item"] + 60))
    assert len(model.partial_fit(further).annotator_ids_) == 5


def test_an_unseen_class_is_an_error_except_in_a_column_without_declared_classes():
    old, new = answers("i: A{cat} B{dog}"), answers("j: A{dog,owl} B{owl}")
    model = CandidateVoting().fit(old.to_column())
    with pytest.warns(UserWarning, match="'owl' are left out"):
        assert model.predict_proba(new.to_column()).tolist() == [[0, 1]]
    with pytest.raises(ValueError, match="'owl'"):
        model.predict(new)
    with pytest.raises(ValueError, match="'owl'"):
        CandidateVoting(["cat", "dog"]).fit(old).predict(new.to_column())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ids", [list("ABCDE"), [1, 2, 3, 4, 5]])
def test_a_fit_on_a_matrix_says_that_it_cannot_know_annotators_by_name(ids):
    matrix = ANSWERS.to_sparse()
    named = Annotations.from_sparse(matrix, [0, 1, 2], annotator_ids=ids)
    model = CandidateEM([0, 1, 2]).fit(matrix)
    np.testing.assert_array_equal(model.predict_proba(ANSWERS), model.predict_proba(matrix))
    with pytest.warns(UserWarning, match="fitted on a matrix"):
        model.predict(named)
