"""The result of hardening a network, which can explain itself."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from sever._common.types import Mask
from sever.clues import SourceColumn
from sever.strategies import Result
from sever.torch._problem import NetworkProblem

if TYPE_CHECKING:
    from sever.audit import Audit, GradientPicture, Predictions


@dataclass(eq=False, kw_only=True)
class NetworkResult(Result):
    """A :class:`~sever.strategies.Result` that can be audited. It keeps none of the inputs.

    Attributes
    ----------
    caveats : list of str
        In what ways the gradients were approximate, if any.
    """

    caveats: list[str]
    _target: "Predictions" = field(repr=False)
    _trusted: Mask = field(repr=False)
    _sources: list[SourceColumn] = field(repr=False)
    _picture: "GradientPicture | None" = field(repr=False)

    def audit(self, X: Any = None) -> "Audit":
        """Say which rows went or are for review, and why. Nothing is trained or run again.

        Parameters
        ----------
        X : frame or list, optional
            What to show of each row, such as its text or its file's name.
        """
        import pandas as pd

        from sever.audit import audit_result

        n = len(self.inlier_mask)
        X = X.to_pandas() if hasattr(X, "to_pandas") else X
        table = pd.DataFrame(index=range(n)) if X is None else pd.DataFrame(X)
        if len(table) != n:
            raise ValueError(f"The dataset had {n} rows and X has {len(table)}. Give one for each.")
        return audit_result(
            self,
            table.set_axis(["input"], axis=1) if list(table) == [0] else table.rename(columns=str),
            self._target,
            trusted=self._trusted,
            sources=self._sources,
            picture=self._picture,
            remarks=self.caveats,
        )


def with_audit(result: Result, problem: NetworkProblem) -> NetworkResult:
    """Add what an audit needs: a prediction for each row, and a picture of the gradients."""
    from sever.audit import Predictions, picture_rows

    kept = result.inlier_mask
    fit = problem.final(result.model)
    if problem.classes is not None and fit.logits is not None:
        actual, predicted = problem.classes[problem.codes], problem.classes[fit.logits.argmax(1)]
        target = Predictions("label", actual, predicted, classify=True)
    elif (values := problem.values) is not None:
        target = Predictions("target", *values, classify=False)
    else:
        nothing = np.full(len(kept), None)
        target = Predictions("target", nothing, nothing, classify=True)
    return NetworkResult(
        **{one.name: getattr(result, one.name) for one in fields(result)},
        caveats=problem.caveats,
        _target=target,
        _trusted=problem.trusted,
        _sources=list(problem.sources),
        _picture=picture_rows(fit.gradients, kept),
    )
