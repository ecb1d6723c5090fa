"""Whether the promise of `to_review` and the intervals of `compare` hold on the real sets.

python -m benchmarks.review promise --draws 10
python -m benchmarks.review promise --draws 100 --only web
python -m benchmarks.review compare --draws 1
python -m benchmarks.review time

Only items with known truth take part, and the expert is simulated by that truth.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import crowdsets
from benchmarks import data
from benchmarks.scores import Target, print_table, print_targets
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

PROMISES = ((0.9, 100, 0.57), (0.95, 300, 0.52))  # accuracy, gold, and the target for the unchecked
MAX_ITEMS = 5_000  # of a larger set, a random part
MAX_CLASSES = 60
MIN_OTHERS = 200  # items beside the gold
MIN_ANSWERS = 50  # on the other items, for an annotator's own figure to count as known


class Crowd:
    """A set's items with truth."""

    def __init__(self, name: str) -> None:
        task = data.load(name)
        rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(task.known))[:MAX_ITEMS])
        self.name, self.answers, self.multilabel = name, task.answers[rows], task.truth.ndim == 2
        self.ids, classes = pd.Index(self.answers.item_ids), self.answers.classes
        self.truth = self.cells(task.truth[rows] if self.multilabel else classes[task.truth[rows]])

    def cells(self, labels: np.ndarray) -> np.ndarray:
        return labels == 1 if self.multilabel else labels[:, None] == self.answers.classes

    def filled(self, **choice: Any) -> pd.DataFrame:
        sheet = crowdsets.review_sheet(self.answers, **choice)
        rows = self.truth[self.ids.get_indexer(sheet["item"])]
        return sheet.assign(labels=[frozenset(self.answers.classes[row]) for row in rows])

    def fit(self, gold: pd.DataFrame, annotators: Any = None) -> tuple[Any, np.ndarray]:
        """The default model, and its labels."""
        answers = self.answers.select(annotators=annotators)
        model = (crowdsets.BMMB if self.multilabel else crowdsets.CandidateEM)().fit(answers, gold)
        return model, self.cells(model.labels_)

    def score(self, said: np.ndarray, rows: np.ndarray) -> float:
        hits, ticks = (said & self.truth[rows]).sum(axis=1), said.sum(axis=1)
        if self.multilabel:
            return 2 * hits.sum() / max(ticks.sum() + self.truth[rows].sum(), 1)
        return np.mean(hits / np.maximum(ticks, 1))


def crowds(least: int, only: list[str] | None) -> Iterator[Crowd]:
    for name in only or pd.read_csv(data.DATA / "index.csv")["name"]:
        n_items, n_classes = data.load_truth(name).shape
        if n_items >= least and n_classes <= MAX_CLASSES:
            yield Crowd(name)


def _promises(crowd: Crowd, draws: int) -> Iterator[dict[str, Any]]:
    for accuracy, size, _ in PROMISES:
        for seed in np.random.default_rng([size, draws, *crowd.name.encode()]).spawn(draws):
            gold = crowd.filled(n=size, random_state=seed)
            model, labels = crowd.fit(gold)
            doubtful = model.to_review(crowd.answers, gold, accuracy)
            right = (labels == crowd.truth).all(axis=1) | crowd.ids.isin(doubtful.index)
            row = {"set": crowd.name, "accuracy": accuracy, "missed": right.mean() < accuracy}
            row["spared"] = 1 - len(doubtful) / len(right)
            if seed.bit_generator.seed_seq.spawn_key == (0,):  # the first sheet comes back
                gold = pd.concat([gold, crowd.filled(items=doubtful)])
                model, labels = crowd.fit(gold)
                moved = ((labels == crowd.truth).all(axis=1) != right).sum()
                row["changed"] = moved + len(model.to_review(crowd.answers, gold, accuracy))
            yield row


def promise(args: argparse.Namespace) -> list[Target]:
    table = pd.DataFrame(row for c in crowds(900, args.only) for row in _promises(c, args.draws))
    misses = table.groupby("set")["missed"].agg(["sum", "size"]).query("sum > 0")
    print_table(
        f"Misses, on {table['set'].nunique()} sets", ["Set", "Missed", "Draws"], misses.itertuples()
    )
    targets = []
    for accuracy, size, least in PROMISES:
        own, name = table[table["accuracy"] == accuracy], f"{accuracy:.0%} from {size} gold items"
        targets.append(Target(f"{name}: draws missed", own["missed"].mean(), 0.05, at_most=True))
        targets.append(Target(f"{name}: items not returned", own["spared"].mean(), least))
    worst = table.groupby("set")["missed"].mean().max()
    return [
        *targets,
        Target("Draws missed on the worst set", worst, 0.12, at_most=True),
        Target("Items moved or returned after the review", table["changed"].sum(), 0, at_most=True),
    ]


