"""Truth models: immutable values that turn evidence, which they may overwrite, into a posterior.

A *state* is what the truth of an item can be: a class, a sub-type of one or a set of labels.
Evidence is items x states, a log-likelihood for each. Where labels are decided one by one, it is
items x labels, a log-likelihood ratio for each.
"""

from crowdsets._models.truths.categorical import Categorical
from crowdsets._models.truths.labels import Labels

TruthModel = Categorical | Labels
