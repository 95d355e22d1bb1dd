"""Make an ordinary learner resist outliers and poisoned training rows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sever._estimators import SeverClassifier, SeverRegressor
    from sever._minimize import minimize
    from sever._outlier_scores import outlier_scores

__version__ = "0.1.0"

__all__ = ["SeverClassifier", "SeverRegressor", "minimize", "outlier_scores"]

# Names load on first use, so that `sever --help` does not wait for scikit-learn.
_HOMES = {
    "SeverClassifier": "_estimators",
    "SeverRegressor": "_estimators",
    "minimize": "_minimize",
    "outlier_scores": "_outlier_scores",
}
_SUBMODULES = ("attacks", "datasets", "gradients", "learners", "problem", "scores", "strategies")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"sever.{_HOMES[name]}"), name)
    if name in _SUBMODULES or name == "torch":
        return import_module(f"sever.{name}")
    raise AttributeError(f"module 'sever' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBMODULES, "__version__"])
