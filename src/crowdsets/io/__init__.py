"""Readers for tables and for the exports of labelling platforms."""

from crowdsets.io._tables import read_annotations

__all__ = ["read_annotations"]
