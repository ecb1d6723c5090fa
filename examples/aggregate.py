"""The model beside voting, on a simulated crowd. For a file of your own, run `crowdsets label`."""

import argparse

from sklearn.metrics import accuracy_score, f1_score

import crowdsets
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd


def compare_with_voting(multilabel: bool) -> None:
    if multilabel:
        crowd = make_multilabel_crowd(1000, 30, 8, answers_per_item=5, random_state=0)
        models = [crowdsets.MajorityVoting(), crowdsets.BMMB()]
    else:
        crowd = make_candidate_crowd(1000, 30, 8, answers_per_item=5, random_state=0)
        models = [crowdsets.ApprovalVoting(), crowdsets.CandidateVoting(), crowdsets.CandidateEM()]
    print(f"Simulated {crowd.answers}\n")
    for model in models:
        labels = model.fit_predict(crowd.answers)
        if multilabel:
            result = f"micro-F1 {f1_score(crowd.truth, labels, average='micro'):.3f}"
        else:
            result = f"accuracy {accuracy_score(crowd.truth, labels):.3f}"
        print(f"{type(model).__name__:<16} {result}")
    report = models[-1].annotator_report()[["n_answers", "hit_rate", "false_tick_rate", "flag"]]
    print(f"\n{report.head().round(2).to_string()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--multilabel", action="store_true", help="several labels can be true")
    compare_with_voting(parser.parse_args().multilabel)
