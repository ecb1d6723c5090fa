"""A fitted model: a plain value of arrays and settings, which predicts."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.protocols import Rates
from crowdsets._models.context import Context
from crowdsets._models.model import Model
from crowdsets._models.targets import Target
from crowdsets._selection.blend import Blend


@dataclass(frozen=True, eq=False)
class Fitted:
    """Its members' probabilities add: each decides some of the labels, or one decides all."""

    name: str
    target: Target
    members: tuple[Model, ...]
    bounds: tuple[float, ...] = ()
    converged: bool = True
    context: Context = field(default_factory=Context)
    blend: Blend | None = None
    correlation: sparse.csr_array | None = None  # of two annotators' errors, where it was measured
    main_components: tuple[int, int] | None = None  # the range of the likeliest of several mixtures

    @property
    def prior(self) -> Array:
        return reduce(np.add, (member.truth.prior for member in self.members))

    @property
    def pooled(self) -> bool:
        """Whether it had a first stage, in which priors were learned from the crowd."""
        return self.context.mixes is not None

    def rates(self) -> Rates | None:
        """The hit and false-tick rates, if those are the parameters."""
        return self.members[0].rates()

    def components(self) -> tuple[Array, Array]:
        """The weights and the rates of the likeliest mixture."""
        weights, rates = self.members[0].truth.components()
        own = slice(*self.main_components or (None,))
        return weights[own] / weights[own].sum(), rates[own]

    def calibrated_as(self, other: Fitted) -> Fitted:
        """With the temper and the vote's share of another fit of the same answers."""
        context = Context(dependence=other.context.dependence)
        return replace(self, context=context, blend=other.blend, correlation=other.correlation)

    def _add(self, view: Block) -> Array:
        return reduce(np.add, (member.posterior(view) for member in self.members))

    def _predict(self, block: Block, blend: Blend | None) -> Array:
        width = max(table.shape[-1] for table in self.members[0].tables.values())
        parts = []
        for piece in block.pieces(width):
            view = self.context(self.target.compact(piece.but(gold=None, outside=None)))
            seen = self.blend.tempered(view) if self.blend else view
            if seen is view:  # a fit needs it twice: for the annotators' rates, and for the labels
                proba = view.cached_array("posterior", self, partial(self._add, view)).copy()
            else:
                proba = self._add(seen if blend else view)
            parts.append(view.expanded(blend(proba, view) if blend else proba))
        return np.concatenate(parts) if parts[1:] else parts[0]

    def posterior(self, block: Block) -> Array:
        """The members' own probabilities for a block's items, from their answers alone."""
        return self._predict(block, None)

    def proba(self, block: Block) -> Array:
        """The same, averaged with the vote."""
        return self._predict(block, self.blend)
