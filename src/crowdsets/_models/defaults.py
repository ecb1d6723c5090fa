"""Every chosen constant that shapes the default fit, with its reason."""

# The prior's standard deviation for the weights by which gold corrects all items or one class. It
# doubles for a pair of classes and again for an annotator, whose features are that much smaller.
# Larger values help panels of language models a little and cost crowds of people as much.
GOLD_SCALE = 0.5

# The variance of the shift in log-odds by which gold may favour a class through how it was picked,
# before any evidence of that. Larger values waste random gold; smaller ones let a few examples of
# a rare class bend the other items.
PICKING_VARIANCE = 0.1
