"""What each annotator did, in counts that add over blocks and batches."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from crowdsets._core.blocks import Block, Data, Sums
from crowdsets._core.features import Feature
from crowdsets._core.model import Model, Predictor
from crowdsets._core.priors import normalised
from crowdsets._core.rows import row_sums
from crowdsets._core.voting import tally
from crowdsets._engine.answers import Array, owners

MAX_CELLS = 2**19  # annotators x classes; beyond it one column stands for all classes
MAX_UNSETTLED = 0.9
TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Ledger:
    """Tables are annotators x classes, or have one column that sums over the classes."""

    n_classes: int
    given: Array  # (answers, ticks) x annotators
    answers: Array  # those that the tables cover
    checked: Array  # the same, each weighted by how well the rest of its item can check it
    doubt: Array  # the variance of the truth, summed over boxes, as the model that judged it saw it
    ticks: Array  # table
    true: Array = None  # type: ignore[assignment]  # table: boxes that deserved a tick
    hits: Array = None  # type: ignore[assignment]  # table: those of them that got one
    weight: Array | float = 0.0  # the log odds ratio with which each annotator swayed that truth

    @classmethod
    def of(cls, data: Data, model: Model, rows: Array | None = None) -> Ledger:
        """The counts that the model lacks; see `under`. `rows` finds the annotators in it."""
        boxes = Feature("tick") not in model.counts
        return cls(data.n_classes, **data.sum(_beside_model, model.predictor, rows, boxes))

    @classmethod
    def against_vote(cls, data: Data, multilabel: bool) -> Ledger:
        """Each answer judged by gold, or else by the vote of its item's other answers."""
        return cls(data.n_classes, **data.sum(_against_vote, multilabel))

    @classmethod
    def of_known_rates(cls, model: Model) -> Ledger:
        """The counts that annotators with known rates would give in the long run."""
        hit, false_tick = (normalised(beta)[0, :-1] for beta in model.rate_posteriors())
        true = model.n_answers[:, None] * model.truth.prior
        wrong = true * false_tick
        ticks = true * hit + row_sums(wrong)[:, None] - wrong
        n = model.n_answers
        return cls(true.shape[1], np.zeros((2, len(n))), n, n, 0 * n, ticks)

    def under(self, model: Model) -> Ledger:
        """With the boxes, hits and weights of the model that `of` was given, or its successor."""
        true, hits = self.true, self.hits
        if true is None:
            true, hits = (model.counts[feature] for feature in _boxes(per_class=True))
            known = (self.answers > self.given[0])[:, None]
            if known.any():  # known rates are counted as if every class were true of every item
                true, hits = (np.where(known, t * model.truth.prior, t) for t in (true, hits))
            if self.ticks.shape[1] == 1:
                true, hits = row_sums(true)[:, None], row_sums(hits)[:, None]
        hit, false_tick = (
            normalised(beta)[:, :-1].mean(axis=2) for beta in model.rate_posteriors()
        )
        weight = np.log(hit[0] / hit[1] * false_tick[1] / false_tick[0])
        return replace(self, true=true, hits=hits, weight=weight)

    def plus(self, batch: Ledger, places: Array, n_annotators: int) -> Ledger:
        """With a batch added, whose annotators have the rows `places` among `n_annotators`."""

        def add(old: Array, new: Array) -> Array:
            if old.shape[1:] != new.shape[1:]:
                old, new = row_sums(old)[:, None], row_sums(new)[:, None]
            total = np.zeros((n_annotators, *old.shape[1:]))
            total[: len(old)] = old
            total[places] += new
            return total

        names = ["answers", "checked", "doubt", "ticks"] + ["true", "hits"] * (
            self.true is not None
        )
        sums: Sums = {name: add(getattr(self, name), getattr(batch, name)) for name in names}
        return replace(self, given=add(self.given.T, batch.given.T).T, **sums)

    @property
    def n_ticks(self) -> Array:
        return row_sums(self.ticks)

    @property
    def boxes(self) -> Array:
        """A column: how many boxes each annotator saw, for each column of `ticks`."""
        return self.answers[:, None] * (self.n_classes / self.ticks.shape[1])

    @property
    def prevalence(self) -> Array:
        """The share of each column's boxes that deserve a tick."""
        return (self.true.sum(axis=0) + 0.5) / (self.boxes.sum() + 1)

    @property
    def credit(self) -> Array:
        """What an annotator's average answer is worth as evidence about them, from 0 to 1."""
        return self.checked / np.maximum(self.answers, TINY)

    @property
    def unsettled(self) -> Array:
        """The share of the truth's variance that stayed open on each annotator's items."""
        spread = self.boxes[:, 0] * (self.prevalence @ (1 - self.prevalence))
        return np.minimum(self.doubt / (spread + TINY), MAX_UNSETTLED)

    def outcomes(self, by_class: bool = False) -> Array:
        """(true, false boxes) x (ticked, blank) x annotators x (classes or 1)."""
        hits, true, ticks, boxes = self.hits, self.true, self.ticks, self.boxes
        if not by_class:
            hits, true, ticks = (row_sums(table)[:, None] for table in (hits, true, ticks))
            boxes = self.answers[:, None] * self.n_classes
        counts = np.array([[hits, true - hits], [ticks - hits, boxes - true - ticks + hits]])
        return np.maximum(counts, 0, out=counts)


