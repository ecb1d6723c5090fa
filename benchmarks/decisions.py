"""How well the reports guide decisions: whom to drop, what to check, what to ask, and their time.

python -m benchmarks.decisions [flags] [intervals] [review] [replay] [time] [--seeds 5]
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import data
from benchmarks.scores import Target, accuracy, print_table, print_targets
from benchmarks.timing import best_time
from crowdsets import BMMB, Annotations, ApprovalVoting, CandidateEM, MajorityVoting
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

SORTS = ("random", "adversarial", "tick_everything", "tick_nothing")
SKEWED = 0.55 ** np.arange(10)
RARE = {"n_classes": 20, "class_weights": 0.85 ** np.arange(20), "false_tick_scale": 0.1}
one_class = partial(make_candidate_crowd, n_classes=10)
labels = partial(make_multilabel_crowd, ratio=(1, 1, 0))
single = partial(one_class, single_label=True)
CROWDS = {
    "candidate sets, 10 classes": one_class,
    "candidate sets, 5 classes": partial(one_class, n_classes=5),
    "candidate sets, skewed classes": partial(one_class, class_weights=SKEWED),
    "single labels, 10 classes": single,
    "single labels, 4 classes": partial(single, n_classes=4),
    "single labels, 2 classes": partial(single, n_classes=2, skill=((0.75, 0.95), (0, 0))),
    "multi-label, 6 labels": labels,
    "multi-label, 20 rare labels": partial(labels, hit_scale=0.7, **RARE),
}
# Its worst honest annotators are at chance themselves, so no rule can meet the targets on it.
OVERLAPPING = {
    "candidate sets, some honest at chance": partial(one_class, n_classes=5, per_class=False)
}
REPLAYED = ("cifar10s_possible", "cifar10s_top2", "dog", "web")
NEAR = 0.005  # of accuracy
BATCH = 0.1  # of the items get an answer between two fits


def _model(multilabel: bool, vote: bool = False):
    return ((CandidateEM, ApprovalVoting), (BMMB, MajorityVoting))[multilabel][vote]()


def _planted(make: Callable, spammers: dict, seed: int, vote: bool = False):
    """200 annotators with 30 answers each, five an item on average, and their report."""
    crowd = make(1200, 200, answers_per_annotator=30, spammers=spammers, random_state=seed)
    return crowd, _model(crowd.truth.ndim == 2, vote).fit(crowd.answers).annotator_report()


def _skill_by_truth(crowd) -> np.ndarray:
    """Each annotator's log odds ratio of ticking a true box against a false one."""
    answers, truth = crowd.answers._answers, crowd.truth
    ticked = answers.tick_matrix().toarray() > 0
    true = (truth if truth.ndim == 2 else np.eye(answers.n_classes)[truth])[answers.items()] > 0
    hits, misses, slips, blanks = (
        np.bincount(answers.annotator, (box & tick).sum(axis=1)) + 0.5
        for box in (true, ~true)
        for tick in (ticked, ~ticked)
    )
    return np.log(hits / misses * blanks / slips)


