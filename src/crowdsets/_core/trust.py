"""From a ledger to each annotator's rates, information and flag."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtri, rel_entr

from crowdsets._core.ledger import TINY, Ledger
from crowdsets._core.priors import Pooled, normalised
from crowdsets._core.rows import row_sums, softmax_rows
from crowdsets._engine.answers import Array

FLAGS = ("ok", "unknown", "random", "adversarial", "tick_everything", "tick_nothing")
PRIOR_BOXES = 3.0  # the weight of the crowd's rate in an annotator's own
MIN_CHECKED = 5.0  # checked answers below which nothing is said about an annotator
ACCUSE, TRUST = 0.35, 0.8  # the probabilities that a flag and an "ok" need
WORSE = 6.0  # a flag also needs chance to fit this many times better than an honest skill

# Skill is the log odds ratio of ticking a true box against a false one. A crowd is a mixture of
# adversaries, clickers whose skill is near zero, and honest people whose skills it reveals.
SKILLS = np.array([-7, -5, -3.5, -2.5, -1.7, -1.1, -0.3, 0, 0.3, 0.7, 1.1, 1.5, 2, 2.5, 3, 4, 5, 7])
ADVERSARIAL, HONEST = SKILLS < -0.5, SKILLS > 0.5
SORTS = np.array([ADVERSARIAL, ~ADVERSARIAL & ~HONEST, HONEST])
SORT_PRIOR = np.array([0.1, 0.4, 2.0])  # annotators of each sort, before any is seen
MIN_SPREAD = 0.15  # of the honest skills' logarithm
MIN_HONEST = 0.25  # with fewer, the truth is too poor to expect more than the lowest honest skill
FINE = 0.03  # the variance that rounding to SKILLS adds
ROUNDS = 30
CONTRARY = 2.5  # how much better than chance a negative skill must fit an adversary
FEW = 0.25  # of the crowd's ticks, or of its blanks, is next to none


class Rates(NamedTuple):
    """Each field is (hit, false tick) x annotators x (classes or 1)."""

    mean: Array
    low: Array
    high: Array


def _counts(ledger: Ledger, by_class: bool = False) -> Array:
    return ledger.outcomes(by_class) * ledger.credit[:, None]


def crowd_rates(ledger: Ledger) -> Array:
    """The hit and false-tick rates of all answers together: 2 x (classes or 1)."""
    overall = _counts(ledger).sum(axis=2) + np.array([[0.8, 0.2], [0.1, 0.9]])[:, :, None]
    counts = overall / overall.sum(axis=1, keepdims=True)
    if ledger.hits.shape[1] > 1:
        counts = _counts(ledger, by_class=True).sum(axis=2) + PRIOR_BOXES * counts
    return counts[:, 0] / counts.sum(axis=1)


def wilson(successes: Array, failures: Array, confidence: float) -> tuple[Array, Array]:
    """Wilson's score interval for a share. It is 0 to 1 where nothing was counted."""
    z, n = ndtri(0.5 + confidence / 2), successes + failures
    centre = (successes + z * z / 2) / (n + z * z)
    reach = z * np.sqrt(successes * failures / (n + TINY) + z * z / 4) / (n + z * z)
    return np.maximum(centre - reach, 0), np.minimum(centre + reach, 1)


def rates(ledger: Ledger, confidence: float, by_class: bool = False) -> Rates:
    """Rates drawn slightly towards the crowd's, and Wilson intervals stretched to hold them."""
    counts = _counts(ledger, by_class and ledger.hits.shape[1] > 1)
    means = []
    for outcomes, guess in zip(counts, (0.8, 0.1), strict=True):
        prior = Pooled(guess, annotator_strength=PRIOR_BOXES).learn(outcomes, strengths=False)
        means.append(normalised(outcomes + prior.pseudo)[0])
    mean = np.array(means)
    low, high = wilson(counts[:, 0], counts[:, 1], confidence)
    return Rates(mean, np.minimum(low, mean), np.maximum(high, mean))


