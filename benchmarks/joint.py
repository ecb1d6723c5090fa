"""Joint learning beside aggregating and then training, and batches beside a single fit.

python -m benchmarks.joint                          # every section
python -m benchmarks.joint joint --only digits labelme --learners linear --seeds 2
python -m benchmarks.joint batches cost
"""

from __future__ import annotations

import argparse
import copy
import time
from collections.abc import Iterator

import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import data, scores
from benchmarks.scores import Target, print_table, print_targets
from benchmarks.timing import best_time
from crowdsets import BMMB, CandidateEM, CrowdClassifier
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

LEARNERS = {
    "linear": make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000)),
    "forest": RandomForestClassifier(50, random_state=0),
    "neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier(10)),
}
SETS = ("digits", "labelme", "emotions", "scene")


def _features(name: str, item_ids: np.ndarray) -> np.ndarray:
    stored = np.load(next(data.DATA.glob(f"*/{name}/features.npz")))
    row = {item: number for number, item in enumerate(stored["item"])}
    return stored["X"][[row[item] for item in item_ids]]


def with_features(name: str, seed: int) -> tuple[np.ndarray, data.Task]:
    """Features and answers. All answers but labelme's are simulated."""
    if name == "labelme":
        task = data.load(name)
        return _features(name, task.answers.item_ids), task
    if name == "digits":
        features, truth = load_digits(return_X_y=True)
        crowd = make_candidate_crowd(None, 20, truth=truth, answers_per_item=2, random_state=seed)
        return features, data.simulated(name, crowd)
    labels = data.load_truth(name)
    several = make_multilabel_crowd(
        None, 30, truth=labels.to_numpy(), answers_per_item=3, random_state=seed
    )
    return _features(name, labels.index), data.simulated(name, several)


def _error(truth: np.ndarray, labels: np.ndarray, task: data.Task) -> float:
    """1 - accuracy, or 1 - micro-F1."""
    if truth.ndim == 2:
        return 1 - scores.micro_f1(truth, labels)
    return float(np.mean(task.answers.classes[truth] != labels))


def _aggregator(task: data.Task) -> BMMB | CandidateEM:
    return BMMB() if task.kind == "multilabel" else CandidateEM()


def compare(name: str, learner: str, seed: int) -> list[float]:
    """Test errors in two steps and jointly, the training labels' errors, and the joint seconds."""
    features, task = with_features(name, seed)
    train, test = train_test_split(np.arange(len(features)), test_size=0.3, random_state=seed)
    labels, plain = _aggregator(task).fit_predict(task.answers[train]), clone(LEARNERS[learner])
    if labels.ndim == 2 and learner == "linear":
        plain = OneVsRestClassifier(plain)
    plain.fit(features[train], labels)
    joint, start = CrowdClassifier(LEARNERS[learner], _aggregator(task)), time.process_time()
    joint.fit(features[train], task.answers[train])
    seconds = time.process_time() - start
    tested = [_error(task.truth[test], m.predict(features[test]), task) for m in (plain, joint)]
    return [
        *tested,
        *(_error(task.truth[train], x, task) for x in (labels, joint.labels_)),
        seconds,
    ]


def joint(options: argparse.Namespace) -> list[Target]:
    targets = []

    def rows() -> Iterator[list[object]]:
        for name in options.only or SETS:
            for learner in options.learners:
                runs = np.array([compare(name, learner, seed) for seed in range(options.seeds)])
                mean, loss = runs.mean(axis=0), runs[:, 1] - runs[:, 0]
                noise = loss.std(ddof=1) / np.sqrt(len(loss))
                what = f"{name}, {learner}: joint error"
                targets.append(Target(f"{what} less two steps'", loss.mean(), 2 * noise, True))
                if name == "digits" and learner != "neighbours":
                    targets.append(Target(f"{what} over two steps'", mean[1] / mean[0], 0.7, True))
                yield [name, learner, *mean[:2], noise, *mean[2:4], f"{mean[4]:.1f}"]

    header = ["Data", "Classifier", "Two steps", "Joint", "s.e. of the difference"]
    header += ["Labels, aggregated", "Labels, joint", "Joint fit, s"]
    print_table(f"Error, mean of {options.seeds} splits", header, rows())
    return targets


def _batch_tasks(only: list[str]) -> Iterator[data.Task]:
    yield from data.with_truth(300, only or ())
    for name, make in {"candidate": make_candidate_crowd, "labels": make_multilabel_crowd}.items():
        crowd = make(200_000, 20_000, 10, answers_per_item=3, workload_skew=0.7, random_state=0)
        yield data.simulated(f"simulated {name}, 600,000 answers", crowd)


def batches(options: argparse.Namespace) -> list[Target]:
    rows = []
    for task in _batch_tasks(options.only):
        answers, models = task.answers, [_aggregator(task).fit(task.answers)]
        for order in (np.arange(len(answers)), np.random.default_rng(0).permutation(len(answers))):
            models.append(_aggregator(task))
            for batch in np.array_split(order, 10):
                models[-1].partial_fit(answers[batch])
        truth, known = task.truth[task.known], answers[task.known]
        rows.append([task.name, *(scores.score(truth, m.predict_proba(known))[0] for m in models)])
    header = ["Data", "One fit", "Ten batches in file order", "Ten shuffled batches"]
    print_table("Accuracy or micro-F1", header, rows)
    worst = max(row[1] - min(row[2:]) for row in rows)
    return [Target("the most that ten batches lose to one fit", worst, 0.01, at_most=True)]


def cost(options: argparse.Namespace) -> list[Target]:
    def row(n_items: int) -> list[object]:
        crowd = make_candidate_crowd(n_items + 1000, 2000, 10, answers_per_item=5, random_state=0)
        history, batch = crowd.answers[:n_items], crowd.answers[n_items:]
        model = CandidateEM().fit(history)
        calls = (
            lambda: copy.copy(model).partial_fit(batch),
            lambda: CandidateEM().fit(crowd.answers),
        )
        return [f"{history.n_answers:,}", *(best_time(call, 3) for call in calls)]

    header = ["Earlier answers", "partial_fit", "A fit of all"]
    print_table("Seconds to add 5,000 answers", header, map(row, (2_000, 20_000, 200_000)))
    return []


SECTIONS = {"joint": joint, "batches": batches, "cost": cost}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"among {', '.join(SECTIONS)}")
    parser.add_argument("--only", nargs="+", default=[], help="names of data sets")
    parser.add_argument("--learners", nargs="+", default=list(LEARNERS), choices=LEARNERS)
    parser.add_argument("--seeds", type=int, default=3, help="at least 2")
    options = parser.parse_args()
    print_targets([t for name in options.sections or SECTIONS for t in SECTIONS[name](options)])


if __name__ == "__main__":
    main()
