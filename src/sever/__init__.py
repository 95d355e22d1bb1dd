"""Make an ordinary learner resist outliers and poisoned training rows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sever._ball import minimize_in_ball
    from sever._descent import robust_gradient_descent
    from sever._estimators import SeverClassifier, SeverRegressor
    from sever._glm import GLMClassifier, GLMRegressor
    from sever._minimize import minimize
    from sever._outlier_scores import outlier_scores
    from sever._robust_mean import robust_mean

__version__ = "0.1.0"

__all__ = [
    "GLMClassifier",
    "GLMRegressor",
    "SeverClassifier",
    "SeverRegressor",
    "minimize",
    "minimize_in_ball",
    "outlier_scores",
    "robust_gradient_descent",
    "robust_mean",
]

# Names load on first use, so that `sever --help` does not wait for scikit-learn.
_HOMES = {
    "GLMClassifier": "_glm",
    "GLMRegressor": "_glm",
    "SeverClassifier": "_estimators",
    "SeverRegressor": "_estimators",
    "minimize": "_minimize",
    "minimize_in_ball": "_ball",
    "outlier_scores": "_outlier_scores",
    "robust_gradient_descent": "_descent",
    "robust_mean": "_robust_mean",
}
_SUBMODULES = (
    "attacks",
    "audit",
    "datasets",
    "experiments",
    "gradients",
    "learners",
    "problem",
    "scores",
    "strategies",
)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"sever.{_HOMES[name]}"), name)
    if name in _SUBMODULES or name == "torch":
        return import_module(f"sever.{name}")
    raise AttributeError(f"module 'sever' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBMODULES, "__version__"])
