"""The stages of a fit, shared by all models: learn the priors, converge, calibrate."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from crowdsets._engine import loop
from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, Sums
from crowdsets._engine.loop import Iterate
from crowdsets._engine.protocols import AnnotatorModel, TruthModel
from crowdsets._engine.sampling import draw_sample
from crowdsets._engine.statistics import Statistic, Tables, varying
from crowdsets._engine.summary import Summary
from crowdsets._models.model import Model
from crowdsets._models.targets import Target
from crowdsets._selection import calibration
from crowdsets._selection.fitted import Fitted, Temperature
from crowdsets._selection.held_out import HeldOut, sample_size

MAX_ROUNDS = 40  # of learning the priors
TRIAL_ANSWERS, TRIAL_ROUNDS = 100_000, 5  # on more answers, only the best model goes on
START_ITEMS = 30  # the start counts as this many items, or small data would wander off
HEAD_START = 3.0  # of the first model in held-out log-likelihood, if all answers stand alone
SETTLED = 2e-3  # the share of the counts that may still move in a round


def _objective_change(old: Iterate, new: Iterate, summary: Summary) -> float:
    return abs(new.bounds[-1] - old.bounds[-1]) / summary.n_answers


def _relative_change(old: Iterate, new: Iterate, summary: Summary) -> float:
    return abs(new.bounds[-1] - old.bounds[-1]) / max(abs(old.bounds[-1]), 1e-300)


def _mean_rates(fit: Iterate, summary: Summary) -> Array:
    """Or, for a model with other parameters, the mean size of its log-likelihood's terms."""
    assert fit.used is not None
    if rates := fit.annotators.rates(fit.used):
        return np.array([rate[summary.by_annotator > 0].mean() for rate in rates])
    tables = fit.annotators.m_step(fit.used)[0].values()
    return np.array([1e-300 + sum(np.abs(table).mean() for table in tables)])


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
    progress: Callable[[str, Iterate], object] = lambda stage, fit: None


@dataclass(frozen=True, eq=False)
class Entrant:
    """An annotator model to be tried. A blend is no distribution, so another foresees answers."""

    name: str
    annotators: AnnotatorModel
    emission: AnnotatorModel | None = None
    truth: TruthModel | None = None  # if it needs one of its own
    lift: Callable[[Array], Array] = np.asarray  # from a guess of classes to one of its states


def _recount(block: Block, tables: Tables, truth: TruthModel, wanted: list[Statistic]) -> Sums:
    return block.expected_counts(
        wanted, block.with_gold(truth.predict(block.evidence(tables), block))
    )


