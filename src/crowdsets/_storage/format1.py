"""Format 1, of release 0.2.0, converted to today's fitted value. This module is frozen.

Such a file holds counts and priors, as records named after that release's classes. The formulas
and constants here are that release's, and turn them into the tables that it predicted with.
"""

import re
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.interpolate import CubicSpline
from scipy.special import digamma, expit, gammaln, logit, logsumexp, softmax

from crowdsets._aggregation.fitted import Fitted
from crowdsets._aggregation.item_keys import Seen
from crowdsets._annotations.ids import objects
from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums, add_up
from crowdsets._engine.protocols import Rates
from crowdsets._engine.statistics import Statistic, Tables, box_statistics, padded, varying
from crowdsets._engine.summary import Summary
from crowdsets._engine.votes import even_shares, only_possible
from crowdsets._fit.copies import Copies
from crowdsets._fit.crowd import History
from crowdsets._fit.method import Model
from crowdsets._fit.predictor import Calibration, Member, Predictor, Voting
from crowdsets._fit.vote import Vote
from crowdsets._fit.weights import AnswerWeights, ConfidenceCurve
from crowdsets._fit.who_answered import PriorShift
from crowdsets._gold.correction import Correction, GoldMap
from crowdsets._gold.picking import Picking
from crowdsets._gold.regression import Linear, Weights
from crowdsets._models.annotators.set_matrix import Centred, Diagonal, SetMatrix, UsedColumns
from crowdsets._models.targets import ONE_CLASS, SEVERAL_LABELS
from crowdsets._models.truths.categorical import Categorical
from crowdsets._models.truths.labels import Labels
from crowdsets._models.truths.states import Classes, Sets
from crowdsets._reports.box_counts import BoxCounts
from crowdsets._storage.values import Saved, decode

Record = Any  # a namespace of fields, and its `kind`

_CHOOSE_THE_MODEL = (
    *("annotator_model", "smoothing", "prior", "inference", "n_components"),
    *("rate_prior", "label_prior", "pairs"),
)
# Records whose fields are those of a value of today's.
_AS_TODAY: dict[str, Any] = {
    "Statistic": Statistic,
    "Rates": Rates,
    "Seen": Seen,
    "BoxCounts": lambda **fields: BoxCounts(on_gold=0 * fields["checked"], **fields),
    "ConfidenceCurve": ConfidenceCurve,
    "Categorical": Categorical,
    "Labels": Labels,
    "Classes": Classes,
    "Sets": Sets,
    "ClearOrContested": Sets,
    "UsedColumns": UsedColumns,
    "Centred": Centred,
    "Diagonal": Diagonal,
    "Picking": Picking,
    "Weights": Weights,
}
PAIR, CROWD_PAIR, ANSWER = Statistic("pair"), Statistic("crowd_pair"), Statistic("answer")
SHARED_PAIR = Statistic("pair", "share")


@dataclass(frozen=True, eq=False)
class ClassBlend(Calibration):
    vote_share: float
    growth: float  # the scores of n answers are divided by (1 + n) to this power
    tick_rate: float  # the votes of a box that was not shown
    size: float  # the vote's power

    def temper(self, block: Block) -> Array:
        return (1 + np.maximum(block.total_weight(), 0)) ** -self.growth

    def vote(self, block: Block) -> Array:
        total = block.total_weight()
        votes = block.votes() + self.tick_rate * (total - block.shown())
        votes = _shares(only_possible(np.maximum(votes, 1e-9), block), 1)
        return _shares((2 * np.maximum(total, 0) * votes + even_shares(block)) ** self.size, 1)


@dataclass(frozen=True, eq=False)
class LabelBlend(Calibration):
    vote_share: float
    dependence: float  # what many answers on a box say is divided by 1 plus this
    of_sets: bool  # whether that applies to the scores of sets of labels, and not to the evidence
    lenience: float  # the votes that a tick has, against one for a blank
    sharpness: float  # the power of the vote's odds
    shares: Array  # of each label in the vote

    def _factor(self, block: Block) -> Array:
        return 1 / (1 + self.dependence * (1 - 1 / np.maximum(block.weighted(None).shown(), 1)))

    def damping(self, block: Block) -> Array | None:
        return None if self.of_sets else self._factor(block)

    def temper(self, block: Block) -> Array | None:
        return self._factor(block) if self.of_sets else None

    def vote(self, block: Block) -> Array:
        ticks = block.votes()
        total = (self.lenience - 1) * ticks + block.shown() + 0.5
        against = np.maximum(total / (self.lenience * ticks + self.shares / 2) - 1, 0)
        return 1 / (1 + against**self.sharpness)


