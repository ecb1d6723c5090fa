"""Wrote the files beside it, under release 0.2.0 (commit 74a050d). Never run it with a later one.

All crowds are simulated. Each has further items, by its annotators and a newcomer, to predict.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import crowdsets as cs
from benchmarks import crowds
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

HERE, N, LATER = Path(__file__).parent, 120, 12
SHAPE = {"answers_per_item": 4, "random_state": 0}
CROWDS = {
    "sets": make_candidate_crowd(N + LATER, 7, 4, hard_items=0.2, **SHAPE),
    "single": make_candidate_crowd(N + LATER, 7, 3, single_label=True, hard_items=0.2, **SHAPE),
    "binary": make_candidate_crowd(N + LATER, 7, 2, single_label=True, **SHAPE),
    "options": make_candidate_crowd(N + LATER, 7, 9, options_per_item=3, confidence=0.7, **SHAPE),
    "rules": crowds.rules(N + 3 * LATER, 3, people=(0.75,)),
    "copies": crowds.copies(N + LATER),
    "labels": make_multilabel_crowd(N + LATER, 7, 4, hard_items=0.2, **SHAPE),
    "exclusive": crowds.exclusive_labels(N + LATER, 4),
    "sure_labels": make_multilabel_crowd(N + LATER, 7, 4, confidence=0.7, **SHAPE),
    "questions": crowds.label_questions(N + LATER, 3, 2),
    "label_options": crowds.label_options(N + LATER, 8, 3),
    "label_copies": crowds.label_copies(N + LATER, 3),
    "label_rules": crowds.label_rules(2 * N, 3),
}
EM, SEED = cs.CandidateEM, {"random_state": 0}
# The name's last word says how it was fitted: with gold, or in batches.
MODELS = {
    "sets": {
        "CandidateEM": EM(),
        "CandidateEM_gold": EM(),
        "CandidateEM_batches": EM(),
        "plain_gold": EM(calibrate=False),
        "rates": EM(annotator_model="rates"),
        "choice": EM(annotator_model="choice"),
        "rates_confusion": EM(annotator_model="rates+confusion"),
        "choice_confusion": EM(annotator_model="choice+confusion"),
        "smoothed": EM(smoothing=1.0),
        "paper": EM.from_paper(n_init=2, **SEED),
        "paper_batches": EM.from_paper(n_init=2, **SEED),
        "from_rates": EM.from_rates(np.linspace(0.6, 0.9, 7), np.full(7, 0.1), classes=range(4)),
        "CandidateVoting_gold": cs.CandidateVoting(),
        "ApprovalVoting": cs.ApprovalVoting(),
    },
    "single": {
        "IBCC": cs.IBCC(),
        "flat": cs.IBCC(prior="flat"),
        "variational": cs.IBCC(prior=(4, 1), inference="variational", calibrate=False),
    },
    "binary": {"subtypes": EM(annotator_model="subtypes"), "IBCC": cs.IBCC()},
    "options": {"CandidateEM_gold": EM()},
    "rules": {"CandidateEM": EM()},
    "copies": {"CandidateEM": EM()},
    "labels": {
        "BMMB_gold": cs.BMMB(),
        "BMMB_batches": cs.BMMB(),
        "BNC": cs.BNC(),
        "symmetric": cs.BMMB(2, annotator_model="symmetric", inference="mean_field"),
        "two_rates": cs.BNC(annotator_model="two_rates", calibrate=False),
        "fixed": cs.BMMB(rate_prior=(5, 2)),
        "BNC_paper": cs.BNC.from_paper(),
        "BMMB_paper": cs.BMMB.from_paper(n_components=3, **SEED),
        "PowersetIBCC": cs.PowersetIBCC(),
        "Powerset_paper": cs.PowersetIBCC.from_paper(),
        "PairwiseIBCC_gold": cs.PairwiseIBCC(),
        "MajorityVoting": cs.MajorityVoting(),
    },
    "exclusive": {"BMMB": cs.BMMB()},
    "sure_labels": {"BMMB": cs.BMMB()},
    "questions": {"BMMB_gold": cs.BMMB()},
    "label_options": {"BMMB": cs.BMMB()},
    "label_copies": {"BMMB": cs.BMMB()},
    "label_rules": {"BMMB": cs.BMMB()},
}


def main():
    assert cs.__version__ == "0.2.0"
    warnings.simplefilter("ignore")
    for crowd, models in MODELS.items():
        X, truth = CROWDS[crowd].answers, CROWDS[crowd].truth
        table = X[N : N + LATER].to_long()
        table.loc[::7, "annotator"] = 99
        table = table.drop_duplicates(["item", "annotator"])
        later = cs.Annotations.from_long(table, classes=X.classes)
        pd.to_pickle(later, HERE / f"{crowd}.pickle")
        results = {}
        for name, model in models.items():
            gold = [*truth[:40].tolist(), *[None] * (N - 40)] if name.endswith("gold") else None
            if name.endswith("batches"):
                model.fit(X[:80]).partial_fit(X[80:N])
            elif name != "from_rates":
                model.fit(X[:N], gold)
            model.save(HERE / f"{crowd}-{name}.npz")
            report = model.annotator_report()
            found = {"proba": model.predict_proba(later), "predict": model.predict(later)}
            found |= {column: report[column] for column in ("n_answers", "hit_rate")}
            for attribute in (
                *("hit_rate_", "false_tick_rate_", "class_prior_", "lower_bounds_"),
                *("weights_", "components_", "confusion_matrices_", "label_sets_", "pairs_"),
            ):
                if hasattr(model, attribute):
                    found[attribute] = getattr(model, attribute)
            results[name] = {key: np.asarray(value).tolist() for key, value in found.items()}
        (HERE / f"{crowd}.json").write_text(json.dumps(results) + "\n")
    X = CROWDS["binary"].answers[:5]
    fitted = EM().fit(X), EM().partial_fit(X), cs.MajorityVoting().fit(X)
    for name, model in zip(("fit", "partial_fit", "vote"), fitted, strict=True):
        pd.to_pickle(model, HERE / f"estimator-{name}.pkl")


if __name__ == "__main__":
    main()
