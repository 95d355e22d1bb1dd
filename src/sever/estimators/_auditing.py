"""What a fitted estimator can say about rows: those it was fitted on, and new ones."""

from typing import TYPE_CHECKING, Any

from sklearn.utils.validation import check_is_fitted

from sever._common.validation import check_rows, check_weights
from sever.estimators._base import _Sever, checksum
from sever.estimators.backends import backend_of

if TYPE_CHECKING:
    from sever.audit import Audit, Batch


class _Auditing(_Sever):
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
        if len(batch) != n or checksum(self._check_target(batch.y)) != self._target_checksum:
            raise ValueError(
                f"audit explains the {n} rows that the model was fitted on, and these "
                f"{len(batch)} are not the same. Pass those in their order, or use screen for "
                "new rows."
            )
        weights = check_weights(sample_weight, len(batch))
        learner = self.estimator_ if self.estimator is None else self.estimator
        return audit_training(self, batch, self._learner_params(learner, weights, {}))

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
        if not all(backend_of(values).is_in_memory for values in (X, y, source)):
            raise TypeError(
                "audit and screen take rows in memory. Call .compute() on them first or, for a "
                "table too large for that, run `sever audit` on a folder of Parquet files."
            )
        batch = Batch(self._readable(X), y, source)
        self._check_target(batch.y)
        return batch
