"""The report as one HTML file. Its wording is in the templates, and its figures in `sections`."""

import os
from functools import partial
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

import crowdsets
from crowdsets._estimators.inputs import fitted_input
from crowdsets._html import sections
from crowdsets.io._writing import atomic_path
from crowdsets.plot._canvas import cut, fitted

_MAX_NAME = 200  # characters


def write_report(
    model: Any,
    X: Any,
    path: str | os.PathLike[str],
    gold: Any = None,
    *,
    title: str = "",
    ordered: bool = False,
) -> None:
    """Write a report in plain words, as one HTML file that needs no network.

    It says how many items a promised accuracy leaves to check, how good the labels are beside the
    vote and smaller panels, what was read, how well the annotators agree, how common each class is,
    and who is flagged or copies another. An existing file is replaced only by a whole one.

    Parameters
    ----------
    model : fitted aggregator
    X : Annotations
        Or another form that `fit` takes, in memory. It may be a new batch.
    path : path
    gold : optional
        Checked items, as in `fit`. If they are a random sample, the report gives the figures of
        `to_review`, `evaluate`, `compare` and `prevalence`; if plainly not, it says why not.
    title : str, optional
        What the answers are, for the heading.
    ordered : bool, default=False
        The classes are grades, as numbers or in their declared order: a near miss partly agrees.
    """
    model = fitted(model)
    answers, known, _ = fitted_input(model, X, gold)
    agreement, report = sections.agreement(answers, ordered), model.item_report(X, gold)
    items = sections.items(report, answers)
    checks = sections.checks(model, X, gold, known)
    text = (
        _environment()
        .get_template("report.html")
        .render(
            title=title,
            version=crowdsets.__version__,
            model=type(model).__name__,
            saved=not hasattr(model, "labels_"),
            read=sections.read(answers),
            agreement=agreement,
            confusions=sections.confusions(model, answers),
            promises=sections.promises(report, checks["trial"]),
            checks=checks,
            classes=sections.classes(answers, items["shares"], checks),
            people=sections.annotators(
                model.annotator_report(X, gold), model.fitted_.annotator_ids
            ),
            items=items,
        )
    )
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace")


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": _percent, "decimal": _decimal, "of": _counted}
    environment.filters["cut"] = partial(cut, most=_MAX_NAME)
    return environment


def _percent(share: float) -> str:
    """A share that is never rounded to none or to all."""
    if np.isnan(share := round(share, 12)):
        return "n/a"
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def _decimal(value: float) -> str:
    return "n/a" if np.isnan(value) else f"{value:z.2f}"


def _counted(n: int, noun: str = "") -> str:
    plural = "" if n == 1 or not noun else "es" if noun.endswith("s") else "s"
    return f"{n:,} {noun}{plural}".strip()
