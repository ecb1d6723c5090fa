"""The candidate paper's claims (its sections 5.2 and 6), checked against the measurements."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from benchmarks.papers.candidate import CONVERGED, PRINTED
from benchmarks.papers.jobs import DEFAULT, where
from benchmarks.papers.verdicts import Claim, by_method, listed, per_setting, signs, span, tally

POINT = 0.01


def _gain(scores: pd.DataFrame, method: str = "EM") -> pd.Series:
    """Over the vote that is better on average in the setting."""
    means = scores.groupby(level=scores.index.names[:-1]).transform("mean")
    return (scores[method] - scores["AV"].where(means["AV"] > means["CV"], scores["CV"])).dropna()


def _against_voting(table: pd.DataFrame) -> Iterator[Claim]:
    varied, low = (by_method(where(table, data=skill)) for skill in ("varied", "low"))

    def summary(scores: pd.DataFrame, method: str = "EM") -> str:
        gain = _gain(scores, method)
        return f"{span(per_setting(gain))} points ({tally(gain)})"

    yield Claim(
        "EM beats both votes where skill is varied",
        f"{summary(varied)}. Our default: {summary(varied, DEFAULT)}",
        signs(_gain(varied)) > 0,
    )
    crowded = low.query("items / classes <= 20")
    yield Claim(
        "At low skill EM also beats the votes, given enough items per class",
        f"Over 20 items a class: {summary(roomy := low.drop(crowded.index))}. "
        f"As printed: {summary(roomy, PRINTED)}. Our default: {summary(roomy, DEFAULT)}",
        signs(_gain(roomy)) > 0,
    )
    yield Claim(
        "At low skill with few items per class, EM ties with the votes",
        f"Up to 20 items a class: {summary(crowded)}. As printed: {summary(crowded, PRINTED)}. "
        f"Converged: {summary(crowded, CONVERGED)}. Our default: {summary(crowded, DEFAULT)}",
        per_setting(_gain(crowded)).abs() <= POINT,
    )
    gap = per_setting(varied["EM"] - varied["PA"])
    others = (span(per_setting(varied[m] - varied["PA"]).dropna()) for m in (CONVERGED, DEFAULT))
    yield Claim(
        "EM reaches privileged aggregation at varied skill",
        f"Within a point in {(gap >= -POINT).sum()} of {len(gap)} settings; {span(gap)} points. "
        "Converged (7 annotators): {}. Our default: {}".format(*others),
        gap >= -POINT,
    )


def _means(table: pd.DataFrame, x: str) -> pd.DataFrame:
    """Rows are skills and methods, columns the values of `x`."""
    return table.pivot_table("value", ["data", "method"], x)


def _trends(table: pd.DataFrame) -> Iterator[Claim]:
    table = table[table["method"].isin(["EM", "CV", "AV", "PA"])]
    means = _means(where(table, classes=10, items=100), "annotators")
    larger = _means(where(table, classes=10, items=400), "annotators")
    lost = ((means[10] - means[4] + larger[10] - larger[4]) / 2).unstack()[["EM", "CV", "AV"]]
    yield Claim(
        "With fewer annotators EM loses less than the votes",
        "Points lost from 10 to 4 annotators. "
        + ". ".join(f"At {skill} skill: {listed(row, '.1f')}" for skill, row in lost.iterrows()),
        lost["EM"] < lost[["CV", "AV"]].min(axis=1),
    )
    means = _means(where(table, classes=10, annotators=7), "items")
    gain = means.xs("EM", level="method") - means.xs("AV", level="method")
    yield Claim(
        "From 100 to 400 items the differences between methods stay the same",
        "EM less AV, in points: "
        + "; ".join(
            f"{100 * row[100]:+.1f} then {100 * row[400]:+.1f} at {skill} skill"
            for skill, row in gain.iterrows()
        ),
        (gain[400] - gain[100]).abs() <= 2 * POINT,
    )
    means = _means(where(table, items=400, annotators=7), "classes")
    change = means[20] - means[10]
    lead = means.loc["varied", "EM"] - means.loc["varied"].loc[["CV", "AV"]].max()
    yield Claim(
        "More classes hurt every method, but at varied skill EM stays ahead",
        f"From 10 to 20 classes at 400 items: {span(change)} points. EM's lead at varied skill: "
        f"{span(lead)}",
        [*(change < 0), *(lead > 0)],
    )


def _iterations(table: pd.DataFrame) -> Iterator[Claim]:
    table = where(table, method="EM")
    runs = where(table, metric="likelihood").pivot(
        index=["data", "items", "repeat"], columns="x", values="value"
    )
    falls = (runs.diff(axis=1) < -1e-6).any(axis=1)
    mean = per_setting(runs)
    late = (mean[30] - mean[20]) / (mean[30] - mean[1])
    yield Claim(
        "The log-likelihood generally rises, then levels off",
        f"It falls at some step in {falls.sum()} of {len(runs)} runs, as EM raises it together "
        f"with the smoothing term. Iterations 20 to 30 bring {span(late, '.0f')}% of the mean rise",
        [*(mean.diff(axis=1).min(axis=1) > -1e-3), *(late < 0.1)],
    )
    accuracy = where(table, metric="accuracy").pivot_table("value", ["data", "items"], "x")
    lost = accuracy.max(axis=1) - accuracy[30]
    named = lost.set_axis([f"{skill} skill with {n:.0f} items" for skill, n in lost.index])
    yield Claim(
        "Accuracy rises and then stays, but declines at low skill with 100 items",
        f"Points lost from the peak by iteration 30: {listed(named, '.1f')}",
        (lost > POINT) == lost.index.isin([("low", 100)]),
    )


def claims(table: pd.DataFrame) -> Iterator[Claim]:
    compared = where(table, experiment="compare")
    yield from _against_voting(compared)
    yield from _trends(compared)
    yield from _iterations(where(table, experiment="iterate"))
