"""Choose an aggregator's and a classifier's settings from simulated answers, with no gold.

The truth is used only at the end of each search, to show that the choice was a good one.
"""

from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier

from crowdsets import BMMB, CrowdClassifier
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

folds = KFold(3, shuffle=True, random_state=0)

# An aggregator's score is how well it predicts each answer on a new item from the other answers.
crowd = make_multilabel_crowd(1000, 30, 9, answers_per_item=4, hit_scale=0.7, random_state=0)
grid = {"annotator_model": ["symmetric", "two_rates"], "n_components": [1, 8]}
search = GridSearchCV(BMMB(), grid, cv=folds).fit(crowd.answers)
for params, score in zip(*map(search.cv_results_.get, ["params", "mean_test_score"]), strict=True):
    right = (BMMB(**params).fit_predict(crowd.answers) == crowd.truth).mean()
    print(f"{params}: score {score:.3f}, labels right {right:.3f}")
print("Chosen:", search.best_params_, "\n")

# A classifier's score is how far the answers on new items bear out its predictions.
images, digits = load_digits(return_X_y=True)
answers = make_candidate_crowd(None, 20, truth=digits, answers_per_item=2, random_state=0).answers
model = CrowdClassifier(KNeighborsClassifier(), max_iter=2)
search = GridSearchCV(model, {"estimator__n_neighbors": [2, 10, 300]}, cv=folds)
search.fit(images[:1200], answers[:1200])
print("Scores:", search.cv_results_["mean_test_score"].round(3), "Chosen:", search.best_params_)
print(f"Accuracy on new images: {search.score(images[1200:], digits[1200:]):.3f}")
