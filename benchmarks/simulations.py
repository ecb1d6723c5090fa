"""The settings of the simulated crowds in the quality benchmark."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from benchmarks import crowds, data
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

# The candidate paper: skill, items, classes, annotators.
CANDIDATE_PAPER = [
    ("low", 100, 5, 7),
    ("low", 100, 10, 4),
    ("low", 100, 10, 7),
    ("low", 100, 10, 10),
    ("low", 400, 10, 7),
    ("low", 400, 20, 7),
    ("varied", 100, 5, 7),
    ("varied", 100, 10, 4),
    ("varied", 400, 10, 7),
    ("varied", 400, 20, 7),
]

# The multi-label paper's figure 3: the source of the truth, annotators, mixture components.
MULTILABEL_PAPER = [("emotions", 700, 6), ("enron", 2100, 8)]
RATIOS = [(7, 7, 0), (4, 4, 6)]

_ORDINARY = {"n_items": 1000, "n_annotators": 100, "n_classes": 6, "answers_per_item": 5}
_MAKERS = {
    "candidate": partial(make_candidate_crowd, skill=((0.5, 0.95), (0.02, 0.3)), per_class=False),
    "multilabel": partial(make_multilabel_crowd, ratio=(1, 1, 0)),
    "single": partial(
        make_candidate_crowd, skill=((0.4, 0.9), (0, 0)), per_class=False, single_label=True
    ),
}
_ANY_KIND = {
    "ordinary": {},
    "40% random clickers": {"spammers": {"random": 0.4}},
    "20% adversaries": {"spammers": {"adversarial": 0.2}},
    "30% hard items": {"hard_items": 0.3},
    "confusable classes": {"confusion": 0.25},
    "rare classes": {"class_weights": [64, 20, 8, 4, 2, 1]},
    "small and skewed": {"n_items": 40, "n_annotators": 15, "class_weights": [16, 4, 2, 1, 1, 1]},
    "heavy-tailed workloads": {"n_annotators": 1000, "workload_skew": 1},
    "hard, confusable and rare": {
        "hard_items": 0.3,
        "confusion": 0.15,
        "class_weights": [64, 20, 8, 4, 2, 1],
    },
}
_SETS = {
    "30% tick everything": {"spammers": {"tick_everything": 0.3}},
    "30% tick nothing": {"spammers": {"tick_nothing": 0.3}},
}
_BREAKS = {
    "candidate": _ANY_KIND | _SETS,
    "multilabel": _ANY_KIND | _SETS | {"many misses": {"hit_scale": 0.6, "false_tick_scale": 0.2}},
    "single": _ANY_KIND,
}

# Crowds that break the models' assumptions: kind -> name -> function of `random_state`.
STRESS = {
    kind: {name: partial(make, **_ORDINARY | settings) for name, settings in _BREAKS[kind].items()}
    for kind, make in _MAKERS.items()
}


def _varied(make: Callable, *settings: dict) -> dict[str, Callable]:
    """A generator at its defaults and at each further setting, named by the call."""
    return {
        f"{make.__name__}({', '.join(f'{k}={v}' for k, v in setting.items())})": partial(
            make, **setting
        )
        for setting in ({}, *settings)
    }


_TWO_CLASSES = {"n_labels": None}
_NEAR_COPIES = {"n_copies": 3, "right": 0.7, "alike": 0.97, "independent": (0.85,) * 4}
_FINDINGS = {"n_items": 500, "n_labels": 14, "n_readers": 3, "related": 0.4, "habit": 0.4}

# Crowds on which models with one prior and independent annotators fail. Each is a function of
# `seed`, under its kind of truth and its name.
HARD = {
    "single": _varied(
        crowds.teams,
        {"team_size": 3, "shares": (0.2, 0.8)},
        {"team_size": 3, "shares": (0.05, 0.5)},
        {"n_items": 200, "team_size": 5},
        {"n_classes": 5, "shares": (0.05, 0.4, 0.9), "right": 0.75},
    )
    | _varied(
        crowds.rules,
        {"n_items": 200},
        {"n_classes": 4, "n_rules": 12},
        {"n_rules": 5, "fires": (0.2, 0.05)},
        {"n_classes": 4, "n_rules": 12, "rule_out": True},
        {"people": (0.75,)},
    )
    | _varied(
        crowds.copies,
        {"n_items": 150},
        {"n_classes": 10, "n_copies": 5},
        {"n_classes": 2} | _NEAR_COPIES,
        {"n_copies": 3, "alike": 0.9},
        {"n_copies": 20, "alike": 0.85},
    )
    | _varied(crowds.own_confusions, {"adversaries": 0.25}, {"n_classes": 10, "n_annotators": 10})
    | _varied(crowds.grades)
    | {
        f"own_thresholds(two classes, {name})": partial(crowds.own_thresholds, **_TWO_CLASSES | s)
        for name, s in {
            "5 readers": {},
            "200 items": {"n_items": 200},
            "9 readers": {"n_readers": 9},
            "noise 0.8": {"noise": 0.8},
        }.items()
    }
    | _varied(crowds.few_double_ticks, {"n_double": 1500})
    | _varied(crowds.confident, {"telling": False}),
    "multilabel": _varied(
        crowds.label_teams,
        {"thrice": 0.1},
        {"n_items": 400, "thrice": 0.1},
        {"n_labels": 15, "n_teams": 2, "team_size": 15, "thrice": 0.3},
    )
    | _varied(
        crowds.own_thresholds,
        {"n_items": 200},
        {"n_readers": 3},
        {"n_readers": 9},
        {"n_items": 400, "n_readers": 25},
        {"noise": 0.2},
        {"noise": 0.8},
        {"noise": 0.8, "n_readers": 9},
        {"share": 0.07},
        _FINDINGS,
    )
    | _varied(crowds.label_questions, {"per_label": 1}, {"n_items": 200, "n_labels": 30})
    | _varied(crowds.label_options)
    | _varied(
        crowds.label_copies,
        {"n_items": 100},
        {"n_independent": 2},
        {"n_independent": 4, "n_copies": 3, "alike": 0.97},
        {"n_copies": 3, "alike": 0.9},
        {"n_copies": 10, "alike": 0.95},
        {"n_copies": 5, "alike": 0.9},
    )
    | _varied(crowds.label_rules, {"abstain": False})
    | _varied(crowds.exclusive_labels)
    | _varied(crowds.one_tick_only)
    | _varied(crowds.noisy_label, {"per_item": 5})
    | _varied(
        crowds.plain_labels,
        {"per_item": 1},
        {"per_item": 2},
        {"n_items": 12, "n_annotators": 3},
        {"n_labels": 60, "prevalence": (0.002, 0.05), "false_tick": (0.001, 0.01)},
        {"prevalence": (0.6, 0.95)},
    ),
}

_ADVERSARIES = {"answers_per_item": 6, "spammers": {"adversarial": 1 / 3}}

# For each addition to the reference model, crowds that need it, as functions of a seed.
NEEDY = {
    "three copies, 95% alike": lambda seed: crowds.copies(n_copies=3, alike=0.95, seed=seed),
    "the same with several labels": lambda seed: crowds.label_copies(
        n_copies=3, alike=0.95, seed=seed
    ),
    "rules for several labels": lambda seed: crowds.label_rules(seed=seed),
    "a third are adversaries": lambda seed: data.simulated(
        "", make_candidate_crowd(400, 12, 20, random_state=seed, **_ADVERSARIES)
    ),
}
