"""The settings of the simulated crowds in the quality benchmark."""

from __future__ import annotations

from functools import partial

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
