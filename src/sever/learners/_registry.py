"""The table from a learner's class to the function that gives its gradients."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from sever._common.types import Floats, Ints
from sever.problem import Fit
from sever.solvers import LossTerms


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows to describe, and what is known of those that the model was fitted on.

    Balanced class weights and the penalty of an averaged objective depend on the latter.

    Attributes
    ----------
    X, y
        The rows to describe.
    train_y, train_weights : ndarray
        The targets and sample weights of the training rows.
    train_rows : ndarray of int, optional
        Where each training row is in ``X``, if all of them are known to be there.
    offset : ndarray of shape (n, c), optional
        What the learner was told to add to each row's outputs.
    with_features : bool
        False if only the losses are wanted, and what else depends on the outputs alone.
    memo : dict
        What :meth:`once` has made. Descriptions of the same ``X`` by the same learner share it.
    """

    X: Any
    y: np.ndarray
    train_y: np.ndarray
    train_weights: Floats
    train_rows: Ints | None = None
    offset: Floats | None = None
    with_features: bool = True
    memo: dict[Any, Any] = field(default_factory=dict)

    def once(self, convert: Callable[[Any], Any]) -> Any:
        """Return ``convert(X)``, which is not computed again for another model."""
        if convert not in self.memo:
            self.memo[convert] = convert(self.X)
        return self.memo[convert]

    def fit(self, model: Any, terms: LossTerms, features: Callable[[], Any], **more: Any) -> Fit:
        """Return the fit with these terms, and make its features only if they are wanted."""
        made = features() if self.with_features else np.empty((len(self.y), 0))
        return terms.on(model, made, **more)


Adapter: TypeAlias = Callable[[Any, Any, np.ndarray], Fit]
RowsAdapter: TypeAlias = Callable[[Any, Rows], Fit]
Memorizes: TypeAlias = Literal["never", "sometimes", "always"]


@dataclass(frozen=True)
class Family:
    """How to describe the rows under one kind of learner.

    Attributes
    ----------
    adapter : callable
    memorizes : callable
        Says of a fitted model whether the adapter's account of a training row is flattered by the
        model having seen it. ``"sometimes"`` asks for a measurement.
    built_in : bool
    offset : str, optional
        The argument of the learner's ``fit`` that the adapter expects as :attr:`Rows.offset`.
    """

    adapter: RowsAdapter
    memorizes: Callable[[Any], Memorizes]
    built_in: bool
    offset: str | None = None


_FAMILIES: dict[type | str, Family] = {}
_PREDICTORS = {"predict", "predict_proba", "decision_function"}


def register(*classes: type | str, memorizes: bool = False) -> Callable[[Adapter], Adapter]:
    """Make the decorated function the source of gradients for these classes and their subclasses.

    The function is called as ``adapter(model, X, y)`` with a fitted model, and returns a
    :class:`~sever.problem.Fit` that describes those rows. They may include rows that the model was
    not fitted on. A later registration replaces an earlier one, Sever's own included.

    Parameters
    ----------
    *classes : type or str
        A string such as ``"catboost.CatBoostRegressor"``, the top-level package and the class's
        name, saves importing the class.
    memorizes : bool
        Whether the learner fits its training rows so closely that their gradients say nothing.
        Each row is then described by a model that was fitted without it, and the ``Fit`` must come
        from :meth:`~sever.problem.Fit.from_deltas`.
    """
    if not classes or not all(isinstance(cls, type | str) for cls in classes):
        raise TypeError(
            f"register takes the learners' classes, as in @register(MyLearner); got {classes!r}."
        )

    def decorate(adapter: Adapter) -> Adapter:
        def checked(model: Any, rows: Rows) -> Fit:
            fit = adapter(model, rows.X, rows.y)
            _check(fit, type(model).__name__, len(rows.y), needs_deltas=memorizes)
            return fit

        family = Family(checked, lambda model: "always" if memorizes else "never", built_in=False)
        _FAMILIES.update(dict.fromkeys(classes, family))
        return adapter

    return decorate


def _check(fit: Any, name: str, n_rows: int, needs_deltas: bool) -> None:
    if not isinstance(fit, Fit) or (needs_deltas and (fit.deltas is None or fit.features is None)):
        raise TypeError(
            f"The function registered for {name} must return a sever.problem.Fit, with features "
            "and deltas if the learner memorizes. Build it with Fit.from_deltas."
        )
    if fit.gradients.shape[0] != n_rows:
        raise ValueError(
            f"The function registered for {name} gave gradients for {fit.gradients.shape[0]} rows, "
            f"but X has {n_rows}. Describe the rows of X, and not those of the training set."
        )


def built_in(
    *classes: type | str,
    memorizes: Memorizes | Callable[[Any], Memorizes] = "never",
    offset: str | None = None,
) -> Callable[[RowsAdapter], RowsAdapter]:
    """Register one of Sever's own adapters, which are also told about the training rows."""
    rule = memorizes if callable(memorizes) else lambda model: memorizes

    def decorate(adapter: RowsAdapter) -> RowsAdapter:
        _FAMILIES.update(
            dict.fromkeys(classes, Family(adapter, rule, built_in=True, offset=offset))
        )
        return adapter

    return decorate


def is_offset(name: str) -> bool:
    """Whether some learner takes its offsets under this argument, after any step's name."""
    return any(family.offset == name.rpartition("__")[2] for family in _FAMILIES.values())


def family_of(model: Any) -> Family:
    """Return the family of the model's nearest registered class, or else the fallback.

    Sever's own adapters read a model's weights, which say nothing of a subclass that predicts in
    its own way, so such a subclass does not inherit them.
    """
    predicts_otherwise = False
    for cls in type(model).__mro__:
        name = f"{cls.__module__.partition('.')[0]}.{cls.__name__}"
        found = [_FAMILIES[key] for key in (cls, name) if key in _FAMILIES]
        for family in sorted(found, key=lambda family: family.built_in):
            if not (family.built_in and predicts_otherwise):
                return family
        predicts_otherwise |= not _PREDICTORS.isdisjoint(vars(cls))
    return _FAMILIES[object]


def describe(model: Any, X: Any, y: Any, *, sample_weight: Any = None) -> Fit:
    """Return the gradients, and what else is known, of these rows under a fitted model.

    Nothing is refitted. Where the loss depends on the training set, as with
    ``class_weight="balanced"``, these rows and their weights stand in for it.

    Parameters
    ----------
    model : fitted estimator
        The learner itself, outside any pipeline.
    X, y
        The rows, as the model takes them.
    sample_weight : array-like of shape (n_samples,), optional

    Returns
    -------
    Fit
    """
    y = np.asarray(y)
    weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    return family_of(model).adapter(model, Rows(X, y, y, weights))
