"""The multi-label paper's claims (its sections 2.3 to 5), checked against the measurements."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.papers.jobs import DEFAULT, where
from benchmarks.papers.multilabel import CALM, MOST_ANSWERS, QUIET, RATIOS, SAD
from benchmarks.papers.verdicts import Claim, by_method, listed, per_setting, span, tally

AMAZED, HAPPY, ANGRY = 0, 1, 5
THEMES = {
    "relaxing + quiet + sad": {CALM, QUIET, SAD},
    "happy + relaxing": {HAPPY, CALM},
    "amazed + angry": {AMAZED, ANGRY},
}
BASELINES = ["MV", "Powerset", "Pairwise"]


def _count(checks: pd.Series) -> str:
    return f"{checks.sum()} of {len(checks)}"


def _ranking(scores: pd.DataFrame, axis: str) -> Iterator[Claim]:
    means = per_setting(scores)
    best = means["BMMB"] > means[["BNC", *BASELINES]].max(axis=1)
    yield Claim(
        f"BMMB beats every other method at every {axis}",
        f"Best in {_count(best)} settings. Against BNC it is {tally(scores.BMMB - scores.BNC)}. "
        f"Our default against BMMB: {span(means[DEFAULT] - means.BMMB)} points "
        f"({tally(scores[DEFAULT] - scores.BMMB)})",
        best,
    )
    lead = means["BNC"] - means[BASELINES].max(axis=1)
    yield Claim(
        f"BNC beats voting and both iBCC baselines at every {axis}",
        f"In {_count(lead > 0)} settings. Points over the best of them: "
        + ", ".join(f"{data} {span(own)}" for data, own in lead.groupby(level="data")),
        lead > 0,
    )


def _gains(scores: pd.DataFrame) -> Iterator[Claim]:
    means = per_setting(scores)
    for other, name, low, high in (("MV", "majority voting", 10, 30), ("BNC", "BNC", 1, 6)):
        gain = 100 * (means["BMMB"] / means[other] - 1)
        by_data = (f"{data} {span(own, scale=1)}%" for data, own in gain.groupby(level="data"))
        yield Claim(
            f"BMMB gains {low}\N{EN DASH}{high}% over {name}",
            f"Relative F1 in figures 3 and 4: {', '.join(by_data)}. Of {len(gain)} settings "
            f"{(gain < low).sum()} are below the range and {(gain > high).sum()} above it",
            gain.between(low, high),
        )


def _f1_claims(table: pd.DataFrame) -> Iterator[Claim]:
    ratio = where(table, experiment="by_ratio")
    answers = where(table[table["each"] <= MOST_ANSWERS], experiment="by_answers")
    yield from _gains(by_method(pd.concat([ratio, answers])))
    yield from _ranking(by_method(ratio), "ratio of annotators")
    means = ratio.pivot_table("value", ["ratio", "data"], "method")
    gaps = means.rsub(means["BMMB"], axis=0)
    growth = gaps.loc[RATIOS[-1]] - gaps.loc[RATIOS[0]]
    yield Claim(
        "The lead over voting grows with the share of random annotators",
        f"BMMB's lead changes from {RATIOS[0]} to {RATIOS[-1]}, in points: {listed(growth.MV)}",
        growth["MV"] > 0,
    )
    growth = growth[BASELINES].dropna()
    yield Claim(
        "The lead over the iBCC baselines grows less",
        ". ".join(f"On {data}: {listed(row)}" for data, row in growth.iterrows()),
        growth[BASELINES[1:]].lt(growth["MV"], axis=0).to_numpy().flat,
    )
    yield from _ranking(by_method(answers), "sparsity")
    means = where(answers, method="BMMB").pivot_table("value", "data", "each")
    yield Claim(
        "F1 is highest at six answers per annotator",
        f"BMMB at one: {span(means[1], '.2f', 1)}; at six: {span(means[6], '.2f', 1)}",
        means.idxmax(axis=1) == 6,
    )


def _flattening(means: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The gain from one component to five, and the most that further ones add."""
    return means[5] - means[1], means.loc[:, means.columns > 5].max(axis=1) - means[5]


