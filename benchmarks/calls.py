"""Time, and on request peak memory, of every public call on crowds of many shapes.

python -m benchmarks.calls                                   # all shapes up to 10^6 answers
python -m benchmarks.calls --shapes plain --memory
python -m benchmarks.calls --shapes ten-million --calls CandidateEM.fit BMMB.fit
"""

from __future__ import annotations

import argparse
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_limits

import crowdsets as cs
from benchmarks.scores import print_table
from benchmarks.timing import best_time, peak_megabytes
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

Call = Callable[[], object]
ONE_CLASS = [cs.CandidateVoting, cs.ApprovalVoting, cs.CandidateEM, cs.IBCC]
MULTILABEL = [cs.MajorityVoting, cs.BNC, cs.BMMB, cs.PowersetIBCC, cs.PairwiseIBCC]


@dataclass(frozen=True)
class Shape:
    n_answers: int
    n_annotators: int
    n_classes: int
    per_item: int = 5
    ticks: float = 1.0  # the mean number of wrong ticks in an answer
    options: dict = field(default_factory=dict)

    def generate(self, multilabel: bool) -> cs.Annotations:
        sizes = self.n_answers // self.per_item, self.n_annotators, self.n_classes
        options = self.options | {"answers_per_item": self.per_item, "random_state": 0}
        rate = self.ticks / max(self.n_classes - 1, 4)
        if multilabel:
            scale = min(rate / 0.27, 1)  # the generator's own mean rate
            weights = np.full(self.n_classes, max(rate, 0.5 / self.n_classes))
            options |= {"false_tick_scale": scale, "class_weights": weights}
            return make_multilabel_crowd(*sizes, **options).answers
        skill = (max(0.5, rate), 1), (0.5 * rate, min(1.5 * rate, 1))
        return make_candidate_crowd(*sizes, skill=skill, **options).answers


SHAPES = {
    "tiny": Shape(100, 5, 4),
    "small": Shape(10**4, 50, 10),
    "plain": Shape(10**6, 5000, 10),
    "2-classes": Shape(10**6, 5000, 2),
    "1000-classes": Shape(10**5, 500, 1000),
    "3-annotators": Shape(10**6, 3, 10, per_item=3),
    "100000-annotators": Shape(10**6, 100_000, 10),
    "heavy-tailed": Shape(10**6, 20_000, 10, options={"workload_skew": 1.0}),
    "nearly-full": Shape(10**6, 5000, 10, ticks=8),
    "500-an-item": Shape(10**6, 5000, 10, per_item=500),
    "ten-million": Shape(10**7, 50_000, 10),
}


def estimator_calls(make: type, answers: Callable[[], cs.Annotations]) -> dict[str, Callable]:
    fitted = cache(lambda: make().fit(answers()))
    calls: dict[str, Callable[[], Call]] = {"fit": lambda: partial(make().fit, answers())}
    methods = ["predict", "predict_proba", "score"]
    if make in (cs.CandidateEM, cs.BMMB):
        methods += ["item_report", "predict_sets", "next_items"]
        calls["annotator_report"] = lambda: fitted().annotator_report
        calls["partial_fit"] = lambda: partial(
            lambda model, batch: copy(model).partial_fit(batch),
            make().fit(answers()[200:]),
            answers()[:200],
        )
    for method in methods:
        calls[method] = lambda method=method: partial(getattr(fitted(), method), answers())
    return {f"{make.__name__}.{name}": call for name, call in calls.items()}


