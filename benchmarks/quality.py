"""The quality of the defaults beside voting and crowd-kit, on real and simulated crowds.

python -m benchmarks.quality                       # every section, without crowd-kit
python -m benchmarks.quality real --peers          # the headline table, and every set
python -m benchmarks.quality real hard --only web teams
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

import crowdsets
from benchmarks import data, reference, simulations
from benchmarks.comparison import Comparison, Predict, average, defaults, fit_proba, vote
from benchmarks.scores import FLOOR, Scores, Target, credit, micro_f1, print_table, print_targets
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

Result = dict[str, Scores]

# For one class and for several labels: the least quality, and the most of the other figures.
LIMITS = {
    "quality": (0.728, 0.659),
    "log_loss": (0.825, 0.40),
    "too_sure": (0.04, 0.125),
    "shortfall": (0.0035, 0.006),
}
TRUTHS = "one class", "several labels"


@dataclass(frozen=True)
class Run(Comparison):
    """A comparison, limited as the command line asks."""

    only: tuple[str, ...] = ()
    n_seeds: int | None = None

    def wants(self, *names: str) -> bool:
        return not self.only or any(name in self.only for name in names)

    def seeds(self, default: int) -> range:
        return range(self.n_seeds or default)

    def real_sets(self) -> list[str]:
        return [name for name in data.index().index if self.wants(name)]


def lead(result: Result, other: str) -> float:
    return result["ours"].quality - result[other].quality


def _figures(task: data.Task, proba: np.ndarray, possible: np.ndarray) -> dict[str, float]:
    """For several labels, log-loss is per possible box, and "too sure" on the labels given."""
    truth, proba, possible = task.truth[task.known], proba[task.known], possible[task.known]
    if truth.ndim == 2:
        quality, right = micro_f1(truth, proba), np.where(truth, proba, 1 - proba)[possible]
        too_sure = (proba - truth)[proba > 0.5].sum() / max((proba > 0.5).sum(), 1)
    else:
        quality, right = credit(truth, proba).mean(), proba[np.arange(len(truth)), truth]
        too_sure = proba.max(axis=1).mean() - quality
    log_loss = -np.log(np.maximum(right, FLOOR)).mean()
    return {"quality": quality, "log_loss": log_loss, "too_sure": too_sure}


def real_table(names: Iterable[str], methods: dict[str, Predict]) -> pd.DataFrame:
    """A row for each set and method, the vote included. Shortfall is how far it is below that."""
    index, rows = data.index(), {}
    for task in map(data.load, names):
        multilabel = task.kind == "multilabel"
        voted = vote(task.answers, multilabel)
        plain = _figures(task, voted, voted > 0)
        for method, predict in (methods | {"vote": vote}).items():
            row = _figures(task, predict(task.answers, multilabel), voted > 0)
            row["shortfall"] = max(plain["quality"] - row["quality"], 0)
            rows[TRUTHS[multilabel], index["who"][task.name], task.name, method] = row
    table = pd.DataFrame.from_dict(rows, orient="index")
    return table.set_index(pd.MultiIndex.from_tuples(rows, names=["truth", "who", "set", "method"]))


def _print_means(title: str, table: pd.DataFrame, by: list[str]) -> None:
    means = table.groupby([*by, "method"], sort=False).mean()
    cells = means.apply("{0.quality:.3f} ({0.log_loss:.2f})".format, axis=1).unstack(sort=False)
    cells.insert(0, "sets", table.groupby(by).size() // cells.shape[1])
    cells = cells.sort_index().reset_index()
    print_table(title, list(cells), cells.to_numpy())


def _print_figures(title: str, table: pd.DataFrame) -> pd.DataFrame:
    means = table.groupby(["truth", "method"], sort=False).mean()
    rows = ([*key, *(f"{x:.4f}" for x in row)] for key, row in means.iterrows())
    print_table(title, ["truth", "method", *means], rows)
    return means


def real(run: Run) -> list[Target]:
    methods: dict[str, Predict] = {"ours": defaults}
    if run.with_peers:
        from benchmarks.peers import best  # crowd-kit is optional

        methods["crowd-kit"] = best
    table = real_table(run.real_sets(), methods)
    _print_means("Each real set", table, ["truth", "who", "set"])
    _print_means("By who answered", table, ["truth", "who"])
    means = _print_figures("All sets", table).xs("ours", level="method")
    return [
        Target(f"{truth}: {name}", means[name][truth], limit, name != "quality")
        for name, limits in LIMITS.items()
        for truth, limit in zip(TRUTHS, limits, strict=True)
        if not run.only
    ]


def ablation(run: Run) -> list[Target]:
    """Each addition switched off: on the real sets, and on a crowd that needs it."""

    def without(*additions: str) -> Predict:
        def predict(answers: crowdsets.Annotations, multilabel: bool) -> np.ndarray:
            with reference.without(*additions):
                return defaults(answers, multilabel)

        return predict

    methods = {"ours": defaults} | {f"no {name}": without(name) for name in reference.ADDITIONS}
    _print_figures("Real sets", real_table(run.real_sets(), methods))
    rows = (
        [
            name,
            *(
                Comparison(predict=p).mean(map(make, run.seeds(5)))["ours"].quality
                for p in methods.values()
            ),
        ]
        for name, make in simulations.NEEDY.items()
    )
    print_table("Simulated crowds", ["Crowd", *methods], rows)
    return []


def hard(run: Run) -> list[Target]:
    for kind, makers in simulations.HARD.items():
        wanted = {n: make for n, make in makers.items() if run.wants(kind, n.partition("(")[0])}
        means = ((n, run.mean(make(seed=s) for s in run.seeds(5))) for n, make in wanted.items())
        run.table(f"Hard crowds: {kind}. The vote counts copies once", means)
    return []


def stress(run: Run) -> list[Target]:
    def evaluate(name: str, make: Callable) -> Result:
        return run.mean(data.simulated(name, make(random_state=seed)) for seed in run.seeds(3))

    for kind, makers in simulations.STRESS.items():
        if run.wants(kind):
            results = ((name, evaluate(name, make)) for name, make in makers.items())
            run.table(f"Simulations that break the assumptions: {kind}", results)
    return []


def candidate_paper(run: Run) -> list[Target]:
    def evaluate(skill: str, n_items: int, n_classes: int, n_annotators: int, seed: int) -> Result:
        crowd = make_candidate_crowd(
            n_items, n_annotators, n_classes, skill=skill, random_state=seed
        )
        oracle = crowdsets.CandidateEM.from_rates(
            crowd.hit_rate,
            crowd.false_tick_rate,
            class_prior=crowd.class_prior,
            annotator_ids=crowd.answers.annotator_ids,
            classes=crowd.answers.classes,
        )
        paper = partial(fit_proba, crowdsets.CandidateEM.from_paper(random_state=0))
        others = {"from_paper": paper, "true parameters": oracle.predict_proba}
        return run.run(data.simulated(skill, crowd), **others)

    if not run.wants("candidate"):
        return []
    settings = {"{} skill, n={}, r={}, m={}".format(*s): s for s in simulations.CANDIDATE_PAPER}
    means = (
        (name, average(evaluate(*setting, seed) for seed in run.seeds(10)))
        for name, setting in settings.items()
    )
    title = "The candidate paper's simulation (n items, r classes, m annotators)"
    found = run.table(title, means, "from_paper", "true parameters")
    return [
        Target(f"{name}: lead on voting", lead(r, "voting"), -0.01) for name, r in found.items()
    ]


def multilabel_paper(run: Run) -> list[Target]:
    def results() -> Iterator[tuple[str, Result]]:
        for name, n_annotators, n_components in simulations.MULTILABEL_PAPER:
            if not run.wants("multilabel", name):
                continue
            truth = data.load_truth(name)
            paper = crowdsets.BMMB.from_paper(n_components=n_components, random_state=0)
            make = partial(make_multilabel_crowd, truth=truth, n_annotators=n_annotators)
            for ratio in simulations.RATIOS:
                crowds = (
                    make(ratio=ratio, answers_per_annotator=5, random_state=seed)
                    for seed in run.seeds(3)
                )
                tasks = (data.simulated(name, crowd) for crowd in crowds)
                mean = average(
                    run.run(task, from_paper=partial(fit_proba, paper)) for task in tasks
                )
                yield "{}, {}:{}:{}".format(name, *ratio), mean

    title = "The multi-label paper's simulation (reliable : normal : random annotators)"
    found = run.table(title, results(), "from_paper")
    return [
        Target(f"{name}: lead on voting", lead(r, "voting"), -0.01) for name, r in found.items()
    ]


SECTIONS = {
    "real": real,
    "ablation": ablation,
    "hard": hard,
    "stress": stress,
    "candidate-paper": candidate_paper,
    "multilabel-paper": multilabel_paper,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--peers", action="store_true", help="also run crowd-kit, which is slow")
    parser.add_argument("--only", nargs="+", default=(), help="sets, kinds or generators")
    parser.add_argument("--missed", action="store_true", help="list only the missed targets")
    parser.add_argument("--seeds", type=int, help="random draws a row; default: 3 to 30")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"unknown sections {sorted(unknown)}; choose from {', '.join(SECTIONS)}")

    run = Run(args.peers, defaults, tuple(args.only), args.seeds)
    print("Accuracy with ties split, or micro-F1; in brackets, log-loss and calibration error.")
    targets = [target for name in args.sections or SECTIONS for target in SECTIONS[name](run)]
    print_targets(targets, args.missed)


if __name__ == "__main__":
    main()
