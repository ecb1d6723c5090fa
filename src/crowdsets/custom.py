"""The names that an annotator model of your own needs, for ``CandidateEM(annotator_model=...)``."""

from crowdsets._engine.priors import Fixed, estimate
from crowdsets._engine.protocols import AnnotatorModel, Rates
from crowdsets._engine.statistics import Statistic, Tables
from crowdsets._models.annotators.rate import Rate
from crowdsets._models.pooled import Pooled

__all__ = ["AnnotatorModel", "Fixed", "Pooled", "Rate", "Rates", "Statistic", "Tables", "estimate"]
