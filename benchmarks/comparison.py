"""Our defaults, voting and crowd-kit, scored side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

import crowdsets
from benchmarks.data import Task
from benchmarks.scores import Scores, print_table, score

Method = Callable[[crowdsets.Annotations], np.ndarray]


def fit_proba(model: object, answers: crowdsets.Annotations) -> np.ndarray:
    """Fit one of our estimators and give its probabilities for the same answers."""
    return np.asarray(model.fit(answers).predict_proba(answers))


def methods(kind: str, with_peers: bool) -> dict[str, Method]:
    """The contenders for a kind of answer, none of them tuned."""
    if kind == "multilabel":
        ours, voting = crowdsets.BMMB(random_state=0), crowdsets.MajorityVoting()
    else:
        ours, voting = crowdsets.CandidateEM(random_state=0), crowdsets.ApprovalVoting()
    found = {"ours": partial(fit_proba, ours), "voting": partial(fit_proba, voting)}
    if with_peers:
        from benchmarks.peers import BEST  # crowd-kit is optional

        found["crowd-kit"] = BEST[kind]
    return found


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

    def run(self, task: Task, **others: Method) -> dict[str, Scores]:
        """The scores of each contender, and of `others`, on the items with truth."""
        return {
            name: score(task.truth[task.known], method(task.answers)[task.known])
            for name, method in (methods(task.kind, self.with_peers) | others).items()
        }

    def mean(self, tasks: Iterable[Task]) -> dict[str, Scores]:
        """The mean scores over tasks."""
        return average(self.run(task) for task in tasks)

    def table(
        self, title: str, results: Iterable[tuple[str, dict[str, Scores]]], *others: str
    ) -> dict[str, dict[str, Scores]]:
        """Print named results as they arrive, and return them by name."""
        columns = [*methods("single", self.with_peers), *others]
        seen = {}

        def rows() -> Iterator[list[str]]:
            for name, result in results:
                seen[name] = result
                yield [name, *("{:.3f} ({:.2f}, {:.3f})".format(*result[c]) for c in columns)]

        print_table(title, ["Data", *columns], rows())
        return seen