def _comparisons(crowd: Crowd, size: int, seed: int) -> pd.DataFrame:
    """`compare`, with what each row reaches on the other items."""
    gold = crowd.filled(n=size, random_state=np.random.default_rng([seed, *crowd.name.encode()]))
    model, labels = crowd.fit(gold)
    table, other = model.compare(crowd.answers, gold).reset_index(), ~crowd.ids.isin(gold["item"])
    arrays, reached = crowd.answers._answers, []
    for row in table.itertuples():
        rows = np.flatnonzero(other)
        if row.kind == "annotator":
            own = (
                other[arrays.items()] & (crowd.answers.annotator_ids == row.name)[arrays.annotator]
            )
            rows, said = arrays.items()[own], arrays.tick_matrix()[own].toarray() > 0
        elif row.kind == "vote":
            vote = crowdsets.MajorityVoting if crowd.multilabel else crowdsets.ApprovalVoting
            said = crowd.cells(vote().fit_predict(crowd.answers))[rows]
        else:
            said = (crowd.fit(gold, row.annotators)[1] if row.kind == "best" else labels)[rows]
        score = crowd.score(said, rows) if len(rows) >= MIN_ANSWERS else np.nan
        reached.append((score, len(rows) and score - crowd.score(labels[rows], rows)))
    table[["reached", "gap"]] = reached
    return table.dropna(subset="reached").assign(size=size, panel=len(crowd.answers.annotator_ids))


def compare(args: argparse.Namespace) -> list[Target]:
    table = pd.concat(
        _comparisons(crowd, size, seed)
        for crowd in crowds(300, args.only)
        for size in args.gold
        for seed in range(args.draws)
        if len(crowd.ids) >= size + MIN_OTHERS
    )
    table["held"] = table.eval("low <= reached <= high")
    table["paired"] = table.eval("difference_low <= gap <= difference_high")
    cover = table.groupby(["size", "kind"])[["held", "paired"]].agg(
        {"held": ["size", "mean"], "paired": "mean"}
    )
    header = ["Gold, kind", "Rows", "Estimate covered", "Difference covered"]
    print_table("95% intervals", header, cover.itertuples())
    rivals = table.query("kind != 'model'")
    pooled = table.groupby("size")["held"].mean(), rivals.groupby("size")["paired"].mean()
    print_table("All kinds", ["Gold", *header[2:]], pd.concat(pooled, axis=1).itertuples())
    three = table.query("kind == 'best' and name == 3")
    bias = (three["estimate"] - three["reached"]).groupby(three["size"]).mean()
    behind = -three.query("size == 100 and panel >= 6")["gap"].mean()
    return [
        Target("Estimates covered", table["held"].mean(), 0.93),
        Target("Differences covered", rivals["paired"].mean(), 0.93),
        *(
            Target(f"Best three, {size} gold: estimate off ({off:+.3f})", abs(off), 0.015, True)
            for size, off in bias.items()
        ),
        *[Target("Best three, 100 gold: behind six or more", behind, 0.01, True)]
        * (100 in args.gold),
    ]


def timing(args: argparse.Namespace) -> list[Target]:
    targets = []
    for model, crowd in [
        (
            crowdsets.CandidateEM(),
            make_candidate_crowd(10_000, 30, single_label=True, random_state=0),
        ),
        (crowdsets.BMMB(), make_multilabel_crowd(10_000, 30, random_state=0)),
    ]:
        for size in (100, 1000):
            gold, seconds = dict(enumerate(crowd.truth[:size])), []
            for call in (model.fit, model.fit, model.compare):  # the first warms up
                start = time.process_time()
                call(crowd.answers, gold)
                seconds.append(time.process_time() - start)
            name = f"{type(model).__name__}, {size} gold: compare ({seconds[2]:.1f} s) in fits"
            targets.append(Target(name, seconds[2] / seconds[1], 20, at_most=True))
    return targets


def main() -> None:
    sections = {"promise": promise, "compare": compare, "time": timing}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("section", choices=sections)
    parser.add_argument("--draws", type=int, default=1)
    parser.add_argument("--gold", type=int, nargs="+", default=[20, 100, 1000], help="for compare")
    parser.add_argument("--only", nargs="+", metavar="SET")
    args = parser.parse_args()
    print_targets(sections[args.section](args))


if __name__ == "__main__":
    main()
