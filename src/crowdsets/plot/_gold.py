"""Pictures of what gold shows: how honest the probabilities are, and how good the labels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from crowdsets._estimators import parameters as rules
from crowdsets._estimators.inputs import fitted_input
from crowdsets._reports.intervals import wilson
from crowdsets.plot._canvas import AS_TEXT, axes, draws, fitted, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KINDS = {
    "model": ("#0072B2", "{}"),
    "vote": ("#E69F00", "{}"),
    "best": ("#009E73", "best {}, fitted again"),
    "annotator": ("#777777", "{} alone"),
}
MAX_ANNOTATORS = 25


@draws
def calibration(model: Any, X: Any, y: Any, *, n_bins: int = 10, ax: Axes | None = None) -> Axes:
    """Claimed probabilities against how often gold bears them out, with 95% intervals.

    With one true class the claim is that of the likeliest class; with several labels, that of
    each label. The title gives the mean gap, and the bin that is most surely off. With several
    labels a bin weighs as much as the labels that it claims or holds, so that the many boxes that
    are plainly empty do not hide the others. Use gold that the fit has not seen: the title says
    so if it has seen some.

    Parameters
    ----------
    model : fitted aggregator
    X : Annotations
        Or another form that `fit` takes, in memory.
    y : dict, array-like or pandas Series
        Gold for some or all items, as in `fit`.
    n_bins : int, default=10
        Bins of equal width. Empty ones are left out.
    """
    rules.COUNT.check("n_bins", n_bins)
    model = fitted(model)
    answers, gold, _ = given = fitted_input(model, X, y)
    gold = gold and gold.scorable()
    if gold is None:
        raise ValueError("y holds no gold. Give the known truth of some items.")
    claimed, right = model.predict_proba(answers[gold.rows]), gold.labels.astype(float)
    if model.multilabel:
        claimed, right = claimed[gold.mask], right[gold.mask]
    else:
        top = np.isclose(claimed, claimed.max(axis=1, keepdims=True), rtol=0, atol=1e-12)
        claimed, right = claimed.max(axis=1), (right * top).sum(axis=1) / top.sum(axis=1)
    bins = np.unique(np.minimum(claimed * n_bins // 1, n_bins - 1), return_inverse=True)[1]
    size, claims, hits = (np.bincount(bins, w) for w in (None, claimed, right))
    x, share, (low, high) = claims / size, hits / size, wilson(hits, size - hits, 0.95)

    ax = axes(ax, (5.2, 5.2))
    ax.plot([0, 1], [0, 1], color="0.6", linestyle="--", linewidth=1)
    (line,) = ax.plot(x, share, marker="o", label=type(model).__name__)
    ax.vlines(x, low, high, color=line.get_color(), alpha=0.5)
    weight = np.maximum(claims, hits) if model.multilabel else size
    gap = np.abs(x - share) @ weight / (weight.sum() or 1)
    title = [f"{len(gold.rows):,} gold items, mean gap {gap:.3f}"]
    outside = np.maximum(low - x, x - high)  # how far each claim lies outside its interval
    if outside[at := outside.argmax()] >= 0.01:
        title.append(f"Furthest off: a claimed {x[at]:.2f} is true {share[at]:.0%} of the time")
    if seen := model.fitted_.trained_on.holds(given.keys(gold)).sum():
        title.append(f"{seen:,} of them were gold in the fit")
    ax.set_title("\n".join(title), size=10)
    ax.set(xlabel="Claimed probability", ylabel="Share that is true")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.legend(loc="upper left", frameon=False)
    return ax


@draws
def comparison(model: Any, X: Any, gold: Any, *, ax: Axes | None = None) -> Axes:
    """The rows of ``model.compare`` with their 95% intervals. Of annotators, the best 25.

    Parameters
    ----------
    model : fitted aggregator
    X, gold
        As in ``compare``.
    """
    table, names = fitted(model).compare(X, gold).reset_index(), list[str]()
    ax = axes(ax, (6.4, 1.2 + 0.25 * min(len(table), MAX_ANNOTATORS + 5)))
    for kind, (colour, wording) in KINDS.items():
        rows = table[table["kind"] == kind].head(MAX_ANNOTATORS)
        places = range(len(names), len(names) + len(rows))
        ax.hlines(places, rows["low"], rows["high"], colour)
        ax.plot(rows["estimate"], places, "o", color=colour)
        names += map(wording.format, short(rows["name"]))
    ax.axvline(table["estimate"][0], color=KINDS["model"][0], linestyle="--", linewidth=1)
    ax.set_yticks(range(len(names)), names, fontsize=8, **AS_TEXT)
    measure = "Micro-F1" if fitted(model).multilabel else "Accuracy"
    title = f"Of the annotators, the best {MAX_ANNOTATORS}" * (len(names) < len(table))
    ax.set(xlabel=f"{measure} on {table['n_items'][0]:,} gold items", title=title)
    ax.set_ylim(len(names) - 0.5, -0.5)
    return ax
