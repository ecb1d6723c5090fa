"""What gold is worth on the real sets, and whether the intervals that rest on it hold.

python -m benchmarks.gold                          # every section
python -m benchmarks.gold labels --draws 3 --only llmjudge web
python -m benchmarks.gold intervals refusals

Gold is drawn from the items whose truth is known, and labels are scored on the rest of those.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.random import Generator

import crowdsets
from benchmarks import data
from benchmarks.scores import Target, micro_f1, print_table, print_targets, score
from crowdsets._reports.intervals import wilson

SIZES = (5, 20, 100, 1000)
PICKS = ("random", "top of item_report", "one rare class")
MIN_TRUTH = 300  # items; a draw leaves at least 200 to score
RARE = 0.05
LEAST_QUALITY = {"panels": 0.745, "others": 0.818}


@dataclass(frozen=True)
class Trial:
    """A set, and the means to give it gold. Rows count among the items with truth."""

    task: data.Task

    @cached_property
    def answers(self) -> crowdsets.Annotations:
        return self.task.answers[self.task.known]

    @cached_property
    def truth(self) -> np.ndarray:
        return self.task.truth[self.task.known]

    @cached_property
    def cells(self) -> np.ndarray:
        return self.as_cells(self.truth)

    @cached_property
    def without_gold(self) -> crowdsets.BMMB | crowdsets.CandidateEM:
        return self.fit(np.arange(0))

    @property
    def family(self) -> str:
        answers = self.task.answers
        full = answers.n_answers > 0.7 * len(answers) * len(answers.annotator_ids)
        return "panels" if full else "others"

    def as_cells(self, labels: np.ndarray) -> np.ndarray:
        several = labels.ndim == 2
        return labels == 1 if several else labels[:, None] == np.arange(len(self.answers.classes))

    def gold(self, rows: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(self.cells[rows], self.answers.item_ids[rows], self.answers.classes)

    def fit(self, rows: np.ndarray) -> crowdsets.BMMB | crowdsets.CandidateEM:
        model = crowdsets.BMMB() if self.task.kind == "multilabel" else crowdsets.CandidateEM()
        return model.fit(self.task.answers, self.gold(rows))

    def draws(self, pick: str, size: int, count: int) -> Iterator[np.ndarray]:
        n_items = len(self.truth)
        if pick == "top of item_report":
            top = self.without_gold.item_report(self.answers).index[:size]
            yield pd.Index(self.answers.item_ids).get_indexer(top)
            return
        pool = np.arange(n_items)
        if pick == "one rare class":  # the rarest that has twice as many items, if any has
            counts = self.cells.sum(axis=0)
            rarest = np.where(counts >= min(2 * size, counts.max()), counts, n_items + 1).argmin()
            pool = np.flatnonzero(self.cells[:, rarest])
        for rng in map(np.random.default_rng, range(count)):
            yield _choice(rng, pool, min(size, len(pool) // (1 if pick == "random" else 2)))

    def quality(self, rows: np.ndarray) -> list[float]:
        """On the other items: quality without and with the gold, and then the two log-losses."""
        rest = np.setdiff1d(np.arange(len(self.truth)), rows)
        answers, truth, found = self.answers[rest], self.truth[rest], []
        for model in (self.without_gold, self.fit(rows)):
            scored = score(truth, model.predict_proba(answers))
            quality = (
                micro_f1(truth, model.predict(answers)) if model.multilabel else scored.quality
            )
            found.append((quality, scored.log_loss))
        return np.ravel(found, order="F").tolist()


def _choice(rng: Generator, pool: np.ndarray, size: int) -> np.ndarray:
    return np.sort(rng.choice(pool, size, replace=False))


def labels(trials: list[Trial], n_draws: int) -> list[Target]:
    """The other items' labels, by how much gold there is and how it was picked."""
    rows = [
        (trial.family, trial.task.name, pick, size, *trial.quality(draw))
        for trial in trials
        for pick in PICKS
        for size in SIZES
        if size <= len(trial.truth) - 200
        for draw in trial.draws(pick, size, n_draws)
    ]
    figures = ["before", "after", "log-loss before", "log-loss after"]
    table = pd.DataFrame(rows, columns=["family", "set", "pick", "size", *figures])
    table = table.groupby(["family", "set", "pick", "size"], sort=False).mean().reset_index()
    table["gain"] = table["after"] - table["before"]
    hundred = table[(table["pick"] == "random") & (table["size"] == 100)]
    means = hundred.groupby("family")[figures].mean()
    print_table("100 random gold items", ["Set", *figures], hundred[["set", *figures]].to_numpy())
    print_table("By family", ["Family", *figures], means.reset_index().to_numpy())
    by_draw = [
        (
            pick,
            size,
            len(part),
            part["gain"].mean(),
            *part.loc[part["gain"].idxmin(), ["gain", "set"]],
        )
        for (pick, size), part in table.groupby(["pick", "size"])
    ]
    header = ["Picked", "Gold items", "Sets", "Mean gain", "Least gain", "On"]
    print_table("The gain in accuracy or micro-F1", header, by_draw)
    least = table.loc[table["pick"] != "one rare class", "gain"].min()
    return [
        *(
            Target(k, means.loc[k, "after"], v)
            for k, v in LEAST_QUALITY.items()
            if k in means.index
        ),
        Target("least gain, random or from item_report", least, -0.01),
    ]


