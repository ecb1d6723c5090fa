"""What all aggregators with an annotator model share: their parameters and attributes."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, cast

import numpy as np
from sklearn.utils import check_random_state

from crowdsets._aggregation.plan import Plan
from crowdsets._engine.answers import Array
from crowdsets._estimators import parameters as rules
from crowdsets._estimators.base import Aggregator
from crowdsets._estimators.parameters import one_of, parameter
from crowdsets._fit.crowd import Crowd, Solution
from crowdsets._fit.loop import STOP_RULES, Search
from crowdsets._fit.method import Method, Model
from crowdsets._models.targets import ONE_CLASS, SEVERAL_LABELS

# What runs EM, and whether it weighs the answers under priors pooled from the crowd.
Solver = tuple[Callable[[Crowd], Solution], bool]


def plain(value: Any) -> Any:
    """A parameter's value, in a form that compares and is saved simply."""
    return tuple(map(plain, value)) if isinstance(value, list | tuple | np.ndarray) else value


@dataclass(eq=False, repr=False)
class ModelAggregator(Aggregator):
    """An annotator model joined to a truth model. Subclasses say which, in `_solver`."""

    classes: Any = None
    _: KW_ONLY
    calibrate: bool = parameter(True, rules.FLAG)
    init: str = parameter("vote", one_of("vote", "random"))
    stop: str = parameter("objective", one_of(*STOP_RULES))
    max_iter: int = parameter(200, rules.COUNT)
    tol: float = parameter(1e-5, rules.NON_NEGATIVE)
    n_init: int = parameter(1, rules.COUNT)
    random_state: Any = parameter(None, rules.SEED)
    n_jobs: int | None = parameter(None, rules.JOBS)
    verbose: int = parameter(0, rules.LEVEL)

    def _solver(self) -> Solver:
        raise NotImplementedError

    def _seeds(self) -> tuple[int, ...]:
        source = self.random_state
        if isinstance(source, np.random.Generator):
            return tuple(source.integers(2**31, size=self.n_init))
        if self.n_init == 1 and self.init == "vote":
            return (0,)  # nothing is drawn, so the global generator is left alone
        return tuple(check_random_state(source).randint(2**31 - 1, size=self.n_init))

    def _plan(self) -> Plan:
        rules.check_parameters(self)
        target, (solve, pooled) = SEVERAL_LABELS if self.multilabel else ONE_CLASS, self._solver()
        search = Search(self.max_iter, self.tol, self.stop, self.init == "vote", self._seeds())
        searching = {"warm_start", *(f.name for f in fields(ModelAggregator))} - {"calibrate"}
        chosen = {k: plain(v) for k, v in self.get_params(deep=False).items() if k not in searching}
        method = Method(target, solve, search, pooled, self.calibrate)
        name, resumes = type(self).__name__, hasattr(self, "partial_fit")
        return Plan(name, target, method, chosen, self.refusals, resumes, self.verbose)

    @property
    def _model(self) -> Model:
        return cast(Model, self._fitted.model)

    def _by_class(self, rate: Array) -> Array:
        return np.broadcast_to(rate[:-1], (len(rate) - 1, len(self.classes_)))

    @property
    def annotator_ids_(self) -> Array:
        """The annotators of the fit, in the order of the rates' rows."""
        return self._fitted.annotator_ids

    @property
    def annotator_model_(self) -> str:
        """The annotator model that was fitted."""
        return self._model.name

    @property
    def hit_rate_(self) -> Array:
        """Annotators x classes: the chance of ticking the class where it is true."""
        return self._by_class(self._fitted.rates.hit)

    @property
    def false_tick_rate_(self) -> Array:
        """Annotators x classes: the chance of a wrong tick.

        With one true class, of ticking each other class where the column's class is true. With
        several labels, of ticking the column's label where it is false.
        """
        return self._by_class(self._fitted.rates.false_tick)

    @property
    def class_prior_(self) -> Array:
        """The probability of each class or label before any answer is seen."""
        return self._fitted.prior

    @property
    def threshold_(self) -> float:
        """With several labels, the probability above which one is given. Gold may lower it."""
        return self._fitted.target.threshold  # type: ignore[union-attr]

    @property
    def lower_bounds_(self) -> Array:
        """The objective after each iteration."""
        return np.array(self._model.bounds)

    @property
    def n_iter_(self) -> int:
        """The iterations of the start that was kept."""
        return len(self._model.bounds)

    @property
    def converged_(self) -> bool:
        """Whether the stop rule was met within `max_iter` iterations."""
        return self._model.converged
