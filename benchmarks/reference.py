"""The dense reference model in ../shared/reference, and the defaults without their additions."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from types import ModuleType
from unittest.mock import patch

import numpy as np

from benchmarks.data import DATA
from crowdsets import Annotations

SOURCE = DATA.parent / "reference" / "model.py"

# Each addition, and the functions that stand in for its own when it is switched off.
ADDITIONS = {
    "excess agreement": {
        "crowdsets._fit.copies.excess_agreement": lambda pairs, agreement: 0 * agreement,
        "crowdsets._fit.doubt.copies_once": lambda sample, weights: sample,
    },
    "rules": {
        "crowdsets._fit.copies.unless_rules": lambda *given: 1,
        "crowdsets._fit.crowd.heard_boxes": lambda sums: None,
    },
    "adversaries": {
        "crowdsets._fit.doubt.voices": lambda rates, prior, workload: np.ones(len(workload)),
        "crowdsets._fit.labels._sparser": lambda crowd, choices, end: end,
    },
}


@contextmanager
def without(*additions: str) -> Iterator[None]:
    with ExitStack() as stack:
        for addition in additions:
            for name, stand_in in ADDITIONS[addition].items():
                stack.enter_context(patch(name, stand_in))
        yield


@cache
def _module() -> ModuleType:
    spec = importlib.util.spec_from_file_location("reference_model", SOURCE)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def predict(answers: Annotations, multilabel: bool) -> np.ndarray:
    """The reference's probabilities. Every item needs an answer."""
    model, arrays = _module(), answers._answers
    annotator = np.unique(arrays.annotator, return_inverse=True)[1]
    boxes = arrays.tick_matrix().toarray(), arrays.offer_matrix().toarray()
    crowd = model.Crowd(arrays.items(), annotator, *boxes, multilabel, arrays.confidence)
    with np.errstate(all="ignore"):
        return model.predict(crowd)
