"""Format 2: a fitted value as a JSON manifest and the named arrays of `schema`, and back."""

from functools import partial
from typing import Any

import numpy as np

from crowdsets._aggregation.fitted import Fitted
from crowdsets._aggregation.item_keys import Seen
from crowdsets._annotations.ids import objects
from crowdsets._engine.answers import Array
from crowdsets._engine.protocols import Rates
from crowdsets._engine.statistics import Statistic
from crowdsets._engine.summary import Summary
from crowdsets._fit.copies import Copies
from crowdsets._fit.crowd import History
from crowdsets._fit.doubt import Doubt
from crowdsets._fit.method import Model
from crowdsets._fit.predictor import Calibration, Member, Predictor, Voting
from crowdsets._fit.vote import Vote
from crowdsets._fit.weights import AnswerWeights, ConfidenceCurve
from crowdsets._fit.who_answered import PriorShift
from crowdsets._gold.correction import Correction, GoldMap
from crowdsets._gold.picking import Picking
from crowdsets._gold.regression import Linear, Weights
from crowdsets._models.annotators import set_matrix
from crowdsets._models.targets import ONE_CLASS, SEVERAL_LABELS, Target
from crowdsets._models.truths.categorical import Categorical
from crowdsets._models.truths.labels import Labels
from crowdsets._models.truths.states import Classes, Sets
from crowdsets._reports.box_counts import BoxCounts
from crowdsets._storage import schema
from crowdsets._storage.format1 import ClassBlend, LabelBlend
from crowdsets._storage.schema import Reader, put
from crowdsets._storage.values import Saved, decode, encode

FORMAT = 2
_CALIBRATIONS: dict[str, tuple[Any, schema.Group]] = {
    "doubt": (Doubt, schema.DOUBT),
    "class_blend": (ClassBlend, schema.CLASS_BLEND),
    "label_blend": (LabelBlend, schema.LABEL_BLEND),
}
_NO_PRIOR = np.zeros(0)  # a truth model that only predicts needs no pseudo-counts


def _put_tables(arrays: dict[str, Array], prefix: str, tables: dict[Any, Array]) -> None:
    for key, table in tables.items():
        if isinstance(key, Statistic):
            arrays[f"{prefix}/{schema.statistic_name(key)}"] = table


def _tables(file: Reader, prefix: str, rows: str) -> dict[Any, Array]:
    named = {name: schema.named_statistic(name, rows) for name in file.names(prefix)}
    return {key: file.array(f"{prefix}/{name}", entry) for name, (key, entry) in named.items()}


def _put_member(arrays: dict[str, Array], prefix: str, member: Member) -> None:
    if isinstance(truth := member.truth, Categorical):
        put(arrays, f"{prefix}/states", schema.STATES, truth)
        if isinstance(truth.states, Sets):
            put(arrays, f"{prefix}/sets", schema.SETS, truth.states)
    else:
        put(arrays, f"{prefix}/mixture", schema.MIXTURE, truth)
    if not (matrix := member.matrix):
        return _put_tables(arrays, f"{prefix}/evidence", member.tables)
    put(arrays, f"{prefix}/columns", schema.COLUMNS, matrix.columns)
    put(arrays, f"{prefix}/matrix", schema.SET_MATRIX, matrix)
    arrays[f"{prefix}/columns/counts"] = member.tables[set_matrix.COLUMN]
    if isinstance(matrix.prior, set_matrix.Centred):
        return put(arrays, f"{prefix}/centre", schema.SET_RATES, matrix.prior.rates)
    return put(arrays, f"{prefix}/diagonal", schema.DIAGONAL, matrix.prior)


