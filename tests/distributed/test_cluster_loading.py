"""Partitions are read by the rules of `Annotations.from_long`, wherever the cuts fall."""

import pandas as pd
import pytest

from crowdsets import Annotations, MajorityVoting
from crowdsets._annotations.ids import objects
from crowdsets.datasets import make_multilabel_crowd
from tests.distributed.helpers import cut, dd, in_order

distributed = pytest.importorskip("crowdsets.distributed")
pytestmark = pytest.mark.usefixtures("client")


def table(*rows):
    return pd.DataFrame(list(rows), columns=["item", "annotator", "labels", "when"][: len(rows[0])])


def a_partition_per_row(frame):
    return cut(frame, 0, *range(1, len(frame)))


def contents(X):
    """The answers that the workers hold."""
    parts = [
        Annotations(shard.answers, objects(shard.item_ids), X.annotator_ids, X.classes)
        for shard in X.client.gather(X._shards)
    ]
    assert sum(map(len, parts)) == len(X)
    return said(row for part in parts for row in part)


def said(rows):
    return {row.item: (row.answers, row.offered, row.confidence) for row in rows}


def assert_same_answers(X, answers):
    assert contents(X) == said(answers)
    assert (X.has_offers, X.has_confidence) == (answers.has_offers, answers.has_confidence)
    assert (
        repr(X).split("\n  merged")[0].splitlines()[1:]
        == repr(answers).split("\n  merged")[0].splitlines()[1:]
    )
    assert X.classes.tolist() == answers.classes.tolist()
    assert X.annotator_ids.tolist() == answers.annotator_ids.tolist()
    assert (len(X), X.n_answers, X.left_out) == (len(answers), answers.n_answers, answers.left_out)


REPEATS = table((1, "A", "cat", 3), (2, "A", "dog", 1), (1, "A", "dog", 1), (1, "A", "fox", 2))
SPELLED = table(("Pé 1", "Ann", "Cat"), ("pé  1", "Bob", "cat"), ("x", "ann", "dog"))
CASES = {
    "union": (REPEATS, {"repeats": "union"}),
    "first": (REPEATS, {"repeats": "first"}),
    "last": (REPEATS, {"repeats": "last"}),
    "last by time": (REPEATS, {"repeats": "last", "time": "when"}),
    "identical": (table((1, "A", "a|b"), (1, "A", "b|a")), {}),
    "merge": (SPELLED, {"spellings": "merge"}),
    "keep": (SPELLED, {"spellings": "keep"}),
    "types": (table((1, 1, 0), ("1", 2, 1), ("1.0", 3, 1), (2, 1, 0)), {"spellings": "merge"}),
    "lists": (table((1, "A", [10, 2]), (1, "B", []), (2, "A", {2}), (2, "B", None)), {}),
    "skips": (table((1, "A", "cat"), (2, "B", ""), (3, "B", None)), {"blank": "skip"}),
    "declared": (table((1, "A", "B;a"), (2, "A", "a")), {"classes": ["b", "z", "a"], "sep": ";"}),
    "none": (table((1, "A", "None"), (1, "B", "cat"), (2, "B", "cat|none")), {"none": "none"}),
    "offers and confidences in some partitions": (
        table((1, "A", "a"), (1, "B", ""), (2, "A", "b"), (3, "A", "c")).assign(
            offered=["a|d", "a|d", "", "b|c"], confidence=[1, None, 7, None]
        ),
        {},
    ),
    "questions": (
        table((1, "A", "a"), (1, "A", "b"), (2, "A", "c")).assign(answer=["yes", "no", "yes"]),
        {},
    ),
    "blanks beside zeros": (
        pd.DataFrame({"task": 1, "worker": list("ABC"), "a": [1, 1, None], "b": [0, None, None]}),
        {"labels": ["a", "b"]},
    ),
    "blanks without zeros": (
        pd.DataFrame({"task": 1, "worker": list("ABC"), "a": [1, 1, None], "b": [1, None, None]}),
        {"labels": ["a", "b"]},
    ),
    "crowd-kit's nulls": (
        pd.DataFrame({"task": [1, 1, 1], "worker": list("ABC"), "label": ["a", None, "b"]}),
        {},
    ),
    "two columns": (REPEATS, {"item": ["item", "when"]}),
    "boxes": (
        pd.DataFrame({"task": [1, 1], "worker": ["A", "B"], "cat": [1, 0], "owl": [0, 0]}),
        {"labels": ["cat", "owl"]},
    ),
}


