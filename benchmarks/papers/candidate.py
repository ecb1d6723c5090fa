"""The candidate paper's experiments (its section 5)."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from scipy.special import logsumexp, xlogy

from benchmarks.papers.jobs import DEFAULT, Job, Value, repeated
from benchmarks.scores import accuracy
from crowdsets import Annotations, ApprovalVoting, CandidateEM, CandidateVoting
from crowdsets._engine.blocks import Block
from crowdsets._engine.votes import dirichlet_start
from crowdsets.datasets import CandidateCrowd, make_candidate_crowd

SKILLS = ("low", "varied")
ITERATIONS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30)
PRINTED, CONVERGED = "EM as printed", "EM converged"


def _crowd(seed: int, data: str, items: int, classes: int, annotators: int) -> CandidateCrowd:
    return make_candidate_crowd(items, annotators, classes, skill=data, random_state=seed)


def _as_printed(answers: Annotations, seed: int) -> np.ndarray:
    """The procedure with the misprints of equations 4, 7 and 9, which the library corrects."""
    n, r = len(answers), len(answers.classes)
    ticks = answers._answers.tick_matrix().toarray().reshape(n, -1, r)
    wrong = ticks.sum(axis=2, keepdims=True) - ticks
    ends = []
    for start in range(30):
        q, means = dirichlet_start(Block(answers._answers), seed + start), np.full(2, np.inf)
        for _ in range(200):
            items = q.sum(axis=0)
            alpha = (1 + np.einsum("iac,ic->ac", ticks, q)) / (2 + items)
            beta = np.einsum("iac,ic->ac", wrong, q) / (r * items) + 1e-12
            joint = np.einsum("iac,ac->ic", ticks, np.log(alpha / (1 - alpha)))
            joint += np.einsum("iac,ac->ic", wrong, np.log(beta / (1 - beta)))
            joint += np.log(items / n) + (np.log1p(-alpha) + r * np.log1p(-beta)).sum(axis=0)
            by_item = logsumexp(joint, axis=1, keepdims=True)
            q, old, means = np.exp(joint - by_item), means, np.array([alpha.mean(), beta.mean()])
            if (np.abs(means / old - 1) < 0.05).any():
                break
        ends.append((by_item.sum(), q))
    return max(ends, key=lambda end: end[0])[1]


def compare(seed: int, **setting: Any) -> Iterator[Value]:
    """Figures 1 and 2: the accuracy of each method."""
    crowd = _crowd(seed, **setting)
    answers = crowd.answers
    models = {
        "CV": CandidateVoting(),
        "AV": ApprovalVoting(),
        "EM": CandidateEM.from_paper(random_state=seed),
        DEFAULT: CandidateEM(),
    }
    if setting["annotators"] == 7:
        search = {"n_init": 3, "stop": "objective", "tol": 1e-5, "random_state": seed}
        models[CONVERGED] = CandidateEM.from_paper(**search)
        yield Value(PRINTED, "accuracy", accuracy(crowd.truth, _as_printed(answers, seed)))
    for name, model in models.items():
        yield Value(name, "accuracy", accuracy(crowd.truth, model.fit_transform(answers)))
    known = CandidateEM.from_rates(
        crowd.hit_rate, crowd.false_tick_rate, class_prior=crowd.class_prior
    )
    yield Value("PA", "accuracy", accuracy(crowd.truth, known.predict_proba(answers)))


def iterate(seed: int, **setting: Any) -> Iterator[Value]:
    """Figure 3: one start, stopped after more and more iterations."""
    crowd = _crowd(seed, **setting)
    answers = crowd.answers
    model = CandidateEM.from_paper(n_init=1, tol=0, random_state=seed)
    start = dirichlet_start(Block(answers._answers), model._seeds()[0])
    yield Value("EM", "accuracy", accuracy(crowd.truth, start), 0)
    for n_iter in ITERATIONS:
        proba = model.set_params(max_iter=n_iter).fit_transform(answers)
        smoothing = xlogy(model.smoothing, model.hit_rate_ * (1 - model.hit_rate_)).sum()
        yield Value("EM", "accuracy", accuracy(crowd.truth, proba), n_iter)
        yield Value(
            "EM", "likelihood", (model.lower_bounds_[-1] - smoothing) / len(answers), n_iter
        )
    yield Value(DEFAULT, "accuracy", accuracy(crowd.truth, CandidateEM().fit_transform(answers)))


def jobs(quick: bool) -> Iterator[Job]:
    def settings(sizes: Any) -> list[dict[str, Any]]:
        return [
            {"data": skill, "items": n, "classes": r, "annotators": m}
            for skill, (n, r, m) in product(SKILLS, sorted(set(sizes)))
        ]

    sizes = [*product((100, 400), [10], (4, 7, 10) if quick else range(4, 11))]
    sizes += [(100, 5, 7), (400, 20, 7)]
    if not quick:
        sizes += [(200, 10, 7), (300, 10, 7), (400, 5, 7), (400, 15, 7)]
    repeats = 2 if quick else 30
    yield from repeated(compare, settings(sizes), repeats)
    yield from repeated(iterate, settings([(100, 10, 7), (400, 10, 7)]), repeats)
