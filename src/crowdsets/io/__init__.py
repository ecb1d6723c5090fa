"""Readers for tables and for the exports of labelling platforms."""

from crowdsets.io._argilla import read_argilla
from crowdsets.io._content import read_content
from crowdsets.io._doccano import read_doccano
from crowdsets.io._gold import read_gold
from crowdsets.io._label_studio import read_label_studio
from crowdsets.io._mturk import read_mturk
from crowdsets.io._prodigy import read_prodigy
from crowdsets.io._qualtrics import read_qualtrics
from crowdsets.io._reading import inspect, read_annotations
from crowdsets.io._writing import write_table
from crowdsets.io._zooniverse import read_zooniverse

__all__ = [
    "inspect",
    "read_annotations",
    "read_argilla",
    "read_content",
    "read_doccano",
    "read_gold",
    "read_label_studio",
    "read_mturk",
    "read_prodigy",
    "read_qualtrics",
    "read_zooniverse",
    "write_table",
]
