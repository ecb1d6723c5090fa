"""The papers' figures, drawn from the table of measurements. Bars are 95% intervals of means."""

from __future__ import annotations

from collections.abc import Iterator
from io import BytesIO
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from benchmarks.papers.candidate import CONVERGED, PRINTED, SKILLS
from benchmarks.papers.jobs import DEFAULT, where
from benchmarks.papers.multilabel import MOST_ANSWERS, label_names
from benchmarks.papers.verdicts import margin

GREY, ORANGE, GREEN, BLUE, RED, PINK = "#777", "#e69f00", "#009e73", "#0072b2", "#d55e00", "#cc79a7"
STYLES = {  # colour, marker and line
    "CV": (GREY, "v-"),
    "AV": (ORANGE, "^-"),
    "EM": (BLUE, "o-"),
    PRINTED: (PINK, "x:"),
    CONVERGED: (GREEN, "+:"),
    "PA": ("black", ".--"),
    "MV": (GREY, "v-"),
    "Powerset": (PINK, "x:"),
    "Pairwise": (GREEN, "+:"),
    "BNC": (ORANGE, "^-"),
    "BMMB": (BLUE, "o-"),
    DEFAULT: (RED, "s-"),
}
AXES = {"each": "answers per annotator", "ratio": "reliable : normal : random"}


