"""One fit of one data set: its settings, its sample, and the run to convergence."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from crowdsets._engine import loop
from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Blocks, Data, View
from crowdsets._engine.loop import Iterate
from crowdsets._engine.rows import TINY
from crowdsets._engine.sampling import draw_sample
from crowdsets._engine.summary import Summary
from crowdsets._models.model import Model
from crowdsets._models.targets import Target

SAMPLE_ANSWERS, SAMPLE_BOXES = 20_000, 2**19


def _objective_change(old: Iterate, new: Iterate, summary: Summary) -> float:
    return abs(new.bounds[-1] - old.bounds[-1]) / summary.n_answers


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
class Settings:
    """What every fit can be told. `seeds` has one entry per start."""

    max_iter: int
    tol: float
    change: Callable[[Iterate, Iterate, Summary], float]  # a fit stops once it is below `tol`
    from_vote: bool  # whether the first start is the vote, or random like the others
    seeds: tuple[int, ...]
    calibrate: bool
    progress: Callable[[str, Iterate | None], object] = lambda stage, fit: None

    @property
    def random(self) -> bool:
        """Whether any start is a random one."""
        return not self.from_vote or len(self.seeds) > 1


@dataclass(frozen=True, eq=False)
class Procedure:
    data: Data
    summary: Summary
    settings: Settings
    target: Target

    def compact(self, merge: bool = True) -> Data:
        """The data in the least space. Random starts need a row for each item, so no `merge`."""
        return View(self.data, partial(self.target.compact, merge=merge))

    @cached_property
    def sample(self) -> Block:
        """Some of the items, or all if they are few."""
        size = min(SAMPLE_ANSWERS, int(SAMPLE_BOXES / self.summary.boxes_per_answer))
        return self.target.compact(draw_sample(self.compact(), self.summary, size), merge=False)

    def on_sample(self) -> Procedure:
        """The same fit of the sample alone. Its summary is still that of the whole."""
        new = self.on(Blocks(self.sample.answers, self.sample.gold))
        vars(new)["sample"] = self.sample
        return new

    def on(self, data: Data, summary: Summary | None = None) -> Procedure:
        """The same settings on other data."""
        return replace(self, data=data, summary=summary or self.summary)

    def converge(self, first: Iterate, random: Callable[[int], Iterate] | None = None) -> Iterate:
        """Run to the end with the priors fixed, from each start, and keep the highest objective.

        There is a start for each seed: `first`, unless all are to be `random`, then random ones.
        """
        settings = self.settings

        def stop(old: Iterate, new: Iterate) -> bool:
            ready = settings.tol > 0 and old.used is not None
            return ready and bool(settings.change(old, new, self.summary) < settings.tol)

        def starts() -> Iterable[Iterate]:
            for number, seed in enumerate(settings.seeds if random else [0]):
                yield random(seed) if random and (number or not settings.from_vote) else first

        report = partial(settings.progress, "fit")
        run = partial(loop.run, self.data, max_iter=settings.max_iter, stop=stop, after=report)
        ends = self.data.map_starts(run, starts()) if settings.seeds[1:] else map(run, starts())
        return max(ends, key=lambda fit: fit.bounds[-1])

    def model(self, fit: Iterate) -> Model:
        """The model whose parameters gave the last E-step."""
        assert fit.used is not None
        return Model(fit.annotators, fit.truth, fit.used, self.summary.by_annotator)
