"""The multi-label paper's experiments (its section 4)."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from benchmarks.data import DATA, load_truth
from benchmarks.papers.jobs import DEFAULT, Job, Value, repeated
from benchmarks.scores import micro_f1
from crowdsets import BMMB, BNC, MajorityVoting, PairwiseIBCC, PowersetIBCC
from crowdsets.datasets import MultilabelCrowd, make_multilabel_crowd
from crowdsets.metrics import annotator_types


class Sizes(NamedTuple):
    few: int  # annotators in figure 3
    many: int  # in figures 4 to 7
    components: int


# scene and yeast stand in for 3,500 items of NUS-WIDE-SCENE, at the same answers per item.
SIZES = {
    "emotions": Sizes(700, 900, 6),
    "enron": Sizes(2100, 2700, 8),
    "scene": Sizes(1450, 3100, 6),
    "yeast": Sizes(1450, 3100, 6),
    "generated": Sizes(700, 900, 6),
}
RATIOS = ("7:7:0", "6:6:2", "5:5:4", "4:4:6")
COMPONENTS = (1, 2, 3, 4, 5, 6, 8, 10, 15, 20)
LABEL_PRIORS = ((0.006, 0.084), (0.06, 0.84), (0.1, 0.1), (0.5, 0.5))
MOST_ANSWERS = 6  # per annotator in figure 4; figure 6 goes on from there
CALM, QUIET, SAD = 2, 3, 4  # among the labels of emotions


@cache
def truth_of(data: str) -> np.ndarray:
    if data == "generated":
        return make_multilabel_crowd(593, 1, 6, random_state=0).truth
    return load_truth(data).to_numpy()


def _crowd(
    seed: int, data: str, annotators: int, each: int, ratio: str = "1:1:1"
) -> MultilabelCrowd:
    return make_multilabel_crowd(
        n_annotators=annotators,
        truth=truth_of(data),
        ratio=[int(part) for part in ratio.split(":")],
        answers_per_annotator=each,
        random_state=seed,
    )


def _models(seed: int, data: str) -> dict[str, Any]:
    mixture = BMMB.from_paper(n_components=SIZES[data].components, random_state=seed)
    return {"BNC": BNC.from_paper(), "BMMB": mixture, DEFAULT: BMMB()}


def _f1(model: Any, crowd: MultilabelCrowd) -> float:
    return micro_f1(crowd.truth, model.fit(crowd.answers).labels_)


def by_ratio(seed: int, **setting: Any) -> Iterator[Value]:
    """Figure 3: the F1 of each method, and how many annotators' types it recovers."""
    crowd, models = _crowd(seed, **setting), _models(seed, setting["data"])
    for name, model in models.items():
        yield Value(name, "F1", _f1(model, crowd))
        yield Value(name, "recovery", (annotator_types(model) == crowd.annotator_types).mean())
    yield Value("MV", "F1", _f1(MajorityVoting(), crowd))
    if crowd.truth.shape[1] <= 6 and setting["each"] <= MOST_ANSWERS:
        yield Value("Powerset", "F1", _f1(PowersetIBCC.from_paper(), crowd))
        yield Value("Pairwise", "F1", _f1(PairwiseIBCC.from_paper(), crowd))


def by_answers(seed: int, **setting: Any) -> Iterator[Value]:
    """Figures 4 and 6: the same against the answers of each annotator."""
    return by_ratio(seed, **setting)


def by_components(seed: int, **setting: Any) -> Iterator[Value]:
    """Figure 7, and footnote 3 on the labels' prior."""
    crowd, models = _crowd(seed, **setting), _models(seed, setting["data"])
    for k in COMPONENTS:
        yield Value("BMMB", "F1", _f1(BMMB.from_paper(n_components=k, random_state=seed), crowd), k)
    yield Value(DEFAULT, "F1", _f1(models[DEFAULT], crowd))
    for number, prior in enumerate(LABEL_PRIORS):
        model = models["BMMB"].set_params(label_prior=prior)
        yield Value("BMMB", "F1 by prior", _f1(model, crowd), number)


