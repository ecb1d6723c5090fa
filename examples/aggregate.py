"""Labels from a file of tick-box answers or, without a file, from a simulated crowd."""

import argparse
import re
from pathlib import Path

import numpy as np
import pandas as pd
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
    print(f"\n{models[-1].annotator_report().head().round(2).to_string()}")


def as_text(value: object) -> str:
    """A cell that a spreadsheet will not run as a formula."""
    text = str(value)
    return f"'{text}" if re.match(r"\s*[=+@-](?![\d.]*$)", text) else text


def label_file(path: Path, out: Path, multilabel: bool) -> None:
    if out.resolve() == path.resolve():
        raise ValueError(f"The output would overwrite {path}. Choose another.")
    answers = crowdsets.read_annotations(path)
    model = (crowdsets.BMMB() if multilabel else crowdsets.CandidateEM()).fit(answers)
    labels = model.predict(answers)
    if multilabel:
        labels = ["|".join(map(str, model.classes_[np.flatnonzero(row)])) for row in labels]
    table = pd.DataFrame({"item": answers.item_ids, "labels": labels}).map(as_text)
    proba = pd.DataFrame(model.predict_proba(answers), columns=[f"P({c})" for c in model.classes_])
    table.join(proba).to_csv(out, index=False, float_format="%.6g")
    print(f"{answers}\nWrote the labels and probabilities to {out}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="a table: item, annotator, labels")
    parser.add_argument("--multilabel", action="store_true", help="several labels can be true")
    parser.add_argument("--out", type=Path, help="default: NAME_labels.csv, in this folder")
    args = parser.parse_args()
    if args.file is None:
        return compare_with_voting(args.multilabel)
    out = args.out or Path(f"{Path(args.file.name.removesuffix('.gz')).stem}_labels.csv")
    try:
        label_file(args.file, out, args.multilabel)
    except (OSError, ValueError) as error:
        raise SystemExit(f"Error: {error}") from None


if __name__ == "__main__":
    main()