def _member(file: Reader, prefix: str) -> Member:
    """It sets the number of states, and of the labels that they are about."""
    arrays, lengths = file.arrays, file.lengths
    lengths["s"] = lengths["u"]
    if f"{prefix}/sets/scope" in arrays:
        lengths["s"] = len(arrays[f"{prefix}/states/log_prior"])
        lengths["l"] = len(arrays[f"{prefix}/sets/scope"])
    sets = file.optional(f"{prefix}/sets", schema.SETS, Sets)
    truth = file.optional(f"{prefix}/mixture", schema.MIXTURE, Labels, _NO_PRIOR, _NO_PRIOR)
    if not truth:
        states = file.group(f"{prefix}/states", schema.STATES)
        truth = Categorical(_NO_PRIOR, states=sets or Classes(), **states)
    if tables := _tables(file, f"{prefix}/evidence", "M"):
        return Member(truth, tables)
    columns = file.group(f"{prefix}/columns", schema.COLUMNS | {"counts": "real n s"})
    counts = {set_matrix.COLUMN: columns.pop("counts")}
    if sets is None or columns["annotator"].max() >= lengths["m"]:
        raise ValueError(f"the columns of {prefix} are of no annotator or set")
    if centre := file.optional(f"{prefix}/centre", schema.SET_RATES, Rates):
        prior: Any = set_matrix.Centred(centre)
    else:
        prior = set_matrix.Diagonal(**file.group(f"{prefix}/diagonal", schema.DIAGONAL))
    used = set_matrix.UsedColumns.listed(**columns, states=sets)
    settings = file.group(f"{prefix}/matrix", schema.SET_MATRIX)
    return Member(truth, counts, set_matrix.SetMatrix(sets, prior, used, **settings))


def _put_model(arrays: dict[str, Array], model: Model) -> None:
    predictor, history, add = model.predictor, model.history, partial(put, arrays)
    add("model", schema.MODEL | {"used": ""}, vars(model) | {"used": predictor.used})
    main = model.components and dict(zip(schema.MAIN_MIXTURE, model.components, strict=True))
    add("main_mixture", schema.MAIN_MIXTURE, main)
    for number, member in enumerate(predictor.members):
        _put_member(arrays, f"member{number}", member)
    add("weights", schema.WEIGHTS, predictor.weights)
    add("confidence", schema.CONFIDENCE, predictor.weights.confidence)
    add("shift", schema.SHIFT, predictor.shift)
    for name, (kind, group) in _CALIBRATIONS.items():
        add(name, group, predictor.calibration if isinstance(predictor.calibration, kind) else None)
    add("doubt_vote", schema.DOUBT_VOTE, getattr(predictor.calibration, "smoothed", None))
    add("summary", schema.SUMMARY, history.summary)
    _put_tables(arrays, "counts", history.counts)
    add("truth_counts", schema.TRUTH_COUNTS | {"unseen": ""}, history.counts)
    add("sums", schema.SUMS, history.sums)
    add("copies", schema.COPIES, history.copies)


def _calibration(file: Reader) -> Calibration | None:
    if file.names("doubt"):
        vote = Vote(**file.group("doubt_vote", schema.DOUBT_VOTE))
        return Doubt(**file.group("doubt", schema.DOUBT), smoothed=vote)
    found = (file.optional(name, group, kind) for name, (kind, group) in _CALIBRATIONS.items())
    return next(filter(None, found), None)


