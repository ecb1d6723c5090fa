"""Who copies whom in some answers, whichever aggregator asks."""

from __future__ import annotations

from collections.abc import Callable

from scipy import sparse

from crowdsets._engine.data import Data, without_gold
from crowdsets._engine.summary import Summary
from crowdsets._models.targets import ONE_CLASS, SEVERAL_LABELS, Target
from crowdsets._selection import labels, one_class
from crowdsets._selection.fitted import Fitted
from crowdsets._selection.procedure import STOP_RULES, Procedure, Settings

_DEFAULT_FITS: dict[Target, Callable[[Procedure], Fitted]] = {
    ONE_CLASS: one_class.fit_default,
    SEVERAL_LABELS: labels.fit_labels,
}


def error_correlation(data: Data, target: Target) -> sparse.csr_array | None:
    """Annotators x annotators, as the default fit of a sample finds it."""
    data, settings = without_gold(data), Settings(1, 0, STOP_RULES["objective"], True, (0,), True)
    procedure = Procedure(data, Summary.of(data), settings, target)
    return _DEFAULT_FITS[target](procedure.on_sample()).correlation
