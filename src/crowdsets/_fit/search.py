"""How the one loop is run: its starts, and when it stops."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from crowdsets._engine import loop
from crowdsets._engine.answers import Array
from crowdsets._engine.data import Data
from crowdsets._engine.loop import Iterate
from crowdsets._engine.rows import TINY
from crowdsets._engine.summary import Summary


def _objective_change(old: Iterate, new: Iterate, summary: Summary) -> float:
    return max(abs(new.bounds[-1] - old.bounds[-1]), new.movement) / summary.n_answers


def _relative_change(old: Iterate, new: Iterate, summary: Summary) -> float:
    return abs(new.bounds[-1] - old.bounds[-1]) / max(abs(old.bounds[-1]), TINY)


def _mean_rates(fit: Iterate, summary: Summary) -> Array:
    """Or, for a model with other parameters, the mean size of its log-likelihood's terms."""
    assert fit.used is not None
    if rates := fit.annotators.rates(fit.used):
        return np.array([rate[summary.by_annotator > 0].mean() for rate in rates])
    tables = fit.annotators.m_step(fit.used)[0].values()
    return np.array([TINY + sum(np.abs(table).mean() for table in tables)])


def _rate_change(old: Iterate, new: Iterate, summary: Summary) -> float:
    return np.abs(_mean_rates(new, summary) / _mean_rates(old, summary) - 1).min()


STOP_RULES = {"objective": _objective_change, "relative": _relative_change, "rates": _rate_change}


@dataclass(frozen=True)
class Search:
    """What every fit can be told. `seeds` has one entry per start."""

    max_iter: int
    tol: float
    stop: str  # which of `STOP_RULES` must fall below `tol`
    from_vote: bool = True  # whether the first start is the vote, or random like the others
    seeds: tuple[int, ...] = (0,)
    progress: Callable[[Iterate], object] = lambda fit: None

    def converge(
        self,
        data: Data,
        summary: Summary,
        first: Callable[[], Iterate],
        random: Callable[[int], Iterate],
    ) -> Iterate:
        """Run to the end from each start, and keep the highest objective."""

        def stop(old: Iterate, new: Iterate) -> bool:
            ready = self.tol > 0 and old.used is not None
            return ready and bool(STOP_RULES[self.stop](old, new, summary) < self.tol)

        def starts() -> Iterable[Iterate]:
            for number, seed in enumerate(self.seeds):
                yield random(seed) if number or not self.from_vote else first()

        def run(start: Iterate) -> Iterate:
            return loop.run(data, start, self.max_iter, stop, after=self.progress)

        ends = data.map_starts(run, starts()) if self.seeds[1:] else map(run, starts())
        return max(ends, key=lambda fit: fit.bounds[-1])
