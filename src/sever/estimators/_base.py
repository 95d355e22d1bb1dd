"""What the two meta-estimators share: the fit, and scikit-learn's conventions."""

import zlib
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from sever._common.sklearn_private import count_rows, routing_enabled
from sever._common.types import Seed
from sever._common.validation import check_no_gaps, check_rows, check_weights
from sever.clues import read_sources
from sever.estimators._default import default_learner, request_weights, with_gaps_filled
from sever.estimators._harden import harden
from sever.estimators._learner import checked_clone, wants
from sever.estimators.backends import backend_of
from sever.learners import weight_params
from sever.strategies import Contamination, Strategy, resolve


def checksum(y: np.ndarray) -> int:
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
        backend = backend_of(X)(X, self.estimator)
        learner = self.estimator
        if learner is None:
            learner = default_learner(is_classifier(self), backend.default_steps())
        per_row = y, sample_weight, trusted, excluded, source
        y, sample_weight, trusted, excluded, source = (backend_of(v).fetch(v) for v in per_row)
        X, y = self._check_data(backend.outline, y)
        weights = check_weights(sample_weight, len(y))
        learner = checked_clone(learner, self, self.random_state)
        own = {"source": source, "excluded": excluded}
        fit_params |= {k: v for k, v in own.items() if v is not None and wants(learner, k)}
        trusted = check_rows(trusted, len(y), "trusted", X)
        # What a learner's own `excluded` means is not for Sever to say.
        excluded = check_rows(None if "excluded" in fit_params else excluded, len(y), "excluded", X)
        if (both := np.flatnonzero(trusted & excluded)).size:
            raise ValueError(f"Row {both[0]} is both trusted and excluded. Choose one for it.")
        result = harden(
            backend,
            backend.training(learner, X, y, self._learner_params(learner, weights, fit_params)),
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
        self._target_checksum = checksum(y)
        self._trusted_rows = np.flatnonzero(trusted)
        return self

    def predict(self, X: Any, **params: Any) -> Any:
        """Predict with the learner that was fitted on the kept rows."""
        return self._delegate("predict", X, **params)

    def _delegate(self, method: str, X: Any, **params: Any) -> Any:
        check_is_fitted(self)
        return backend_of(X).predict(self.estimator_, method, self._readable(X), **params)

    def _readable(self, X: Any) -> Any:
        return with_gaps_filled(self.estimator_, X) if self.estimator is None else X

    def _unfitted(self) -> Any:
        return (
            default_learner(is_classifier(self), []) if self.estimator is None else self.estimator
        )

    def _learner_params(self, learner: Any, weights: Any, given: dict[str, Any]) -> dict[str, Any]:
        if not routing_enabled():
            return given | weight_params(learner, weights)
        if self.estimator is None:
            request_weights(learner)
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
