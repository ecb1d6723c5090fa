"""How far annotators agree: overall, by class and by pair."""

from crowdsets.metrics._alpha import AgreementReport, agreement_report, krippendorff_alpha
from crowdsets.metrics._classes import Coefficient, class_agreement, fleiss_kappa, gwet_ac1
from crowdsets.metrics._pairs import cohen_kappa, pairwise_agreement
from crowdsets.metrics._scorers import GoldKFold, gold_scorer
from crowdsets.metrics._types import annotator_types

__all__ = [
    "AgreementReport",
    "Coefficient",
    "GoldKFold",
    "agreement_report",
    "annotator_types",
    "class_agreement",
    "cohen_kappa",
    "fleiss_kappa",
    "gold_scorer",
    "gwet_ac1",
    "krippendorff_alpha",
    "pairwise_agreement",
]