def _set_distributions(model: Any, crowd: MultilabelCrowd) -> tuple[np.ndarray, np.ndarray]:
    """The true and the fitted probability of every set of labels, commonest first."""
    sets = np.array(list(product((0, 1), repeat=crowd.truth.shape[1])))
    true = (crowd.truth[:, None] == sets).all(axis=2).mean(axis=0)
    order = np.argsort(-true, kind="stable")
    return true[order], model.fit(crowd.answers).label_set_proba(sets[order])


def _divergence(model: Any, crowd: MultilabelCrowd) -> float:
    return float(rel_entr(*_set_distributions(model, crowd)).sum())


def sets_by_annotators(seed: int, **setting: Any) -> Iterator[Value]:
    """Figure 5b."""
    crowd = _crowd(seed, **setting)
    for name, model in _models(seed, setting["data"]).items():
        yield Value(name, "KL", _divergence(model, crowd))


def dependency(seed: int, **setting: Any) -> Iterator[Value]:
    """Figures 2, 5a and 5c, and the example of section 2.3."""
    crowd = _crowd(seed, **setting)
    for k in COMPONENTS:
        model = BMMB.from_paper(n_components=k, random_state=seed)
        yield Value("BMMB", "KL", _divergence(model, crowd), k)
    example = crowd.truth[:, [CALM, QUIET, SAD]].all(axis=1)
    for name, model in _models(seed, setting["data"]).items():
        true, fitted = _set_distributions(model, crowd)
        yield from (Value(name, "set", p, rank) for rank, p in enumerate(fitted))
        if name == DEFAULT:
            yield Value(name, "KL", rel_entr(true, fitted).sum())
        if setting["data"] == "emotions":
            yield Value(name, "quiet found", model.labels_[example, QUIET].mean())
        for rank, k in enumerate(np.argsort(-model.weights_)):
            yield Value(name, "weight", model.weights_[k], rank)
            yield from (
                Value(name, f"rate {rank}", p, j) for j, p in enumerate(model.components_[k])
            )
    yield from (Value("Truth", "set", p, rank) for rank, p in enumerate(true))


def cost(seed: int) -> Iterator[Value]:
    """How the time of a fit of fixed length grows with four times as much of each size."""
    base = {"items and annotators": 2000, "labels": 8, "components": 4, "answers each": 5}

    def seconds(sizes: dict[str, int]) -> float:
        n, labels, k, each = sizes.values()
        crowd = make_multilabel_crowd(n, n, labels, answers_per_annotator=each, random_state=seed)
        start = time.process_time()
        BMMB.from_paper(n_components=k, max_iter=20, tol=0, random_state=0).fit(crowd.answers)
        return time.process_time() - start

    unit = min(seconds(base), seconds(base))
    for name, size in base.items():
        yield Value("BMMB", name, seconds(base | {name: 4 * size}) / unit)


def data_sets(quick: bool) -> list[str]:
    """The sources of true labels. The first has six labels, so all its sets can be listed."""
    if not (DATA / "truth_only").is_dir():
        print("The true labels in ../shared/data are absent, so generated ones stand in.")
        return ["generated"]
    return ["emotions"] if quick else ["emotions", "enron", "scene", "yeast"]


def jobs(quick: bool) -> Iterator[Job]:
    names, repeats = data_sets(quick), 2 if quick else 5
    for data in names:
        few, many = ({"data": data, "annotators": n} for n in SIZES[data][:2])
        ratios = RATIOS[::3] if quick else RATIOS
        answers = (1, MOST_ANSWERS, 20) if quick else (*range(1, MOST_ANSWERS + 1), 10, 20)
        yield from repeated(by_ratio, [few | {"each": 5, "ratio": r} for r in ratios], repeats)
        yield from repeated(by_answers, [many | {"each": each} for each in answers], repeats)
        yield from repeated(by_components, [many | {"each": 4}], repeats)
    small, repeats = {"data": names[0], "each": 5}, 2 if quick else 10
    crowds = [small | {"annotators": n} for n in range(150, 1651, 1500 if quick else 300)]
    yield from repeated(sets_by_annotators, crowds, repeats)
    yield from repeated(dependency, [small | {"annotators": 900}], repeats)
    yield from repeated(cost, [{}], 1 if quick else 3)


def label_names(table: pd.DataFrame) -> list[str]:
    """The labels of the set whose components were kept."""
    if "emotions" in set(table["data"]):
        return ["amazed", "happy", "relaxing", "quiet", "sad", "angry"]
    return [str(label) for label in range(6)]