def _shares(values: Array, axis: int = 0) -> Array:
    return values / values.sum(axis=axis, keepdims=True)


def _log_shares(counts: Array, variational: bool = False) -> Array:
    return digamma(counts) - digamma(counts.sum(axis=0)) if variational else np.log(_shares(counts))


# --- Annotator models


def _outcomes(rate: Record, counts: Tables) -> Array:
    forms = rate.success, rate.failure
    return np.maximum([sum(f * counts[s] for s, f in form.items()) for form in forms], 0)


def _pooled(outcomes: Array, own: Array, effect: Array, strength: float) -> Array:
    """The pseudo-counts of each annotator and class."""
    if outcomes.shape[2] == 1:
        return own
    return strength * _shares((outcomes.sum(axis=2, keepdims=True) + own) * effect)


def _posterior(rate: Record, counts: Tables) -> Array:
    outcomes, prior = _outcomes(rate, counts), rate.prior
    if prior.kind == "Fixed":
        return outcomes + prior.pseudo
    own = prior.annotator_strength * prior.crowd
    return outcomes + _pooled(outcomes, own, prior.class_effect, prior.cell_strength)


def _rate_tables(rate: Record, log_p: Array) -> Tables:
    logs = (log_p[0], rate.success), (log_p[1] - np.log(rate.ways_to_fail), rate.failure)
    return add_up({s: factor * table for s, factor in form.items()} for table, form in logs)


def _rates(model: Record, counts: Tables) -> Rates | None:
    if model.kind == "TwoRates":
        return Rates(*(_shares(_posterior(rate, counts))[0] for rate in model.factors))
    if model.kind == "Symmetric":
        return Rates(*_shares(_posterior(model, counts)))
    if model.kind == "Averaged":
        two, one = (np.array(_rates(part, counts)) for part in (model.two_rates, model.symmetric))
        return Rates(*(two + model.symmetry * (one - two)))
    return None


def _habits(model: Record, counts: Tables) -> Tables:
    hit, false = np.array(_rates(model.by_box, counts))
    foil = false + (1 - model.free) / model.n_options * (hit - false)
    parts = [_rate_tables(model.by_box.factors[0], np.log([hit / foil, (1 - hit) / (1 - foil)]))]
    if rate := model.by_truth:
        own = rate.prior.annotator_strength * rate.prior.crowd
        usual = _shares(_outcomes(rate, counts).sum(axis=2, keepdims=True) + own)
        log_lift = np.log(_shares(_posterior(rate, counts)) / usual)
        parts.append(_rate_tables(rate, model.free * log_lift))
    if mistakes := model.mistakes:
        statistic = PAIR if mistakes.personal else CROWD_PAIR
        wrong = 1 - np.eye(hit.shape[1])[:, None] + 1e-100
        ticks = wrong * counts[statistic].swapaxes(0, 1)
        habits = (counts[box_statistics(True)[3]] * false).sum(axis=0)
        foretold = _shares(wrong * (habits[:, None, None] + 1e-9))
        crowd = _shares(ticks.sum(axis=1, keepdims=True) + mistakes.crowd_strength * foretold)
        lift = crowd / foretold
        if mistakes.personal:
            foretold = _shares(wrong * lift * foil.T[:, :, None])
            lift = lift * _shares(ticks + mistakes.own_strength * foretold) / foretold
        parts.append({statistic: (np.log(lift) * wrong).swapaxes(0, 1)})
    return add_up(parts)