def calls_on(shape: Shape, folder: Path) -> dict[str, Callable[[], Call]]:
    """For each call, a function that prepares its input and returns it ready to be timed."""
    answers, sets = (cache(partial(shape.generate, multilabel)) for multilabel in (False, True))

    def csv() -> Path:
        frame = answers().to_long()
        frame["labels"] = ["|".join(map(str, labels)) for labels in frame["labels"]]
        frame.to_csv(folder / "answers.csv", index=False)
        return folder / "answers.csv"

    def joint() -> Call:
        features = np.random.default_rng(0).normal(size=(len(answers()), 5))
        return partial(cs.CrowdClassifier(GaussianNB()).fit, features, answers())

    @cache
    def checked() -> tuple[cs.CandidateEM, dict]:
        """A model, and as its gold its own labels for 100 items, which costs the same time."""
        rows = np.random.default_rng(0).permutation(len(answers()))[:100]
        labels = cs.CandidateEM().fit_predict(answers())
        gold = dict(zip(answers().item_ids[rows].tolist(), labels[rows], strict=True))
        return cs.CandidateEM().fit(answers(), gold), gold

    def load() -> Call:
        checked()[0].save(folder / "model.npz")
        return partial(cs.load, folder / "model.npz")

    build = cs.Annotations
    calls = {
        "make_candidate_crowd": lambda: partial(shape.generate, False),
        "make_multilabel_crowd": lambda: partial(shape.generate, True),
        "to_long": lambda: answers().to_long,
        "to_sparse": lambda: answers().to_sparse,
        "to_column": lambda: answers().to_column,
        "from_long": lambda: partial(build.from_long, answers().to_long()),
        "from_sparse": lambda: partial(build.from_sparse, answers().to_sparse(), answers().classes),
        "from_column": lambda: partial(build.from_column, answers().to_column()),
        "read_annotations": lambda: partial(cs.read_annotations, csv()),
        "review_sheet": lambda: partial(cs.review_sheet, answers(), min(100, len(answers()))),
        "fit with gold": lambda: partial(cs.CandidateEM().fit, answers(), checked()[1]),
        "save": lambda: partial(checked()[0].save, folder / "model.npz"),
        "load": load,
    }
    for name in ("evaluate", "prevalence", "compare", "to_review"):
        calls[name] = lambda name=name: partial(
            getattr(checked()[0], name), answers(), checked()[1]
        )
    for make in ONE_CLASS + MULTILABEL:
        calls |= estimator_calls(make, sets if make in MULTILABEL else answers)
    for name in ("krippendorff_alpha", "agreement_report", "class_agreement", "pairwise_agreement"):
        calls[name] = lambda name=name: partial(getattr(cs.metrics, name), answers())
    return calls | {"CrowdClassifier.fit": joint}


def measure(prepare: Callable[[], Call], memory: bool) -> str:
    try:
        call = prepare()
        seconds = f"{best_time(call, repeats=3, budget=0.5):.3f}"
    except ValueError as error:  # input past a stated limit
        print(error, file=sys.stderr)
        return "refused"
    return f"{seconds} ({peak_megabytes(call):.0f})" if memory else seconds


def column(shape: Shape, wanted: list[str] | None, memory: bool) -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        for name, prepare in calls_on(shape, Path(folder)).items():
            if not wanted or any(part in name for part in wanted):
                yield name, measure(prepare, memory)


def import_time(statement: str) -> float:
    return best_time(partial(subprocess.run, [sys.executable, "-c", statement], check=True), 3)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES)[:-1])
    parser.add_argument("--calls", nargs="+", help="only calls whose names hold one of these")
    parser.add_argument("--memory", action="store_true", help="add the peak MB in brackets")
    args = parser.parse_args()
    with threadpool_limits(1):
        columns = [dict(column(SHAPES[name], args.calls, args.memory)) for name in args.shapes]
    rows = ([name, *(cells[name] for cells in columns)] for name in columns[0])
    print_table("Seconds", ["Call", *args.shapes], rows)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )
    print(f"\nThe process held at most {peak:,.0f} MB.")
    ours, base = map(import_time, ("from crowdsets import BMMB", "import pandas, sklearn.base"))
    print(f"An estimator imports in {ours:.2f} s, and pandas with scikit-learn {base:.2f} s.")


if __name__ == "__main__":
    main()