@dataclass(frozen=True, eq=False)
class Procedure:
    """One fit of one data set."""

    data: Data
    summary: Summary
    settings: Settings
    target: Target
    _samples: dict[tuple[int, bool], Block] = field(default_factory=dict)

    def learn_priors(self, start: Iterate, rounds: int = MAX_ROUNDS) -> Iterate:
        """Iterate while the priors follow the counts, until both settle."""
        least = 4 if start.used is None else 1  # a fresh start first needs its strengths
        statistics = start.annotators.statistics
        watched, kept = statistics[0], START_ITEMS / (START_ITEMS + self.summary.n_items)

        def learn(fit: Iterate) -> Iterate:
            done = len(fit.bounds)
            counts = {s: (1 - kept) * fit.counts[s] + kept * start.counts[s] for s in statistics}
            strengths = done in (0, 1, 3) or done % 6 == 0
            return replace(fit, annotators=fit.annotators.learn(counts, strengths))

        def settled(old: Iterate, new: Iterate) -> bool:
            moved = np.abs(new.counts[watched] - old.counts[watched]).sum()
            return len(new.bounds) >= least and moved <= SETTLED * new.counts[watched].sum()

        report = partial(self.settings.progress, "priors")
        return loop.run(self.data, start, rounds, settled, before=learn, after=report)

    def converge(self, starts: Iterable[Iterate]) -> Iterate:
        """Run each start to the end with its priors fixed, and keep the highest objective."""
        settings = self.settings

        def stop(old: Iterate, new: Iterate) -> bool:
            ready = settings.tol > 0 and old.used is not None
            return ready and bool(settings.change(old, new, self.summary) < settings.tol)

        report = partial(settings.progress, "fit")
        run = partial(loop.run, self.data, max_iter=settings.max_iter, stop=stop, after=report)
        ends = self.data.map_starts(run, starts) if settings.seeds[1:] else map(run, starts)
        return max(ends, key=lambda fit: fit.bounds[-1])

    def starts(self, first: Iterate, random: Callable[[int], Iterate]) -> Iterable[Iterate]:
        """A start for each seed: `first`, unless all are to be random, and then random ones."""
        for number, seed in enumerate(self.settings.seeds):
            yield first if number == 0 and self.settings.from_vote else random(seed)

    def model(self, fit: Iterate) -> Model:
        """The model whose parameters gave the last E-step."""
        assert fit.used is not None
        return Model(fit.annotators, fit.truth, fit.used, self.summary.by_annotator)

    def held_out(
        self, entrant: Entrant, fit: Iterate, size: int | None = None, gold_only: bool = False
    ) -> HeldOut:
        """A sample of about `size` of the answers, or of those on gold items."""
        model, emission = self.model(fit), entrant.emission or fit.annotators
        size = size or sample_size([model.annotators, emission], self.summary.n_classes)
        if (size, gold_only) not in self._samples:
            self._samples[size, gold_only] = draw_sample(self.data, self.summary, size, gold_only)
        if missing := [s for s in emission.statistics if s not in model.counts]:
            tables = varying(fit.annotators.m_step(model.counts)[0])
            counts = self.data.sum(_recount, tables, fit.truth, missing)
            model = replace(model, counts=model.counts | counts)
        if entrant.emission:
            emission = emission.learn(model.counts, True)
        return HeldOut.in_training(self._samples[size, gold_only], model, emission, self.target)

    def choose(
        self, entrants: list[Entrant], start: Callable[[Entrant], Iterate]
    ) -> tuple[Entrant, Iterate]:
        """Learn each entrant's priors, and keep the one that best predicts held-out answers.

        Answers that stand alone on their item hardly tell models apart, so they favour the first.
        """
        trial = len(entrants) > 1 and self.summary.n_answers > TRIAL_ANSWERS
        rounds = TRIAL_ROUNDS if trial else MAX_ROUNDS
        tried = ((each, self.learn_priors(start(each), rounds)) for each in entrants)
        if len(entrants) == 1:
            return next(tried)
        models = [model for each in entrants for model in (each.annotators, each.emission) if model]
        size = sample_size(models, self.summary.n_classes)

        def score(pair: tuple[Entrant, Iterate]) -> float:
            held_out = self.held_out(*pair, size)
            judged = held_out if self.target.multilabel else held_out.at_face_value()
            head_start = HEAD_START * held_out.lone_share * (pair[0] is entrants[0])
            return calibration.fit_growth(judged, pair[1].truth)[1] + head_start

        best, fit = max(tried, key=score)
        return best, self.learn_priors(fit) if trial and not fit.converged else fit

    def temperature(self, entrant: Entrant, fit: Iterate) -> Temperature:
        if not self.settings.calibrate:
            return Temperature()
        held_out = self.held_out(entrant, fit)
        if self.summary.n_gold:
            known = self.held_out(entrant, fit, gold_only=True)
            return calibration.with_gold(held_out, known, fit.truth)
        if self.summary.n_outside:
            return calibration.with_outside(held_out, fit.truth)
        return calibration.without_gold(held_out, fit.truth)

    def finish(self, entrant: Entrant, fit: Iterate) -> Fitted:
        members, temperature = (self.model(fit),), self.temperature(entrant, fit)
        prior = fit.truth.prior
        return Fitted(
            entrant.name, self.target, members, prior, temperature, fit.bounds, fit.converged
        )