def _true_figures(trial: Trial, said: np.ndarray, true: np.ndarray) -> np.ndarray:
    """What the rows of `evaluate` estimate."""
    counts = np.array([said & true, said, true]).sum(axis=1)
    with np.errstate(invalid="ignore"):
        by_class, micro = (
            np.array([hits / n_said, hits / n_true, 2 * hits / (n_said + n_true)]).T
            for hits, n_said, n_true in (counts, counts.sum(axis=1))
        )
    overall = micro[[2, 0, 1]] if trial.task.kind == "multilabel" else []
    return np.concatenate([overall, [(said == true).all(axis=1).mean()], by_class.ravel()])


def _true_rates(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
    """(hit, false tick) x annotators, and which annotators have 20 answers or more."""
    arrays = trial.answers._answers
    ticked, shown = (matrix.toarray() for matrix in (arrays.tick_matrix(), arrays.offer_matrix()))
    true = trial.cells[arrays.items()]

    def total(boxes: np.ndarray) -> np.ndarray:
        return np.bincount(arrays.annotator, boxes.sum(axis=1), arrays.n_annotators)

    with np.errstate(invalid="ignore"):
        rates = [total(ticked * kind) / total(shown * kind) for kind in (true, ~true)]
    return np.array(rates), np.bincount(arrays.annotator, minlength=arrays.n_annotators) >= 20


def _interval_rows(trial: Trial, rows: np.ndarray) -> Iterator[tuple[str, pd.DataFrame]]:
    """For one draw: each kind of interval, with the true values and the width from gold alone."""
    model, gold = trial.fit(rows), trial.gold(rows)
    shares, n_true = trial.cells.mean(axis=0), trial.cells[rows].sum(axis=0)
    low, high = wilson(n_true, len(rows) - n_true, 0.95)
    table = model.prevalence(trial.answers, gold).assign(true=shares, alone=high - low)
    yield "prevalence", table
    yield "prevalence, classes under 5%", table[(shares > 0) & (shares < RARE)]

    rest = np.setdiff1d(np.arange(len(trial.truth)), rows)
    proba = model.predict_proba(trial.answers[rest])
    said = trial.as_cells(proba > model.threshold_ if model.multilabel else proba.argmax(axis=1))
    table = model.evaluate(trial.answers, gold)
    table["true"] = _true_figures(trial, said, trial.cells[rest])
    yield "evaluate, overall", table.iloc[: -3 * len(shares)]
    yield "evaluate, by class", (table := table.iloc[-3 * len(shares) :])
    yield "evaluate, classes under 5%", table[np.repeat(shares < RARE, 3)]

    if trial.task.known.all():
        report = model.annotator_report().loc[trial.answers.annotator_ids]
        rates, busy = _true_rates(trial)
        for name, true in zip(("hit_rate", "false_tick_rate"), rates, strict=True):
            table = pd.DataFrame({end: report[f"{name}_{end}"] for end in ("low", "high")})
            yield "annotator_report", table.assign(true=true)[busy]


def intervals(trials: list[Trial], n_draws: int) -> list[Target]:
    """How often the 95% intervals hold the truth, when the fit had the same 100 gold items."""
    parts = [
        table.reset_index(drop=True).assign(kind=kind, set=trial.task.name)
        for trial in trials
        for rows in trial.draws("random", 100, n_draws)
        for kind, table in _interval_rows(trial, rows)
    ]
    table = pd.concat(parts).dropna(subset="true")
    table["covered"] = table["true"].between(table["low"] - 1e-9, table["high"] + 1e-9)
    table["width"] = table["high"] - table["low"]
    by_set = table.groupby(["kind", "set"], sort=False)[["covered", "width", "alone"]].mean()
    by_set["alone"] = by_set["width"] / by_set["alone"]
    means = by_set.groupby("kind", sort=False).mean()
    header = ["Intervals", "Covered", "Width", "Width, as a share of that from gold alone"]
    shown = means.astype(object).where(means.notna(), "").reset_index().to_numpy()
    print_table("95% intervals, as means over the sets", header, shown)
    return [
        *(Target(k, v, 0.9 if "5%" in k else 0.93) for k, v in means["covered"].items()),
        Target("width of prevalence", means.loc["prevalence", "alone"], 0.7, at_most=True),
    ]


def _kappa(trial: Trial) -> np.ndarray:
    """Each annotator's agreement with the truth beyond chance, box by box."""
    arrays = trial.answers._answers
    shown, ticks = arrays.offer_matrix().toarray(), arrays.tick_matrix().toarray()
    if trial.task.kind != "multilabel":
        ticks /= np.maximum(ticks.sum(axis=1, keepdims=True), 1)
    true, sums = (
        trial.cells[arrays.items()] * shown,
        np.zeros((4, arrays.n_annotators, arrays.n_classes)),
    )
    for total, boxes in zip(sums, (shown, ticks, true, ticks * true), strict=True):
        np.add.at(total, arrays.annotator, boxes)
    chance = sums[1] * sums[2] / np.maximum(sums[0], 1)
    return 2 * (sums[3] - chance).sum(1) / np.maximum((sums[1] + sums[2] - 2 * chance).sum(1), 1e-9)


def flags(trials: list[Trial], n_draws: int) -> list[Target]:
    """How often useful and useless annotators are flagged "random" or "adversarial"."""
    rows = []
    for size in SIZES[1:]:
        pairs = [
            (
                _kappa(trial),
                trial.fit(draw).annotator_report()["flag"].isin(["random", "adversarial"]),
            )
            for trial in trials
            if size <= len(trial.truth) - 200
            for draw in trial.draws("random", size, n_draws)
        ]
        kappa, flagged = map(np.concatenate, zip(*pairs, strict=True))
        rows.append(
            [size, flagged[kappa > 0.15].mean(), flagged[(kappa != 0) & (kappa < 0.05)].mean()]
        )
    header = ["Gold items", "Kappa above 0.15", "Kappa below 0.05"]
    print_table("Flagged", header, ([size, f"{a:.2%}", f"{b:.0%}"] for size, a, b in rows))
    return [
        Target(f"useful ones flagged, {size} gold", share, 0.005, True) for size, share, _ in rows
    ]


def _refused(trial: Trial, rows: np.ndarray) -> bool:
    try:
        trial.without_gold.evaluate(trial.answers, trial.gold(rows))
    except crowdsets.GoldNotRandomError:
        return True
    return False


def refusals(trials: list[Trial], n_draws: int) -> list[Target]:
    """How often `evaluate` and `prevalence` refuse gold."""
    rows = []
    for pick in PICKS:
        for size in SIZES[:-1]:
            count = n_draws * (20 if pick == "random" else 1)
            refused = [_refused(t, rows) for t in trials for rows in t.draws(pick, size, count)]
            rows.append((pick, size, len(refused), sum(refused)))
    print_table("Refusals", ["Picked", "Gold items", "Draws", "Refused"], rows)
    n, refused = np.sum([row[2:] for row in rows if row[0] == "random"], axis=0)
    return [Target("share of random draws that are refused", refused / n, 1e-4, at_most=True)]


SECTIONS: dict[str, Callable[[list[Trial], int], list[Target]]] = {
    section.__name__: section for section in (labels, intervals, flags, refusals)
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--only", nargs="+", default=(), help="sets")
    parser.add_argument("--draws", type=int, default=10)
    options = parser.parse_args()
    trials = list(map(Trial, data.with_truth(MIN_TRUTH, options.only)))
    chosen = options.sections or SECTIONS
    print_targets([target for name in chosen for target in SECTIONS[name](trials, options.draws)])


if __name__ == "__main__":
    main()
