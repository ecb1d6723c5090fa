"""From answers to a trained model, in a Pipeline.

The images are scikit-learn's digits. The annotators are simulated: two see each image, and each
ticks every digit that they think it might be.
"""

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from crowdsets import CandidateEM, CrowdClassifier
from crowdsets.datasets import make_candidate_crowd

images, digits = load_digits(return_X_y=True)
answers = make_candidate_crowd(None, 20, truth=digits, answers_per_item=2, random_state=0).answers
train, test, train_answers, test_answers, _, test_digits = train_test_split(
    images, answers, digits, random_state=0
)

two_steps = make_pipeline(MinMaxScaler(), LogisticRegression(max_iter=300))
two_steps.fit(train, CandidateEM().fit_predict(train_answers))
print(f"Aggregate, then train:       accuracy {two_steps.score(test, test_digits):.3f}")

# The answers take the place of y.
joint = make_pipeline(MinMaxScaler(), CrowdClassifier(LogisticRegression(max_iter=300)))
joint.fit(train, train_answers)
print(f"Learn both together:         accuracy {joint.score(test, test_digits):.3f}")

both = joint.predict(test, answers=test_answers)
print(f"With the new items' answers: accuracy {(both == test_digits).mean():.3f}")
print(joint[-1].annotator_report()[["n_answers", "hit_rate", "false_tick_rate"]].head().round(2))
