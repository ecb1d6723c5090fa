"""Draw a simulated crowd with planted spammers.

python examples/annotator_figure.py [docs/figures/annotators.png]
"""

import sys

from crowdsets import CandidateEM, plot
from crowdsets.datasets import make_candidate_crowd

spammers = {"random": 0.1, "adversarial": 0.05, "tick_everything": 0.03, "tick_nothing": 0.03}
crowd = make_candidate_crowd(
    2000,
    150,
    6,
    skill=((0.55, 1), (0, 0.4)),
    per_class=False,
    answers_per_item=7,
    spammers=spammers,
    random_state=0,
)
figure = plot.annotators(CandidateEM().fit(crowd.answers)).figure
figure.set_size_inches(7.2, 4.4)
if len(sys.argv) > 1:
    figure.savefig(sys.argv[1], dpi=100)