def flags(seeds: int, vote: bool = False) -> list[Target]:
    """Each sort of spammer in turn makes up 20% of a crowd.

    The oracle knows every item's truth, and the cut that flags just 2% of the honest.
    """
    rows, targets = [], []
    for name, make in (CROWDS | OVERLAPPING).items():
        caught, named, accused = {}, [], []
        for sort in SORTS[:2] if name.startswith("single") else SORTS:
            runs = [_planted(make, {sort: 0.2}, seed, vote) for seed in range(seeds)]
            planted = np.concatenate([crowd.annotator_types == sort for crowd, _ in runs])
            flagged = np.concatenate([report["flagged"] for _, report in runs])
            flag = np.concatenate([report["flag"] for _, report in runs])
            caught[sort] = flagged[planted].mean()
            named.append((flag[planted & flagged] == sort).mean())
            accused.append(flagged[~planted].mean())
            if sort == "random":
                skill = np.concatenate([_skill_by_truth(crowd) for crowd, _ in runs])
                oracle = (skill[planted] < np.quantile(skill[~planted], 0.02)).mean()
        clean = np.mean([_planted(make, {}, seed, vote)[1]["flagged"] for seed in range(seeds)])
        shares = (caught.get(sort, "") for sort in SORTS)
        rows.append([name, *shares, np.mean(named), max(accused), clean, oracle])
        if name in OVERLAPPING:
            continue
        targets += [
            Target(f"Spammers flagged, worst sort: {name}", min(caught.values()), 0.9),
            Target(f"Honest flagged, worst sort: {name}", max(accused), 0.02, at_most=True),
        ]
    header = ["Crowd", *SORTS, "Sort named right", "Honest flagged", "Without spammers"]
    header.append("Random, by an oracle")
    print_table(f"Share flagged by the {'vote' if vote else 'model'}", header, rows)
    return [] if vote else targets


def intervals(seeds: int) -> list[Target]:
    """How often the 95% intervals hold the rates that made the answers."""

    def covered(make: Callable, seed: int) -> list[float]:
        crowd, report = _planted(partial(make, per_class=False), {}, seed)
        return [
            report[f"{rate}_low"].le(true := getattr(crowd, rate)[:, 0]).to_numpy()
            @ report[f"{rate}_high"].ge(true).to_numpy(float)
            / len(report)
            for rate in ("hit_rate", "false_tick_rate")
        ]

    rows = (
        [name, *np.mean([covered(make, seed) for seed in range(seeds)], axis=0)]
        for name, make in CROWDS.items()
    )
    print_table("Coverage of the 95% intervals", ["Crowd", "Hit rate", "False-tick rate"], rows)
    return []


def _share_found(rank: np.ndarray, wrong: np.ndarray) -> float:
    """The share of the mistakes in the tenth of lowest rank, with ties at the cut split evenly."""
    size = len(rank) / 10
    cut = np.sort(rank)[int(np.ceil(size)) - 1]
    inside, edge = rank < cut, rank == cut
    return (wrong[inside].sum() + wrong[edge].mean() * (size - inside.sum())) / wrong.sum()


def review(seeds: int) -> list[Target]:
    """The model's mistakes among the first tenth of its report, and among the closest votes."""
    rows = []
    for name in data.index().index:
        task = data.load(name)
        answers, multilabel = task.answers, task.kind == "multilabel"
        model = _model(multilabel).fit(answers)
        truth = task.truth if multilabel else answers.classes[task.truth]
        wrong = (model.predict(answers) != truth).reshape(len(truth), -1).any(axis=1)[task.known]
        if task.known.sum() < 100:  # a tenth would be a handful of items
            continue
        shares = _model(multilabel, vote=True).fit_transform(answers)
        if multilabel:
            margin = np.abs(shares - 0.5).min(axis=1)
        else:
            margin = np.diff(np.sort(shares)[:, -2:]).ravel()
        place = model.item_report(answers).index.get_indexer(answers.item_ids)
        found = [_share_found(rank[task.known].round(9), wrong) for rank in (place, margin)]
        rows.append([name, int(wrong.sum()), *found])
    ours, votes = np.mean([row[2:] for row in rows], axis=0)
    header = ["Set", "Mistakes", "item_report", "Closest votes"]
    print_table(
        "Share of the mistakes in the first tenth", header, [*rows, ["mean", "", ours, votes]]
    )
    return [Target("Mistakes in the first tenth, against the closest votes", ours, votes)]


