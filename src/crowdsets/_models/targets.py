"""All that differs between the two kinds of truth. Probabilities are items x classes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from crowdsets._engine.answers import Array, owners
from crowdsets._engine.blocks import Block
from crowdsets._engine.priors import FLAT, Prior
from crowdsets._engine.protocols import Rates
from crowdsets._engine.rows import TIE, TINY, logistic, row_maxima, row_sums, softmax_rows
from crowdsets._engine.statistics import Statistic, varying
from crowdsets._engine.votes import class_shares, label_shares, only_possible
from crowdsets._models.annotators.rate import TwoRates


def _whole_power(values: Array, power: int) -> Array:
    """``values ** power``, from 2 up, by squaring, which is several times faster."""
    result = np.square(values if power < 4 else _whole_power(values, power // 2))
    return result * values if power % 2 else result


def _top(scores: Array) -> Array:
    """Items x classes: true for those that tie for the highest score."""
    return scores >= row_maxima(scores)[:, None] - TIE


def _share_choosing(single: float, rates: Rates, n_shown: Array) -> Array:
    """The share of answers that are one choice, if the others tick boxes at the crowd's rates."""
    hit, false_tick = (rate[-1].mean() for rate in rates)
    by_chance = hit + (1 - hit) * (n_shown - 1) * false_tick / (1 - false_tick + TINY)
    by_chance *= (1 - false_tick) ** (n_shown - 1)
    return np.maximum(single - by_chance, 0) / (1 - by_chance + TINY) * (n_shown > 1)


