"""Soft labels for a training loop outside scikit-learn, on digits with simulated annotators.

The loop is NumPy. A deep-learning library takes the same targets in its cross-entropy loss.
"""

import numpy as np
from scipy.special import softmax
from sklearn.datasets import load_digits

from crowdsets import CandidateEM
from crowdsets.datasets import make_candidate_crowd

images, digits = load_digits(return_X_y=True)
images = (images - images.mean(axis=0)) / 16
answers = make_candidate_crowd(truth=digits[:1200], answers_per_item=2, random_state=0).answers

# A row for each item, indexed by its id, and a column for each class.
soft = CandidateEM().set_output(transform="pandas").fit_transform(answers)
print(soft.head(3).round(2))


def train(features, targets):
    """Softmax regression by gradient descent on the cross-entropy."""
    weights = np.zeros((features.shape[1], targets.shape[1]))
    for _ in range(500):
        weights -= 5 * features.T @ (softmax(features @ weights, axis=1) - targets) / len(targets)
    return weights


hard = np.eye(10)[soft.to_numpy().argmax(axis=1)]
for name, targets in {"Hard": hard, "Soft": soft.to_numpy()}.items():
    guesses = (images[1200:] @ train(images[soft.index], targets)).argmax(axis=1)
    print(f"{name} labels: accuracy on new images {(guesses == digits[1200:]).mean():.3f}")