def _component_claims(table: pd.DataFrame) -> Iterator[Claim]:
    rows = where(table, experiment="by_components", method="BMMB")
    early, late = _flattening(where(rows, metric="F1").pivot_table("value", "data", "x"))
    yield Claim(
        "Gains flatten beyond K = 5: F1",
        f"Points from K = 1 to 5: {listed(early)}. Most from any K up to 20: {listed(late)}",
        late <= 0.01,
    )
    rows = where(table, experiment="dependency", method="BMMB", metric="KL")
    kl = rows.pivot_table("value", "data", "x")
    early, late = _flattening(-kl)
    yield Claim(
        "Gains flatten beyond K = 5: the distribution of label sets",
        "KL divergence " + ", ".join(f"{kl[k].item():.2f} at K = {k}" for k in (1, 5, 10, 20)),
        late <= 0.25 * early,
    )
    kl = where(table, experiment="sets_by_annotators").pivot_table("value", "annotators", "method")
    sets = where(table, metric="set").pivot(index=["repeat", "x"], columns="method", values="value")
    missed = sets.sub(sets.pop("Truth"), axis=0).abs().groupby("repeat").sum().mean() / 2
    yield Claim(
        "A few components capture most of the labels' dependence",
        f"Share of the probability put on the wrong sets, in %: {listed(missed, '.0f')}. From 150 "
        f"to 1,650 annotators BMMB's divergence goes from {kl.BMMB[150]:.2f} to "
        f"{kl.BMMB[1650]:.2f}",
        [missed["BMMB"] < missed["BNC"] / 2, kl.BMMB[1650] < kl.BMMB[150]],
    )


def _emotion_claims(table: pd.DataFrame) -> Iterator[Claim]:
    rows = where(table, experiment="dependency", data="emotions")
    if rows.empty:
        return
    rates = where(rows[rows["metric"].str.startswith("rate")], method="BMMB")
    rates = rates.pivot(index=["repeat", "metric"], columns="x", values="value")
    ranked = pd.Series(np.argsort(-rates.to_numpy()).tolist(), rates.index)
    found = {
        name: ranked.map(lambda order, t=theme: set(order[: len(t)]) == t).groupby("repeat").any()
        for name, theme in THEMES.items()
    }
    yield Claim(
        "The components of emotions are meaningful",
        "Crowds with a component led by "
        + ", by ".join(f"{name}: {_count(own)}" for name, own in found.items()),
        pd.concat(found),
    )
    recall = where(rows, metric="quiet found").groupby("method")["value"].mean()
    yield Claim(
        "BMMB finds a label that BNC misses: quiet, on music that is also relaxing and sad",
        f"Found on such items, in %: {listed(recall, '.0f')}",
        [recall["BMMB"] > recall["BNC"]],
    )


def _other_claims(table: pd.DataFrame) -> Iterator[Claim]:
    rows = where(table, experiment="by_answers", metric="recovery")
    paper, ours = (
        where(rows, method=method).pivot_table("value", "data", "each")
        for method in ("BMMB", DEFAULT)
    )
    yield Claim(
        "Types of annotators are recovered better and better, and with high accuracy",
        "BMMB: "
        + ", ".join(f"{span(paper[n], '.0f')}% at {n}" for n in (1, 6, 20))
        + " answers each. Our default: "
        + ", ".join(f"{span(ours[n], '.0f')}% at {n}" for n in (6, 20)),
        [*(paper.diff(axis=1).min(axis=1) > -0.01), *(paper[20] >= 0.8)],
    )
    means = where(table, metric="F1 by prior").pivot_table("value", "data", "x")
    spread = means.max(axis=1) - means.min(axis=1)
    yield Claim(
        "The labels' prior matters little as long as it is small",
        f"Spread of F1 over four priors up to (0.5, 0.5), in points: {listed(spread, '.1f')}",
        spread <= 0.01,
    )
    factors = where(table, experiment="cost").groupby("metric")["value"].median()
    yield Claim(
        "An iteration's cost is linear in each size",
        f"Factor on the time of 20 iterations with four times the {listed(factors, '.1f', 1)}",
        factors <= 6,
    )


def claims(table: pd.DataFrame) -> Iterator[Claim]:
    yield from _f1_claims(where(table, metric="F1"))
    yield from _component_claims(table)
    yield from _emotion_claims(table)
    yield from _other_claims(table)