@dataclass(frozen=True)
class OneClass:
    """Exactly one class is true of each item."""

    multilabel = False

    def compact(self, block: Block, merge: bool = True) -> Block:
        return block.compact(merge)

    def options(self, proba: Array) -> Array:
        """Items x decisions x options: one decision among the classes, or a no or yes per label."""
        return proba[:, None, :]

    def columns(self, options: Array) -> Array:
        """The inverse of `options`."""
        return options[:, 0, :]

    def evidence(self, log_options: Array) -> Array:
        """Log-likelihoods of the options, as the truth models take them."""
        return log_options[:, 0, :]

    def posterior(self, evidence: Array, prior: Array) -> Array:
        """Bayes' rule, decision by decision. It overwrites the evidence."""
        return softmax_rows(np.add(evidence, np.log(prior), out=evidence))[0]

    def sharpened(self, proba: Array, power: int) -> Array:
        """The probabilities of each decision, raised to a power and normalised."""
        raised = _whole_power(proba, power)
        return np.multiply(raised, 1 / row_sums(raised)[:, None], out=raised)

    def decide(self, proba: Array) -> Array:
        """Items x classes: true for the likeliest class, or each label above the threshold."""
        return self.coded(proba)[:, None] == np.arange(proba.shape[1])

    def coded(self, proba: Array) -> Array:
        """The decisions as a class's number, or a boolean row, for each item."""
        return _top(proba).argmax(axis=1)

    def spelled(self, coded: Array, classes: Array) -> Array:
        """`coded` decisions as the user's classes, or as 0 and 1."""
        return classes[coded]

    def named(self, proba: Array, classes: Array) -> Array:
        """The decisions as `predict` gives them."""
        return classes[self.coded(proba)]

    def shares(self, block: Block) -> Array:
        """The shares of the vote, from which the models start."""
        return class_shares(block)

    def n_votes(self, block: Block) -> Array:
        """Items x (columns or 1): the answers that bear on each decision, at their weights."""
        return block.total_weight()

    def verdicts(self, block: Block) -> tuple[Array, Array, Array]:
        """The truth by the vote of an item's other answers, which judges each answer.

        Items x classes for a box that the answer left blank, the same for one that it ticked, and
        for each answer a factor on both.
        """
        # A fourth power all but picks the class with most votes, and can drop one vote cheaply.
        votes, answers = block.votes(), block.answers
        blank, ticked = (
            block.with_gold(only_possible(np.square(np.square(v)) + 1e-3, block))
            for v in (votes, votes - 1)
        )
        change = (ticked - blank).ravel()[block.layout.tick_cells]
        own = np.bincount(owners(answers.tick_ptr), change, answers.n_answers)
        return blank, ticked, 1 / (np.repeat(row_sums(blank), block.n_answers) + own)

    def beside_vote(self, block: Block, proba: Array) -> dict[str, Array]:
        """The columns of `item_report`, with codes or boolean rows for labels."""
        best, voted = _top(proba), _top(class_shares(block, "one"))
        cells = np.arange(len(proba)), best.argmax(axis=1)
        return {
            "label": cells[1],
            "confidence": proba[cells],
            "tie": np.count_nonzero(best, axis=1) > 1,
            "vote": voted.argmax(axis=1),
            "vote_tie": np.count_nonzero(voted, axis=1) > 1,
            "differs_from_vote": ~voted[cells],
        }

    def two_rates(self, hit: Prior, false_tick: Prior, per_class: bool) -> TwoRates:
        """The annotator model that gives `Rates` their meaning."""
        return TwoRates.for_one_class(hit, false_tick, per_class)

    def answer_log_proba(self, each: Block, rates: Rates, single: float, belief: Array) -> Array:
        """The log-probability of each answer, among all that its annotator could have given.

        `each` has an item for each answer, and `belief` is about that item's truth. `single` is
        the share of the answers that have exactly one tick, or 0 to ignore it. An answer ticks
        boxes one by one, or else is one choice that is right at the hit rate.
        """
        per_class = rates.hit.shape[1] > 1
        by_boxes = each.evidence(self.two_rates(FLAT, FLAT, per_class).tables_at(rates))
        by_boxes, log_scale = softmax_rows(by_boxes)
        n = np.broadcast_to(each.layout.n_shown, each.shape[0])
        share = _share_choosing(single, rates, n)
        log_proba = np.log((1 - share) * row_sums(belief * by_boxes) + TINY) + log_scale
        if not share.any():
            return log_proba
        hit = each.evidence({Statistic("answer", per_class=per_class): rates.hit})
        by_choice = np.where(each.votes(), hit, (1 - hit) / np.maximum(n - 1, 1)[:, None])
        by_choice = np.where(each.shown(), by_choice, 1 / n[:, None])
        chosen = share * row_sums(belief * by_choice) * (each.answers.sizes() == 1)
        return np.logaddexp(log_proba, np.log(chosen, out=chosen - np.inf, where=chosen > 0))

    def free_boxes(self, n_classes: int) -> float:
        """The share of an item's boxes whose truth the other boxes leave open."""
        return 1 - 1 / n_classes

    def information(self, where_true: Array, where_false: Array) -> Array:
        """What an answer tells, from what its boxes tell where they are true and where false."""
        return where_true


@dataclass(frozen=True)
class SeveralLabels:
    """Any number of labels can be true of an item. The methods are those of `OneClass`."""

    threshold: float = 0.5  # the probability above which a label is given
    multilabel = True

    def compact(self, block: Block, merge: bool = True) -> Block:
        return block

    def options(self, proba: Array) -> Array:
        return np.stack([1 - proba, proba], axis=2)

    def columns(self, options: Array) -> Array:
        return options[:, :, 1]

    def evidence(self, log_options: Array) -> Array:
        return log_options[:, :, 1] - log_options[:, :, 0]

    def posterior(self, evidence: Array, prior: Array) -> Array:
        return logistic(evidence, np.broadcast_to(logit(prior), evidence.shape[1]))[0]

    def sharpened(self, proba: Array, power: int) -> Array:
        raised = _whole_power(proba, power)
        return raised / (raised + _whole_power(1 - proba, power))

    def decide(self, proba: Array) -> Array:
        return proba > self.threshold + TIE

    coded = decide

    def spelled(self, coded: Array, classes: Array) -> Array:
        return coded.astype(int)

    def named(self, proba: Array, classes: Array) -> Array:
        return self.decide(proba).astype(int)

    def shares(self, block: Block) -> Array:
        return label_shares(block)

    def n_votes(self, block: Block) -> Array:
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


Target = OneClass | SeveralLabels
ONE_CLASS, SEVERAL_LABELS = OneClass(), SeveralLabels()
