"""Pictures of the classes and of the fit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from crowdsets._annotations import positions
from crowdsets._core.blocks import Block, Sums
from crowdsets._core.trust import wilson
from crowdsets._core.voting import tally
from crowdsets._engine.answers import Array
from crowdsets._estimators import parameters as rules
from crowdsets._estimators.gold import as_gold
from crowdsets.plot._canvas import axes, fitted, heat_map

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CLASSES = 30


def _needs(model: Any, attribute: str, remedy: str) -> Any:
    model = fitted(model)
    if not len(getattr(model, attribute, ())):
        raise ValueError(f"This {type(model).__name__} has no {attribute} to plot. {remedy}")
    return model


def _highest(scores: Array) -> tuple[Array, str]:
    """The classes to show, in their own order, and what to add to the axis label."""
    kept = np.sort(np.argsort(-scores, kind="stable")[:MAX_CLASSES])
    return kept, f" ({len(kept)} of {len(scores):,})" * (len(kept) < len(scores))


def _wrong_ticks(block: Block, model: Any) -> Sums:
    """True x ticked classes: ticks on a false class, and the answers that could have given one."""
    proba = model._block_proba(block)
    n_answers = np.diff(block.answers.item_ptr)
    if not model._multilabel:
        return {"ticks": proba.T @ tally(block), "chances": (n_answers @ proba)[:, None]}
    false = 1 - proba
    return {
        "ticks": proba.T @ (tally(block) * false),
        "chances": proba.T @ (n_answers[:, None] * false),
    }


def confusion(model: Any, X: Any, *, ax: Axes | None = None) -> Axes:
    """How often the crowd wrongly ticks each class, by the class that the model takes to be true.

    The diagonal is left blank. Of more than 30 classes, the most confused are shown.

    Parameters
    ----------
    model : fitted aggregator
    X : Annotations
        Or another form that `fit` takes, in memory.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    model = fitted(model)
    with model._blocks(model._arrays(model._in_memory(X))) as data:
        sums = data.sum(_wrong_ticks, model)
    shares = sums["ticks"] / np.maximum(sums["chances"], 1)
    np.fill_diagonal(shares, 0)
    kept, note = _highest(np.maximum(shares.max(axis=0), shares.max(axis=1)))
    np.fill_diagonal(shares, np.nan)
    classes, shares = model.classes_[kept], shares[np.ix_(kept, kept)]
    ax = heat_map(ax, shares, classes, classes, "Share of answers", top=None)
    ax.set(xlabel=f"Wrongly ticked{note}", ylabel="True class")
    return ax


def components(model: Any, *, ax: Axes | None = None) -> Axes:
    """The labels that go together: each mixture component's chance of each label.

    Components come by their share of the items. Of more than 30 labels, the likeliest are shown.

    Parameters
    ----------
    model : fitted BMMB or BNC
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    model = _needs(model, "components_", "Fit BMMB, the mixture of label sets.")
    order = np.argsort(-model.weights_, kind="stable")
    kept, note = _highest(model.components_.max(axis=0))
    names = [f"{k} ({model.weights_[k]:.0%})" for k in order]
    values = model.components_[np.ix_(order, kept)]
    ax = heat_map(ax, values, names, model.classes_[kept], "Chance of the label")
    ax.set(xlabel=f"Label{note}", ylabel="Component (items)")
    return ax


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """The objective after each iteration, and whether it converged.

    Parameters
    ----------
    model : fitted aggregator other than a vote
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    model = _needs(model, "lower_bounds_", "Only a model that was fitted to answers iterates.")
    ax, n = axes(ax), len(model.lower_bounds_)
    ax.plot(np.arange(1, n + 1), model.lower_bounds_, marker="o" if n <= 50 else "", markersize=4)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.ticklabel_format(axis="y", useOffset=False, style="plain")
    state = "Converged" if model.converged_ else "Not converged"
    ax.set(
        xlabel="Iteration", ylabel="Objective", title=f"{state} after {n} iteration{'s' * (n > 1)}"
    )
    return ax


def calibration(model: Any, X: Any, y: Any, *, n_bins: int = 10, ax: Axes | None = None) -> Axes:
    """Claimed probabilities against how often gold bears them out, with 95% intervals.

    With one true class the claim is that of the likeliest class; with several labels, that of
    each label. Use gold that the fit has not seen: the title says so if it has seen some.

    Parameters
    ----------
    model : fitted aggregator
    X : Annotations
        Or another form that `fit` takes, in memory.
    y : dict, array-like or pandas Series
        Gold for some or all items, as in `fit`.
    n_bins : int, default=10
        Bins of equal width. Empty ones are left out.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    rules.COUNT.check("n_bins", n_bins)
    model = fitted(model)
    answers = model._in_memory(X)
    gold = as_gold(y, answers.item_ids, model.classes_, model._multilabel)
    if gold is None:
        raise ValueError("y holds no gold. Give the known truth of some items.")
    claimed, right = model.predict_proba(answers[gold.rows]), gold.labels.astype(float)
    if not model._multilabel:
        top = np.isclose(claimed, claimed.max(axis=1, keepdims=True), rtol=0, atol=1e-12)
        claimed, right = claimed.max(axis=1), (right * top).sum(axis=1) / top.sum(axis=1)
    bins = np.unique(np.minimum(claimed.ravel() * n_bins // 1, n_bins - 1), return_inverse=True)[1]
    size, claims, hits = (np.bincount(bins, w) for w in (None, claimed.ravel(), right.ravel()))
    ax = axes(ax, (5.2, 4.8))
    ax.plot([0, 1], [0, 1], color="0.6", linestyle="--", linewidth=1)
    (line,) = ax.plot(claims / size, hits / size, marker="o", label=type(model).__name__)
    ax.vlines(claims / size, *wilson(hits, size - hits, 0.95), color=line.get_color(), alpha=0.5)
    title = (
        f"{len(gold.rows):,} gold items, mean gap {np.abs(claims - hits).sum() / size.sum():.3f}"
    )
    ids = answers.item_ids[gold.rows]
    if seen := sum(np.count_nonzero(positions(told, ids) >= 0) for told in model._gold_ids):
        title += f"\n{seen:,} of them were gold in the fit"
    ax.set(xlabel="Claimed probability", ylabel="Share that is true", title=title)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.legend(loc="upper left", frameon=False)
    return ax