class _Ticks:
    """A block's ticks, and their sums by annotator."""

    def __init__(self, block: Block) -> None:
        answers = block.answers
        m, c = answers.n_annotators, answers.n_classes
        self.shape = m, (c if m * c <= MAX_CELLS else 1)
        layout = block.layout
        cell = layout.annotator_cells if self.shape[1] > 1 else layout.per_tick(answers.annotator)
        self.cell = cell.astype(np.intp)

    def sum(self, weights: Array | None = None) -> Array:
        m, width = self.shape
        return np.bincount(self.cell, weights, m * width).reshape(m, width).astype(float)


def _activity(block: Block, ticks: _Ticks | None = None) -> Sums:
    """An answer beside k others is checked k / (k + 1) well, and one on a gold item fully."""
    answers = block.answers
    per_item = np.diff(answers.item_ptr)
    worth = 1 - 1 / np.maximum(per_item, 1)
    if block.gold:
        worth[block.gold.rows] = 1
    m = answers.n_annotators
    given, table = np.bincount(answers.annotator, minlength=m), (ticks or _Ticks(block)).sum()
    return {
        "given": np.array([given, row_sums(table)]),
        "answers": given.astype(float),
        "checked": np.bincount(answers.annotator, np.repeat(worth, per_item), m).astype(float),
        "doubt": np.zeros(m),
        "ticks": table,
    }


def _boxes(per_class: bool) -> tuple[Feature, Feature]:
    """The features that count true boxes and hits."""
    return Feature("answer", "one", per_class), Feature("tick", "one", per_class)


def _beside_model(block: Block, predictor: Predictor, rows: Array | None, boxes: bool) -> Sums:
    """With `boxes`, also the true boxes and hits, for a model that has not kept them by class."""
    answers, judged, sums = block.answers, block, _activity(block)
    if rows is not None:
        annotator = rows[answers.annotator]
        judged = Block(replace(answers, annotator=annotator, n_annotators=rows.max(initial=0) + 1))
    proba = block.with_gold(predictor.posterior(judged))
    doubt = np.repeat(np.einsum("ij,ij->i", proba, 1 - proba), np.diff(answers.item_ptr))
    sums["doubt"] = np.bincount(answers.annotator, doubt, answers.n_annotators).astype(float)
    if boxes:
        counts = block.collect(_boxes(per_class=sums["ticks"].shape[1] > 1), proba)
        sums["true"], sums["hits"] = counts.values()
    return sums


def _plurality(votes: Array) -> Array:
    """Weights that all but pick the class with most votes, and can drop one vote cheaply."""
    return np.square(np.square(votes)) + 1e-3


def _against_vote(block: Block, multilabel: bool) -> Sums:
    """An answer that is alone on an item without gold is counted as given, but not judged."""
    per_item = np.diff(block.answers.item_ptr)
    alone = per_item == 1
    if block.gold:
        alone[block.gold.rows] = False
    if not alone.any():
        return _judged(block, multilabel)
    rest = Block(block.answers.keep(np.repeat(~alone, per_item)), block.gold)
    return _judged(rest, multilabel) | {"given": _activity(block)["given"]}


def _judged(block: Block, multilabel: bool) -> Sums:
    """`blank` is what the others believe of a box that an answer left blank, `ticked` otherwise."""
    answers, ticks = block.answers, _Ticks(block)
    votes, others = tally(block), np.diff(answers.item_ptr)[:, None] - 1
    answer = owners(answers.tick_ptr)
    cell = answers.items()[answer] * np.intp(answers.n_classes) + answers.tick
    if multilabel:
        blank, ticked = (np.clip(votes - own - others / 2 + 0.5, 0, 1) for own in (0, 1))
    else:
        blank, ticked = _plurality(votes), _plurality(votes - 1)
    blank, ticked = block.with_gold(blank), block.with_gold(ticked).ravel()[cell]
    change, scale = ticked - blank.ravel()[cell], np.ones(answers.n_answers)
    if not multilabel:
        scale /= row_sums(blank)[answers.items()] + np.bincount(answer, change, len(scale))
    shape = answers.n_items, answers.n_annotators
    seen = sparse.csr_array((scale, answers.annotator, answers.item_ptr), shape)
    true = seen.T @ (blank if ticks.shape[1] > 1 else row_sums(blank)[:, None])
    scale = scale[answer]
    judged = {"true": true + ticks.sum(change * scale), "hits": ticks.sum(ticked * scale)}
    return _activity(block, ticks) | judged
