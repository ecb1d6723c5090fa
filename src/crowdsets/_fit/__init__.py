"""From answers to a value that predicts: weights, who answered, one EM, and doubt."""
