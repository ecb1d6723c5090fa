"""The sparse products, the mixture step, the priors and the sample, against plain loops."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from crowdsets._engine import data as blocks
from crowdsets._engine.answers import Answers, Offers, pointers
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Blocks
from crowdsets._engine.rows import logistic, softmax_rows
from crowdsets._engine.sampling import Sampler
from crowdsets._engine.statistics import Statistic
from crowdsets._engine.summary import Summary
from crowdsets._models.pooled import fit_strength
from crowdsets._models.truths.labels import Labels
from crowdsets.datasets import make_candidate_crowd

WEIGHT = {
    "one": lambda size, shown: 1,
    "size": lambda size, shown: size,
    "boxes": lambda size, shown: shown,
    "any": lambda size, shown: size > 0,
    "share": lambda size, shown: 1 / max(size, 1),
}
STATISTICS = [
    Statistic(kind, weighting, per_class)
    for kind, weighting, per_class in product(
        ["answer", "shown", "tick", "pair", "crowd_pair"], WEIGHT, [True, False]
    )
    if per_class or "pair" not in kind
]


def random_answers(seed, offers):
    """Each answer's ticks and shown boxes by (item, annotator), and the same as arrays."""
    rng, given = np.random.default_rng(seed), {}
    for item in range(4):
        options = rng.choice(7, 3, replace=False) if offers else np.arange(7)
        for who in rng.choice(3, rng.integers(offers == "closed", 4), replace=False):
            shown = options[: rng.integers(1, 4)] if offers else options
            given[item, who] = set(shown[rng.random(len(shown)) < seed % 3 / 3]), set(shown)
    ticks, shown = (
        sparse.csr_array(
            np.reshape([[c in g[k] for c in range(7)] for g in given.values()], (-1, 7))
        )
        for k in (0, 1)
    )
    offered = offers and Offers(
        shown.indptr, shown.indices, np.full(len(given), offers == "closed")
    )
    item, who = np.reshape(list(given), (-1, 2)).astype(np.int32).T
    item_ptr = pointers(np.bincount(item, minlength=4))
    unsorted = Answers(item_ptr, who, ticks.indptr, ticks.indices, 3, 7, offered)
    return given, unsorted.subset(item_ptr, np.lexsort((who, item)))


@pytest.mark.parametrize("offers", [None, "open", "closed"])
@pytest.mark.parametrize("statistic", STATISTICS, ids=lambda s: "-".join(map(str, s[:3])))
def test_products_equal_sums_over_answers(statistic, offers):
    for seed in range(6):
        (given, answers), rng = random_answers(seed, offers), np.random.default_rng(seed)
        weights = rng.random(len(given)) if seed % 2 else np.ones(len(given))
        block = Block(answers).weighted(weights if seed % 2 else None).compact()
        assert (block.shape[1] <= 3) == (offers == "closed")
        out = block.ruled_out()
        posterior = rng.random(block.shape) * (1 if out is None else ~out)
        wide = block.expanded(posterior)
        shape = {"pair": (3, 7, 7), "crowd_pair": (1, 7, 7)}.get(statistic.kind)
        table = rng.random(shape or (3, 7 if statistic.per_class else 1))
        evidence, counts = np.zeros((4, 7)), np.zeros_like(table)
        for (own, (item, who)), c in product(zip(weights, sorted(given), strict=True), range(7)):
            (ticked, shown), column = given[item, who], c * statistic.per_class
            cells = {
                "answer": [(who, column)],
                "shown": [(who, column)] * (c in shown),
                "tick": [(who, column)] * (c in ticked),
                "pair": [(who, k, c) for k in ticked],
                "crowd_pair": [(0, k, c) for k in ticked],
            }
            for cell in cells[statistic.kind]:
                weight = own * WEIGHT[statistic.weighting](len(ticked), len(shown))
                evidence[item, c] += weight * table[cell] * (wide[item, c] > 0)
                counts[cell] += weight * wide[item, c]
        np.testing.assert_allclose(block.expanded(block.evidence({statistic: table})), evidence)
        np.testing.assert_allclose(block.expected_counts([statistic], posterior)[statistic], counts)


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
    found = Labels(np.zeros((2, 1, 1)), np.zeros(3)).m_step(given).infer(evidence.copy())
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


@pytest.mark.parametrize("strength", [4, 16, 128])
def test_a_priors_strength_is_recovered(strength):
    rng = np.random.default_rng(0)
    hits = rng.binomial(200, rng.beta(0.8 * strength, 0.2 * strength, size=10_000))
    found = fit_strength(hits, np.full(len(hits), 200.0), 0.8)
    assert found == pytest.approx(strength, rel=0.1)


@pytest.mark.parametrize(("n_annotators", "n_classes"), [(3, 2), (4, 8), (200, 5)])
def test_the_sample_is_fair_bounded_and_blind_to_order(n_annotators, n_classes, monkeypatch):
    """Three annotators and two classes give just eight distinct items."""
    answers = make_candidate_crowd(
        30_000, n_annotators, n_classes, answers_per_item=3, single_label=True, random_state=0
    ).answers._answers

    def sample(answers):
        data = Blocks(answers)
        sampler = Sampler(data, Summary.of(data))
        return sampler.draw(sampler.share(9000))

    drawn = sample(answers)
    assert drawn.answers.n_answers == pytest.approx(9000, rel=0.15)
    unanimous = [(block.votes() == 3).any(axis=1).mean() for block in (drawn, Block(answers))]
    assert unanimous[0] == pytest.approx(unanimous[1], abs=0.04)

    monkeypatch.setattr(blocks, "BLOCK_CELLS", 5000)
    again = sample(answers.take(np.random.default_rng(0).permutation(answers.n_items)))
    np.testing.assert_array_equal(again.answers.annotator, drawn.answers.annotator)
    np.testing.assert_array_equal(again.answers.tick, drawn.answers.tick)
