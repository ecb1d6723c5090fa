"""The report for people who do not write Python: one HTML file."""

from crowdsets._html.page import write_report

__all__ = ["write_report"]
