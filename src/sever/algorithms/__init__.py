"""The paper's algorithms that stand alone, and Sever around a learner given as two functions."""

from sever.algorithms._ball import minimize_in_ball
from sever.algorithms._descent import robust_gradient_descent
from sever.algorithms._glm import GLMClassifier, GLMRegressor
from sever.algorithms._minimize import minimize
from sever.algorithms._robust_mean import robust_mean

__all__ = [
    "GLMClassifier",
    "GLMRegressor",
    "minimize",
    "minimize_in_ball",
    "robust_gradient_descent",
    "robust_mean",
]
