"""The scikit-learn face: two meta-estimators that harden any learner."""

from sever.estimators._extremes import extreme_rows
from sever.estimators._outlier_scores import outlier_scores
from sever.estimators._sever import SeverClassifier, SeverRegressor

__all__ = ["SeverClassifier", "SeverRegressor", "outlier_scores"]
