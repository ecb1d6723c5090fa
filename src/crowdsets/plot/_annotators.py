"""Pictures of the annotators."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crowdsets._estimators import parameters as rules
from crowdsets.metrics._inputs import chosen_annotators
from crowdsets.plot._canvas import AS_TEXT, MAX_TICKS, axes, draws, fitted, heat_map, highest, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart, and a shape for each.
STYLES = {
    "unknown": ("#999999", "o"),
    "ok": ("#56B4E9", "o"),
    "random": ("#E69F00", "s"),
    "adversarial": ("#D55E00", "X"),
    "tick_everything": ("#CC79A7", "^"),
    "tick_nothing": ("#000000", "v"),
}
MAX_NAMED, NAME_GAP = 12, 0.065
LEAST_AREA, LEAST_FLAGGED_AREA = 6, 45  # square points
N_BUSIEST, N_BANDS = 25, 5


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}" if share < 0.1 else f"{share:.0%}"


def _name_points(ax: Axes, named: pd.DataFrame, intervals: bool) -> None:
    """A line from each point to its id and workload in the right margin."""
    named = named.assign(name=short(named.index)).sort_values("hit_rate", ascending=False)
    level = 1.05
    for left, row in zip(range(len(named), 0, -1), named.itertuples(), strict=True):
        x, y, colour = row.false_tick_rate, row.hit_rate, STYLES[row.flag][0]
        if intervals:
            ax.vlines(x, row.hit_rate_low, row.hit_rate_high, colour, linewidth=1)
            ax.hlines(y, row.false_tick_rate_low, row.false_tick_rate_high, colour, linewidth=1)
        level = max(min(y, level - NAME_GAP), (left - 1) * NAME_GAP)
        ax.annotate(
            f"{row.name}: {row.n_answers:,} answer{'s' * (row.n_answers != 1)}",
            (x, y),
            (1.03, level),
            textcoords=("axes fraction", "data"),
            arrowprops={"arrowstyle": "-", "color": "0.75", "linewidth": 0.6, "relpos": (0, 0.5)},
            weight="bold" if row.flagged else "normal",
            va="center",
            size=8,
            **AS_TEXT,
        )


@draws
def annotators(model: Any, *, ax: Axes | None = None) -> Axes:
    """Each annotator by false-tick rate and hit rate, marked by their flag and their workload.

    The best are at the top left, and those on the diagonal tick at random. A marker's area follows
    the number of answers. Up to 12 annotators are all named, with their intervals; of more, the 12
    busiest among the flagged.

    Parameters
    ----------
    model : fitted aggregator
    """
    report = fitted(model).annotator_report()
    ax, few = axes(ax, (8, 5)), len(report) <= MAX_NAMED
    work = report["n_answers"] / max(report["n_answers"].sum(), 1)
    area = work * min(20_000, 300 / max(work.max(), 1e-9))
    area = area.clip(np.where(report["flagged"] | few, LEAST_FLAGGED_AREA, LEAST_AREA))
    for flag, (colour, marker) in STYLES.items():
        if (rows := report["flag"] == flag).any():
            label = f"{flag.replace('_', ' ')}: {rows.sum():,} ({_percent(work[rows].sum())})"
            style: dict[str, Any] = {"alpha": 0.9 if report["flagged"][rows].any() else 0.55}
            style |= {"marker": marker, "edgecolors": "white", "linewidths": 0.4, "zorder": 3}
            x, y = report["false_tick_rate"][rows], report["hit_rate"][rows]
            ax.scatter(x, y, area[rows], colour, label=label, **style)
    ax.plot([0, 1], [0, 1], color="0.6", linestyle="--", linewidth=1, label="chance")
    right = min(1.15 * report["false_tick_rate_high" if few else "false_tick_rate"].max(), 1)
    ax.set(xlim=(-0.03 * right, 1.03 * right), ylim=(-0.04, 1.05))
    ax.set(xlabel="False-tick rate", ylabel="Hit rate")
    named = report if few else report[report["flagged"]].nlargest(MAX_NAMED, "n_answers")
    _name_points(ax, named, intervals=few)
    _legend(ax, "Annotators (their share of the answers). Larger marks answered more.")
    return ax


def _legend(ax: Axes, title: str) -> None:
    style = {"frameon": False, "fontsize": 8, "title_fontsize": 8, "alignment": "left"}
    legend = ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, title=title, **style)
    for handle in legend.legend_handles:
        if hasattr(handle, "set_sizes"):
            handle.set(sizes=[40], alpha=1)  # type: ignore[union-attr]


@draws
def annotator_classes(
    model: Any,
    rate: str = "hit_rate",
    *,
    annotators: Iterable[object] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A rate for each annotator and class, with the highest annotators at the top.

    Of more than 40 annotators, the 25 busiest get a row each, and the others are averaged in five
    bands by their rank. Of more than 30 classes, those on which the rows differ most are shown.

    Parameters
    ----------
    model : fitted aggregator
    rate : {"hit_rate", "false_tick_rate"}, default="hit_rate"
    annotators : list of ids, optional
        Show only these.
    """
    rules.one_of("hit_rate", "false_tick_rate").check("rate", rate)
    model = fitted(model)
    report = model.annotator_report()
    values = model.annotator_report(per_class=True)[rate].to_numpy().reshape(len(report), -1)
    order = np.argsort(-report[rate].to_numpy(), kind="stable")
    if annotators is not None:
        order = order[chosen_annotators(report.index.to_numpy(), annotators)[order]]
    named, bands = order, []  # those who get a row each, and the others
    if len(order) > MAX_TICKS:
        busy = np.argsort(-report["n_answers"].to_numpy()[order], kind="stable")[:N_BUSIEST]
        named, bands = order[np.sort(busy)], np.array_split(np.delete(order, busy), N_BANDS)
    rows = np.vstack([values[named], *(values[band].mean(axis=0) for band in bands)])
    people = report.iloc[named]
    names = [
        f"{name} ({row.n_answers:,}{', flagged' * row.flagged})"
        for name, row in zip(short(people.index), people.itertuples(), strict=True)
    ]
    names += [f"{len(band):,} others ({report['n_answers'].iloc[band].sum():,})" for band in bands]
    kept, note = highest(rows.std(axis=0))
    meaning, top = ("Hit rate", 1.0) if rate == "hit_rate" else ("False-tick rate", None)
    ax = heat_map(ax, rows[:, kept], names, short(model.classes_[kept]), meaning, top)
    if bands:
        ax.axhline(len(named) - 0.5, color="black", linewidth=1.5)
        title = f"The {len(named)} busiest of {len(order):,} annotators, then the others by rank"
        ax.set_title(title, size=9)
    ax.set(xlabel=f"Class{note}", ylabel="Annotator (answers)")
    return ax
