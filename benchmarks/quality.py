"""The quality of the defaults beside voting and crowd-kit, on real and simulated crowds.

python -m benchmarks.quality                       # every section, without crowd-kit
python -m benchmarks.quality real --peers          # the headline table
python -m benchmarks.quality real thinned --only multilabel web
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import crowdsets
from benchmarks import data, simulations
from benchmarks.comparison import Comparison, average, fit_proba
from benchmarks.scores import Scores, Target, print_targets
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

Result = dict[str, Scores]

LEAST_QUALITY = {
    "mean of candidate": 0.875,
    "cifar10s_possible": 0.89,
    "cifar10s_top2": 0.925,
    "mean of multilabel": 0.725,
    "sonyc_coarse": 0.78,
    "sonyc_fine": 0.62,
    "mean of single": 0.847,
}
MOST_LOG_LOSS = {"mean of candidate": 0.60, "mean of multilabel": 0.45, "mean of single": 0.50}
LEAD_ON_PAPERS_BMMB = {"emotions": 0.04, "enron": 0.10}


@dataclass(frozen=True)
class Run(Comparison):
    """A comparison, limited as the command line asks."""

    only: tuple[str, ...] = ()
    n_seeds: int | None = None

    def wants(self, *names: str) -> bool:
        return not self.only or any(name in self.only for name in names)

    def seeds(self, default: int) -> range:
        return range(self.n_seeds or default)

    def real_tasks(self) -> list[data.Task]:
        tasks = (data.load(name) for name in data.WITH_TRUTH)
        return [task for task in tasks if self.wants(task.kind, task.name)]


def lead(result: Result, other: str) -> float:
    return result["ours"].quality - result[other].quality


def with_means(
    tasks: list[data.Task], evaluate: Callable[[data.Task], Result]
) -> Iterator[tuple[str, Result]]:
    """Each set's result, then the mean of each group that is complete."""
    results = {}
    for task in tasks:
        results[task.name] = evaluate(task)
        yield task.name, results[task.name]
    for kind, names in data.GROUPS.items():
        if results.keys() >= set(names):
            yield f"mean of {kind}", average(results[name] for name in names)


def real(run: Run) -> list[Target]:
    tasks = run.real_tasks()
    results = run.table("Real sets", with_means(tasks, run.run))
    targets = []
    for name, result in results.items():
        ours = result["ours"]
        if name in LEAST_QUALITY:
            targets.append(Target(f"{name}: quality", ours.quality, LEAST_QUALITY[name]))
        if name in MOST_LOG_LOSS:
            targets.append(Target(f"{name}: log-loss", ours.log_loss, MOST_LOG_LOSS[name], True))
    for task in tasks:
        allowed = max(0.01, 1 / task.known.sum())  # one point, or one item
        gain = lead(results[task.name], "voting")
        targets.append(Target(f"{task.name}: lead on voting", gain, -allowed))
    return targets


def thinned(run: Run) -> list[Target]:
    def evaluate(task: data.Task, size: int) -> Result:
        seeds = run.seeds(20 if task.known.sum() < 100 else 3)
        return run.mean(data.thin(task, size, seed) for seed in seeds)

    tasks = run.real_tasks()
    for size in (2, 3, 5):
        title = f"Real sets thinned to {size} answers an item"
        run.table(title, with_means(tasks, partial(evaluate, size=size)))
    return []


def subsets(run: Run) -> list[Target]:
    def evaluate(task: data.Task) -> Result:
        n_annotators = len(task.answers.annotator_ids)
        everyone_answers = task.answers._answers.n_answers > n_annotators * len(task.answers) / 2
        if everyone_answers and n_annotators > 10:
            size, seeds = 10, run.seeds(30)
        else:
            size, seeds = n_annotators // 2, run.seeds(3)
        return run.mean(data.annotator_subset(task, size, seed) for seed in seeds)

    title = "Random subsets of annotators: 10 where a large crowd saw every item, otherwise half"
    run.table(title, with_means(run.real_tasks(), evaluate))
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
    leads = {("low", 400, 10, 7): 0.02, ("varied", 100, 10, 4): 0.14}
    targets = []
    for name, result in run.table(title, means, "from_paper", "true parameters").items():
        skill, n_items, *_ = setting = settings[name]
        if skill == "low" or setting in leads:
            least = leads.get(setting, 0)
            targets.append(Target(f"{name}: lead on voting", lead(result, "voting"), least))
        elif n_items == 400:
            gap = lead(result, "true parameters")
            targets.append(Target(f"{name}: lead on the true parameters", gap, -0.01))
    return targets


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
        Target(f"{name}, 4:4:6: lead on from_paper", lead(result, "from_paper"), least)
        for name, least in LEAD_ON_PAPERS_BMMB.items()
        if (result := found.get(f"{name}, 4:4:6"))
    ]


SECTIONS = {
    "real": real,
    "thinned": thinned,
    "subsets": subsets,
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
    parser.add_argument(
        "--only",
        nargs="+",
        default=(),
        choices=[*data.GROUPS, *data.WITH_TRUTH, *LEAD_ON_PAPERS_BMMB],
        help="kinds of answer, or sets",
    )
    parser.add_argument("--seeds", type=int, help="random draws a row; default: 3 to 30")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"unknown sections {sorted(unknown)}; choose from {', '.join(SECTIONS)}")

    run = Run(args.peers, tuple(args.only), args.seeds)
    print("Each cell: accuracy with ties split, or micro-F1 (log-loss, calibration error).")
    print_targets([target for name in args.sections or SECTIONS for target in SECTIONS[name](run)])


if __name__ == "__main__":
    main()
