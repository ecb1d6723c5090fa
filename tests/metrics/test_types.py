import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from crowdsets import BMMB, BNC, MajorityVoting
from crowdsets.datasets import make_multilabel_crowd
from crowdsets.metrics import annotator_types
from tests.helpers import answers

CROWD = make_multilabel_crowd(600, 30, 12, answers_per_item=8, random_state=0)


def test_the_true_reliabilities_give_the_true_types():
    assert annotator_types(CROWD.reliability).tolist() == CROWD.annotator_types.tolist()


@pytest.mark.parametrize("model", [BNC.from_paper(), BMMB.from_paper(random_state=0), BMMB()])
def test_fitted_models_recover_the_types(model):
    assert (annotator_types(model.fit(CROWD.answers)) == CROWD.annotator_types).mean() >= 0.9


def test_ticking_nothing_is_not_reliable_where_labels_are_rare():
    crowd = make_multilabel_crowd(
        600, 10, 30, ratio=(1, 0, 0), spammers={"tick_nothing": 0.2}, random_state=0
    )
    types = annotator_types(BNC().fit(crowd.answers))
    assert set(types[crowd.annotator_types == "tick_nothing"]) == {"random"}


def test_ids_and_thresholds():
    model = BNC().fit(answers("i1: zoe{cat} al{cat}; i2: zoe{dog} al{dog}"))
    assert annotator_types(model).index.tolist() == ["al", "zoe"]
    given = pd.Series({"a": 0.59, "b": 0.6, "c": 0.7})
    types = annotator_types(given, thresholds=(0.6, 0.7))
    assert types.to_dict() == {"a": "random", "b": "normal", "c": "reliable"}


def test_bad_input_is_named():
    with pytest.raises(NotFittedError):
        annotator_types(BNC())
    with pytest.raises(ValueError, match="MajorityVoting fits no reliability"):
        annotator_types(MajorityVoting().fit(CROWD.answers))
    with pytest.raises(ValueError, match="from 0 to 1"):
        annotator_types([0.5, np.nan])
    with pytest.raises(ValueError, match="thresholds"):
        annotator_types([0.5], thresholds=(0.9, 0.6))
