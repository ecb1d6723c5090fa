"""Random simulated crowds: the default beside the vote, the reference and the true rates.

python -m benchmarks.sweep                 # a thousand crowds
python -m benchmarks.sweep --crowds 100 --worst 20
"""

from __future__ import annotations

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

from benchmarks import reference
from benchmarks.comparison import defaults, vote
from benchmarks.scores import print_table, score
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

KINDS = "single", "candidate", "multilabel"
SPAMMERS = "random", "adversarial", "tick_everything", "tick_nothing"
LARGE = 0.05  # a loss that is looked into


def draw(seed: int) -> tuple[str, dict]:
    """A kind of answer, and the settings of its generator."""
    rng = np.random.default_rng(seed)
    kind, n_classes = KINDS[seed % 3], int(rng.choice([2, 3, 4, 6, 10, 20]))
    per_item = int(rng.choice([2, 3, 3, 4, 5, 7, 10]))
    weights = rng.choice([1, 0.8, 0.5, 0.25]) ** np.arange(n_classes)
    settings = {
        "n_items": int(10 ** rng.uniform(1.7, 3.6)),
        "n_annotators": int(per_item * rng.choice([1, 2, 5, 20])),
        "n_classes": n_classes,
        "answers_per_item": per_item,
        "workload_skew": float(rng.choice([0, 0, 1])),
        "class_weights": np.maximum(weights, 1e-3).round(4).tolist(),
        "random_state": seed,
    }
    if kind == "multilabel":
        settings["ratio"] = [(1, 1, 0), (1, 1, 1), (0, 1, 0)][rng.integers(3)]
        settings["hit_scale"] = float(rng.choice([1, 1, 0.7]))
        settings["false_tick_scale"] = float(rng.choice([1, 0.3, 0.1]))
    else:
        hits = [(0.5, 1), (0.7, 0.95), (0.5, 0.75)][rng.integers(3)]
        settings["skill"] = hits, [(0, 0.1), (0, 0.3)][rng.integers(2)]
        settings |= {"single_label": kind == "single", "per_class": bool(rng.integers(2))}
    if rng.random() < 0.3:
        sort = SPAMMERS[rng.integers(2 if kind == "single" else 4)]
        settings["spammers"] = {sort: float(rng.choice([0.1, 0.2, 0.3]))}
    if rng.random() < 0.15 and n_classes > 3:
        settings["options_per_item"] = 3
    if rng.random() < 0.15:
        settings["confidence"] = float(rng.choice([0, 0.5, 0.9]))
    return kind, settings


def with_true_rates(crowd: object, kind: str) -> np.ndarray:
    """The posterior under the rates that drew the answers, for labels one by one."""
    arrays = crowd.answers._answers
    hit, false = (
        np.clip(x, 1e-6, 1 - 1e-6)[arrays.annotator]
        for x in (crowd.hit_rate, crowd.false_tick_rate)
    )
    ticks, shown = arrays.tick_matrix().toarray(), arrays.offer_matrix().toarray()
    if kind == "single":
        false = (1 - hit) / np.maximum(shown.sum(axis=1, keepdims=True) - 1, 1)
        evidence = np.log(np.where(ticks, hit, false))
    else:
        evidence = ticks * np.log(hit / false) + (shown - ticks) * np.log((1 - hit) / (1 - false))
    if kind == "candidate":  # the false-tick rate goes by the true class
        size, n = (x.sum(axis=1, keepdims=True) for x in (ticks, shown))
        evidence += size * np.log(false) + (n - size) * np.log1p(-false)
    evidence, possible = (np.add.reduceat(x, arrays.item_ptr[:-1]) for x in (evidence, shown))
    if kind == "multilabel":
        prior = (crowd.truth.sum(axis=0) + 0.5) / ((possible > 0).sum(axis=0) + 1)
        return expit(evidence + logit(prior)) * (possible > 0)
    prior = (np.bincount(crowd.truth, minlength=arrays.n_classes) + 0.5) / (
        (possible > 0).sum(axis=0) + 1
    )
    return softmax(np.where(possible > 0, evidence + np.log(prior), -np.inf), axis=1)


def run(seed: int, with_reference: bool) -> dict:
    """The quality of each method on one crowd, and how far the default is too sure."""
    kind, settings = draw(seed)
    multilabel = kind == "multilabel"
    crowd = (make_multilabel_crowd if multilabel else make_candidate_crowd)(**settings)
    unused = range(settings["n_classes"] + 5 * (seed % 7 == 0))
    ours = defaults(crowd.answers.with_classes(unused), multilabel)[:, : settings["n_classes"]]
    others = {"vote": vote(crowd.answers, multilabel), "true rates": with_true_rates(crowd, kind)}
    if with_reference:
        others["reference"] = reference.predict(crowd.answers, multilabel)
    row = {name: score(crowd.truth, p).quality for name, p in ({"ours": ours} | others).items()}
    return {"kind": kind, **row, "too sure": score(crowd.truth, ours).overconfidence}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crowds", type=int, default=1000)
    parser.add_argument("--worst", type=int, default=10, help="losses to list")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    table = pd.DataFrame([run(seed, reference.SOURCE.exists()) for seed in range(args.crowds)])
    rivals = [name for name in ("vote", "reference") if name in table]
    losses = table[rivals].sub(table["ours"], axis=0)
    large = (losses > LARGE).add_prefix("share far below ")
    means = table.join(large).groupby("kind").mean()
    print_table("Means", ["Kind", *means], means.reset_index().to_numpy().tolist())
    worst = losses.max(axis=1).nlargest(args.worst).index
    rows = ([*table.loc[seed], draw(seed)[1]] for seed in worst)
    print_table("The largest losses", [*table, "Settings"], rows)


if __name__ == "__main__":
    main()
