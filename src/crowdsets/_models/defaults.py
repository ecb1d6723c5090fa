"""Every chosen constant that shapes the default fit, with its reason."""

# --- Both kinds of truth

# Pseudo-counts that keep a ratio sane where it has next to no data.
WEAK = 2.0

# The observations at which something of an annotator's own, such as their use of the confidence
# scale, counts as much as the crowd's.
OWN = 12.0

# The checked answers that it takes to leave the vote, or to tell two models apart.
EVIDENCE = 100.0

# How far from chance towards perfect an annotator is taken to be before any answer is checked.
GUESS = 0.9

# The correlation between annotators' errors at which it is half believed to matter. Real crowds
# have up to 0.15, and simulated ones with independent errors have 0.
SHARED = 0.07

# The same correlation for several labels, at which many answers on a box count half.
DEPENDENCE = 0.1

# The power that turns a share or a correlation into nearly a decision: which class won the vote,
# who is a rule, who is a copy. Small values then do not add up over a large panel.
STEEP = 8

# Times the log of the answers on an item: the squared z-score that a pair's correlation must pass.
CHANCE = 0.75

# The vote's least share of the result, since no answer can show a mistake that everyone makes.
FLOOR = 0.07

# --- One true class

# The believed share of what a fit infers from its own labels: that a class is hard, that two get
# confused, that an annotator is the same on all classes, that shared errors spoil the model. Such
# findings confirm themselves, and with all of them a rare class becomes a bin for hard items.
BELIEF = 0.6

# --- Several labels

# A posterior from n boxes is partly made of the ticks that it judges. So a label's effect is
# believed by n / (n + ECHO), and an annotator's own rate on a label is shrunk ECHO times harder.
ECHO = 6.0

# Where adversaries cancel all but this share of what the annotators tell, the labels cannot be told
# from their mirror image. The sparser of the two is then taken.
MIRROR = 1 / 3

# The log of the factor by which errors within an answer vary more, or less, than independent ones
# would, at which labels that go together are put down to the annotators' habits.
HABIT = 0.4

# --- Gold

# The prior's standard deviation for the weights by which gold corrects all items or one class.
# Those for a pair of classes or an annotator get multiples of it. Larger values help panels of
# language models a little and cost crowds of people as much.
GOLD_SCALE = 0.5

# The variance of the shift in log-odds by which gold may favour a class through how it was picked,
# before any evidence of that. Larger values waste random gold; smaller ones let a few examples of
# a rare class bend the other items.
PICKING_VARIANCE = 0.1