def _tables(model: Record, counts: Tables) -> Tables:
    if model.kind in ("Rate", "Symmetric"):
        variational = model.prior.kind == "Fixed" and model.prior.variational
        return _rate_tables(model, _log_shares(_posterior(model, counts), variational))
    if model.kind == "Habits":
        return _habits(model, counts)
    if model.kind == "Averaged":
        clipped = np.clip(np.array(_rates(model, counts)), 1e-15, 1 - 1e-15)
        rates = zip(model.two_rates.factors, clipped, strict=True)
        return add_up(_rate_tables(rate, np.log([p, 1 - p])) for rate, p in rates)
    if model.kind == "Matrix":
        ticks = np.maximum(counts[SHARED_PAIR], 0).swapaxes(0, 1)
        logs = _log_shares(ticks + model.pseudo, model.variational)
        return {SHARED_PAIR: model.power * logs.swapaxes(0, 1)}
    if model.kind == "Confusion":
        statistic = Statistic("pair" if model.personal else "crowd_pair", model.weighting)
        shares, wrong = model.crowd, 1 - np.eye(len(model.crowd))[:, None]
        if model.personal:
            ticks = np.maximum(counts[statistic], 0).swapaxes(0, 1)
            shares = _shares(wrong * ticks + model.strength * shares)
        return {statistic: (wrong * np.log(shares * (len(shares) - 1))).swapaxes(0, 1)}
    tables = add_up(_tables(factor, counts) for factor in model.factors)
    return {statistic: model.power * table for statistic, table in tables.items()}


def _matrices(model: Record, counts: Tables) -> Array | None:
    if model.kind == "Matrix" and model.pseudo.shape[0] == model.pseudo.shape[2]:
        pairs = counts[SHARED_PAIR].swapaxes(0, 1)
        return _shares(pairs + model.pseudo).transpose(1, 2, 0)[:-1]
    if model.kind != "PooledMatrix":
        return None
    right, *confusion = model.factors
    hit = _shares(_posterior(right, counts))[0, :, :, None]
    pattern = np.exp(*_tables(confusion[0], counts).values()).swapaxes(1, 2) if confusion else 1
    eye = np.eye(np.shape(pattern)[-1] if confusion else hit.shape[1], dtype=bool)
    return _shares(np.where(eye, hit, (1 - hit) / right.ways_to_fail * pattern), 2)[:-1]


def _with_newcomer(member: Record, pooled: bool) -> Tables:
    counts = {s: count for s, count in member.counts.items() if isinstance(s, Statistic)}
    for statistic in [statistic for statistic in counts if statistic.kind != "crowd_pair"]:
        count = counts[statistic] = padded(counts[statistic], len(counts[statistic]) + 1)
        if not pooled:
            count[np.append(member.n_answers, 0) == 0] = count.sum(axis=0)
    return counts


# --- The rates of a report


def _strength(counts: Array, centre: Array) -> float:
    grid, totals = 2.0 ** np.arange(-1, 12, 1.5)[:, None], counts.sum(axis=0).ravel()
    counts, centre = (x.reshape(2, -1) for x in np.broadcast_arrays(counts, centre))
    if len(rows := np.flatnonzero(totals > 1e-3)) > 4096:
        order = np.argsort((totals + np.sqrt(counts * centre).sum(axis=0) / np.e)[rows])
        rows = rows[order[((np.arange(4096) + 0.5) * len(rows) / 4096).astype(int)]]
    counts, prior = counts[:, rows].ravel(), grid * centre[:, rows].ravel()
    fit = (gammaln(counts + prior) - gammaln(prior)).sum(axis=1)
    fit += (gammaln(grid) - gammaln(totals[rows] + grid)).sum(axis=1)
    fine = np.linspace(np.log(0.5), np.log(grid.max()), 241)
    fit = CubicSpline(np.log(grid[:, 0]), fit)(fine) - 0.5 * ((fine - np.log(16)) / 1.5) ** 2
    return float(np.exp(softmax(fit) @ fine))


def _counted_rate(successes: Array, failures: Array, guess: float) -> Array:
    counts = np.maximum([successes, failures], 0)
    by_class, by_annotator = (counts.sum(axis=axis, keepdims=True) for axis in (1, 2))
    pseudo = 2 * np.reshape([guess, 1 - guess], (2, 1, 1))
    crowd = _shares(by_class.sum(axis=2, keepdims=True) + pseudo)
    effect = _shares(by_class + _strength(by_class, crowd) * crowd) / crowd
    own = _strength(by_annotator, crowd) * crowd
    strength = _strength(counts, _shares(_pooled(counts, own, effect, 1)))
    counts = padded(counts, 2, counts.shape[1] + 1)
    return _shares(counts + _pooled(counts, own, effect, strength))[0]


# --- Who answered, and gold


