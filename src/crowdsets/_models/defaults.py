"""Every chosen constant that shapes the default fit, with its reason."""

# The prior's standard deviation, in log-odds, for what gold may change about one annotator or one
# pair of classes; weights that act on all items get half. Larger values help panels of language
# models a little and cost crowds of people as much.
GOLD_SCALE = 1.0

# The variance of the shift in log-odds by which gold may favour a class through how it was picked,
# before any evidence of that. Larger values waste random gold; smaller ones let a few examples of
# a rare class bend the other items.
PICKING_VARIANCE = 0.1
