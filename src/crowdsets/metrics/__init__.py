"""How far annotators agree: overall, by class and by pair."""

from crowdsets.metrics._alpha import AgreementReport, agreement_report, krippendorff_alpha
from crowdsets.metrics._scorers import gold_scorer
from crowdsets.metrics._tables import class_agreement, pairwise_agreement
from crowdsets.metrics._types import annotator_types

__all__ = [
    "AgreementReport",
    "agreement_report",
    "annotator_types",
    "class_agreement",
    "gold_scorer",
    "krippendorff_alpha",
    "pairwise_agreement",
]