def _ratios(found: Array, expected: Array) -> Array:
    excess = (((found - expected) ** 2 - expected) / (expected + 1)).sum()
    spread = max(excess, 0) / ((expected**2 / (expected + 1)).sum() + 2)
    return (1 + spread * found) / (1 + spread * expected)


def _shift(mixes: Record) -> PriorShift:
    counts = mixes.counts
    _, voted, ticks, shown = (counts.get(statistic) for statistic in box_statistics(True))
    if mixes.kind == "LabelMixes":
        present, cells = counts["voted"], counts["cells"]
        prior = (present + 2 * (present.sum() + 0.5) / (cells.sum() + 1)) / (cells + 2)
        return PriorShift(0 * voted, logit((voted + 12 * prior) / (shown + 12)) - logit(prior))
    crowd = ticks.sum(axis=0) / (shown.sum(axis=0) + 1e-9)
    varied = (ticks * (1 - ticks / (shown + 1e-9))).sum(axis=1)
    usual = np.maximum(shown - 1, 0) @ (crowd * (1 - crowd))
    sameness = np.maximum(1 - varied / (usual + 1e-9), 0)
    rule = np.maximum(sameness**8 * usual / (usual + 1) - 1e-4, 0)
    prior, own = _shares(_ratios(counts["found"], counts["even"])), counts[ANSWER]
    expected = counts[ANSWER._replace(total=True)] * prior
    expected *= (own.sum(axis=1) / (expected.sum(axis=1) + 1e-300))[:, None]
    lifts = np.log(_ratios(own, expected))
    silence = rule @ (expected * -np.expm1(lifts)) / (counts["found"] + 1)
    silence -= 0.4 * (rule @ own.sum(axis=1)) / (own.sum() + 1) * np.log(prior)
    return PriorShift(rule[:, None] * lifts, (1 - rule[:, None]) * lifts + silence)


def _gold_map(gold: Record, multilabel: bool) -> tuple[GoldMap, float]:
    """The map, and how far it applies."""
    picking, evidence = gold.picking, [fit.log_evidence for fit in gold.fits]
    c, n_checked = len(picking.n_true), picking.gold.sum(axis=1)
    size = len(gold.fits[-1].best) + 1
    weights = softmax(evidence) @ [padded(fit.best, size) for fit in gold.fits]
    bounds = np.cumsum([c + 1, 2, c, c * c * (c <= 128)])
    _, shared, bias, confusions, own = np.split(weights, bounds)
    has_gold, counts = picking.gold[-1] > 0, picking.everything[-1]
    gaps = np.bincount(has_gold.cumsum(), counts * ~has_gold) / counts.sum()
    examples = -n_checked[-1] * np.log1p(-(1 - picking.proba / counts.sum()) / 2)
    examples = np.where(picking.n_true == n_checked[-1], examples, -np.inf).max() + np.log(0.1)
    share = expit(logsumexp(evidence, b=1 / 3)) * (1 - gaps @ gaps) ** 2 * expit(-examples)
    lifts, f1 = np.linspace(0, 2, 9), gold.f1_sums[0] / np.maximum(gold.f1_sums[1], 1)
    best = f1[1:].argmax() + 1
    matching = np.interp(f1[0], np.maximum.accumulate(f1[1:])[:best], lifts[:best])
    lift = min(1.5 * matching, lifts[best - 1])
    checked = n_checked[:-1] / (n_checked[:-1] + 10) if multilabel else np.ones(c)
    linear = Linear(1 + shared[0], bias + lift, confusions.reshape(-1, c), own + shared[1])
    return GoldMap(linear, share * checked / checked.max()), share


# --- What today's model needs to go on learning


def _summary(boxes: BoxCounts, n_items: float, c: int) -> Summary:
    scale = boxes.n_answers / (boxes.checked + 1e-9)
    by_class, shown = (
        np.ones(c) * (scale @ x) * x.shape[1] / c for x in (boxes.ticks, boxes.shown)
    )
    by_size, n_single = np.zeros(c + 1, dtype=int), boxes.n_single.sum()
    n_other = boxes.n_answers.sum() - n_single
    by_size[1] = n_single
    by_size[min(round((boxes.n_ticks.sum() - n_single) / max(n_other, 1)), c)] += n_other
    return Summary(round(n_items), np.zeros(3), boxes.n_answers, by_class, shown, by_size)