@pytest.mark.parametrize(("frame", "options"), CASES.values(), ids=CASES)
def test_rows_in_separate_partitions_are_read_as_in_memory(frame, options):
    answers = Annotations.from_long(frame, **options)
    X = distributed.from_long(a_partition_per_row(frame), npartitions=3, **options)
    assert_same_answers(X, answers)
    assert X.merged == answers.merged
    labels = MajorityVoting().fit(X).labels_
    assert in_order(labels, answers).tolist() == MajorityVoting().fit(answers).labels_.tolist()


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (REPEATS, {}, "Annotator 'A' answered item 1 more than once"),
        (table(("P1", "A", "a"), ("p1", "B", "a")), {}, "item ids 'P1' and 'p1' differ only"),
        (table((1, "A", "a"), (2, "a", "a")), {}, "annotator ids 'A' and 'a' differ only"),
        (table((1, "A", "Cat"), (2, "A", "cat")), {}, "labels 'Cat' and 'cat' differ only"),
        (table((1, "A", "a"), (2, "A", "b"), (3, "A", "a b")), {}, "looks like labels joined"),
        (table((1, "A", "a"), (2, "A", "b")), {"classes": ["a"]}, "not among the declared"),
        (table((1, "A", "a"), (None, "A", "b")), {}, "item id is missing.*partition 2"),
        (table((1, "A", "a"), (2, "A", "b"), (3, "A", None)), {}, "blank='skip'"),
        (
            table((1, "A", "a"), (2, "A", "b")).assign(offered="a"),
            {},
            "'b' is ticked in row 0 of partition 2",
        ),
        (table((1, "A", "a"), (2, "A", "b")), {"none": "bb"}, "nearest is 'b'"),
        (table((1, "A", "a")), {"labels": "tags"}, "no column 'tags'"),
        (table((1, "A", "")), {"blank": "skip"}, "no answers.*1 blank cells"),
        (table((1, "A", "a")).iloc[:0], {}, "no answers"),
        (table((1, "A", "a")), {"npartitions": 0}, "npartitions"),
    ],
)
def test_faults_that_span_partitions_are_found(frame, options, message):
    with pytest.raises(ValueError, match=message):
        distributed.from_long(a_partition_per_row(frame), **options)


def test_cells_with_a_box_for_each_class_are_refused():
    frame = table(("i1", "A", "[0, 1, 0]"), ("i1", "B", "[1, 1, 0]"))
    with pytest.raises(ValueError, match="tick box for each class"):
        distributed.from_long(a_partition_per_row(frame))


def test_free_text_is_told_from_many_classes():
    frame = table(*((i, "A", f"note{i}") for i in range(2100)))
    with pytest.raises(ValueError, match="free text"):
        distributed.from_long(cut(frame, 1000))
    twice = pd.concat([frame, frame.assign(annotator="B")])
    assert len(distributed.from_long(cut(twice, 2100)).classes) == 2100


def test_parquet_keeps_lists_of_numbers(tmp_path):
    answers = make_multilabel_crowd(60, 5, 12, random_state=0).answers
    frame = answers.to_long().sample(frac=1, random_state=0, ignore_index=True)
    for number, part in enumerate([frame[:100], frame[100:]]):
        part.rename(columns={"labels": "tags"}).to_parquet(tmp_path / f"part{number}.parquet")
    X = distributed.read_parquet(tmp_path, labels="tags")
    assert_same_answers(X, Annotations.from_long(frame))


@pytest.mark.parametrize(
    "cells",
    [
        [["a|b", "c"], [], None, ["c", "a|b"]],
        [["a", None], ["b", None], None, []],
        ["a|b", "", None, "b"],
        [3, 0, 3, 12],
    ],
)
def test_parquet_cells_are_read_as_in_memory(tmp_path, cells):
    frame = pd.DataFrame({"item": list("xxyz"), "annotator": list("ABAB"), "labels": cells})
    frame.to_parquet(tmp_path, partition_cols=["annotator"])
    X = distributed.read_parquet(tmp_path, blank="skip")
    assert_same_answers(X, Annotations.from_long(frame, blank="skip"))


def test_other_things_are_refused():
    with pytest.raises(ValueError, match="Expected a Dask DataFrame"):
        distributed.from_long(REPEATS)
    with pytest.raises(ValueError, match=r"client must be a distributed\.Client"):
        distributed.from_long(dd.from_pandas(REPEATS), client="scheduler")


def test_item_ids_that_need_all_64_bits(tmp_path):
    ids = [*range(7), 2**63, 2**64 - 1]
    frame = pd.DataFrame({"item": pd.Series(ids, dtype="uint64"), "annotator": "A", "labels": "a"})
    X = distributed.from_long(cut(frame, 4), npartitions=4)
    MajorityVoting().fit(X).predict(X).to_parquet(tmp_path)
    assert sorted(pd.read_parquet(tmp_path).index) == ids


def test_parquet_files_with_other_columns(tmp_path):
    frame = table((1, "A", "a"))
    frame.to_parquet(tmp_path / "0.parquet")
    for other in (frame.rename(columns={"labels": "label"}), frame.assign(offered="a|b")):
        other.to_parquet(tmp_path / "1.parquet")
        with pytest.raises(ValueError, match=r"differ in their columns.*1\.parquet has"):
            distributed.read_parquet(tmp_path)
    assert len(distributed.read_parquet(tmp_path / "*.parquet", columns=list(frame))) == 1


def test_offers_and_confidences_through_parquet(tmp_path):
    answers = make_multilabel_crowd(
        40, 3, labels_per_answer=2, confidence=1, random_state=0
    ).answers
    answers.to_long().to_parquet(tmp_path / "answers.parquet")
    assert_same_answers(distributed.read_parquet(tmp_path, npartitions=2), answers)
