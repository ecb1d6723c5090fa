"""Pictures of the annotators."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from crowdsets._core import trust
from crowdsets._estimators import parameters as rules
from crowdsets.plot._canvas import AS_TEXT, MAX_TICKS, axes, fitted, heat_map, short

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart, and a shape for each.
STYLES = {
    "unknown": ("#999999", "."),
    "ok": ("#0072B2", "o"),
    "random": ("#E69F00", "s"),
    "adversarial": ("#D55E00", "X"),
    "tick_everything": ("#CC79A7", "^"),
    "tick_nothing": ("#009E73", "v"),
}
MAX_NAMED, NAME_GAP = 12, 0.05


def _name_points(ax: Axes, report: pd.DataFrame) -> None:
    """Each point's intervals, and a line to its id in the right margin."""
    report = report.assign(name=short(report.index)).sort_values("hit_rate", ascending=False)
    level = 1.05
    for left, row in zip(range(len(report), 0, -1), report.itertuples(), strict=True):
        x, y, colour = row.false_tick_rate, row.hit_rate, STYLES[row.flag][0]
        ax.plot([x, x], [row.hit_rate_low, row.hit_rate_high], colour, linewidth=1)
        ax.plot([row.false_tick_rate_low, row.false_tick_rate_high], [y, y], colour, linewidth=1)
        level = max(min(y, level - NAME_GAP), (left - 1) * NAME_GAP)
        line = {"arrowstyle": "-", "color": "0.8", "linewidth": 0.6, "relpos": (0, 0.5)}
        margin: dict[str, Any] = {"textcoords": ("axes fraction", "data"), "va": "center"}
        ax.annotate(row.name, (x, y), (1.03, level), size=8, arrowprops=line, **margin, **AS_TEXT)


def annotators(model: Any, *, ax: Axes | None = None) -> Axes:
    """Each annotator by false-tick rate and hit rate, marked by their flag.

    The best are at the top left, and those on the diagonal tick at random. Up to 12 annotators
    are shown with their ids and intervals.

    Parameters
    ----------
    model : fitted aggregator
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    report = fitted(model).annotator_report()
    ax, few = axes(ax, (7.2, 4.4)), len(report) <= MAX_NAMED
    size = float(np.clip(600 / np.sqrt(len(report)), 6, 36))
    for flag, (colour, marker) in STYLES.items():
        if len(rows := report[report["flag"] == flag]):
            style: dict[str, Any] = {"alpha": 0.4 + size / 60, "linewidths": 0, "zorder": 3}
            label = f"{flag.replace('_', ' ')} ({len(rows):,})"
            x, y = rows["false_tick_rate"], rows["hit_rate"]
            ax.scatter(x, y, size, colour, marker=marker, label=label, **style)
    ax.plot([0, 1], [0, 1], color="0.6", linestyle="--", linewidth=1, label="chance")
    right = min(1.15 * report["false_tick_rate_high" if few else "false_tick_rate"].max(), 1)
    ax.set(xlim=(-0.03 * right, 1.03 * right), ylim=(-0.03, 1.05))
    ax.set(xlabel="False-tick rate", ylabel="Hit rate")
    if few:
        _name_points(ax, report)
    legend = ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, fontsize=9)
    for handle in legend.legend_handles:
        if hasattr(handle, "set_sizes"):
            handle.set(sizes=[36], alpha=1)  # type: ignore[union-attr]
    return ax


def annotator_classes(model: Any, rate: str = "hit_rate", *, ax: Axes | None = None) -> Axes:
    """A rate for each annotator and class, with the highest annotators at the top.

    Up to 40 annotators are named. Of more than 2,000, evenly spaced ranks are drawn.

    Parameters
    ----------
    model : fitted aggregator
    rate : {"hit_rate", "false_tick_rate"}, default="hit_rate"
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    rules.one_of("hit_rate", "false_tick_rate").check("rate", rate)
    model = fitted(model)
    values = trust.rates(model._full_ledger(), 0.95, by_class=True).mean[int(rate != "hit_rate")]
    n, c = len(values), len(model.classes_)
    order = np.argsort(-values.mean(axis=1), kind="stable")[:: -(-n // 2000)]
    names = model._ledger_ids[order] if n <= MAX_TICKS else None
    meaning, top = ("Hit rate", 1.0) if rate == "hit_rate" else ("False-tick rate", None)
    shown = np.broadcast_to(values[order], (len(order), c))
    ax = heat_map(ax, shown, names, model.classes_, meaning, top)
    if names is None:
        ax.images[-1].set_extent((-0.5, c - 0.5, n + 0.5, 0.5))
    ax.set(xlabel="Class", ylabel="Annotator" if n <= MAX_TICKS else "Annotators, by rank")
    return ax
