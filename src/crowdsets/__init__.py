"""True labels, honest probabilities and annotator quality from tick-box answers."""

from importlib.metadata import version

from crowdsets import datasets, io, metrics, plot
from crowdsets._annotations import Annotations
from crowdsets._estimators.classifier import CrowdClassifier
from crowdsets._estimators.label_sets import PairwiseIBCC, PowersetIBCC
from crowdsets._estimators.multilabel import BMMB, BNC
from crowdsets._estimators.one_class import IBCC, CandidateEM
from crowdsets._estimators.voting import ApprovalVoting, CandidateVoting, MajorityVoting
from crowdsets.io import read_annotations, read_gold

__version__ = version("crowdsets")

__all__ = [
    "BMMB",
    "BNC",
    "IBCC",
    "Annotations",
    "ApprovalVoting",
    "CandidateEM",
    "CandidateVoting",
    "CrowdClassifier",
    "MajorityVoting",
    "PairwiseIBCC",
    "PowersetIBCC",
    "datasets",
    "io",
    "metrics",
    "plot",
    "read_annotations",
    "read_gold",
]
