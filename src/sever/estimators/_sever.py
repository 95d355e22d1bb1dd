"""The two meta-estimators."""

import zlib
from collections.abc import Callable
from copy import deepcopy
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    MetaEstimatorMixin,
    RegressorMixin,
    clone,
    is_classifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_is_fitted,
    column_or_1d,
    has_fit_parameter,
    validate_data,
)

from sever._common.sklearn_private import count_rows, routing_enabled
from sever._common.types import Seed
from sever._common.validation import check_no_gaps, check_rows, check_weights, is_dask
from sever.clues import read_sources
from sever.estimators._harden import Hardened, harden
from sever.learners import Training, weight_params
from sever.strategies import Strategy
from sever.strategies._base import Contamination
from sever.strategies._run import resolve

if TYPE_CHECKING:
    from sever.audit import Audit, Batch

_SHARED_DOC = """

    Parameters
    ----------
    estimator : estimator, optional
        The learner to harden, alone or at the end of a pipeline. It gets ``X`` as given, so frames
        and raw text work if it takes them. By default, {default} on standardised features.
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
        the row's residual in noise levels, or the log-odds against its label, as in ``screen``.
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


def _learner_has(method: str) -> Callable[["_Sever"], bool]:
    def check(self: "_Sever") -> bool:
        return hasattr(self.estimator_ if hasattr(self, "estimator_") else self._learner(), method)

    return check


def _check_numbers(X: Any) -> None:
    try:
        check_array(X, accept_sparse=True, input_name="X")
    except (ValueError, TypeError) as error:
        error.add_note(
            "Sever's default learner takes a table of finite numbers. For text, categories, dates "
            "or gaps, pass as `estimator` a pipeline that encodes them and ends in a learner."
        )
        raise


def _checksum(y: np.ndarray) -> int:
    """Enough to tell, nearly always, the training targets from others or from a new order."""
    values = y[:: max(len(y) // 1000, 1)].ravel()
    return zlib.crc32(repr((values + 0.0 if y.dtype.kind in "biuf" else values).tolist()).encode())


class _Sever(MetaEstimatorMixin, BaseEstimator):
    def __init__(
        self,
        estimator: Any = None,
        *,
        contamination: Contamination = "auto",
        strategy: str | Strategy = "adaptive",
        strict: bool = False,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.contamination = contamination
        self.strategy = strategy
        self.strict = strict
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        trusted: Any = None,
        excluded: Any = None,
        source: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Find the suspect rows, and fit the learner on the others.

        Parameters
        ----------
        X : anything that the learner takes, with n_samples rows
            With a linear learner, also a Dask array or DataFrame, whose rows stay on the workers.
        y : array-like of length n_samples
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight zero counts as absent.
        trusted : array-like of bool or of int, optional
            Rows that are never removed or put up for review, as a mask or as positions. For labels
            of a frame's index, pass ``X.index.isin(labels)``.
        excluded : array-like of bool or of int, optional
            Rows known to be bad, given like ``trusted``. The model never learns from them.
        source : array-like of shape (n_samples,) or a frame, optional
            Where each row came from, such as a labeller, a supplier or a day, in one column or
            several. It is evidence and never a feature. A missing source is a source of its own.
        **fit_params
            Passed to the learner's ``fit``. Values with an entry per row follow their rows.

        Returns
        -------
        self
        """
        # If this fit fails, an earlier one's results must not pass for its own.
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        strategy = resolve(self.strategy, self.contamination)
        harden_rows: Callable[..., Hardened] = harden
        if is_dask(X):
            from sever.dask._harden import prepare

            harden_rows, X, per_row = prepare(
                self._learner(), X, y, sample_weight, trusted, excluded, source
            )
            y, sample_weight, trusted, excluded, source = per_row
        elif self.estimator is None:
            _check_numbers(X)
        X, y = self._check_data(X, y)
        weights = check_weights(sample_weight, len(y))
        learner = self._checked_learner(X)
        own = {"source": source, "excluded": excluded}
        fit_params |= {k: v for k, v in own.items() if v is not None and self._hands_on(learner, k)}
        trusted = check_rows(trusted, len(y), "trusted", X)
        # What a learner's own `excluded` means is not for Sever to say.
        excluded = check_rows(None if "excluded" in fit_params else excluded, len(y), "excluded", X)
        if (both := np.flatnonzero(trusted & excluded)).size:
            raise ValueError(f"Row {both[0]} is both trusted and excluded. Choose one for it.")
        result = harden_rows(
            Training(learner, X, y, self._learner_params(learner, weights, fit_params)),
            weights,
            trusted,
            self.contamination,
            excluded=excluded,
            sources=read_sources(source, len(y)),
            strategy=strategy,
            strict=self.strict,
            random_state=self.random_state,
            verbose=self.verbose,
        )
        self.estimator_ = result.model
        self.inlier_mask_ = result.inlier_mask
        self.outlier_scores_ = result.outlier_scores
        self.outlier_groups_ = result.outlier_groups
        self.evidence_ = result.evidence
        self.review_mask_ = result.review_mask
        self.review_groups_ = result.review_groups
        self.review_evidence_ = result.review_evidence
        self.history_ = result.history
        self.gradient_kind_ = result.gradient_kind
        self.termination_condition_ = result.termination_condition
        self._yardstick: Any = result._yardstick
        self._target_checksum = _checksum(y)
        self._trusted_rows = np.flatnonzero(trusted)
        return self

    def predict(self, X: Any, **params: Any) -> Any:
        """Predict with the learner that was fitted on the kept rows."""
        return self._delegate("predict", X, **params)

    def audit(self, X: Any, y: Any, source: Any = None, *, sample_weight: Any = None) -> "Audit":
        """Explain the training rows that were removed or are for review, and what they did.

        The learner is fitted again with the suspects, to show what changed, and on each half of the
        rows to compare any sources.

        Parameters
        ----------
        X, y
            The training rows, in the order that ``fit`` had them; the model does not keep them.
        source : array-like of shape (n_samples,) or a frame, optional
            Where each row came from, such as an account or a lab, in one column or several.
        sample_weight : array-like of shape (n_samples,), optional
            The weights that ``fit`` had.

        Returns
        -------
        sever.audit.Audit
        """
        from sever.audit import audit_training

        batch = self._batch(X, y, source)
        n = len(self.inlier_mask_)
        if len(batch) != n or _checksum(self._check_target(batch.y)) != self._target_checksum:
            raise ValueError(
                f"audit explains the {n} rows that the model was fitted on, and these "
                f"{len(batch)} are not the same. Pass those in their order, or use screen for "
                "new rows."
            )
        weights = check_weights(sample_weight, len(batch))
        return audit_training(self, batch, self._learner_params(self._learner(X), weights, {}))

    def screen(
        self, X: Any, y: Any, source: Any = None, *, trusted: Any = None, excluded: Any = None
    ) -> "Audit":
        """Judge new rows by this model, with no refit.

        A row is suspect if the model fits it worse than nearly all of its kept training rows,
        and for review if it is not far short of that.

        Parameters
        ----------
        X, y
            The new rows.
        source : array-like of shape (n_samples,) or a frame, optional
            Where each row came from, such as an account or a lab, in one column or several.
        trusted : array-like of bool or of int, optional
            Rows that are never suspect or for review, as a mask or as positions.
        excluded : array-like of bool or of int, optional
            Rows known to be bad, given like ``trusted``. They are reported as dropped, not judged.

        Returns
        -------
        sever.audit.Audit
        """
        from sever.audit import screen_batch

        batch = self._batch(X, y, source)
        mask = check_rows(trusted, len(batch), "trusted", X)
        dropped = check_rows(excluded, len(batch), "excluded", X)
        return screen_batch(self.estimator_, self._yardstick, batch, mask, excluded=dropped)

    def _batch(self, X: Any, y: Any, source: Any) -> "Batch":
        from sever.audit import Batch

        check_is_fitted(self)
        if any(map(is_dask, (X, y, source))):
            raise TypeError(
                "audit and screen take rows in memory. Call .compute() on them first or, for a "
                "table too large for that, run `sever audit` on a folder of Parquet files."
            )
        batch = Batch(X, y, source)
        self._check_target(batch.y)
        return batch

    def _delegate(self, method: str, X: Any, **params: Any) -> Any:
        check_is_fitted(self)
        if is_dask(X):
            from sever.dask._collections import predict

            return predict(self.estimator_, method, X, **params)
        return getattr(self.estimator_, method)(X, **params)

    def _learner(self, X: Any = None) -> Any:
        if self.estimator is not None:
            return self.estimator
        linear = LogisticRegression(max_iter=1000) if is_classifier(self) else Ridge()
        return make_pipeline(StandardScaler(with_mean=not sp.issparse(X)), linear)

    def _checked_learner(self, X: Any) -> Any:
        learner = self._learner(X)
        steps = [learner, *(step for _, step in getattr(learner, "steps", [])[-1:])]
        if any(isinstance(step, FrozenEstimator) for step in steps):
            raise TypeError(
                "A FrozenEstimator cannot be refitted without the suspect rows. Pass the estimator "
                "itself, or use sever.outlier_scores to score rows without a refit."
            )
        learner = clone(learner)
        wanted, given = get_tags(self).estimator_type, get_tags(learner).estimator_type
        if given != wanted:
            raise TypeError(
                f"{type(self).__name__} needs a {wanted}, and {type(steps[-1]).__name__} is not "
                "one. Use SeverClassifier for classifiers and SeverRegressor for regressors."
            )
        if self.random_state is not None:
            seed = int(np.random.default_rng(self.random_state).integers(2**31))
            for name, value in learner.get_params().items():
                if name.rpartition("__")[2] == "random_state" and value is None:
                    learner.set_params(**{name: seed})
        return learner

    def _hands_on(self, learner: Any, name: str) -> bool:
        """Whether the learner wants an argument that Sever's own ``fit`` takes too."""
        if routing_enabled():
            return bool(get_routing_for_object(learner).consumes("fit", [name]))
        return has_fit_parameter(learner, name)

    def _learner_params(self, learner: Any, weights: Any, given: dict[str, Any]) -> dict[str, Any]:
        if not routing_enabled():
            return given | weight_params(learner, weights)
        if self.estimator is None:
            learner[0].set_fit_request(sample_weight=False)
            learner[-1].set_fit_request(sample_weight=True)
            return given | {"sample_weight": weights}
        routed = process_routing(self, "fit", sample_weight=weights, **given)
        return {key: value for key, value in routed.estimator.fit.items() if value is not None}

    def _check_target(self, y: Any) -> np.ndarray:
        name = type(self).__name__
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        check_no_gaps(y)
        y = check_array(
            y, ensure_2d=False, dtype=None if is_classifier(self) else "numeric", input_name="y"
        )
        if is_classifier(self) or not get_tags(self).target_tags.multi_output:
            y = column_or_1d(y, warn=True)
        return y

    def _check_data(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        """Check what Sever itself relies on. The learner judges the contents of ``X``."""
        y = self._check_target(y)
        if is_classifier(self):
            check_classification_targets(y)
        (X,) = indexable(X)
        if count_rows(X) != len(y):
            raise ValueError(
                f"X has {count_rows(X)} rows and y has {len(y)}. Give one target for each row."
            )
        validate_data(self, X, skip_check_array=True)
        return X, y

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing of ``fit``'s metadata to the learner."""
        router = MetadataRouter(owner=self).add_self_request(self)
        if self.estimator is None:
            return router
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Version 0.1 had no rows for review.
        state = {"strict": False} | state
        if "inlier_mask_" in state and "review_mask_" not in state:
            none = np.full(len(state["inlier_mask_"]), -1)
            state |= {"review_mask_": none >= 0, "review_groups_": none, "review_evidence_": []}
        super().__setstate__(state)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.estimator is None:
            tags.input_tags.sparse = True
        else:
            inner = get_tags(self.estimator)
            tags.input_tags = deepcopy(inner.input_tags)
            tags.target_tags.positive_only = inner.target_tags.positive_only
            tags.target_tags.multi_output = (
                inner.target_tags.multi_output and inner.estimator_type == "regressor"
            )
        return tags


class SeverRegressor(RegressorMixin, _Sever):
    __doc__ = "A regressor that leaves out outliers and poisoned rows." + _SHARED_DOC.format(
        default="ridge regression"
    )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output |= self.estimator is None
        return tags


class SeverClassifier(ClassifierMixin, _Sever):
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
