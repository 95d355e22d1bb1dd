"""The scikit-learn face: two meta-estimators that harden any learner."""

from sever.estimators._extremes import SCREEN_SAMPLE, extreme_rows, may_be_absurd
from sever.estimators._harden import Hardened, harden
from sever.estimators._outlier_scores import outlier_scores
from sever.estimators._sever import SeverClassifier, SeverRegressor

__all__ = ["Hardened", "SeverClassifier", "SeverRegressor", "harden", "outlier_scores"]
