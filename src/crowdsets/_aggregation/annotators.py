"""Whom a fit judges: its own annotators, or those of other answers."""

from dataclasses import replace
from functools import partial

import numpy as np

from crowdsets._aggregation.fitted import Fitted, annotator_rows
from crowdsets._aggregation.item_keys import Given
from crowdsets._aggregation.plan import learn_gold
from crowdsets._aggregation.threads import in_blocks
from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._fit.crowd import find_copies
from crowdsets._fit.method import Model
from crowdsets._gold.correction import Predictor
from crowdsets._reports.annotators import AnnotatorReport
from crowdsets._reports.box_counts import BoxCounts


def own_annotators(fitted: Fitted) -> AnnotatorReport:
    """By all answers of the fit."""
    copies = fitted.model.history.copies if isinstance(fitted.model, Model) else None
    known = fitted.boxes, fitted.rates, fitted.correction is not None, copies and copies.correlation
    return AnnotatorReport(fitted.annotator_ids, fitted.classes, fitted.target, *known)


def annotators_of(fitted: Fitted, given: Given, n_jobs: int | None) -> AnnotatorReport:
    """By these answers alone. Their gold is learned afresh, so that newcomers differ."""
    answers, model, target = given.answers, fitted.model, fitted.target
    if not answers.n_answers:
        raise ValueError("X holds no answers, so there is nobody to judge. Check its source.")
    active, codes = np.unique(answers._answers.annotator, return_inverse=True)
    ids, known = answers.annotator_ids[active], fitted.annotator_ids
    arrays = replace(answers._answers, annotator=codes.astype(np.int32), n_annotators=len(ids))
    rows = annotator_rows(ids, known)

    def as_known(function: Predictor, block: Block) -> Array:
        """A function of the fit, for a block that numbers its annotators otherwise."""
        own = block.answers
        own = replace(own, annotator=rows[own.annotator], n_annotators=len(known) + 1)
        return function(block.with_answers(own))

    judge: Predictor | None = None
    with in_blocks(arrays, given.gold, n_jobs) as data:
        uncorrected = partial(as_known, fitted.uncorrected)
        if correction := learn_gold(data, uncorrected, target):
            judge = partial(correction.judge, uncorrected=uncorrected)
        elif correction := fitted.correction:
            judge = partial(as_known, partial(correction.judge, uncorrected=fitted.uncorrected))
        posterior = model.predictor.posterior if isinstance(model, Model) else None
        posterior = posterior and partial(as_known, posterior)
        boxes = BoxCounts.of(data, target, posterior).corrected(data, correction, judge)
        correlation = find_copies(data, target).correlation
    found = boxes, boxes.rates, correction is not None, correlation
    return AnnotatorReport(ids, fitted.classes, target, *found)
