"""The picture of the model beside the vote, single annotators and smaller panels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from crowdsets.plot._canvas import AS_TEXT, axes, fitted, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KINDS = {
    "model": ("#0072B2", "{}"),
    "vote": ("#E69F00", "{}"),
    "best": ("#009E73", "best {}, fitted again"),
    "annotator": ("#777777", "{} alone"),
}
MAX_ANNOTATORS = 25


def comparison(model: Any, X: Any, gold: Any, *, ax: Axes | None = None) -> Axes:
    """The rows of ``model.compare`` with their 95% intervals. Of annotators, the best 25.

    Parameters
    ----------
    model : fitted aggregator
    X, gold
        As in ``compare``.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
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
