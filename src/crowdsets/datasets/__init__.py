"""Simulated crowds, with the truth and the rates that made their answers."""

from crowdsets.datasets._candidate import CandidateCrowd, make_candidate_crowd
from crowdsets.datasets._multilabel import MultilabelCrowd, make_multilabel_crowd

__all__ = ["CandidateCrowd", "MultilabelCrowd", "make_candidate_crowd", "make_multilabel_crowd"]
