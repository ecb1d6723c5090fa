"""The stages of a fit, shared by all models: learn the priors, converge, describe, calibrate."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from crowdsets._core import calibration, loop
from crowdsets._core.annotators import Parts, Rate, features_of, tables_of
from crowdsets._core.blocks import Block, Blocks, Data
from crowdsets._core.census import Census, draw_sample
from crowdsets._core.held_out import HeldOut, sample_size
from crowdsets._core.loop import State
from crowdsets._core.model import Model
from crowdsets._core.priors import normalised

MAX_ROUNDS = 40  # of learning the priors
TRIAL_ANSWERS, TRIAL_ROUNDS = 100_000, 5  # on more answers, only the best candidate goes on
START_ITEMS = 30  # the start counts as this many items, or small data would wander off
HEAD_START = 3.0  # of the first candidate in held-out log-likelihood, if all answers stand alone
SETTLED = 2e-3  # the share of the counts that may still move in a round


@dataclass(frozen=True)
class Settings:
    """What every fit can be told. `seeds` has one entry per start."""

    max_iter: int
    tol: float
    stop: str
    init: str
    seeds: tuple[int, ...]
    calibrate: bool
    progress: Callable[[str, State], object] = lambda stage, state: None


@dataclass(frozen=True, eq=False)
class Result:
    model: Model
    bounds: tuple[float, ...]
    converged: bool


@dataclass(frozen=True, eq=False)
class Candidate:
    """An annotator model on offer; the fields are those of `Model`."""

    name: str
    parts: Parts
    emission: Parts | None = None  # None: the parts themselves
    rates: Parts | None = None


@dataclass(frozen=True, eq=False)
class Procedure:
    """One fit of one data set."""

    data: Data
    census: Census
    settings: Settings
    _samples: dict[tuple[int, bool], Block] = field(default_factory=dict)

    def learn_priors(self, state: State, rounds: int = MAX_ROUNDS) -> State:
        """Iterate while the priors follow the counts, until both settle."""
        least = 4 if state.used is None else 1  # a fresh start first needs its strengths
        features, first = features_of(state.parts), state.counts
        watched, tether = features[0], START_ITEMS / (START_ITEMS + self.census.n_items)

        def learn(state: State) -> State:
            done = len(state.bounds)
            strengths = done in (0, 1, 3) or done % 6 == 0
            counts = {f: (1 - tether) * state.counts[f] + tether * first[f] for f in features}
            return replace(state, parts=tuple(p.learn(counts, strengths) for p in state.parts))

        def settled(old: State, new: State) -> bool:
            moved = np.abs(new.counts[watched] - old.counts[watched]).sum()
            return len(new.bounds) >= least and moved <= SETTLED * new.counts[watched].sum()

        return loop.run(
            self.data,
            state,
            rounds,
            settled,
            before=learn,
            after=lambda state: self.settings.progress("priors", state),
        )

    def converge(self, starts: Iterable[State]) -> State:
        """Run each start to the end with its priors fixed, and keep the highest objective."""
        run = partial(
            loop.run,
            self.data,
            max_iter=self.settings.max_iter,
            stop=self._stop,
            after=lambda state: self.settings.progress("fit", state),
        )
        ends: Iterable[State] = map(run, starts)
        if len(self.settings.seeds) > 1 and isinstance(self.data, Blocks):
            ends = self.data.map_starts(run, starts)
        return max(ends, key=lambda state: state.bounds[-1])

    def _stop(self, old: State, new: State) -> bool:
        tol, rule = self.settings.tol, self.settings.stop
        if tol == 0 or old.used is None:
            return False
        if rule == "rates":
            return bool(np.any(np.abs(self._mean_rates(new) / self._mean_rates(old) - 1) < tol))
        scale = abs(old.bounds[-1]) if rule == "relative" else self.census.n_answers
        return abs(new.bounds[-1] - old.bounds[-1]) < tol * scale

    def _mean_rates(self, state: State) -> np.ndarray:
        assert state.used is not None
        active = self.census.by_annotator > 0
        rates = (part.beta(state.used) for part in state.parts if isinstance(part, Rate))
        return np.array([normalised(beta)[0, active].mean() for beta in rates])

    def describe(self, candidate: Candidate, state: State) -> Model:
        """The model whose parameters gave the state's last E-step, with its other two views."""
        assert state.used is not None
        counts, parts = state.used, state.parts
        others = (candidate.emission or ()) + (candidate.rates or ())
        if missing := tuple(f for f in features_of(others) if f not in counts):
            tables = loop.varying(tables_of(parts, counts)[0])
            counts = counts | self.data.sum(loop.recount, tables, state.truth, missing)
        learned = {id(part): part.learn(counts, True) for part in dict.fromkeys(others)}
        emission, rates = (
            parts if view is None else tuple(learned[id(part)] for part in view)
            for view in (candidate.emission, candidate.rates)
        )
        by_annotator = self.census.by_annotator
        return Model(candidate.name, parts, emission, rates, state.truth, counts, by_annotator)

    def held_out(self, model: Model, size: int | None = None, gold_only: bool = False) -> HeldOut:
        """A sample of about `size` of the answers, or of those on gold items."""
        size = size or sample_size(model.parts + model.emission, self.census.n_classes)
        if (size, gold_only) not in self._samples:
            self._samples[size, gold_only] = draw_sample(self.data, self.census, size, gold_only)
        return HeldOut.in_training(self._samples[size, gold_only], model)

    def choose(
        self, candidates: list[Candidate], start: Callable[[Parts], State]
    ) -> tuple[Candidate, State]:
        """Learn each candidate's priors, and keep the one that best predicts held-out answers.

        Answers that stand alone on their item hardly tell models apart, so they favour the first.
        """
        trial = len(candidates) > 1 and self.census.n_answers > TRIAL_ANSWERS
        rounds = TRIAL_ROUNDS if trial else MAX_ROUNDS
        tried = ((each, self.learn_priors(start(each.parts), rounds)) for each in candidates)
        if len(candidates) == 1:
            return next(tried)
        parts = sum((each.parts + (each.emission or ()) for each in candidates), ())
        size = sample_size(parts, self.census.n_classes)

        def score(pair: tuple[Candidate, State]) -> float:
            model = self.describe(*pair)
            held_out = self.held_out(model, size)
            judged = held_out if model.truth.multilabel else held_out.at_face_value()
            head_start = HEAD_START * held_out.lone_share * (pair[0] is candidates[0])
            return calibration.fit_growth(judged, model.truth)[1] + head_start

        best, state = max(tried, key=score)
        return best, self.learn_priors(state) if trial and not state.converged else state

    def finish(self, candidate: Candidate, state: State) -> Result:
        model = self.describe(candidate, state)
        if self.settings.calibrate:
            held_out = self.held_out(model)
            if self.census.n_gold:
                known = self.held_out(model, gold_only=True)
                temperature = calibration.with_gold(held_out, known, model.truth)
            elif self.census.n_outside:
                temperature = calibration.with_outside(held_out, model.truth)
            else:
                temperature = calibration.without_gold(held_out, model.truth)
            model = model.with_temperature(temperature)
        return Result(model, state.bounds, state.converged)

    def starts(self, first: State, random: Callable[[int], State]) -> Iterable[State]:
        """A start for each seed: `first`, unless all are to be random, and then random ones."""
        for number, seed in enumerate(self.settings.seeds):
            yield first if number == 0 and self.settings.init == "vote" else random(seed)