def rates_at(skill: Array, true: Array, ticked: Array) -> tuple[Array, Array]:
    """The hit and false-tick rates of that skill, given the shares of true and ticked boxes."""
    true, ticked = (np.clip(share, 1e-6, 1 - 1e-6) for share in (true, ticked))
    odds = np.exp(skill)
    middle = 1 + (odds - 1) * (true + ticked)
    both = 2 * odds * true * ticked
    both /= middle + np.sqrt(np.maximum(middle**2 - 2 * (odds - 1) * both, 0))
    hit, false_tick = both / true, (ticked - both) / (1 - true)
    return np.clip(hit, TINY, 1 - TINY), np.clip(false_tick, TINY, 1 - TINY)


def _chance_corrected(ledger: Ledger, multilabel: bool) -> Array:
    """The boxes of all classes as one table: (true, false) x (ticked, blank) x annotators.

    Classes get Mantel and Haenszel's weights. Plain sums would credit someone who ticks the
    common classes without looking.
    """
    boxes = np.maximum(ledger.boxes, TINY)
    true, ticked = np.clip(ledger.true / boxes, 0, 1), ledger.ticks / boxes
    weights = true * (1 - true) + TINY
    total = row_sums(weights)
    lift = (row_sums(ledger.hits) / boxes[:, 0] - row_sums(true * ticked)) / total
    share, usual = row_sums(weights * true) / total, row_sums(weights * ticked) / total
    rate = np.clip([usual + lift * (1 - share), usual - lift * share], 0, 1)
    sizes = boxes[:, 0] * ledger.credit * total / np.clip([1 - share, share], TINY, 1)
    if not multilabel:  # the last class's box is implied by the others
        sizes *= 1 - 1 / ledger.n_classes
    return np.stack([sizes * rate, sizes * (1 - rate)], axis=1)


class Skills(NamedTuple):
    likelihood: Array  # annotators x SKILLS
    shares: Array  # of the crowd at each of SKILLS
    measured: Array  # each annotator's own log odds ratio
    variance: Array  # and its variance

    @property
    def posterior(self) -> Array:
        joint = self.likelihood * self.shares
        return joint / row_sums(joint)[:, None]

    @property
    def estimate(self) -> Array:
        """The posterior mean, or the measured value where that is finer than `SKILLS`."""
        mean = self.posterior @ SKILLS
        return mean + (self.measured - mean) * FINE / (FINE + self.variance)


def _smooth(found: Array) -> Array:
    """The mixture nearest to these numbers of annotators at each skill. Honest is log-normal."""
    log_skill, seen = np.log(SKILLS[HONEST]), normalised(found[HONEST] + 0.05)
    mean = seen @ log_skill
    variance = max(seen @ (log_skill - mean) ** 2, MIN_SPREAD**2)
    shape = np.ones(len(SKILLS))
    shape[HONEST] = np.exp(-0.5 * (log_skill - mean) ** 2 / variance) * np.gradient(log_skill)
    return shape * (normalised(SORTS @ found + SORT_PRIOR) / (SORTS @ shape) @ SORTS)


def skills(ledger: Ledger, multilabel: bool) -> Skills:
    """How well each skill fits each annotator, and by EM how common each is.

    As far as the truth stayed open, it follows the annotator's own ticks. Their counts then show
    the weight that they were given, and only the rest shows their skill.
    """
    echo = ledger.unsettled[:, None]
    shown = echo * np.reshape(ledger.weight, (-1, 1)) + (1 - echo) * SKILLS
    table = _chance_corrected(ledger, multilabel)[..., None] / (1 - echo)
    boxes = table.sum(axis=(0, 1)) + TINY
    at = np.array(rates_at(shown, table[0].sum(axis=0) / boxes, table[:, 0].sum(axis=0) / boxes))
    likelihood = softmax_rows((table[:, 0] * np.log(at) + table[:, 1] * np.log1p(-at)).sum(0))[0]
    known = likelihood[ledger.checked >= MIN_CHECKED]
    shares = _smooth(np.zeros(len(SKILLS)))
    for _ in range(ROUNDS):
        shares = _smooth(shares * ((1 / (known @ shares)) @ known))
    cells = table[..., 0] + 0.5
    apparent = np.log(cells[0, 0] / cells[0, 1] * cells[1, 1] / cells[1, 0])
    rest = 1 - echo[:, 0]
    measured = (apparent - echo[:, 0] * ledger.weight) / rest
    return Skills(likelihood, shares, measured, (1 / cells).sum(axis=(0, 1)) / rest**2)


