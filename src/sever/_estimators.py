"""Where estimators pickled by 0.1 look for their classes."""

from sever.estimators import SeverClassifier, SeverRegressor

__all__ = ["SeverClassifier", "SeverRegressor"]
