"""Axes, names and heat maps, as all the plots use them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from inspect import cleandoc
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from crowdsets._engine.answers import Array
from crowdsets._estimators.base import Aggregator

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NAME = 32  # characters
MAX_CLASSES = 30
MAX_TICKS = 40  # names along one axis
MAX_NUMBERED = 12  # rows or columns of a heat map whose cells show their values
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_SHARED = "\nax : matplotlib Axes, optional\n\nReturns\n-------\nmatplotlib Axes"

Plot = TypeVar("Plot", bound=Callable[..., Any])


def draws(plot: Plot) -> Plot:
    """Complete a plot's docstring with what all of them take and return."""
    plot.__doc__ = cleandoc(plot.__doc__ or "") + _SHARED
    return plot


def fitted(model: Any) -> Any:
    """The aggregator itself, or the one inside a `CrowdClassifier`."""
    if hasattr(model, "aggregator"):
        check_is_fitted(model)
        model = model.aggregator_
    if not isinstance(model, Aggregator):
        raise ValueError(
            f"This takes a fitted aggregator, such as CandidateEM().fit(answers); got "
            f"{type(model).__name__}."
        )
    check_is_fitted(model)
    return model


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.4)) -> Axes:
    if ax is not None:
        if not hasattr(ax, "scatter"):
            raise ValueError(
                f"ax must be one matplotlib Axes; got {type(ax).__name__}. Pass one of those that "
                "pyplot.subplots() gives, such as axes[0]."
            )
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError('Plots need matplotlib: pip install "crowdsets[plot]"') from error
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def cut(value: Any, most: int) -> str:
    """Its text, cut in the middle, since long names tend to differ at either end."""
    text, half = str(value), most // 2
    return text if len(text) <= most else f"{text[: half - 1]}…{text[-half:]}"


def short(values: Iterable[Any]) -> list[str]:
    """Names that fit beside an axis. Those that the cut made alike get their position."""
    names = [cut(" ".join(str(value).split()), MAX_NAME) for value in values]
    copies = Counter(names)
    return [name + f" #{at}" * (copies[name] > 1) for at, name in enumerate(names)]


def highest(scores: Array) -> tuple[Array, str]:
    """The classes to show, in their own order, and what to add to the axis label."""
    kept = np.sort(np.argsort(-scores, kind="stable")[:MAX_CLASSES])
    return kept, f" ({len(kept)} of {len(scores):,})" * (len(kept) < len(scores))


def _name_ticks(axis: Any, names: Sequence[str], **style: Any) -> None:
    places = range(0, len(names), -(-len(names) // MAX_TICKS))
    axis.set_ticks(places, [names[at] for at in places], fontsize=8, **AS_TEXT, **style)


def heat_map(
    ax: Axes | None,
    values: Array,
    rows: Sequence[str],
    columns: Sequence[str],
    meaning: str,
    top: float | None = 1.0,
) -> Axes:
    """Values from 0 to `top`, or to their maximum; NaN stays blank."""
    margins = [0.065 * max(map(len, each), default=0) for each in (rows, columns)]
    height, width = np.minimum(0.4 * np.array(values.shape), [5.5, 7.0])
    ax = axes(ax, (max(width, 3.5) + 1.8 + margins[0], max(height, 1.8) + 1 + 0.7 * margins[1]))
    top = top or max(float(np.nanmax(values, initial=0)), 0.01)
    image = ax.imshow(
        values, cmap="Blues", vmin=0, vmax=top, aspect="auto", interpolation="nearest"
    )
    ax.figure.colorbar(image, ax=ax, label=meaning)
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if margins[1] > 0.3 else {}
    _name_ticks(ax.xaxis, columns, **slant)
    _name_ticks(ax.yaxis, rows)
    if max(values.shape) <= MAX_NUMBERED:
        for row, column in np.argwhere(~np.isnan(values)):
            value = values[row, column]
            colour = "white" if value > 0.6 * top else "black"
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", size=7, color=colour)
    return ax
