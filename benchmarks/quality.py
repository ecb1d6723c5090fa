"""The quality of the defaults beside voting and crowd-kit, on real and simulated crowds.

python -m benchmarks.quality                       # every section, without crowd-kit
python -m benchmarks.quality real --peers          # the headline table
python -m benchmarks.quality real thinned --only panels web
python -m benchmarks.quality hard jumps --only teams label_teams --missed
python -m benchmarks.quality real --predict my_module:my_function

`--only` takes families and sets; for simulations, kinds of answer and generators' names. The
function for `--predict` gets the `Annotations` and whether several labels can be true, and returns
items x classes probabilities.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name

import numpy as np

import crowdsets
from benchmarks import constants, data, simulations
from benchmarks.comparison import Comparison, Method, average, defaults, fit_proba
from benchmarks.scores import Scores, Target, print_table, print_targets
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

Result = dict[str, Scores]

LEAST_QUALITY = {
    "mean of panels": 0.605,
    "mean of options": 0.625,
    "mean of others": 0.70,
    "mean of candidate": 0.874,
    "mean of multilabel": 0.728,
    "mean of single": 0.858,
    "crowdtruth_storylines": 0.47,
    "imagenet_real": 0.82,
    "credal_dog7": 0.63,
    "rafdb_apis": 0.765,
    "cifar10s_possible": 0.89,
    "cifar10s_top2": 0.925,
    "sonyc_coarse": 0.78,
    "sonyc_fine": 0.62,
}
MOST_LOG_LOSS = {
    "mean of panels": 1.10,
    "mean of options": 0.62,
    "mean of others": 0.55,
    "mean of candidate": 0.40,
    "mean of multilabel": 0.38,
    "mean of single": 0.43,
}
MOST_OVERCONFIDENCE = 0.05
MOST_CHANGED = 0.01  # of the other labels, by one more item or tick
LOG_LOSS_PRICE = 0.1  # in quality, when constants are chosen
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
        sets = ((family, name) for family, names in data.GROUPS.items() for name in names)
        return [data.load(name) for family, name in sets if self.wants(family, name)]


def lead(result: Result, other: str) -> float:
    return result["ours"].quality - result[other].quality


def beside_the_vote(name: str, result: Result, n_items: int) -> Target:
    """At most one point, or one item, below the vote."""
    return Target(f"{name}: lead on voting", lead(result, "voting"), -max(0.01, 1 / n_items))


def with_means(
    tasks: list[data.Task], evaluate: Callable[[data.Task], Result]
) -> Iterator[tuple[str, Result]]:
    """Each set's result, then the mean of each family that is complete."""
    results = {}
    for task in tasks:
        results[task.name] = evaluate(task)
        yield task.name, results[task.name]
    for family, names in data.GROUPS.items():
        if len(names) > 1 and results.keys() >= set(names):
            yield f"mean of {family}", average(results[name] for name in names)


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
    return targets + [beside_the_vote(t.name, results[t.name], t.known.sum()) for t in tasks]


def left_out(run: Run) -> list[Target]:
    """Each family under the constants that do best on all other sets, among points of a grid."""

    def evaluate() -> dict[str, Result]:
        return {task.name: run.run(task) for task in tasks}

    def mean(results: dict[str, Result], names: Iterable[str]) -> Scores:
        return average(results[name] for name in names)["ours"]

    def row(family: str, names: tuple[str, ...]) -> list[str]:
        others = [mean(point, shipped.keys() - set(names)) for point in points]
        best = np.argmax([s.quality - LOG_LOSS_PRICE * s.log_loss for s in others])
        own = [mean(point, names) for point in points]
        cells = (f"{s.quality:.3f} ({s.log_loss:.2f})" for s in (own[best], mean(shipped, names)))
        return [family, *cells, f"{min(own).quality:.3f} to {max(own).quality:.3f}"]

    tasks, points = run.real_tasks(), []
    shipped = evaluate()  # which also imports every module that holds a constant
    for seed in run.seeds(20):
        with constants.using(constants.draw(seed)):
            points.append(evaluate())
    rows = (row(*group) for group in data.GROUPS.items() if set(group[1]) < shipped.keys())
    header = ["Family", "Left out", "As shipped", "Range over the grid"]
    print_table(f"Constants chosen without the family, from {len(points)} points", header, rows)
    return []


