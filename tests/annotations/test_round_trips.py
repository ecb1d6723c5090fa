"""Answers written in each layout by plain Python are read back as they were."""

import io

import numpy as np
import pandas as pd
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from crowdsets import Annotations
from tests.annotations.helpers import TRICKY, as_dict, crowds, from_rows, rows_of


@given(crowds() | crowds(labels=[0, 5, -1], items=[3, 1, 2], annotators=[9, 0]))
def test_row_per_answer(truth):
    answers = from_rows(*rows_of(truth))
    assert as_dict(answers) == truth
    assert Annotations.from_long(answers.to_long()) == answers
    assert Annotations.from_long(pl.from_pandas(answers.to_long())) == answers


@given(crowds(), st.randoms())
def test_row_per_tick(truth, random):
    rows = [(i, a, tick) for i, a, labels in rows_of(truth) for tick in labels or [None]]
    random.shuffle(rows)
    assert as_dict(from_rows(*rows, repeats="union")) == truth


@given(crowds(), st.booleans())
def test_wide(truth, by_item):
    columns = {}
    for item, annotator, labels in rows_of(truth):
        row, column = (item, annotator) if by_item else (annotator, item)
        columns.setdefault(column, {})[row] = "|".join(labels) or "[]"
    frame = pd.DataFrame(columns).rename_axis("item" if by_item else "annotator").reset_index()
    assert as_dict(Annotations.from_wide(frame, classes=TRICKY)) == truth


@given(crowds())
def test_indicators(truth):
    rows = [
        {"item": i, "annotator": a, **{c: c in labels for c in TRICKY}}
        for i, a, labels in rows_of(truth)
    ]
    assert as_dict(Annotations.from_indicators(pd.DataFrame(rows))) == truth


@given(crowds(labels=range(4), items=range(5), annotators=range(3)))
def test_array(truth):
    array = np.full((5, 3, 4), np.nan)
    for pair, labels in truth.items():
        array[pair] = [label in labels for label in range(4)]
    assert as_dict(Annotations.from_array(array)) == truth


@given(crowds())
def test_sparse(truth):
    answers = from_rows(*rows_of(truth), classes=TRICKY)
    ids = {"item_ids": answers.item_ids, "annotator_ids": answers.annotator_ids}
    assert Annotations.from_sparse(answers.to_sparse(), classes=TRICKY, **ids) == answers


@given(crowds())
def test_column_through_parquet(truth):
    answers = from_rows(*rows_of(truth))
    saved = answers.to_column().to_frame().to_parquet()
    assert Annotations.from_column(pd.read_parquet(io.BytesIO(saved))) == answers
    by_position = Annotations.from_column(pl.read_parquet(saved)["answers"])
    assert [row.answers for row in by_position] == [row.answers for row in answers]