class Replay:
    """A real set whose answers are revealed in a random order, item by item."""

    def __init__(self, task: data.Task, seed: int) -> None:
        self.task, self.rng = task, np.random.default_rng(seed)
        arrays = task.answers._answers
        self.item, self.stock = arrays.items(), np.diff(arrays.item_ptr)
        shuffled = np.lexsort((self.rng.random(len(self.item)), self.item))
        self.turn = shuffled - arrays.item_ptr[self.item]

    def fit(self, asked: np.ndarray) -> tuple[CandidateEM, Annotations, float]:
        whole, known = self.task.answers, self.task.known
        kept = whole._answers.keep(self.turn < asked[self.item])
        answers = Annotations(kept, whole.item_ids, whole.annotator_ids, whole.classes)
        model = CandidateEM().fit(answers)
        return model, answers, accuracy(self.task.truth[known], model.predict_proba(answers)[known])

    def even(self, per_item: int) -> tuple[int, float]:
        asked = np.minimum(self.stock, per_item)
        return asked.sum(), self.fit(asked)[2]

    def guided(self) -> Iterator[tuple[int, float]]:
        """One answer an item, then rounds of `next_items` until no answer is left."""
        asked = np.minimum(self.stock, 1)
        while True:
            model, answers, score = self.fit(asked)
            yield asked.sum(), score
            ranking = model.next_items(answers).index.get_indexer(answers.item_ids).argsort()
            wanted = ranking[(asked < self.stock)[ranking]][: int(BATCH * len(asked))]
            if not len(wanted):
                return
            asked[wanted] += 1


def replay(seeds: int) -> list[Target]:
    """The saving at equal accuracy. Curves are averaged over seeds before they are compared."""
    budgets, rows = (3, 4, 5, 10**6), []
    for name in REPLAYED:
        runs = [Replay(data.load(name), seed) for seed in range(seeds)]
        grid = np.linspace(len(runs[0].stock), runs[0].stock.sum(), 500)
        curve = np.mean([np.interp(grid, *np.transpose(list(r.guided()))) for r in runs], axis=0)
        savings = []
        for per_item in budgets:
            spent, score = np.mean([run.even(per_item) for run in runs], axis=0)
            savings.append(1 - grid[np.argmax(curve >= min(score, curve.max()) - 1e-9)] / spent)
        near = 1 - grid[np.argmax(curve >= score - NEAR)] / spent
        rows.append([name, *savings, np.mean(savings), near])
    means = np.mean([row[1:] for row in rows], axis=0)
    header = ["Set", *(f"{n} an item" for n in budgets[:-1]), "All answers", "Mean"]
    header.append(f"Within {NEAR} of all answers")
    print_table("Answers saved against even allocation", header, [*rows, ["mean", *means]])
    return [Target("Answers saved by next_items", means[-2], 0.3)]


def time(seeds: int) -> list[Target]:
    """Seconds at a million answers from 5,000 annotators, with ten classes."""
    rows, targets = [], []
    for name, make in {"single": single, "candidate": one_class, "multi-label": labels}.items():
        crowd = make(200_000, 5000, n_classes=10, answers_per_item=5, random_state=0)
        X, model = crowd.answers, _model(crowd.truth.ndim == 2)
        calls = [
            partial(model.fit, X),
            model.annotator_report,
            partial(model.annotator_report, per_class=True),
            *(partial(f, X) for f in (model.item_report, model.predict_sets, model.next_items)),
        ]
        fit, *reports = (best_time(call, repeats=3) for call in calls)
        rows.append([name, fit, *reports])
        targets.append(Target(f"Slowest report / fit: {name}", max(reports) / fit, 1, at_most=True))
    header = ["Answers", "fit", "annotator_report", "per class", "item_report", "predict_sets"]
    print_table("Seconds for 1,000,000 answers", [*header, "next_items"], rows)
    return targets


PARTS = {part.__name__: part for part in (flags, intervals, review, replay, time)}
PARTS["vote-flags"] = partial(flags, vote=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; all by default")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"{', '.join(unknown)}: choose from {', '.join(PARTS)}")
    with threadpool_limits(1):
        found = [PARTS[part](options.seeds) for part in options.parts or PARTS]
    print_targets([target for targets in found for target in targets])


if __name__ == "__main__":
    main()
