"""Plain-Python views of answers, and strategies for the round-trip properties."""

import pandas as pd
from hypothesis import strategies as st

from crowdsets import Annotations


def as_dict(answers):
    """{(item, annotator): set of labels}"""
    found = {(row.item, row.annotator): set(row.labels) for row in answers.to_long().itertuples()}
    assert len(found) == answers.n_answers
    return found


def long_frame(*rows):
    return pd.DataFrame(rows, columns=["item", "annotator", "labels"], dtype=object)


def from_rows(*rows, **options):
    return Annotations.from_long(long_frame(*rows), **options)


def from_cells(*cells, **options):
    """One annotator's cells on items 0, 1, ..."""
    return from_rows(*((at, "A", cell) for at, cell in enumerate(cells)), **options)


def sets(answers):
    return list(as_dict(answers).values())


def rows_of(truth):
    return [(item, annotator, sorted(labels)) for (item, annotator), labels in truth.items()]


TRICKY = ["007", "7", "NA", "None", "nan", "chat", "犬", "it's", 'a "b"', "[masked]", "a\\b"]


def crowds(labels=TRICKY, items=("i1", "007", "7", "NA", "a,b"), annotators="ABC"):
    """Dicts like those of `as_dict`."""
    pairs = st.tuples(st.sampled_from(items), st.sampled_from(annotators))
    return st.dictionaries(pairs, st.sets(st.sampled_from(labels), max_size=3), min_size=1)
