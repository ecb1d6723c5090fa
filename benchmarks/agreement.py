"""Time of the generators and the agreement metrics, on crowds of several shapes.

python -m benchmarks.agreement [--answers 1e6]
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from functools import partial

from threadpoolctl import threadpool_limits

from benchmarks.scores import print_table
from benchmarks.timing import best_time
from crowdsets import metrics
from crowdsets.datasets import make_candidate_crowd

# Classes, answers an item, and the mean number of false ticks an answer.
SHAPES = [(10, 5, 2), (10, 50, 2), (10, 2000, 2), (1000, 5, 2), (1000, 2000, 2), (100, 5, 25)]
METRICS = [
    metrics.krippendorff_alpha,
    metrics.agreement_report,
    metrics.class_agreement,
    metrics.fleiss_kappa,
    metrics.gwet_ac1,
    metrics.cohen_kappa,
    metrics.pairwise_agreement,
]


def rows(n_answers: int) -> Iterator[list]:
    for n_classes, per_item, false_ticks in SHAPES:
        make = partial(
            make_candidate_crowd,
            max(1, n_answers // per_item),
            max(per_item, n_answers // 200),
            n_classes,
            skill=((0.5, 1), (0, 2 * false_ticks / (n_classes - 1))),
            answers_per_item=per_item,
            random_state=0,
        )
        answers = make().answers
        calls = [make, *(partial(metric, answers) for metric in METRICS)]
        if per_item > 100:  # the tables would list nearly every pair of annotators
            calls[-2:] = [partial(call, annotators=range(100)) for call in calls[-2:]]
        seconds = [f"{best_time(call, repeats=3, budget=1):.2f}" for call in calls]
        yield [n_classes, per_item, false_ticks, *seconds, metrics.agreement_report(answers).exact]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=float, default=1e6)
    n_answers = int(parser.parse_args().answers)
    header = ["Classes", "Answers an item", "False ticks", "generator"]
    header += [*(metric.__name__ for metric in METRICS), "Exact"]
    with threadpool_limits(1):
        print_table(f"Seconds for {n_answers:,} answers", header, rows(n_answers))


if __name__ == "__main__":
    main()
