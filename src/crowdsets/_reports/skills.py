"""From box counts to each annotator's skill, information and flag."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import betainc, rel_entr

from crowdsets._engine.answers import Array
from crowdsets._engine.priors import normalised
from crowdsets._engine.rows import row_sums, softmax_rows
from crowdsets._models.targets import Target
from crowdsets._reports.box_counts import BoxCounts

FLAGS = ("ok", "unknown", "random", "adversarial", "tick_everything", "tick_nothing")
PRIOR_BOXES = 3.0  # the weight of the crowd's share of ticks in an annotator's own
MAX_UNSETTLED = 0.9
SLIVER = 1e-12  # of a box or a rate, in place of none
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


def rates_at(skill: Array, true: Array, ticked: Array) -> tuple[Array, Array]:
    """The hit and false-tick rates of that skill, given the shares of true and ticked boxes."""
    true, ticked = (np.clip(share, 1e-6, 1 - 1e-6) for share in (true, ticked))
    odds = np.exp(skill)
    middle = 1 + (odds - 1) * (true + ticked)
    both = 2 * odds * true * ticked
    both /= middle + np.sqrt(np.maximum(middle**2 - 2 * (odds - 1) * both, 0))
    hit, false_tick = both / true, (ticked - both) / (1 - true)
    return np.clip(hit, SLIVER, 1 - SLIVER), np.clip(false_tick, SLIVER, 1 - SLIVER)


def _chance_corrected(counts: BoxCounts) -> Array:
    """The boxes of all classes as one table: (true, false) x (ticked, blank) x annotators.

    Classes get Mantel and Haenszel's weights. Plain sums would credit someone who ticks the
    common classes without looking.
    """
    boxes = np.maximum(counts.shown, SLIVER)
    true, ticked = np.clip(counts.true / boxes, 0, 1), counts.ticks / boxes
    weights = boxes * (true * (1 - true) + SLIVER)
    total = row_sums(weights)
    lift = row_sums(counts.hits - boxes * true * ticked) / total
    share, usual = row_sums(weights * true) / total, row_sums(weights * ticked) / total
    rate = np.clip([usual + lift * (1 - share), usual - lift * share], 0, 1)
    sizes = total / np.clip([1 - share, share], SLIVER, 1)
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


def skills(counts: BoxCounts, free_boxes: float, sway: Array) -> Skills:
    """How well each skill fits each annotator, and by EM how common each is.

    As far as the truth stayed open, it follows the annotator's own ticks. Their counts then show
    their `sway`, the log odds ratio that they were given, and only the rest shows their skill.
    """
    spread = counts.shown @ (counts.prevalence * (1 - counts.prevalence))
    echo = np.minimum(counts.doubt / (spread + SLIVER), MAX_UNSETTLED)[:, None]
    shown = echo * sway[:, None] + (1 - echo) * SKILLS
    table = free_boxes * _chance_corrected(counts)[..., None] / (1 - echo)
    boxes = table.sum(axis=(0, 1)) + SLIVER
    at = np.array(rates_at(shown, table[0].sum(axis=0) / boxes, table[:, 0].sum(axis=0) / boxes))
    likelihood = softmax_rows((table[:, 0] * np.log(at) + table[:, 1] * np.log1p(-at)).sum(0))[0]
    known = likelihood[counts.checked >= MIN_CHECKED]
    shares = _smooth(np.zeros(len(SKILLS)))
    for _ in range(ROUNDS):
        shares = _smooth(shares * ((1 / (known @ shares)) @ known))
    cells = table[..., 0] + 0.5
    apparent = np.log(cells[0, 0] / cells[0, 1] * cells[1, 1] / cells[1, 0])
    rest = 1 - echo[:, 0]
    measured = (apparent - echo[:, 0] * sway) / rest
    return Skills(likelihood, shares, measured, (1 / cells).sum(axis=(0, 1)) / rest**2)


def bits(counts: BoxCounts, skills: Skills, target: Target) -> Array:
    """The mutual information of an annotator's answer and the truth, box by box."""
    true, shown = counts.prevalence, counts.shown.sum(axis=0)
    usual = counts.ticks.sum(axis=0) / np.maximum(shown, SLIVER)
    # Each class's share of ticks leans on the crowd's, scaled to how freely the annotator ticks.
    freely = (row_sums(counts.ticks) + SLIVER) / (counts.shown @ usual + SLIVER)
    ticked = (counts.ticks + PRIOR_BOXES * freely[:, None] * usual) / (counts.shown + PRIOR_BOXES)
    ticked = np.clip(ticked, 1e-6, 1 - 1e-6)
    rates = rates_at(skills.estimate[:, None], true, ticked)
    nats = [rel_entr(rate, ticked) + rel_entr(1 - rate, 1 - ticked) for rate in rates]
    boxes = shown / max(counts.checked.sum(), SLIVER)  # in an answer, for each column
    told = target.information(nats[0] @ (boxes * true), nats[1] @ (boxes * (1 - true)))
    return np.maximum(told, 0) / np.log(2)


def _usual_rate(counts: Array) -> float:
    """The crowd's rate, unless a minority at the other extreme drives it up."""
    boxes, pooled = (
        counts.sum(axis=0) + SLIVER,
        (counts[0].sum() + SLIVER) / (counts.sum() + SLIVER),
    )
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


def flags(counts: BoxCounts, skills: Skills) -> Array:
    """Each annotator's position in `FLAGS`."""
    true, false = counts.outcomes()[..., 0]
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
    known = counts.checked >= MIN_CHECKED
    codes = [FLAGS.index(name) for name in verdicts]
    return np.select([known & v for v in verdicts.values()], codes, FLAGS.index("unknown"))
