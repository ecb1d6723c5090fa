"""Our defaults, voting and crowd-kit, scored side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

import crowdsets
from benchmarks.data import Task
from benchmarks.scores import Scores, print_table, score

Method = Callable[[crowdsets.Annotations], np.ndarray]
Predict = Callable[[crowdsets.Annotations, bool], np.ndarray]  # is told if it is multi-label


def fit_proba(model: object, answers: crowdsets.Annotations) -> np.ndarray:
    """Fit one of our estimators and give its probabilities for the same answers."""
    return np.asarray(model.fit(answers).predict_proba(answers))


def defaults(answers: crowdsets.Annotations, multilabel: bool) -> np.ndarray:
    """The probabilities of our default estimator for the kind of truth."""
    return fit_proba(crowdsets.BMMB() if multilabel else crowdsets.CandidateEM(), answers)


def vote(answers: crowdsets.Annotations, multilabel: bool, split: bool = False) -> np.ndarray:
    """Approval or majority voting: shares of the ticks, with half an answer of smoothing.

    A label's share is of the answers that were shown it, and a class shown to nobody gets none.
    With `split`, an answer has one vote to divide among its ticks.
    """
    arrays = answers._answers
    each = np.arange(arrays.n_answers)
    weights = 1 / np.maximum(arrays.sizes(), 1) if split else np.ones(len(each))
    by_item = sparse.csr_array((weights, each, arrays.item_ptr))
    ticks, shown = ((by_item @ m).toarray() for m in (arrays.tick_matrix(), arrays.offer_matrix()))
    offered = shown > 0
    if multilabel:
        return offered * (ticks + 0.25) / (shown + 0.5)
    ticks += 0.5 * offered / offered.sum(axis=1, keepdims=True)
    return ticks / ticks.sum(axis=1, keepdims=True)


def _scores(task: Task, proba: np.ndarray) -> Scores:
    return score(task.truth[task.known], proba[task.known])


def _scores_of_voting(task: Task) -> Scores:
    """Copies count once. For one class the log-loss is that of split votes, which are sharper."""
    answers, multilabel = task.copies_once or task.answers, task.kind == "multilabel"
    split = _scores(task, vote(answers, multilabel, split=not multilabel))
    return _scores(task, vote(answers, multilabel))._replace(log_loss=split.log_loss)


def average(results: Iterable[Mapping[str, Scores]]) -> dict[str, Scores]:
    """Each method's mean scores."""
    results = list(results)
    return {
        method: Scores(*np.mean([result[method] for result in results], axis=0))
        for method in results[0]
    }


@dataclass(frozen=True)
class Comparison:
    """Runs the contenders on tasks, and prints what they score."""

    with_peers: bool = False
    predict: Predict = defaults  # what stands in the column "ours"

    def run(self, task: Task, **others: Method) -> dict[str, Scores]:
        """The scores of each contender, and of `others`, on the items with truth."""
        if self.with_peers:
            from benchmarks.peers import BEST  # crowd-kit is optional

            others = {"crowd-kit": BEST[task.kind]} | others
        return {
            "ours": _scores(task, self.predict(task.answers, task.kind == "multilabel")),
            "voting": _scores_of_voting(task),
        } | {name: _scores(task, method(task.answers)) for name, method in others.items()}

    def mean(self, tasks: Iterable[Task]) -> dict[str, Scores]:
        """The mean scores over tasks."""
        return average(self.run(task) for task in tasks)

    def table(
        self, title: str, results: Iterable[tuple[str, dict[str, Scores]]], *others: str
    ) -> dict[str, dict[str, Scores]]:
        """Print named results as they arrive, and return them by name."""
        columns = ["ours", "voting", *["crowd-kit"] * self.with_peers, *others]
        seen = {}

        def rows() -> Iterator[list[str]]:
            for name, result in results:
                seen[name] = result
                yield [name, *("{:.3f} ({:.2f}, {:.3f})".format(*result[c]) for c in columns)]

        print_table(title, ["Data", *columns], rows())
        return seen