def bits(ledger: Ledger, skills: Skills, multilabel: bool) -> Array:
    """The mutual information of an annotator's answer and the truth, box by box."""
    true, skill = ledger.prevalence, skills.estimate
    usual = ledger.ticks.sum(axis=0) / max(ledger.boxes.sum(), TINY)
    # Each class's share of ticks leans on the crowd's, scaled to how freely the annotator ticks.
    freely = (ledger.n_ticks[:, None] + TINY) / (ledger.boxes * usual.sum() + TINY)
    ticked = (ledger.ticks + PRIOR_BOXES * freely * usual) / (ledger.boxes + PRIOR_BOXES)
    ticked = np.clip(ticked, 1e-6, 1 - 1e-6)
    hit, false_tick = rates_at(skill[:, None], true, ticked)
    nats = (rel_entr(hit, ticked) + rel_entr(1 - hit, 1 - ticked)) @ true
    if multilabel:
        nats += (rel_entr(false_tick, ticked) + rel_entr(1 - false_tick, 1 - ticked)) @ (1 - true)
    return np.maximum(nats, 0) * ledger.n_classes / len(true) / np.log(2)


def _usual_rate(counts: Array) -> float:
    """The crowd's rate, unless a minority at the other extreme drives it up."""
    boxes, pooled = counts.sum(axis=0) + TINY, (counts[0].sum() + TINY) / (counts.sum() + TINY)
    own = (counts[0] + 0.5 * pooled) / (boxes + 0.5)
    return min(pooled, np.quantile(own, 0.7, weights=np.sqrt(boxes), method="inverted_cdf"))


def _hardly_ever(relevant: Array, other: Array) -> Array:
    """Who all but never does a thing, even to the boxes where the crowd mostly does it.

    Both arguments count (did, did not) x annotators: on those boxes, and on the others.
    """
    usual = [_usual_rate(counts) for counts in (relevant, other)]
    expected = usual[0] * relevant.sum(axis=0) + usual[1] * other.sum(axis=0)
    seldom = relevant[0] + other[0] <= FEW * expected
    seldom &= relevant[0] <= FEW * usual[0] * relevant.sum(axis=0)
    return seldom & (betainc(relevant[0] + 0.5, relevant[1] + 0.5, usual[0] / 2) > 0.95)


def flags(ledger: Ledger, skills: Skills) -> Array:
    """Each annotator's position in `FLAGS`."""
    true, false = _counts(ledger)[..., 0]
    against, idle, good = SORTS @ skills.posterior.T
    as_honest = skills.likelihood[:, HONEST] @ normalised(skills.shares[HONEST])
    if skills.shares[HONEST].sum() < MIN_HONEST:
        as_honest = WORSE * skills.likelihood[:, HONEST.argmax()]
    bad = (1 - good > ACCUSE) & (skills.likelihood[:, ~HONEST].max(axis=1) > WORSE * as_honest)
    at_chance = skills.likelihood[:, ~ADVERSARIAL].max(axis=1)
    contrary = skills.likelihood[:, ADVERSARIAL].max(axis=1) > CONTRARY * at_chance
    verdicts = {
        "adversarial": bad & contrary & (against > idle),
        "tick_everything": _hardly_ever(false[::-1], true[::-1]),
        "tick_nothing": _hardly_ever(true, false),
        "random": bad,
        "ok": good > TRUST,
    }
    known = ledger.checked >= MIN_CHECKED
    codes = [FLAGS.index(name) for name in verdicts]
    return np.select([known & v for v in verdicts.values()], codes, FLAGS.index("unknown"))
