"""What the loop asks of an annotator model, an immutable value, and gets from a truth model."""

from typing import NamedTuple, Protocol, Self, runtime_checkable

from crowdsets._engine.answers import Array
from crowdsets._engine.data import Sums
from crowdsets._engine.statistics import Statistic, Tables, by_annotator, padded


class Rates(NamedTuple):
    """The chances of ticking a true and a false box: annotators x (classes or 1)."""

    hit: Array
    false_tick: Array


@runtime_checkable
class AnnotatorModel(Protocol):
    """From expected counts to the tables that turn answers into evidence.

    A model under a fixed prior needs only `statistics` and `m_step`.
    """

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        """The sums over answers that the log-likelihood is linear in."""

    def m_step(self, counts: Tables) -> tuple[Tables, float]:
        """The log-likelihood's table for each statistic, and the prior's term of the objective."""

    @property
    def pooled(self) -> bool:
        """Whether the prior is learned from the crowd."""
        return False

    def learn(self, counts: Tables) -> Self:
        """With the prior's strengths fitted to the counts. The loop calls it now and then."""
        return self

    def rates(self, counts: Tables) -> Rates | None:
        """The hit and false-tick rates, if those are the model's parameters."""
        return None

    def with_newcomer(self, counts: Tables, active: Array) -> Tables:
        """Its counts with a last row for newcomers, which those who are not `active` get too.

        A pooled prior is the crowd's already. Under a fixed one they get the crowd's counts.
        """
        counts = {statistic: counts[statistic] for statistic in self.statistics}
        own = {s: padded(count, len(count) + 1) for s, count in by_annotator(counts).items()}
        if not self.pooled:
            for count in own.values():
                count[~padded(active, len(count))] = count.sum(axis=0)
        return counts | own


class Posterior(NamedTuple):
    proba: Array  # shaped like the evidence
    log_likelihood: float  # of all the items, on the scale of the evidence
    counts: Sums  # what the truth model's own M-step needs
    carry: Array | None = None  # handed to the next E-step on the same items
