"""Fit plus predict_proba beside crowd-kit, in one run, with BLAS held to one thread.

    python -m benchmarks.speed                          # 10^3 to 10^6 answers
    python -m benchmarks.speed --sizes 250000 --kinds single
    python -m benchmarks.speed --no-peers

Except for the panel, the crowds have 10 classes, 5 answers an item and 200 answers an
annotator. Each library gets its own input ready-made; crowd-kit's is a table of integer codes.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import crowdsets
from benchmarks.comparison import fit_proba
from benchmarks.scores import Target, print_table, print_targets
from benchmarks.timing import best_time, peak_megabytes
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

N_ITER = 20
PAPER, THREADS, DEFAULT = "from_paper", "from_paper, n_jobs=2", "default"
TITLES = {
    "single": "Single labels: CandidateEM beside DawidSkene",
    "multilabel": "Multi-label: BNC.from_paper and BMMB() beside BinaryRelevance(DawidSkene)",
    "few-ticks": "Multi-label with a third of the false ticks",
    "skills": "Single labels, right at a skill from 0.4 to 0.95 and otherwise random",
    "exclusive": "Ten labels that exclude each other, with the same skills and false ticks at 0.1",
    "panel": "Five annotators of those skills answer every item, on four classes",
}
ONE_CLASS = "single", "skills", "panel"
# Speed-ups on crowd-kit's 20 iterations at a million answers, for one class and for several labels.
LEAST_SPEED_UP = {True: {PAPER: 15, THREADS: 25}, False: {PAPER: 60, THREADS: 100}}
LEAST_DEFAULT = dict(zip(TITLES, (20, 35, 35, 20, 25, 60), strict=True))


def skilled_answers(kind: str, n_answers: int) -> crowdsets.Annotations:
    rng, n_items = np.random.default_rng(0), n_answers // 5
    n_annotators, n_classes = (5, 4) if kind == "panel" else (max(5, n_answers // 200), 10)
    seats = rng.integers(n_annotators // 5, size=(n_items, 5)) * 5 + np.arange(5)
    annotator, item = seats.ravel(), np.repeat(np.arange(n_items), 5)
    truth = rng.integers(n_classes, size=n_items)[item]
    right = rng.random(len(item)) < rng.uniform(0.4, 0.95, n_annotators)[annotator]
    if kind == "exclusive":
        ticks = rng.random((len(item), n_classes)) < 0.1
        ticks[np.arange(len(item)), truth] = right
    else:
        said = np.where(right, truth, rng.integers(n_classes, size=len(item)))
        ticks = said[:, None] == np.arange(n_classes)
    table = pd.DataFrame(ticks.astype(np.int8), columns=[f"c{c}" for c in range(n_classes)])
    return crowdsets.Annotations.from_indicators(table.assign(item=item, annotator=annotator))


def make_answers(kind: str, n_answers: int) -> crowdsets.Annotations:
    if kind in ("skills", "exclusive", "panel"):
        return skilled_answers(kind, n_answers)
    make = partial(make_multilabel_crowd, false_tick_scale=1 / 3 if kind == "few-ticks" else 1)
    if kind == "single":
        make = partial(make_candidate_crowd, single_label=True)
    shape = (n_answers // 5, max(5, n_answers // 200), 10)
    return make(*shape, answers_per_item=5, random_state=0).answers


def our_models(kind: str) -> dict[str, object]:
    single = kind in ONE_CLASS
    paper = (crowdsets.CandidateEM if single else crowdsets.BNC).from_paper
    fixed = partial(paper, max_iter=N_ITER, tol=0, n_init=1, random_state=0)
    default = (crowdsets.CandidateEM if single else crowdsets.BMMB)(random_state=0)
    return {PAPER: fixed(n_jobs=1), THREADS: fixed(n_jobs=2), DEFAULT: default}


def peer_fit(kind: str, answers: crowdsets.Annotations) -> Callable[..., list]:
    """A function of DawidSkene's parameters that fits crowd-kit and lists the fitted models."""
    from benchmarks import peers  # crowd-kit is optional

    if kind in ONE_CLASS:
        table = peers.row_per_tick(answers)
        return lambda **params: [peers.DawidSkene(**params).fit(table)]
    table = peers.row_per_answer(answers)
    return lambda **params: list(peers.fit_per_label(table, **params).values())


def check_iterations(name: str, n_iter: int) -> None:
    if n_iter != N_ITER:
        raise RuntimeError(f"{name} ran {n_iter} iterations, not {N_ITER}: the times are unequal.")


def run_fixed_iterations(fit: Callable[..., list]) -> None:
    # Its objective can fall, which stops it even at tol=0.
    for model in fit(n_iter=N_ITER, tol=-np.inf):
        check_iterations("crowd-kit", len(model.loss_history_))


def measure(kind: str, sizes: list[int], with_peers: bool, targets: list[Target]) -> Iterator[list]:
    """The table's rows; the targets that they bear on are added to `targets`."""
    seconds = {}
    for size in sizes:
        answers = make_answers(kind, size)
        if with_peers:
            fit = peer_fit(kind, answers)
            peer = best_time(partial(run_fixed_iterations, fit))
            yield [f"{size:,}", "crowd-kit", N_ITER, peer, "1", ""]
        for name, model in our_models(kind).items():
            call, label = partial(fit_proba, model, answers), f"{kind}, {size:,}, {name}"
            seconds[name, size] = taken = best_time(call)
            if name != DEFAULT:
                check_iterations(name, model.n_iter_)
            peak = peak_megabytes(call)
            speed_up = f"{peer / taken:.1f}" if with_peers else ""
            yield [f"{size:,}", name, model.n_iter_, taken, speed_up, f"{peak:.0f}"]

            if with_peers and size >= 10**6:
                least = (LEAST_SPEED_UP[kind in ONE_CLASS] | {DEFAULT: LEAST_DEFAULT[kind]})[name]
                targets.append(Target(f"{label}: speed-up", peer / taken, least))
            if with_peers and size == 1000 and name == DEFAULT:
                lead = best_time(fit) / taken
                targets.append(Target(f"{label}: speed-up on crowd-kit's default fit", lead, 1))
            if size == 10**6:
                targets.append(Target(f"{label}: MB", peak, 150, at_most=True))
            if tenth := seconds.get((name, size / 10)):
                growth = taken / tenth
                targets.append(Target(f"{label}: time over a tenth's", growth, 12, at_most=True))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    sizes = [10**3, 10**4, 10**5, 250_000, 10**6]
    parser.add_argument("--sizes", nargs="+", type=float, default=sizes, help="numbers of answers")
    parser.add_argument("--kinds", nargs="+", choices=TITLES, default=list(TITLES))
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    args = parser.parse_args()

    warnings.simplefilter("ignore", ConvergenceWarning)  # the fixed iterations run out by design
    header = ["Answers", "Fit", "Iterations", "Seconds", "Speed-up", "Peak MB"]
    targets: list[Target] = []
    with threadpool_limits(1):
        for kind in args.kinds:
            rows = measure(kind, sorted(map(int, args.sizes)), args.peers, targets)
            print_table(TITLES[kind], header, rows)
    print_targets(targets)


if __name__ == "__main__":
    main()
