"""scikit-learn's own checks, over every estimator and named strategy."""

import pytest
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from sever import SeverClassifier, SeverRegressor

pytestmark = pytest.mark.filterwarnings("ignore")

ESTIMATORS = [
    SeverRegressor(),
    SeverClassifier(),
    SeverRegressor(Ridge(), strategy="paper", contamination=0.02),
    SeverClassifier(LinearSVC(), strategy="paper", contamination=0.02),
]


def expected_failures(estimator):
    reason = "Rows are counted when they are removed, so a repeated row is not a heavier one."
    return {
        "check_sample_weight_equivalence_on_dense_data": reason,
        "check_sample_weight_equivalence_on_sparse_data": reason,
    }


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
