"""From box counts to each annotator's flag."""

import numpy as np
from scipy.special import betainc, softmax

from crowdsets._engine.answers import Array
from crowdsets._engine.priors import normalised
from crowdsets._engine.rows import row_sums
from crowdsets._reports.box_counts import BoxCounts

FLAGS = ("ok", "unknown", "random", "adversarial", "tick_everything", "tick_nothing")
SLIVER = 1e-12  # of a box or a rate, in place of none
MIN_CHECKED = 5.0  # checked answers below which nothing is said about an annotator
ACCUSE, TRUST = 0.35, 0.8  # the probabilities that a flag and an "ok" need
WORSE = 6.0  # a flag also needs chance to fit this many times better than an honest skill
SELDOM = 0.25  # of the crowd's ticks, or of its blanks, is next to none

# Skill is the log odds ratio of ticking a true box against a false one. A crowd is a mixture of
# adversaries, clickers whose skill is near zero, and honest people whose skills it reveals.
SKILLS = np.array([-7, -5, -3.5, -2.5, -1.7, -1.1, -0.3, 0, 0.3, 0.7, 1.1, 1.5, 2, 2.5, 3, 4, 5, 7])
ADVERSARIAL, HONEST = SKILLS < -0.5, SKILLS > 0.5
SORTS = np.array([ADVERSARIAL, ~ADVERSARIAL & ~HONEST, HONEST])
SORT_PRIOR = np.array([0.1, 0.4, 2.0])  # annotators of each sort, before any is seen


def _rates_at(skill: Array, true: Array, ticked: Array) -> tuple[Array, Array]:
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
    difference = row_sums(counts.hits - boxes * true * ticked) / total
    share, usual = row_sums(weights * true) / total, row_sums(weights * ticked) / total
    rate = np.clip([usual + difference * (1 - share), usual - difference * share], 0, 1)
    sizes = total / np.clip([1 - share, share], SLIVER, 1)
    return np.stack([sizes * rate, sizes * (1 - rate)], axis=1)


def _smooth(found: Array) -> Array:
    """The mixture nearest to these numbers of annotators at each skill. Honest is log-normal."""
    log_skill, seen = np.log(SKILLS[HONEST]), normalised(found[HONEST] + 0.05)
    mean = seen @ log_skill
    variance = max(seen @ (log_skill - mean) ** 2, 0.02)
    shape = np.ones(len(SKILLS))
    shape[HONEST] = np.exp(-0.5 * (log_skill - mean) ** 2 / variance) * np.gradient(log_skill)
    return shape * (normalised(SORTS @ found + SORT_PRIOR) / (SORTS @ shape) @ SORTS)


def _shrunk_skill(table: Array) -> Array:
    """Each annotator's log odds ratio, drawn towards the crowd's as a fit would draw it."""
    cells = table + 0.5
    own = np.log(cells[0, 0] / cells[0, 1] * cells[1, 1] / cells[1, 0])
    noise = (1 / cells).sum((0, 1))
    usual = np.average(own, weights=1 / (noise + 0.5))
    spread = max(np.average((own - usual) ** 2 - noise, weights=1 / (noise + 0.5)), 0.1)
    return usual + (own - usual) * spread / (spread + noise)


def _likelihood(counts: BoxCounts, free_boxes: float, with_gold: bool) -> Array:
    """Annotators x `SKILLS`.

    As far as the truth stayed open, it follows the annotator's own ticks. Their counts then show
    the skill that they were credited with, and only the rest shows their own. With gold, that
    part is also as uncertain as the correction is.
    """
    table, unsettled = _chance_corrected(counts), np.minimum(counts.unsettled, 0.9)[:, None]
    shown = unsettled * _shrunk_skill(table)[:, None] + (1 - unsettled) * SKILLS
    unproven = with_gold * unsettled * (1 / counts.proven[:, None] - 1)
    table = free_boxes * table[..., None] / ((1 - unsettled) * (1 + unproven))
    boxes = table.sum(axis=(0, 1)) + SLIVER
    at = np.array(_rates_at(shown, table[0].sum(axis=0) / boxes, table[:, 0].sum(axis=0) / boxes))
    return softmax((table[:, 0] * np.log(at) + table[:, 1] * np.log1p(-at)).sum(axis=0), axis=1)


def _usual_rate(counts: Array) -> float:
    """The crowd's rate, unless a minority at the other extreme drives it up."""
    boxes = counts.sum(axis=0) + SLIVER
    pooled = (counts[0].sum() + SLIVER) / (counts.sum() + SLIVER)
    own = (counts[0] + 0.5 * pooled) / (boxes + 0.5)
    return min(pooled, np.quantile(own, 0.7, weights=np.sqrt(boxes), method="inverted_cdf"))


def _hardly_ever(relevant: Array, other: Array) -> Array:
    """Who all but never does a thing, even to the boxes where the crowd mostly does it.

    Both arguments count (did, did not) x annotators: on those boxes, and on the others.
    """
    usual = [_usual_rate(counts) for counts in (relevant, other)]
    expected = usual[0] * relevant.sum(axis=0) + usual[1] * other.sum(axis=0)
    seldom = relevant[0] + other[0] <= SELDOM * expected
    seldom &= relevant[0] <= SELDOM * usual[0] * relevant.sum(axis=0)
    return seldom & (betainc(relevant[0] + 0.5, relevant[1] + 0.5, usual[0] / 2) > 0.95)


def flags(counts: BoxCounts, lead: Array, free_boxes: float, with_gold: bool) -> Array:
    """Each annotator's position in `FLAGS`. `lead` is their hit rate less their false-tick rate."""
    likelihood, known = _likelihood(counts, free_boxes, with_gold), counts.checked >= MIN_CHECKED
    shares = _smooth(np.zeros(len(SKILLS)))
    for _ in range(30):  # EM for how common each skill is
        shares = _smooth(shares * ((1 / (likelihood[known] @ shares)) @ likelihood[known]))
    against, idle, good = normalised(SORTS @ (likelihood * shares).T)
    as_honest = likelihood[:, HONEST] @ normalised(shares[HONEST])
    bad = (1 - good > ACCUSE) & (likelihood[:, ~HONEST].max(axis=1) > WORSE * as_honest)
    true, false = counts.outcomes()[..., 0]
    verdicts = {
        "adversarial": bad & (against > idle) & (lead < 0),
        "tick_everything": _hardly_ever(false[::-1], true[::-1]),
        "tick_nothing": _hardly_ever(true, false),
        "random": bad,
        "ok": (good > TRUST) & (lead > 0),
    }
    codes = [FLAGS.index(name) for name in verdicts]
    return np.select([known & v for v in verdicts.values()], codes, FLAGS.index("unknown"))