def _history(old: Record, boxes: BoxCounts, rates: Rates, c: int, chosen: bool) -> History:
    """Today's sums of sizes and doubt are set to give what that release measured."""
    member, context, n_answers = old.members[0], old.context, float(boxes.n_answers.sum())
    counts = {} if member.annotators.kind == "SetMatrix" else dict(member.counts)
    n_items = float(member.counts.get("states", member.counts.get("components")).sum())
    if chosen:  # its components now stand apart from the counts
        for name in ("labels", "unseen", "components"):
            counts[name] = counts[name].sum(axis=0, keepdims=True)
    statistics, tables = box_statistics(box_statistics(True)[0] in counts), None
    if context.mixes and member.annotators.kind == "Matrix":  # sub-types also counted by class
        counts = {key: counts[key] for key in ("states", SHARED_PAIR)}
    elif context.mixes:
        tables = hits, true, _, _ = [counts[statistic] for statistic in statistics]
        size = boxes.n_ticks.sum() / max(n_answers, 1)
        for key in [key for key in counts if isinstance(key, Statistic) and "pair" in key.kind]:
            if counts[key].shape[1:] == (c, c) == (c, true.shape[1]):
                counts[Statistic(key.kind)] = counts[key]
                if key.kind == "pair":
                    counts[Statistic("shown_pair")] = np.repeat(true[:, None], c, axis=1)
                else:
                    counts[ANSWER], counts[Statistic("answer", "size")] = true, size * true
                    counts[Statistic("tick", "any")] = hits
    _, true, ticks, shown = tables or (None, boxes.true, boxes.ticks, boxes.shown)

    def moments(correlation: float, squares: float) -> Array:
        products = correlation * squares
        return np.array([n_items, products, products**2 / max(n_items, 1) + squares / 2, squares])

    def correlation(share: float) -> float:
        return 0.07 * share / (1 - share)

    each = np.full(c, n_items / max(n_answers, 1))
    shared = correlation(getattr(old.blend, "growth", 0)) + 0.1 * context.dependence
    agreement = moments((rates.hit.mean() - rates.false_tick.mean()) ** 2, n_answers / 2)
    sums: Sums = {"ticks": ticks, "shown": shown, "voted": true, "n_mixed": min(n_items, 4000)}
    sums |= {"all_voted": each * true.sum(axis=0), "all_shown": each * shown.sum(axis=0)}
    sums |= {"beyond_own": agreement, "beyond_crowd": agreement}
    sums["errors"] = moments(shared, n_answers / 5)
    sums["sizes"] = moments(correlation(context.weights.size_power), n_answers / 2)
    sums["freedom"] = n_answers * np.array([getattr(member.annotators, "free", 0) / 2, 1])
    copies = None
    if old.correlation is not None:
        pairs, m = sparse.coo_array(old.correlation), len(boxes.n_answers)
        near = pairs.data > 0.4
        where, met = (pairs.row[near], pairs.col[near]), np.full(near.sum(), 1000.0)
        entries = met * pairs.data[near] ** np.array([[0], [1], [8]])
        copies = Copies(*(sparse.csr_array((x, where), (m, m)) for x in entries))
    return History(_summary(boxes, n_items, c), counts, sums, copies)


# --- The whole


def _predictor(old: Record, vote: Vote, c: int) -> tuple[Predictor, Rates | None, Array | None]:
    """With the model's own rates and confusion matrices, if it has them."""
    context, blend, first = old.context, old.blend, old.members[0]
    rates = matrices = None
    if of_sets := first.annotators.kind == "SetMatrix":
        members = []
        for member in old.members:
            own, counts = member.annotators, {ANSWER: member.counts[ANSWER]}
            matrix = SetMatrix(own.states, own.prior, own.columns, not own.pooled, own.strength)
            members.append(Member(member.truth, counts, matrix))
    else:
        counts = _with_newcomer(first, bool(context.mixes) and first.annotators.kind != "Matrix")
        members = [Member(first.truth, varying(_tables(first.annotators, counts)))]
        rates, matrices = _rates(first.annotators, counts), _matrices(first.annotators, counts)
    w = context.weights
    sizes = np.maximum(np.arange(c + 1), 1)
    by_size = w.size_scale * sizes**-w.size_power if w.size_power else None
    weights = AnswerWeights(w.confidence, by_size, w.novelty, w.likeness, w.copy_power)
    shift = _shift(context.mixes) if context.mixes and context.mixes.per_class else None
    calibration: Calibration | None = None
    share = blend and 1 - blend.trust * (1 - np.exp(-blend.n_checked / 100))
    if blend and blend.kind == "ClassBlend":
        calibration = ClassBlend(share, blend.growth, blend.tick_rate, blend.mean_size)
    elif blend:
        calibration = LabelBlend(
            share, context.dependence, of_sets, blend.lenience, blend.sharpness, blend.shares
        )
    target = ONE_CLASS if old.target.kind == "OneClass" else SEVERAL_LABELS
    predictor = Predictor(target, tuple(members), vote, None, weights, shift, calibration)
    return predictor, rates, matrices


