"""Answers made ready for EM: their weights, who answered, and the vote that a fit starts from."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, Sums, View, add_batch, without_gold
from crowdsets._engine.protocols import AnnotatorModel, Rates
from crowdsets._engine.sampling import Sampler
from crowdsets._engine.statistics import varying
from crowdsets._engine.summary import Summary
from crowdsets._fit import loop, moments
from crowdsets._fit.copies import Copies
from crowdsets._fit.loop import Context, Guess, Iterate, Search
from crowdsets._fit.predictor import Member
from crowdsets._fit.vote import SharpVote, Vote
from crowdsets._fit.weights import AnswerWeights, ConfidenceCurve
from crowdsets._fit.who_answered import PriorShift, box_totals, heard_boxes, tally
from crowdsets._models.annotators.boxes import Boxes, pooled_priors
from crowdsets._models.annotators.rate import TwoRates
from crowdsets._models.constants import (
    BELIEF,
    LABEL_POOLING,
    SAMPLE_ANSWERS,
    TABLE_CELLS,
    TYPICAL_CORRELATION,
    WINNER_POWER,
)
from crowdsets._models.targets import Target
from crowdsets._models.truths import TruthModel


@dataclass(frozen=True, eq=False)
class History:
    """All that a fit keeps of its answers for the next batch, about the classes that it uses."""

    summary: Summary
    counts: Sums  # of the annotator model and the truth model
    sums: Sums  # of who answered, of the sizes of sets, and of doubt
    copies: Copies | None = None


class Solution(NamedTuple):
    """What EM found."""

    name: str  # of the annotator model
    members: tuple[Member, ...]
    counts: Sums
    bounds: tuple[float, ...]
    converged: bool
    rates: Rates | None = None  # if its parameters are the rates that users are told
    box_rates: Rates | None = None  # by each box's own class, if the model has pooled ones
    components: tuple[Array, Array] | None = None  # the weights and rates of the main mixture
    matrices: Array | None = None  # annotators x true x ticked classes
    n_mixed: float = 0.0  # the sampled items of this batch that a mixture was fitted to


def _posterior(block: Block, member: Member, context: Context) -> Array:
    evidence, view = context.evidence(block, member.tables, member.truth)
    return member.truth.proba(member.truth.scores(evidence, view), view)


def _affords(summary: Summary, cells_per_annotator: int) -> bool:
    cells = len(summary.by_annotator) * cells_per_annotator
    return cells <= max(TABLE_CELLS, summary.n_answers / 4)


def find_copies(data: Data, target: Target) -> Copies:
    """Among some answers, whichever aggregator asks."""
    summary, compact = Summary.of(data), View(without_gold(data), target.compact)
    judge = SharpVote(target, AnswerWeights(), Vote.of(summary, target), 2)
    boxes = compact.sum(box_totals, _affords(summary, summary.n_classes))
    return Copies.find(Sampler(compact, summary), judge, boxes)


def _size_totals(block: Block) -> Sums:
    ticks, raised = block.layout.sizes, np.maximum(block.layout.sizes, 1)
    return {"ticks": block.answer_counts(ticks), "raised": block.answer_counts(raised)}


@dataclass(frozen=True, eq=False)
class Crowd:
    """A batch of answers, beside what is known from earlier ones. Its methods give new values."""

    target: Target
    search: Search
    calibrate: bool
    classes: Array  # the user's, unused ones included
    items: Data  # with a row for each item, which random starts need
    sampler: Sampler  # of the same in the least space
    before: History | None = None
    earlier: Member | None = None  # the solution for the batches before, or for a warm start
    earlier_counts: Sums | None = None
    sums: Sums = field(default_factory=dict)  # of this batch and those before
    copies: Copies | None = None
    context: Context = loop.PLAIN
    start: Guess | None = None  # by default, the shares of the vote

    @property
    def data(self) -> Data:
        return self.sampler.data

    @property
    def batch(self) -> Summary:
        return self.sampler.summary

    @cached_property
    def summary(self) -> Summary:
        """Of all batches."""
        return self.before.summary.plus(self.batch) if self.before else self.batch

    @property
    def history(self) -> Sums:
        return self.before.counts if self.before else {}

    def sample(self, n_answers: int) -> Block:
        return self.target.compact(self.sampler.draw(self.sampler.share(n_answers)), merge=False)

    def affords(self, cells_per_annotator: int) -> bool:
        """Whether each annotator can have a table of this size."""
        return _affords(self.summary, cells_per_annotator)

    @property
    def per_class(self) -> bool:
        """Whether annotators have rates for each class. The first batch decides."""
        if self.before and "ticks" in self.before.sums and self.before.summary.n_classes > 1:
            return bool(self.before.sums["ticks"].shape[1] > 1)
        return self.affords(self.summary.n_classes)

    @property
    def freedom(self) -> float:
        """1 where boxes are ticked freely, and 0 where each annotator's sets have one size."""
        found, by_chance = self.sums["freedom"]
        return float(min(2 * found / (by_chance + 1e-9), 1))

    @property
    def vote(self) -> Vote:
        by_label = self.target.multilabel and self.per_class and self.calibrate
        heard = heard_boxes(self.sums) if by_label else None
        return replace(Vote.of(self.summary, self.target), heard=heard)

    def two_rates(self, per_class: bool) -> TwoRates:
        """The default's pooled rates, by each box's own class."""
        pooling = LABEL_POOLING if self.target.multilabel else 1
        priors = pooled_priors(self.summary.n_classes, pooling, BELIEF if self.calibrate else 1)
        return TwoRates.for_labels(*priors, per_class)

    def plus(self, sums: Sums) -> Self:
        """With these sums of the batch, added to those of the batches before."""
        added = add_batch(self.before.sums if self.before else {}, sums)
        return replace(self, sums=self.sums | added)

    def with_boxes(self) -> Self:
        known = "ticks" in self.sums
        return self if known else self.plus(self.data.sum(box_totals, self.per_class))

    def with_sizes(self) -> Self:
        """With the sums of how far each answer's size is from its annotator's usual one."""
        if np.count_nonzero(self.batch.by_size) == 1 or self.target.multilabel:
            chance = self.batch.n_answers * (1 - self.batch.tick_rate)
            return self.plus({"freedom": np.array([0, chance]), "sizes": np.zeros(4)})
        sample, totals = self.sample(SAMPLE_ANSWERS[1]), self.data.sum(_size_totals)
        who, sizes = sample.answers.annotator, sample.layout.sizes
        mean, raised = (totals[k][who] / self.batch.by_annotator[who] for k in ("ticks", "raised"))
        chance = mean * (1 - mean / np.maximum(sample.layout.n_shown, 1))
        freedom = np.array([np.square(sizes - mean).sum(), chance.sum()])
        together = moments.of_values(sample, np.maximum(sizes, 1) - raised)
        return self.plus({"freedom": freedom, "sizes": together})

    def _size_weights(self) -> Array | None:
        """A large set says less, as far as annotators agree on which items need one."""
        if (shared := moments.correlation(self.sums["sizes"])[0]) <= 0:
            return None
        by_size, power = self.summary.by_size, shared / (shared + TYPICAL_CORRELATION)
        weights = np.maximum(np.arange(len(by_size)), 1) ** -power
        return weights * by_size.sum() / (by_size @ weights)

    def with_weights(self, curve: ConfidenceCurve | None) -> Self:
        """An earlier confidence `curve` stands, unless the batch outweighs all before it."""
        target, summary = self.target, self.summary
        outweighs = 2 * self.batch.n_answers > summary.n_answers
        if self.batch.confidence_varies and (outweighs or not curve):
            sample = self.sample(SAMPLE_ANSWERS[0]).answers
            curve = ConfidenceCurve.fit(self.data, sample, summary.tick_rate)
        weights = AnswerWeights(curve, self._size_weights())
        judge = SharpVote(target, weights, self.vote, 2)
        known = self.before.copies if self.before else None
        copies = Copies.find(self.sampler, judge, self.sums, known)
        context = Context(target, replace(weights, likeness=copies.likeness))
        return replace(self, copies=copies, context=context)

    def with_start(self) -> Self:
        """A pooled fit starts from the vote, which also says what to make of who answered."""
        target, context = self.target, self.context
        vote = replace(self.vote, smoothing=1e-6)
        start = SharpVote(target, context.weights, vote, 1 if target.multilabel else WINNER_POWER)
        if not (self.calibrate and self.per_class):
            return replace(self, start=start)
        new = self.plus(self.data.sum(tally, start, self.per_class))
        shift = PriorShift.of(new.sums, target.multilabel)
        return replace(new, context=replace(context, shift=shift), start=start)

    def guess_of(self, member: Member) -> Guess:
        return partial(_posterior, member=member, context=self.context)

    def begin(
        self, annotators: AnnotatorModel, truth: TruthModel, random: Guess | None = None
    ) -> Iterate:
        """The counts at the start, or at a `random` one."""
        data = View(self.items, partial(self.target.compact, merge=not random))
        guess = random or self.start or self.target.shares
        return loop.begin(data, annotators, truth, guess, self.context, self.history)

    def solution(self, name: str, end: Iterate) -> Solution:
        """The model whose parameters gave the last E-step."""
        assert end.used is not None
        annotators = end.annotators
        counts = annotators.with_newcomer(end.used, self.summary.by_annotator > 0)
        member = Member(end.truth, varying(annotators.m_step(counts)[0]))
        rates = annotators.rates(counts)
        by_box = isinstance(annotators, Boxes)
        as_reported = not by_box or (self.target.multilabel and not self.calibrate)
        own = (rates if as_reported else None), (rates if by_box else None)
        return Solution(name, (member,), end.used, end.bounds, end.converged, *own)
