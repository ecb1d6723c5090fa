"""Pictures of the classes and of the fit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from crowdsets._annotations import Annotations
from crowdsets._engine.answers import Array
from crowdsets._estimators.inputs import fitted_input
from crowdsets.metrics._boxes import class_counts
from crowdsets.plot._canvas import axes, draws, fitted, heat_map, highest, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CELLS_AT_ONCE = 2**23
_NEGLIGIBLE = 0.01  # probability
_FEW_ANSWERS = 10  # added to a class's own, so that a single slip does not rank as most confused


def _needs(model: Any, attribute: str, remedy: str) -> Any:
    model = fitted(model)
    if not len(getattr(model, attribute, ())):
        raise ValueError(f"This {type(model).__name__} has no {attribute} to plot. {remedy}")
    return model


def _likely_classes(model: Any, answers: Annotations) -> sparse.csr_array:
    """Items x classes: the probabilities that are not negligible."""
    step, parts = max(1, _CELLS_AT_ONCE // len(model.classes_)), []
    for start in range(0, len(answers), step):
        proba = model.predict_proba(answers[start : start + step])
        cells = np.divmod(np.flatnonzero(proba >= _NEGLIGIBLE), proba.shape[1])
        parts.append(sparse.csr_array((proba[cells], cells), shape=proba.shape))
    return sparse.vstack(parts, format="csr")


def wrong_ticks(model: Any, source: Annotations) -> tuple[Array, Array, str]:
    """True x ticked: the shares of answers among the most confused classes, and which they are."""
    answers, true = source._answers, _likely_classes(model, source)
    multilabel = model.multilabel
    votes = class_counts(answers, answers.tick_ptr, answers.tick)
    shown = answers.per_item()[:, None]
    wrong = true.T @ (votes - votes * true if multilabel else votes)
    wrong = wrong - sparse.diags_array(wrong.diagonal())
    rough = sparse.csr_array(wrong / (true.T @ shown + _FEW_ANSWERS))
    kept, note = highest(np.maximum(*(rough.max(axis=a).toarray().ravel() for a in (0, 1))))

    if answers.offers:
        shown = class_counts(answers, answers.offers.ptr, answers.offers.box)[:, kept].toarray()
    proba = true[:, kept].toarray()
    chances = proba.T @ (shown * (1 - proba) if multilabel else shown)
    return wrong[kept][:, kept].toarray() / np.maximum(chances, 1), kept, note


@draws
def confusion(model: Any, X: Any, *, ax: Axes | None = None) -> Axes:
    """How often the crowd wrongly ticks each class, by the class that the model takes to be true.

    The diagonal is left blank. Of more than 30 classes, the most confused are shown.

    Parameters
    ----------
    model : fitted aggregator
    X : Annotations
        Or another form that `fit` takes, in memory.
    """
    model = fitted(model)
    shares, kept, note = wrong_ticks(model, fitted_input(model, X).answers)
    np.fill_diagonal(shares, np.nan)
    classes = short(model.classes_[kept])
    ax = heat_map(ax, shares, classes, classes, "Share of answers", top=None)
    ax.set(xlabel=f"Wrongly ticked{note}", ylabel="True class")
    return ax


@draws
def components(model: Any, *, ax: Axes | None = None) -> Axes:
    """The labels that go together: each mixture component's chance of each label.

    Components come by their share of the items. Of more than 30 labels, the likeliest are shown.

    Parameters
    ----------
    model : fitted BMMB or BNC
    """
    model = _needs(model, "components_", "Fit BMMB, the mixture of label sets.")
    order = np.argsort(-model.weights_, kind="stable")
    kept, note = highest(model.components_.max(axis=0))
    names = [f"{k} ({model.weights_[k]:.0%})" for k in order]
    values = model.components_[np.ix_(order, kept)]
    ax = heat_map(ax, values, names, short(model.classes_[kept]), "Chance of the label")
    ax.set(xlabel=f"Label{note}", ylabel="Component (items)")
    return ax


@draws
def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """The objective after each iteration, and whether it converged.

    Parameters
    ----------
    model : fitted aggregator other than a vote
    """
    model = _needs(model, "lower_bounds_", "Only a model that was fitted to answers iterates.")
    ax, n = axes(ax), len(model.lower_bounds_)
    ax.plot(np.arange(1, n + 1), model.lower_bounds_, marker="o" if n <= 50 else "", markersize=4)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.ticklabel_format(axis="y", useOffset=False, style="plain")
    state = "Converged" if model.converged_ else "Not converged"
    ax.set(xlabel="Iteration", ylabel="Objective")
    ax.set_title(f"{state} after {n} iteration{'s' * (n > 1)}")
    return ax