def _decoded(tree: Any, arrays: dict[str, Array]) -> Any:
    def other(name: str, content: Any) -> Any:
        if name in ("array", "scalar"):
            return arrays[content] if name == "array" else arrays[content][()]
        if isinstance(content, dict):
            fields = {key: decode(value, other) for key, value in content.items()}
            if name in _AS_TODAY:
                return _AS_TODAY[name](**fields)
            if name in ("Pooled", "Fixed"):
                lengths = {len(x) for x in fields.values() if np.ndim(x)}
                if lengths != {2}:
                    raise ValueError("a prior has the wrong shape")
            return SimpleNamespace(kind=name, **fields)
        members = [decode(member, other) for member in content]
        if name == "csr":
            (matrix := sparse.csr_array(tuple(members[:3]), members[3])).check_format()
            return matrix
        return dict(members) if name == "dict" else objects(members)

    return decode(tree, other)


def convert(manifest: dict[str, Any], arrays: dict[str, Array]) -> Saved:
    if not all(np.isfinite(array).all() for array in arrays.values() if array.dtype.kind == "f"):
        raise ValueError("it holds a number that is not finite")
    parameters, state = (
        {key: _decoded(tree, arrays) for key, tree in manifest[part].items()}
        for part in ("parameters", "state")
    )
    kind = re.sub("(?<=[a-z])(?=[A-Z])", "_", manifest["aggregator"]).lower()  # as "candidate_em"
    boxes, c = state["_boxes"], len(state["classes_"])
    multilabel = kind in ("bnc", "bmmb", "powerset_ibcc", "pairwise_ibcc", "majority_voting")
    target = SEVERAL_LABELS if multilabel else ONE_CLASS
    vote = Vote.of(_summary(boxes, 0, c), target)
    rates = Rates(
        _counted_rate(boxes.hits, boxes.true - boxes.hits, 0.8),
        _counted_rate(boxes.false_ticks, boxes.blanks, 0.1),
    )
    gold, gold_map, own, structure = state.get("_correction"), None, None, {}
    model: Model | Voting = Voting(target, "share" if kind == "candidate_voting" else "one", vote)
    prior = np.broadcast_to(boxes.prevalence, c)
    if not kind.endswith("voting"):
        old = state["_fitted"]
        predictor, own, matrices = _predictor(old, vote, c)
        weights, components = old.members[0].truth.components()
        main, prior = slice(*old.main_components or (None,)), predictor.prior
        mixture = (_shares(weights[main]), components[main]) if kind in ("bnc", "bmmb") else None
        history = _history(old, boxes, rates, c, parameters.get("n_components") == "auto")
        model = Model(predictor, history, old.name, old.bounds, old.converged, mixture, matrices)
        structure = {k: parameters[k] for k in _CHOOSE_THE_MODEL if k in parameters}
        structure = {k: v for k, v in structure.items() if np.ndim(v) == 0}
        if gold and state["_gold_corrects"]:
            (gold_map, share), own = _gold_map(gold, multilabel), None
            prior = prior + share * (gold.class_sums[:-1] / gold.class_sums[-1] - prior)
    if gold:
        sums = gold.class_sums, 0 * gold.f1_sums[:, 1:]
        gold = Correction(target, gold.fits, gold.picking, c <= 128, gold.n_used, *sums)
    names = state["classes_"], state["_annotator_ids"]
    rates, single_share = (own, 0.0) if own else (rates, boxes.single_share)
    fitted = Fitted(*names, model, boxes, rates, prior, single_share, gold, gold_map, structure)
    fitted = replace(fitted, seen=state.get("_seen", Seen()), trained_on=state.get("_told", Seen()))
    return Saved(kind, parameters, fitted, state.get("n_features_in_"))