def _grid(rows: int, columns: int, **options: Any) -> tuple[Figure, Any]:
    figure = Figure((max(2.6 * columns, 8), 2.3 * rows + 0.5), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def _lines(ax: Axes, table: pd.DataFrame, x: str, title: str, label: str | None = None) -> None:
    """A line for each method. One that does not depend on `x` is drawn level."""
    for method, (colour, style) in STYLES.items():
        values = where(table, method=method).groupby(x, sort=x != "ratio")["value"]
        mean, reach = values.mean(), values.agg(margin)
        if len(mean) == 1:
            ax.axhline(mean.item(), color=colour, label=method, linewidth=1.2)
            ax.axhspan((mean - reach).item(), (mean + reach).item(), color=colour, alpha=0.15, lw=0)
        elif len(mean):
            look = {"color": colour, "markersize": 3.5, "linewidth": 1.2, "elinewidth": 0.8}
            ax.errorbar(mean.index, mean, reach, fmt=style, label=method, **look)
    if x != "ratio":
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.set_title(title, fontsize=10)
    ax.set_xlabel(label or AXES.get(x, x))
    ax.grid(color="#e8e8e8")


def _finish(figure: Figure, *labels: str) -> Figure:
    """Name the value of each row of panels, and add one legend."""
    firsts = [ax for ax in figure.axes if ax.get_subplotspec().is_first_col()]
    for ax, label in zip(firsts, labels, strict=False):
        ax.set_ylabel(label)
    found = {
        n: h for ax in figure.axes for h, n in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    names = [name for name in ("Truth", *STYLES) if name in found]
    look = {"loc": "outside upper center", "ncols": 7, "frameon": False, "columnspacing": 1}
    figure.legend([found[name] for name in names], names, **look)
    return figure


def _candidate_figures(table: pd.DataFrame) -> Iterator[tuple[str, Figure]]:
    compared, scenes = where(table, experiment="compare"), list(product(SKILLS, (100, 400)))
    figure, axes = _grid(1, 4)
    plain = compared[~compared["method"].isin([PRINTED, CONVERGED])]
    for ax, (skill, n) in zip(axes.flat, scenes, strict=True):
        rows = where(plain, data=skill, items=n, classes=10)
        _lines(ax, rows, "annotators", f"{skill} skill, {n} items")
    yield "candidate-1", _finish(figure, "accuracy")

    figure, axes = _grid(2, 3, sharey="row")
    for row, skill in zip(axes, SKILLS, strict=True):
        rows = where(compared, data=skill, annotators=7)
        _lines(row[0], where(rows, classes=10), "items", f"{skill} skill, 10 classes")
        for ax, n in zip(row[1:], (100, 400), strict=True):
            _lines(ax, where(rows, items=n), "classes", f"{skill} skill, {n} items")
    yield "candidate-2", _finish(figure, "accuracy", "accuracy")

    figure, axes = _grid(2, 4, sharex=True)
    for ax, (metric, (skill, n)) in zip(
        axes.flat, product(("likelihood", "accuracy"), scenes), strict=True
    ):
        rows = where(table, experiment="iterate", metric=metric, data=skill, items=n)
        if metric == "likelihood":  # crowds differ far more than iterations do
            rows = rows.assign(value=rows.value - rows.groupby("repeat").value.transform("first"))
        _lines(ax, rows, "x", f"{skill} skill, {n} items", "iteration")
    yield "candidate-3", _finish(figure, "log-likelihood gained per item", "accuracy")


def _by_data(table: pd.DataFrame, x: str, value: str, label: str | None = None) -> Figure:
    figure, axes = _grid(1, table["data"].nunique())
    for ax, (data, rows) in zip(axes.flat, table.groupby("data"), strict=True):
        _lines(ax, rows, x, str(data), label)
    return _finish(figure, value)


def _components(table: pd.DataFrame) -> Figure:
    figure, axes = _grid(2, 6, sharex=True, sharey=True)
    figure.set_size_inches(10.4, 3.8)
    for row, method in zip(axes, ("BMMB", DEFAULT), strict=True):
        rows = where(table, experiment="dependency", repeat=0, method=method)
        for k, (ax, weight) in enumerate(
            zip(row, where(rows, metric="weight").value, strict=False)
        ):
            ax.bar(
                label_names(table), where(rows, metric=f"rate {k}").value, color=STYLES[method][0]
            )
            ax.set_title(f"weight {weight:.2f}", fontsize=10)
        for ax in row:
            ax.tick_params("x", rotation=90)
            ax.set_visible(ax.has_data())
        row[0].set_ylabel(method)
    return figure


def _sets(table: pd.DataFrame) -> Figure:
    figure, (axes,) = _grid(1, 3, width_ratios=(2, 2, 3))
    figure.set_figwidth(10.4)
    fixed = where(table, experiment="dependency")
    _lines(axes[0], where(fixed, metric="KL"), "x", "900 annotators", "components")
    _lines(axes[1], where(table, experiment="sets_by_annotators"), "annotators", "6 components")
    sets = where(fixed, metric="set", repeat=0)
    true = where(sets, method="Truth")
    axes[2].bar(true.x + 1, true.value, color="#ccc", label="Truth")
    for method in ("BMMB", DEFAULT):
        colour, style = STYLES[method]
        axes[2].plot(true.x + 1, where(sets, method=method).value, style[0], color=colour, ms=2.5)
    axes[2].set(xlabel="sets of labels, commonest first", ylabel="probability")
    axes[2].set_title("one crowd of 900, 6 components", fontsize=10)
    return _finish(figure, "KL divergence")


def _multilabel_figures(table: pd.DataFrame) -> Iterator[tuple[str, Figure]]:
    f1, answers = where(table, metric="F1"), where(table, experiment="by_answers")
    sparse = where(answers[answers["each"] <= MOST_ANSWERS], metric="F1")
    by_k = where(f1, experiment="by_components")
    yield "multilabel-2", _components(table)
    yield "multilabel-3", _by_data(where(f1, experiment="by_ratio"), "ratio", "micro-F1")
    yield "multilabel-4", _by_data(sparse, "each", "micro-F1")
    yield "multilabel-5", _sets(table)
    yield "multilabel-6", _by_data(where(answers, metric="recovery"), "each", "types recovered")
    yield "multilabel-7", _by_data(by_k, "x", "micro-F1", "components")


def draw(table: pd.DataFrame, folder: Path) -> None:
    """Write each figure as a small PNG."""
    for name, figure in (*_candidate_figures(table), *_multilabel_figures(table)):
        figure.savefig(buffer := BytesIO(), dpi=90)
        small = Image.open(buffer).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
        small.save(folder / f"paper-{name}.png", optimize=True)
