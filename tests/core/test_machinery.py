"""The sparse products, the mixture step, the priors and the sample, against plain loops."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit

from crowdsets._engine import data as blocks
from crowdsets._engine.answers import Answers
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Blocks
from crowdsets._engine.priors import fit_strength
from crowdsets._engine.rows import logistic, softmax_rows
from crowdsets._engine.sampling import draw_sample
from crowdsets._engine.statistics import Statistic
from crowdsets._engine.summary import Summary
from crowdsets._models.truths.labels import Labels
from crowdsets.datasets import make_candidate_crowd

WEIGHT = {
    "one": lambda size: 1,
    "size": lambda size: size,
    "any": lambda size: size > 0,
    "share": lambda size: 1 / size,
}
FEATURES = [
    Statistic(kind, weighting, per_class)
    for kind, weighting, per_class in product(
        ["answer", "tick", "pair", "crowd_pair"], WEIGHT, [True, False]
    )
    if (per_class or "pair" not in kind) and (kind, weighting) != ("answer", "share")
]


@given(
    st.dictionaries(st.tuples(st.integers(0, 3), st.integers(0, 1)), st.sets(st.integers(0, 2))),
)
@pytest.mark.parametrize("feature", FEATURES, ids=lambda f: f"{f.kind}-{f.weighting}-{f.per_class}")
def test_products_equal_sums_over_answers(feature, given_sets):
    pairs = np.array(list(given_sets), dtype=int).reshape(-1, 2)
    ticks = np.array([[c in chosen for c in range(3)] for chosen in given_sets.values()])
    block = Block(Answers.from_codes(*pairs.T, sparse.csr_array(ticks.reshape(-1, 3)), (4, 2)))
    shape = {"pair": (2, 3, 3), "crowd_pair": (1, 3, 3)}.get(feature.kind)
    rng = np.random.default_rng(0)
    table, posterior = rng.random(shape or (2, 3 if feature.per_class else 1)), rng.random((4, 3))
    spread, counts = np.zeros((4, 3)), np.zeros_like(table)
    for ((item, who), chosen), c in product(given_sets.items(), range(3)):
        cells = {
            "answer": [(who, c * feature.per_class)],
            "tick": [(who, c * feature.per_class)] * (c in chosen),
            "pair": [(who, k, c) for k in chosen],
            "crowd_pair": [(0, k, c) for k in chosen],
        }
        for cell in cells[feature.kind]:
            weight = WEIGHT[feature.weighting](len(chosen))
            spread[item, c] += weight * table[cell]
            counts[cell] += weight * posterior[item, c]
    np.testing.assert_allclose(block.evidence({feature: table}), spread)
    np.testing.assert_allclose(block.expected_counts([feature], posterior)[feature], counts)


@pytest.mark.parametrize("groups_per_log", [1, 6])
@pytest.mark.parametrize("n_labels", [1, 2, 3, 7])
def test_the_mixture_step_equals_enumeration(n_labels, groups_per_log, monkeypatch):
    monkeypatch.setattr("crowdsets._models.truths.mixture_step.GROUPS_PER_LOG", groups_per_log)
    rng = np.random.default_rng(n_labels)
    evidence, components = 3 * rng.normal(size=(5, n_labels)), rng.random((3, n_labels))
    weights = np.array([0.5, 0.3, 0.2])
    sets = np.array(list(product([0, 1], repeat=n_labels)))
    prior = weights * np.where(sets[:, None], components, 1 - components).prod(axis=2)
    joint = np.exp(evidence @ sets.T)[:, :, None] * prior
    total = joint.sum(axis=(1, 2))
    joint /= total[:, None, None]

    given = {"labels": weights[:, None] * components, "components": weights}
    found = Labels(np.zeros((2, 1, 1)), np.zeros(3)).m_step(given)._infer(evidence.copy())
    np.testing.assert_allclose(found.log_likelihood, np.log(total).sum())
    np.testing.assert_allclose(found.proba, joint.sum(axis=2) @ sets)
    np.testing.assert_allclose(found.counts["labels"], joint.sum(axis=0).T @ sets)
    np.testing.assert_allclose(found.counts["components"], joint.sum(axis=(0, 1)))


def test_extreme_evidence_stays_exact():
    proba, log_sum = softmax_rows(np.array([[-5000.0, -5001.0], [900.0, -np.inf]]))
    np.testing.assert_allclose(proba, [[expit(1), expit(-1)], [1, 0]])
    np.testing.assert_allclose(log_sum, [-5000 + np.log1p(np.exp(-1)), 900])
    proba, log_sum = logistic(np.array([[5000.0, -5000.0, 0.0]]))
    np.testing.assert_allclose(proba, [[1, 0, 0.5]], atol=1e-200)
    np.testing.assert_allclose(log_sum, 5000 + np.log(2))


@pytest.mark.parametrize("strength", [3, 20, 150])
def test_a_priors_strength_is_recovered(strength):
    rng = np.random.default_rng(0)
    hits = rng.binomial(200, rng.beta(0.8 * strength, 0.2 * strength, size=10_000))
    found = fit_strength(np.array([hits, 200.0 - hits]), np.array([[0.8], [0.2]]))
    assert found == pytest.approx(strength, rel=0.1)


@pytest.mark.parametrize(("n_annotators", "n_classes"), [(3, 2), (4, 8), (200, 5)])
def test_the_sample_is_fair_bounded_and_blind_to_order(n_annotators, n_classes, monkeypatch):
    """Three annotators and two classes give just eight distinct items."""
    answers = make_candidate_crowd(
        30_000, n_annotators, n_classes, answers_per_item=3, single_label=True, random_state=0
    ).answers._answers

    def sample(answers):
        data = Blocks(answers)
        return draw_sample(data, Summary.of(data), 9000)

    drawn = sample(answers)
    assert drawn.answers.n_answers == pytest.approx(9000, rel=0.15)
    unanimous = [(block.votes() == 3).any(axis=1).mean() for block in (drawn, Block(answers))]
    assert unanimous[0] == pytest.approx(unanimous[1], abs=0.04)

    monkeypatch.setattr(blocks, "BLOCK_CELLS", 5000)
    again = sample(answers.take(np.random.default_rng(0).permutation(answers.n_items)))
    np.testing.assert_array_equal(again.answers.annotator, drawn.answers.annotator)
    np.testing.assert_array_equal(again.answers.tick, drawn.answers.tick)
