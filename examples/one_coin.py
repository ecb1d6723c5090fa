"""An annotator model in one file: the worked example of docs/contributing.md.

Each annotator names the true class at one rate of their own, and otherwise any other class.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crowdsets import CandidateEM, CandidateVoting
from crowdsets.custom import AnnotatorModel, Statistic, Tables, estimate
from crowdsets.datasets import make_candidate_crowd

# The log-likelihood of class c adds one entry for each answer on the item, and another for each
# answer that ticks c. Neither entry depends on the class, so the tables have one column.
ANSWERS = Statistic("answer", "any", per_class=False)  # "any": empty answers say nothing
RIGHT = Statistic("tick", "share", per_class=False)  # "share": a set is one answer among its ticks


@dataclass(frozen=True)
class OneCoin(AnnotatorModel):
    n_classes: int
    right: float = 4.0  # pseudo-counts of right and wrong answers
    wrong: float = 1.0

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        """What the E-step is to count, on whichever blocks, threads or workers it runs."""
        return ANSWERS, RIGHT

    def m_step(self, counts: Tables) -> tuple[Tables, float]:
        """From expected counts, each annotators x 1, to tables of the same shapes."""
        outcomes = np.array([counts[RIGHT], counts[ANSWERS] - counts[RIGHT]])
        pseudo = np.reshape([self.right, self.wrong], (2, 1, 1))
        (log_right, log_wrong), prior_term = estimate(outcomes, pseudo)
        log_each_wrong = log_wrong - np.log(self.n_classes - 1)
        return {ANSWERS: log_each_wrong, RIGHT: log_right - log_each_wrong}, prior_term


def main() -> None:
    crowd = make_candidate_crowd(1000, 20, 4, answers_per_item=3, single_label=True, random_state=0)
    for model in (CandidateVoting(), CandidateEM(annotator_model=OneCoin(4))):
        accuracy = np.mean(model.fit_predict(crowd.answers) == crowd.truth)
        print(f"{model}: {accuracy:.3f}")


if __name__ == "__main__":
    main()
