"""Any number of labels can be true of an item."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.priors import FLAT, Prior
from crowdsets._engine.protocols import Rates
from crowdsets._engine.rows import TIE, logistic, row_sums, whole_power
from crowdsets._engine.statistics import varying
from crowdsets._engine.votes import label_shares
from crowdsets._models.annotators.two_rates import TwoRates
from crowdsets._models.targets.protocol import Target


@dataclass(frozen=True)
class SeveralLabels(Target):
    threshold: float = 0.5  # the probability above which a label is given
    multilabel = True

    def options(self, proba: Array) -> Array:
        return np.stack([1 - proba, proba], axis=2)

    def columns(self, options: Array) -> Array:
        return options[:, :, 1]

    def evidence(self, log_options: Array) -> Array:
        return log_options[:, :, 1] - log_options[:, :, 0]

    def posterior(self, evidence: Array, prior: Array) -> Array:
        return logistic(evidence, np.broadcast_to(logit(prior), evidence.shape[1]))[0]

    def sharpened(self, proba: Array, power: int) -> Array:
        raised = whole_power(proba, power)
        return raised / (raised + whole_power(1 - proba, power))

    def decide(self, proba: Array) -> Array:
        return proba > self.threshold + TIE

    def coded(self, proba: Array) -> Array:
        return self.decide(proba)

    def spelled(self, coded: Array, classes: Array) -> Array:
        return coded.astype(int)

    def shares(self, block: Block) -> Array:
        return label_shares(block)

    def company(self, block: Block) -> Array:
        return block.shown()

    def verdicts(self, block: Block) -> tuple[Array, Array, Array]:
        lead = block.votes() - block.shown() / 2
        blank, ticked = (block.with_gold(np.clip(lead + 1 - own, 0, 1)) for own in (0, 1))
        return blank, ticked, np.ones(block.answers.n_answers)

    def beside_vote(self, block: Block, proba: Array) -> dict[str, Array]:
        labels, shares = self.decide(proba), label_shares(block, 0.5)
        right = np.where(labels, proba, 1 - proba)
        vote, split = shares > 0.5, shares == 0.5
        return {
            "labels": labels,
            "confidence": right.prod(axis=1),
            "tie": (np.abs(proba - 0.5) <= TIE).any(axis=1),
            "least_sure": right.argmin(axis=1),
            "vote": vote,
            "vote_tie": split.any(axis=1),
            "differs_from_vote": ((labels != vote) & ~split).any(axis=1),
        }

    def two_rates(self, hit: Prior, false_tick: Prior, per_class: bool) -> TwoRates:
        return TwoRates.for_labels(hit, false_tick, per_class)

    def answer_log_proba(self, each: Block, rates: Rates, single: float, belief: Array) -> Array:
        """Label by label."""
        tables = TwoRates.for_labels(FLAT, FLAT, rates.hit.shape[1] > 1).tables_at(rates)
        if_all_false = row_sums(each.evidence({s: t for s, t in tables.items() if s.total}))
        gain = np.expm1(np.clip(each.evidence(varying(tables)), -30, 30))
        return row_sums(np.log1p(belief * gain)) + if_all_false

    def free_boxes(self, n_classes: int) -> float:
        return 1.0

    def information(self, where_true: Array, where_false: Array) -> Array:
        return where_true + where_false
