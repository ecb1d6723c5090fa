"""Every chosen number that shapes a default result, with its reason.

Plain smoothing counts and numerical guards stand beside their code. A saved model reads none of
these: its file holds the numbers that it predicts with.
"""

# --- Rates

# Pseudo-counts wherever no strength is fitted: the observations that it takes to believe a thing.
FEW = 10.0

# The least and the greatest strength of a pooled prior, in observations. Annotators and classes
# always differ a little, and never so much that the crowd says nothing of them.
STRENGTHS = 2.0, 512.0

# The hit rate before any answer is checked. The rest is spread over the classes as false ticks.
HIT_GUESS = 0.8

# The believed share of a class's effect on everyone's rates. The rest is the fit's own drift:
# believed in full, a rare class becomes a bin for hard items.
BELIEF = 0.6

# With several labels, a factor on the fitted strength of an annotator's rates on one label, since
# the posterior of a label is largely made of the few ticks that it judges.
LABEL_POOLING = 4.0

# A class with this share of a common one's ticks counts half in an annotator's overall rate. Or
# rare classes, which get few false ticks, would dilute the rates of the others.
RARE = 1 / 3

# The most classes whose confusions are learned, from answers or from gold. Neither could fill a
# larger table of classes x classes.
MAX_CONFUSED = 60

# A table with a row per annotator may have so many cells, or one for every four answers. A larger
# one would be slow and mostly empty, so the annotators then share it.
TABLE_CELLS = 2**17

# --- Weights and the start

# The power that turns a correlation into "is a copy", and constancy into "is a rule". Small values
# then do not add up over a large panel.
STEEP = 8

# The power that sharpens the vote's shares towards its winner, where a fit of one class starts.
WINNER_POWER = 4

# The answers that are sampled to compare annotators pair by pair and to find components, and to
# measure doubt. The latter is cheaper, and its standard error counts as doubt.
SAMPLE_ANSWERS = 20_000, 100_000

# --- Doubt

# The correlation of two annotators' errors in real crowds. It gives a doubt of 1.
TYPICAL_CORRELATION = 0.07

# Added to the variance of each error, so that a crowd with next to no errors raises no doubt.
LEAST_VARIANCE = 0.003

# Agreement of so many standard errors gives a doubt of 1: there is little to learn rates from.
FAINT = 3.0

# The vote's share of the result without any doubt. No answer shows a mistake that everyone makes.
LEAST_VOTE = 0.06

# The doubt at which the vote has half of the remaining share.
HALF_VOTE = 3.0

# --- Several labels

# The answers up to which two models' log evidence is taken at face value. Beyond them it is divided
# as its noise grows, so that one more answer moves no model's weight far.
EVIDENCE_ANSWERS = 100.0

# The log of the factor by which the size of answers varies more, or less, than independent ticks
# would make it, at which labels that go together are mostly put down to the annotators' habits.
HABIT = 0.4

# The most components of a mixture that is chosen by its fit. Each costs time in every prediction.
MAX_COMPONENTS = 16

# The EM iterations before a mixture is split further. More of them fit the sample's noise.
SWEEPS = 10

# --- Gold

# The prior's standard deviations for gold's weights: of all items or one class, of a pair of
# classes or an annotator, and of an annotator whom the model has far off. Larger values help panels
# of language models a little and cost crowds of people as much.
GOLD_SCALES = 0.5, 1.0, 2.5

# The gold items that one regression is fitted on. More cost time, and change next to nothing.
GOLD_ITEMS = 5_000

# The prior odds that gold with no record of its draw was picked by a class or by its difficulty.
# Larger values waste random gold; smaller ones let a few examples of a rare class bend the rest.
PICKING_VARIANCE = 0.1

# The prior odds that gold with no right label in it lists only the mistakes, against a crowd that
# has everything wrong.
MISTAKES_ODDS = 30.0
