"""Loading answers beside crowd-kit's MajorityVote and pandas.read_csv, in one run.

    python -m benchmarks.loading                        # a million answers
    python -m benchmarks.loading --answers 10000 --no-peers --no-shuffle

The crowd has 10 classes, 5 answers an item and 200 answers an annotator, in shuffled rows.
MajorityVote gets the same rows with each label set as one class. A second table has a workbook of
a fifth as many answers, writing a delivered file with a row for each item, and `inspect`.
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.scores import Target, print_table, print_targets
from benchmarks.timing import best_time
from crowdsets import Annotations
from crowdsets.datasets import make_multilabel_crowd
from crowdsets.io import inspect, read_annotations, write_table


def make_frames(n_answers: int, shuffle: bool) -> dict[str, pd.DataFrame]:
    shape = (n_answers // 5, max(5, n_answers // 200), 10)
    answers = make_multilabel_crowd(*shape, answers_per_item=5, random_state=0).answers
    lists = answers.to_long()
    if shuffle:
        lists = lists.sample(frac=1, random_state=0, ignore_index=True)
    words = pd.DataFrame(
        {
            "item": [f"photo_{item}" for item in lists["item"]],
            "annotator": [f"W{annotator}" for annotator in lists["annotator"]],
            "labels": [[f"class{label}" for label in cell] for cell in lists["labels"]],
        }
    )
    return {
        "integer ids, one label": lists.assign(labels=[sum(cell) % 10 for cell in lists["labels"]]),
        "text ids, joined labels": words.assign(labels=words["labels"].str.join("|")),
        "text ids, list cells": words,
    }


def vote_time(frame: pd.DataFrame) -> float:
    from crowdkit.aggregation import MajorityVote  # crowd-kit is optional

    table = frame.set_axis(["task", "worker", "label"], axis=1)
    if table["label"].dtype == object:
        table["label"] = table["label"].map(str)
    return best_time(lambda: MajorityVote().fit_predict(table), repeats=3)


def measure(frame: pd.DataFrame, path: Path, peers: bool) -> Iterator[tuple[str, float, float]]:
    """For each source, the seconds that loading takes and the most that it should take."""
    limit = vote_time(frame) + 1 if peers else float("nan")
    yield "pandas", best_time(partial(Annotations.from_long, frame)), limit
    if find_spec("polars"):
        import polars as pl

        other = pl.DataFrame({name: frame[name].tolist() for name in frame})
        yield "polars", best_time(partial(Annotations.from_long, other)), limit
    frame.to_csv(path, index=False)
    yield (
        "CSV",
        best_time(partial(read_annotations, path)),
        3 * best_time(partial(pd.read_csv, path)),
    )


def measure_files(frame: pd.DataFrame, folder: Path) -> Iterator[tuple[str, int, float]]:
    """The rows and seconds of reading a workbook, of writing labels and of inspecting."""
    n_rows = len(frame) // 5
    if find_spec("python_calamine"):
        write_table(frame[:n_rows].set_index("item"), path := folder / "answers.xlsx")
        yield "read answers.xlsx", n_rows, best_time(partial(read_annotations, path), repeats=3)
    proba = np.random.default_rng(0).dirichlet(np.ones(10), n_rows)
    labels = pd.DataFrame(proba, frame["item"][:n_rows]).add_prefix("p_").assign(labels="cat|dog")
    yield "write labels.csv", n_rows, best_time(partial(write_table, labels, folder / "labels.csv"))
    sheet = frame.set_axis(["photo", "coder", "tags"], axis=1)
    sheet["text"] = "A sentence, about " + sheet["photo"]
    sheet.to_csv(path := folder / "sheet.csv", index=False)
    yield "inspect sheet.csv", len(sheet), best_time(partial(inspect, path), repeats=3)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--answers", type=float, default=1e6)
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--shuffle", action=argparse.BooleanOptionalAction, default=True)
    args = parser.parse_args()

    frames = make_frames(int(args.answers), args.shuffle)
    with tempfile.TemporaryDirectory() as folder:
        others = list(measure_files(frames["text ids, joined labels"], Path(folder)))
        rows = [
            (f"{source}: {name}", seconds, limit)
            for name, frame in frames.items()
            for source, seconds, limit in measure(frame, Path(folder) / "answers.csv", args.peers)
        ]
    print_table(f"Loading {args.answers:,.0f} answers", ["Source", "Seconds", "Limit"], rows)
    print_table("Other files", ["Call", "Rows", "Seconds"], others)
    if args.answers >= 1e6:
        print_targets([Target(*row, at_most=True) for row in rows if pd.notna(row[2])])


if __name__ == "__main__":
    main()
