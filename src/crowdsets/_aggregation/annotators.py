"""Whom a fit judges: its own annotators, or those of other answers."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from crowdsets._aggregation.fitted import Fitted
from crowdsets._aggregation.given import Given
from crowdsets._aggregation.numbering import Renumbered, annotator_rows
from crowdsets._aggregation.plan import Function, count_boxes, learn_gold
from crowdsets._aggregation.threads import in_blocks
from crowdsets._fit.crowd import find_copies
from crowdsets._fit.method import Model
from crowdsets._reports.annotators import AnnotatorReport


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
    as_known = partial(Renumbered, rows=annotator_rows(ids, known), n_rows=len(known) + 1)
    judge: Function | None = None
    with in_blocks(arrays, given.gold, n_jobs) as data:
        if correction := learn_gold(data, blind := as_known(fitted.blind), target):
            judge = partial(correction.judge, blind=blind)
        elif correction := fitted.correction:
            judge = as_known(partial(correction.judge, blind=fitted.blind))
        posterior = as_known(model.predictor.posterior) if isinstance(model, Model) else None
        boxes = count_boxes(data, target, posterior, correction, judge)
        correlation = find_copies(data, target).correlation
    found = boxes, boxes.rates, correction is not None, correlation
    return AnnotatorReport(ids, fitted.classes, target, *found)
