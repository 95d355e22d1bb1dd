"""The two meta-estimators."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from sever.estimators._auditing import _Auditing
from sever.estimators._base import _Sever

_SHARED_DOC = """

    Parameters
    ----------
    estimator : estimator, optional
        The learner to harden, alone or at the end of a pipeline. It gets ``X`` as given, so frames
        and raw text work if it takes them. By default, {default} on standardised features;
        a pandas or Polars frame may then also hold categories, gaps, dates and text. Strings that
        differ in nearly every row are taken for ids, and give no features.
    contamination : "auto" or float in (0, 0.5)
        An upper bound on the share of bad rows. The default strategy never removes more, and under
        ``"auto"`` never more than a quarter. The paper's filter derives its quota from it.
    strategy : "adaptive", "paper" or Strategy
        The rule for which rows go; see :mod:`sever.strategies`.
    strict : bool
        Remove the rows for review too, the worst first, within the same limits.
    random_state : int, Generator, RandomState or None
        Seeds the strategy, and the learner if that has no seed of its own.
    verbose : bool
        Print a line per round to standard error.

    Attributes
    ----------
    estimator_ : estimator
        A clone of the learner, fitted on exactly the kept rows.
    inlier_mask_ : ndarray of bool
        True for each kept training row, by position.
    outlier_scores_ : ndarray of float
        A score for every training row; higher is more suspect. With the default strategy it is
        in the units of ``screen``: noise levels, or log-odds against the label. It is not the same
        number, as it also heeds the row's neighbours, and is raised for a flagged row that fits.
    outlier_groups_ : ndarray of int
        Each removed row's group, and -1 for kept rows.
    evidence_ : list of Evidence
        Why each group was removed.
    review_mask_ : ndarray of bool
        True for each kept row that deserves a look, but may be sound. The model learns from it.
    review_groups_ : ndarray of int
        The group of each row for review, and -1 for other rows.
    review_evidence_ : list of Evidence
        Why each of those groups is in doubt.
    history_ : list of Round
    termination_condition_ : str
        ``"converged"``, ``"max_rounds"`` or ``"cap"``.
    gradient_kind_ : str
        ``"exact"``, ``"kernel"``, ``"leaves"`` or ``"fallback"``, followed by ``", out-of-fold"``
        or ``", out-of-bag"`` if rows were judged by models that had not seen them.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        If ``X`` had column names.
    """


def _learner_has(method: str) -> Callable[[_Sever], bool]:
    def check(self: _Sever) -> bool:
        return hasattr(self.estimator_ if hasattr(self, "estimator_") else self._unfitted(), method)

    return check


class SeverRegressor(RegressorMixin, _Auditing):
    __doc__ = "A regressor that leaves out outliers and poisoned rows." + _SHARED_DOC.format(
        default="ridge regression"
    )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output |= self.estimator is None
        return tags


class SeverClassifier(ClassifierMixin, _Auditing):
    __doc__ = "A classifier that leaves out outliers and poisoned rows." + _SHARED_DOC.format(
        default="logistic regression"
    )

    @property
    def classes_(self) -> np.ndarray:
        """The class labels."""
        return self.estimator_.classes_

    @available_if(_learner_has("predict_proba"))
    def predict_proba(self, X: Any, **params: Any) -> Any:
        """Return the fitted learner's class probabilities."""
        return self._delegate("predict_proba", X, **params)

    @available_if(_learner_has("predict_log_proba"))
    def predict_log_proba(self, X: Any, **params: Any) -> Any:
        """Return the fitted learner's log-probabilities."""
        return self._delegate("predict_log_proba", X, **params)

    @available_if(_learner_has("decision_function"))
    def decision_function(self, X: Any, **params: Any) -> Any:
        """Return the fitted learner's decision values."""
        return self._delegate("decision_function", X, **params)