def _present(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _model(file: Reader, manifest: dict[str, Any], target: Target, vote: Vote) -> Model:
    used, lengths = file.array("model/used", "whole _ ?"), file.lengths
    if used is not None and not len(set(used) & set(range(lengths["c"]))) == len(used) > 0:
        raise ValueError("model/used does not list classes")
    lengths["u"] = lengths["c"] if used is None else len(used)
    lengths["U"] = lengths["u"] + 1
    members = tuple(_member(file, f"member{n}") for n in range(max(manifest["n_members"], 1)))
    curve = file.optional("confidence", schema.CONFIDENCE, ConfidenceCurve)
    if curve and not (len(curve.slopes) and curve.ranks.shape[1] == len(curve.knots) + 1):
        raise ValueError("the confidence curve has the wrong shape")
    weights = AnswerWeights(curve, **file.group("weights", schema.WEIGHTS))
    shift = file.optional("shift", schema.SHIFT, PriorShift)
    predictor = Predictor(target, members, vote, used, weights, shift, _calibration(file))
    unseen = {"unseen": "real k u ?" if target.multilabel else "real u ?"}
    counts = _present(file.group("truth_counts", schema.TRUTH_COUNTS | unseen))
    history = History(
        Summary(**file.group("summary", schema.SUMMARY)),
        counts | _tables(file, "counts", "m"),
        _present(file.group("sums", schema.SUMS)),
        file.optional("copies", schema.COPIES, Copies),
    )
    main = file.optional("main_mixture", schema.MAIN_MIXTURE, dict)
    name, record = str(manifest["annotator_model"]), file.group("model", schema.MODEL)
    return Model(predictor, history, name, components=main and tuple(main.values()), **record)


def _correction(file: Reader, target: Target) -> Correction | None:
    if not file.names("correction"):
        return None
    fits = tuple(Weights(**file.group(f"regression{n}", schema.REGRESSION)) for n in range(3))
    picking = Picking(**file.group("picking", schema.PICKING))
    return Correction(target, fits, picking, **file.group("correction", schema.CORRECTION))


def flatten(saved: Saved) -> tuple[dict[str, Any], dict[str, Array]]:
    fitted, model = saved.fitted, saved.fitted.model
    arrays: dict[str, Array] = {}
    add = partial(put, arrays)
    add("fitted", schema.FITTED, fitted)
    add("rates", schema.RATES, fitted.rates)
    add("boxes", schema.BOXES, fitted.boxes)
    add("items", schema.ITEMS, {name: getattr(fitted, name).keys() for name in schema.ITEMS})
    add("vote", schema.VOTE, model.vote if isinstance(model, Voting) else model.predictor.vote)
    if fitted.gold_map:
        add("gold", schema.GOLD, fitted.gold_map)
        add("gold", schema.LINEAR, fitted.gold_map.linear)
    if correction := fitted.correction:
        add("correction", schema.CORRECTION, correction)
        add("picking", schema.PICKING, correction.picking)
        for number, fit in enumerate(correction.fits):
            add(f"regression{number}", schema.REGRESSION, fit)
    manifest: dict[str, Any] = {"aggregator": saved.kind, "n_features": saved.n_features}
    for name, values in {"parameters": saved.parameters, "fitted_with": fitted.structure}.items():
        manifest[name] = {key: encode(value) for key, value in values.items()}
    for name, ids in {"classes": fitted.classes, "annotators": fitted.annotator_ids}.items():
        if ids.dtype == object:
            manifest[name] = [encode(value) for value in ids]
        else:
            arrays[name] = ids
    if isinstance(model, Voting):
        manifest["weighting"] = model.weighting
    else:
        manifest |= {"annotator_model": model.name, "n_members": len(model.predictor.members)}
        _put_model(arrays, model)
    return manifest | {"shapes": {name: list(x.shape) for name, x in arrays.items()}}, arrays


def build(manifest: dict[str, Any], arrays: dict[str, Array], multilabel: bool) -> Saved:
    if manifest["shapes"] != {name: list(array.shape) for name, array in arrays.items()}:
        raise ValueError("its arrays are not those that it lists")
    classes, ids = (
        arrays[name] if name in arrays else objects(map(decode, manifest[name]))
        for name in ("classes", "annotators")
    )
    m, c = len(ids), len(classes)
    file = Reader(arrays, {"m": m, "M": m + 1, "c": c, "C": c + 1})
    target = SEVERAL_LABELS if multilabel else ONE_CLASS
    vote, weighting = Vote(**file.group("vote", schema.VOTE)), manifest.get("weighting", "")
    voting = weighting in ("one", "share")
    linear = file.optional("gold", schema.LINEAR, Linear)
    parameters, structure = (
        {key: decode(tree) for key, tree in manifest[part].items()}
        for part in ("parameters", "fitted_with")
    )
    items = file.group("items", schema.ITEMS)
    fitted = Fitted(
        classes,
        ids,
        Voting(target, weighting, vote) if voting else _model(file, manifest, target, vote),
        BoxCounts(**file.group("boxes", schema.BOXES)),
        Rates(**file.group("rates", schema.RATES)),
        correction=_correction(file, target),
        gold_map=linear and GoldMap(linear, **file.group("gold", schema.GOLD)),
        structure=structure,
        by_position=manifest["n_features"] is not None,
        seen=Seen().plus(items["seen"]),
        trained_on=Seen().plus(items["trained_on"]),
        **file.group("fitted", schema.FITTED),
    )
    return Saved(manifest["aggregator"], parameters, fitted, manifest["n_features"])
