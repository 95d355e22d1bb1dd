"""Where estimators pickled by 0.1 look for their classes."""

from sever.algorithms import GLMClassifier, GLMRegressor

__all__ = ["GLMClassifier", "GLMRegressor"]