def extras(run: Run) -> list[Target]:
    """What offers and confidences are worth, and that a meaningless confidence does no harm."""

    def evaluate(task: data.Task) -> Result:
        def ours_on(answers: crowdsets.Annotations) -> Method:
            return lambda _: run.predict(answers, task.kind == "multilabel")

        plain = task.answers.drop_offers().drop_confidence()
        shuffled = data.shuffle_confidence(task.answers, seed=0)
        return run.run(task, without=ours_on(plain), shuffled=ours_on(shuffled))

    tasks = [t for t in run.real_tasks() if t.answers.has_offers or t.answers.has_confidence]
    title = "Without offers and confidences, and with the confidences shuffled"
    found = run.table(title, ((t.name, evaluate(t)) for t in tasks), "without", "shuffled")
    costs = {
        t.name: found[t.name]["without"].quality - found[t.name]["shuffled"].quality
        for t in tasks
        if t.answers.has_confidence
    }
    return [Target(f"{name}: cost of shuffling", cost, 0.005, True) for name, cost in costs.items()]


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


def hard(run: Run) -> list[Target]:
    targets = []
    for kind, makers in simulations.HARD.items():
        wanted = {n: make for n, make in makers.items() if run.wants(kind, n.partition("(")[0])}
        if not wanted:
            continue
        tasks = {name: [make(seed=seed) for seed in run.seeds(5)] for name, make in wanted.items()}
        title = f"Hard crowds: {kind}. The vote counts copies once"
        for name, result in run.table(title, ((n, run.mean(tasks[n])) for n in tasks)).items():
            gap = abs(result["ours"].overconfidence)
            targets += [
                beside_the_vote(name, result, len(tasks[name][0].truth)),
                Target(f"{name}: confidence against accuracy", gap, MOST_OVERCONFIDENCE, True),
            ]
    return targets


def jumps(run: Run) -> list[Target]:
    def change(before: data.Task, after: data.Task) -> tuple[float, float]:
        multilabel = before.kind == "multilabel"
        both = [run.predict(t.answers, multilabel)[: len(before.truth)] for t in (before, after)]
        old, new = (proba > 0.5 if multilabel else proba.argmax(axis=1) for proba in both)
        return (old != new).mean(), np.abs(both[0] - both[1]).mean()

    rows = []
    for name, (make, what, sizes) in simulations.GROWING.items():
        for size in sizes:
            pairs = ([make(**{what: size + k}, seed=s) for k in (0, 1)] for s in run.seeds(5))
            rows.append([f"{name}, from {size}", *np.max([change(*p) for p in pairs], axis=0)])
    header = ["Crowd", "Share of labels changed", "Mean change of a probability"]
    print_table("Jumps: the worst of the seeds", header, rows)
    return [Target(f"{name}: labels changed", share, MOST_CHANGED, True) for name, share, _ in rows]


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
    "left-out": left_out,
    "extras": extras,
    "thinned": thinned,
    "subsets": subsets,
    "hard": hard,
    "jumps": jumps,
    "stress": stress,
    "candidate-paper": candidate_paper,
    "multilabel-paper": multilabel_paper,
}
NAMES = [
    *data.GROUPS,
    *(name for names in data.GROUPS.values() for name in names),
    *LEAD_ON_PAPERS_BMMB,
    *sorted({name.partition("(")[0] for makers in simulations.HARD.values() for name in makers}),
]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--peers", action="store_true", help="also run crowd-kit, which is slow")
    parser.add_argument("--only", nargs="+", default=(), choices=NAMES, metavar="NAME")
    parser.add_argument("--predict", type=resolve_name, default=defaults, metavar="MODULE:FUNCTION")
    parser.add_argument("--missed", action="store_true", help="list only the missed targets")
    parser.add_argument("--seeds", type=int, help="random draws a row; default: 3 to 30")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"unknown sections {sorted(unknown)}; choose from {', '.join(SECTIONS)}")

    run = Run(args.peers, args.predict, tuple(args.only), args.seeds)
    print("Each cell: accuracy with ties split, or micro-F1 (log-loss, calibration error).")
    targets = [target for name in args.sections or SECTIONS for target in SECTIONS[name](run)]
    print_targets(targets, args.missed)


if __name__ == "__main__":
    main()
