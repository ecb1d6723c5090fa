"""All that a fitted aggregator knows, as one immutable value."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from crowdsets._aggregation.given import Given
from crowdsets._aggregation.item_keys import Seen, id_keys
from crowdsets._aggregation.numbering import aligned, annotator_rows
from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import shown
from crowdsets._engine.answers import Answers, Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.priors import FLAT
from crowdsets._engine.protocols import Rates
from crowdsets._engine.statistics import varying
from crowdsets._engine.votes import label_shares
from crowdsets._fit.method import Model
from crowdsets._fit.predictor import Voting
from crowdsets._fit.score import Scorer
from crowdsets._gold.correction import Correction, GoldMap
from crowdsets._models.targets import SeveralLabels, Target
from crowdsets._reports import sets
from crowdsets._reports.box_counts import BoxCounts


def refuse(refusals: Mapping[str, str], offers: bool, confidence: bool) -> None:
    """Raise the message for what the answers have and a model cannot hold."""
    for what, present in {"offers": offers, "confidence": confidence}.items():
        if present and what in refusals:
            raise ValueError(refusals[what])


def blind_proba(model: Model | Voting, block: Block) -> Array:
    """Probabilities that have not seen gold, for gold to correct."""
    if isinstance(model, Voting):
        return model.vote(block)
    return (
        model.predictor.proba(block) if model.predictor.calibration else model.predictor.vote(block)
    )


@dataclass(frozen=True, eq=False)
class Fitted:
    """Its functions of a block take annotators as `arrays` numbers them."""

    classes: Array
    annotator_ids: Array
    model: Model | Voting
    boxes: BoxCounts
    rates: Rates  # with a last row for newcomers
    prior: Array  # of each class, before any answer is seen
    single_share: float = 0.0  # see `Target.answer_log_proba`
    correction: Correction | None = None  # what gold has taught; all use it for their reports
    gold_map: GoldMap | None = None  # what of that acts on the predictions
    structure: Mapping[str, Any] = field(
        default_factory=dict
    )  # the parameters that chose the model
    refusals: Mapping[str, str] = field(default_factory=dict)  # see `refuse`
    by_position: bool = False  # whether it was fitted on a matrix
    seen: Seen = field(default_factory=Seen)  # the items with real ids
    told: Seen = field(default_factory=Seen)  # the items whose gold it has learned from
    decided: Any = None  # `decisions` on the items that were last fitted, or their Dask labels

    @property
    def target(self) -> Target:
        """The kind of truth, with any threshold that gold has set."""
        target = self.model.target
        return (
            SeveralLabels(self.gold_map.threshold)
            if self.gold_map and target.multilabel
            else target
        )

    @cached_property
    def labels(self) -> Any:
        in_memory = isinstance(self.decided, np.ndarray)
        return self.target.spelled(self.decided, self.classes) if in_memory else self.decided

    def portable(self) -> Fitted:
        """Without what has an entry for each item."""
        return replace(self, seen=Seen(), told=Seen(), decided=None)

    def noting(self, given: Given) -> Fitted:
        """With the items remembered, and which had gold. Those that came before are refused."""
        answers, seen, told = given.answers, self.seen, self.told
        if given.named and not answers._numbered:
            if seen.size and (again := seen.holds_ids(answers.item_ids)).any():
                raise ValueError(
                    f"The model has already had {again.sum():,} of these items: "
                    f"{shown(answers.item_ids[again], 3)}. A batch must hold all answers on its "
                    "items. Join the batches with Annotations.concat and call fit, or give other "
                    "items other ids."
                )
            seen = seen.plus(id_keys(answers.item_ids))
        if gold := given.gold and given.gold.random():
            told = told.plus(given.keys(gold))
        return replace(self, seen=seen, told=told)

    def arrays(self, answers: Annotations) -> Answers:
        """The answers, with annotators numbered as in the fit and newcomers last."""
        refuse(self.refusals, answers.has_offers, answers.has_confidence)
        ids, known = answers.annotator_ids, self.annotator_ids
        if self.by_position and isinstance(self.model, Model):
            strangers = ids[annotator_rows(ids, known) == len(known)]
            if len(strangers):
                warnings.warn(
                    f"The model was fitted on a matrix, so it knows its annotators as "
                    f"{shown(known, 3)} and takes {shown(strangers, 3)} for newcomers. If they "
                    "are not, fit on Annotations, or pass a matrix here too.",
                    stacklevel=2,
                )
        return aligned(answers, known)

    def blind(self, block: Block) -> Array:
        return blind_proba(self.model, block)

    def proba(self, block: Block) -> Array:
        """What `predict_proba` gives."""
        if isinstance(self.model, Voting):
            return self.model.proba(block)
        proba = self.model.predictor.proba(block)
        return self.gold_map(block, proba, self.target) if self.gold_map else proba

    def claims(self, block: Block) -> Array:
        """The probabilities behind a confidence. A share of 0 from no answers would be sure."""
        by_shares = isinstance(self.model, Voting) and self.target.multilabel
        return label_shares(block, unseen=0.5) if by_shares else self.proba(block)

    def belief(self, block: Block) -> Array:
        """Probabilities, which shares are not. A vote gives everyone the crowd's rates."""
        if isinstance(self.model, Model):
            return self.proba(block)
        rows, target = block.answers.n_annotators, self.target
        crowd = Rates(*(np.repeat(rate[-1:], rows, axis=0) for rate in self.rates))
        tables = target.two_rates(FLAT, FLAT, crowd.hit.shape[1] > 1).tables_at(crowd)
        return target.posterior(block.evidence(varying(tables)), self.prior)

    def known_belief(self, block: Block) -> Array:
        """`belief`, with gold kept."""
        return block.with_gold(self.belief(block))

    def decisions(self, block: Block) -> Array:
        """With gold kept, in little space."""
        return self.target.coded(block.with_gold(self.proba(block)))

    def predict(self, block: Block) -> Array:
        return self.target.spelled(self.decisions(block), self.classes)

    def likeliest_sets(self, block: Block, least: int, most: int) -> tuple[Array, Array]:
        """Of several labels, with their probabilities."""
        proba = self.claims(block)
        if isinstance(self.model, Model):
            predictor, n_classes = self.model.predictor, len(self.classes)
            weights, rates = (member := predictor.members[0]).truth.components()
            if len(weights) > 1:
                evidence = predictor.evidence(member, predictor.weights(predictor.view(block)))
                evidence, rates = (predictor.widened(x, n_classes) for x in (evidence, rates))
                return sets.mixture_sets((weights, rates), evidence, proba, least, most)
        return sets.independent_sets(proba, least, most)

    @property
    def scorer(self) -> Scorer:
        return Scorer(self.target, self.belief, self.rates, self.single_share)
