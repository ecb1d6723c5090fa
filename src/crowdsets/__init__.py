"""True labels, honest probabilities and annotator quality from tick-box answers."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

__version__ = version("crowdsets")

# Each name is imported on first use, so that the command starts at once.
_SUBPACKAGES = ["custom", "datasets", "io", "metrics", "plot"]
_MODULES = {
    "Annotations": "_annotations",
    "ApprovalVoting": "_estimators.voting",
    "BMMB": "_estimators.multilabel",
    "BNC": "_estimators.multilabel",
    "CandidateEM": "_estimators.one_class",
    "CandidateVoting": "_estimators.voting",
    "CrowdClassifier": "_estimators.classifier",
    "GoldNotRandomError": "_reports.random_gold",
    "IBCC": "_estimators.one_class",
    "MajorityVoting": "_estimators.voting",
    "PairwiseIBCC": "_estimators.label_sets",
    "PowersetIBCC": "_estimators.label_sets",
    "load": "_estimators.loading",
    "read_annotations": "io",
    "read_gold": "io",
    "review_sheet": "_sheet",
    "write_report": "_html",
}

if TYPE_CHECKING:
    from crowdsets import custom as custom
    from crowdsets import datasets as datasets
    from crowdsets import io as io
    from crowdsets import metrics as metrics
    from crowdsets import plot as plot
    from crowdsets._annotations import Annotations as Annotations
    from crowdsets._estimators.classifier import CrowdClassifier as CrowdClassifier
    from crowdsets._estimators.label_sets import PairwiseIBCC as PairwiseIBCC
    from crowdsets._estimators.label_sets import PowersetIBCC as PowersetIBCC
    from crowdsets._estimators.loading import load as load
    from crowdsets._estimators.multilabel import BMMB as BMMB
    from crowdsets._estimators.multilabel import BNC as BNC
    from crowdsets._estimators.one_class import IBCC as IBCC
    from crowdsets._estimators.one_class import CandidateEM as CandidateEM
    from crowdsets._estimators.voting import ApprovalVoting as ApprovalVoting
    from crowdsets._estimators.voting import CandidateVoting as CandidateVoting
    from crowdsets._estimators.voting import MajorityVoting as MajorityVoting
    from crowdsets._html import write_report as write_report
    from crowdsets._reports.random_gold import GoldNotRandomError as GoldNotRandomError
    from crowdsets._sheet import review_sheet as review_sheet
    from crowdsets.io import read_annotations as read_annotations
    from crowdsets.io import read_gold as read_gold
else:
    __all__ = [*_MODULES, *_SUBPACKAGES]

    def __getattr__(name: str) -> Any:
        if name in _SUBPACKAGES:
            return import_module(f"{__name__}.{name}")
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})
