"""What votes, scores, reports and classifiers ask of a kind of truth."""

from __future__ import annotations

from typing import Protocol

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.priors import Prior
from crowdsets._engine.protocols import Rates
from crowdsets._models.annotators.two_rates import TwoRates


class Target(Protocol):
    """Probabilities are items x classes throughout."""

    @property
    def multilabel(self) -> bool:
        """For the wording and the forms of input and output only."""

    def compact(self, block: Block, merge: bool = True) -> Block:
        """`Block.compact`, if the truth models of this kind can work on that."""
        return block

    def options(self, proba: Array) -> Array:
        """Items x decisions x options: one decision among the classes, or a no or yes per label."""

    def columns(self, options: Array) -> Array:
        """The inverse of `options`."""

    def evidence(self, log_options: Array) -> Array:
        """Log-likelihoods of the options, as the truth models take them."""

    def posterior(self, evidence: Array, prior: Array) -> Array:
        """Bayes' rule, decision by decision. It overwrites the evidence."""

    def sharpened(self, proba: Array, power: int) -> Array:
        """The probabilities of each decision, raised to a power and normalised."""

    def decide(self, proba: Array) -> Array:
        """Items x classes: true for the likeliest class, or each label above the threshold."""

    def named(self, proba: Array, classes: Array) -> Array:
        """The decisions as `predict` gives them."""
        return self.spelled(self.coded(proba), classes)

    def coded(self, proba: Array) -> Array:
        """The decisions as a class's number, or a boolean row, for each item."""

    def spelled(self, coded: Array, classes: Array) -> Array:
        """`coded` decisions as the user's classes, or as 0 and 1."""

    def shares(self, block: Block) -> Array:
        """The shares of the vote, from which the models start."""

    def company(self, block: Block) -> Array:
        """Items x (columns or 1): the answers that bear on each decision, at their weights."""

    def verdicts(self, block: Block) -> tuple[Array, Array, Array]:
        """The truth by the vote of an item's other answers, which judges each answer.

        Items x classes for a box that the answer left blank, the same for one that it ticked, and
        for each answer a factor on both.
        """

    def beside_vote(self, block: Block, proba: Array) -> dict[str, Array]:
        """The columns of `item_report`, with codes or boolean rows for labels."""

    def two_rates(self, hit: Prior, false_tick: Prior, per_class: bool) -> TwoRates:
        """The annotator model that gives `Rates` their meaning."""

    def answer_log_proba(self, each: Block, rates: Rates, single: float, belief: Array) -> Array:
        """The log-probability of each answer, among all that its annotator could have given.

        `each` has an item for each answer, and `belief` is about that item's truth. `single` is
        the share of the answers that have exactly one tick, or 0 to ignore it.
        """

    def free_boxes(self, n_classes: int) -> float:
        """The share of an item's boxes whose truth the other boxes leave open."""

    def information(self, where_true: Array, where_false: Array) -> Array:
        """What an answer tells, from what its boxes tell where they are true and where false."""
