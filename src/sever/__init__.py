"""Make an ordinary learner resist outliers and poisoned training rows."""

from importlib import import_module

# Until the command's `main` runs, Ctrl-C prints a traceback, and `typing` is slow to load.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sever.algorithms import (
        GLMClassifier,
        GLMRegressor,
        minimize,
        minimize_in_ball,
        robust_gradient_descent,
        robust_mean,
    )
    from sever.estimators import SeverClassifier, SeverRegressor, outlier_scores
    from sever.workflow import SavedModel, audit_table, load

__version__ = "0.2.0"

__all__ = [
    "GLMClassifier",
    "GLMRegressor",
    "SavedModel",
    "SeverClassifier",
    "SeverRegressor",
    "audit_table",
    "load",
    "minimize",
    "minimize_in_ball",
    "outlier_scores",
    "robust_gradient_descent",
    "robust_mean",
]

# Names load on first use, so that `sever --help` does not wait for scikit-learn.
_HOMES = {
    "GLMClassifier": "algorithms",
    "GLMRegressor": "algorithms",
    "SavedModel": "workflow",
    "SeverClassifier": "estimators",
    "SeverRegressor": "estimators",
    "audit_table": "workflow",
    "load": "workflow",
    "minimize": "algorithms",
    "minimize_in_ball": "algorithms",
    "outlier_scores": "estimators",
    "robust_gradient_descent": "algorithms",
    "robust_mean": "algorithms",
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


def __getattr__(name: str) -> "Any":
    if name in _HOMES:
        return getattr(import_module(f"sever.{_HOMES[name]}"), name)
    if name in _SUBMODULES or name in ("pretrained", "torch"):
        return import_module(f"sever.{name}")
    raise AttributeError(f"module 'sever' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBMODULES, "__version__"])
