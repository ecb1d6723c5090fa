"""The figures of each section of the report. Every table is cut, so the page stays small."""

import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from crowdsets import metrics
from crowdsets._annotations import Annotations
from crowdsets._engine.gold import Gold
from crowdsets._estimators.measuring import comparison_of, trial_of
from crowdsets._gold.matching import find
from crowdsets._reports.evaluation import Trial, evaluation_table
from crowdsets._reports.random_gold import GoldNotRandomError
from crowdsets._reports.review import gold_needed, items_to_review
from crowdsets.metrics._inputs import NothingToCompareError
from crowdsets.plot._model import wrong_ticks

MAX_CLASSES = 100
MAX_SUSPECTS = 100
MAX_OTHERS = 30
MAX_ITEMS = 30
MAX_CONFUSIONS = MAX_COMPARED = 8
PROMISES, LEVEL = (0.9, 0.95, 0.99), 0.95

Section = dict[str, Any]


def _rows(table: pd.DataFrame, most: int) -> list[Section]:
    """The first rows, each with its index as `name`."""
    rows = zip(table.index, table.head(most).to_dict("records"), strict=False)
    return [row | {"name": name} for name, row in rows]


def read(source: Annotations) -> Section:
    """What the answers hold, and what was left out of them."""
    per_item, sizes = source._answers.per_item(), source._answers.sizes()
    return {
        "answers": source,
        "n_annotators": len(pd.unique(source._answers.annotator)),
        "fewest": int(per_item.min()),
        "most": int(per_item.max()),
        "n_unanswered": int(np.sum(per_item == 0)),
        "n_lone": int(np.sum(per_item == 1)),
        "n_empty": int(np.sum(sizes == 0)),
        "n_several": int(np.sum(sizes > 1)),
    }


def agreement(answers: Annotations, ordered: bool) -> metrics.AgreementReport | None:
    """Krippendorff's alpha, or None if no two answers can be compared."""
    try:
        return metrics.agreement_report(answers, "ordinal" if ordered else "masi")
    except NothingToCompareError:
        return None


def confusions(model: Any, answers: Annotations) -> list[Section]:
    """The commonest wrong ticks, as shares of the answers on the items of one class."""
    shares, kept, _ = wrong_ticks(model, answers)
    table = pd.DataFrame(shares).stack().nlargest(MAX_CONFUSIONS)
    classes = answers.classes[kept]
    return [
        {"true": classes[true], "ticked": classes[ticked], "share": share}
        for (true, ticked), share in table[table >= 0.01].items()
    ]


def promises(report: pd.DataFrame, trial: Trial | None) -> list[Section]:
    """For each accuracy, the random gold that it takes and, if there is enough, the items left."""
    rows = [{"accuracy": a, "needed": gold_needed(a, LEVEL, len(report))} for a in PROMISES]
    for row in rows:
        with suppress(ValueError):
            if trial:
                row["n_open"] = len(items_to_review(report, trial, row["accuracy"], LEVEL))
    return rows


def checks(model: Any, X: Any, gold: Any, known: Gold | None) -> Section:
    """What the gold shows, if it makes a `trial`; otherwise the `reason`, if there is gold."""
    if known is None:
        return {"trial": None, "reason": None}
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # blanks get a line
            trial, prevalence = trial_of(model, X, gold), model.prevalence(X, gold)
            comparison = comparison_of(model, trial, LEVEL)
    except GoldNotRandomError as error:
        # What follows the reason is advice for programmers.
        return {"trial": None, "reason": re.split(" Such gold| Draw items", str(error))[0]}
    quality = evaluation_table(trial, LEVEL)
    comparison = comparison.reset_index("kind").groupby("kind", sort=False)
    # By position, since a class may itself be called "overall".
    n_overall = len(quality) - 3 * len(prevalence)
    overall, by_class = quality.iloc[:n_overall], quality.iloc[n_overall:]
    metric = by_class.index.get_level_values("metric")
    return {
        "trial": trial,
        "n_gold": len(trial.gold.rows),
        "n_blank": known.n_blank,
        "compared": {kind: _rows(rows, MAX_COMPARED) for kind, rows in comparison},
        "overall": _rows(overall.droplevel("class"), n_overall),
        "by_class": {
            "truth": prevalence.to_dict("records"),
            "precision": by_class[metric == "precision"].to_dict("records"),
            "recall": by_class[metric == "recall"].to_dict("records"),
            "lost": by_class[metric == "recall"]["lost"].to_numpy(),
        },
    }


def classes(answers: Annotations, shares: np.ndarray, checked: Section) -> Section:
    """A row for each class: those that the labels nearly lose, and then the commonest."""
    columns = {"share": shares, "lost": False, "alpha": np.nan} | checked.get("by_class", {})
    table = pd.DataFrame(columns, index=pd.Index(answers.classes, tupleize_cols=False))
    with suppress(NothingToCompareError):
        by_class = metrics.class_agreement(answers)
        table["alpha"] = by_class["alpha"].where(by_class["n_ticks"] > 0).to_numpy()
    table = table.sort_values(["lost", "share"], ascending=False, kind="stable")
    return {"rows": _rows(table, MAX_CLASSES), "lost": list(table.index[table["lost"]])}


def annotators(report: pd.DataFrame, known: np.ndarray) -> Section:
    """Those who are flagged or copy another, and the others, the busiest first.

    The model knows the annotators `known`.
    """
    report = report.sort_values("n_answers", ascending=False, kind="stable")
    report = report[report["n_answers"] > 0]
    report = report.assign(work=report["n_answers"] / report["n_answers"].sum())
    copies = report["near_copies"].map(len) > 0
    suspect = report["flagged"] | copies
    return {
        "new": list(report.index[find(report.index, known) < 0]),
        "n_flagged": int(report["flagged"].sum()),
        "flagged_work": report["work"][report["flagged"]].sum(),
        "n_copies": int(copies.sum()),
        "copied_work": report["work"][copies].sum(),
        "against_truth": (report["against"] == "truth").all(),
        "n_unknown": int((report["flag"] == "unknown").sum()),
        "n_suspects": int(suspect.sum()),
        "suspects": _rows(report[suspect], MAX_SUSPECTS),
        "n_others": int((~suspect).sum()),
        "others": _rows(report[~suspect], MAX_OTHERS),
    }


def items(report: pd.DataFrame, answers: Annotations) -> Section:
    """The least sure items, and the classes' shares of the labels."""
    multilabel = "labels" in report
    report = report.rename(columns={"label": "labels"})
    counts = dict.fromkeys(answers.classes.tolist(), 0)
    for labels, n in report["labels"].value_counts().items():
        for label in labels if multilabel else [labels]:
            counts[label] += n
    open_items = report[~report["checked"]]
    rows = _rows(open_items, MAX_ITEMS)
    if not multilabel:
        rows = [row | {"labels": [row["labels"]], "vote": [row["vote"]]} for row in rows]
    return {
        "multilabel": multilabel,
        "shares": np.array(list(counts.values())) / len(report),
        "n_checked": len(report) - len(open_items),
        "n_open": len(open_items),
        "n_differ": int(open_items["differs_from_vote"].sum()),
        "rows": rows,
    }
