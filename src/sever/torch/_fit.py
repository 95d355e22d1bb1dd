"""The one public function of :mod:`sever.torch`."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset, Subset

from sever._common.types import Ints, Seed
from sever._common.validation import check_rows
from sever.clues import read_sources
from sever.strategies import Contamination, Strategy, resolve, run
from sever.torch._layers import inspectable
from sever.torch._network import Network
from sever.torch._problem import NOT_ADDITIVE, NetworkProblem
from sever.torch._result import NetworkResult, with_audit
from sever.torch._rows import Batches

_DRY_ROWS = 16
# Unasked, a dry run may have at most this share of the rows, so that it costs little.
_DRY_SHARE = 0.1


def fit(
    train: Callable[[Subset], nn.Module],
    dataset: Dataset,
    loss_fn: Callable[..., Tensor] | None = None,
    *,
    layers: str | Sequence[str] = "last",
    contamination: Contamination = "auto",
    strategy: str | Strategy = "adaptive",
    strict: bool = False,
    trusted: Any = None,
    source: Any = None,
    batch_size: int = 256,
    collate_fn: Callable[[list[Any]], Any] | None = None,
    dry_run: bool | nn.Module | None = None,
    random_state: Seed = None,
    verbose: bool = False,
) -> NetworkResult:
    """Train a network while leaving out the rows that corrupt it.

    Parameters
    ----------
    train : callable
        ``train(subset)`` trains a new model on a :class:`torch.utils.data.Subset` of the dataset,
        and returns it. The default strategy calls it at most four times, and once more for a dry
        run. A subset of a ``datasets.Dataset`` is a ``datasets.Dataset``.
    dataset : torch.utils.data.Dataset
        Gives ``(input, target)`` by position, or several inputs and then the target, or a dict of
        the model's keyword arguments with the target under ``"labels"`` or ``"label"``. Targets
        that are single integers, all 0 or 1, all -1 or 1, or one-hot (smoothed or not) are classes.
    loss_fn : callable, optional
        ``loss_fn(model(input), target)`` for a batch, such as
        :func:`torch.nn.functional.cross_entropy`. Any reduction will do. It is given the
        ``logits`` of a model that returns several things. By default it is the loss that
        Transformers uses for such targets.
    layers : "last", "all" or list of str
        Whose gradients to look at: those of the last layer to run, of all the trainable
        parameters, or of these layers, as ``model.named_modules()`` names them.
    contamination, strategy, strict, verbose
        As for :class:`sever.SeverRegressor`.
    trusted : array-like of bool or of int, optional
        Rows that are never removed, as a mask or as positions.
    source : array-like of shape (n_samples,) or a frame, optional
        Where each row came from, as for :meth:`sever.SeverRegressor.fit`.
    batch_size, collate_fn
        For Sever's own passes over the dataset, as in :class:`torch.utils.data.DataLoader`.
    dry_run : bool or Module, optional
        Try one batch first, so that a model which does not suit fails at once. True calls ``train``
        on 16 rows and one of each class; a module, trained or not, is tried as it is. By default,
        True if the batches are dicts and that is at most a tenth of the rows.
    random_state : int, Generator or None
        Seeds Sever's choices. Seeding the training is up to ``train``.

    Returns
    -------
    NetworkResult
        With ``model``, as ``train`` returned it for the kept rows, ``inlier_mask``,
        ``review_mask`` and ``outlier_scores`` among its attributes, and the method ``audit``.
    """
    if isinstance(train, nn.Module) or not callable(train):
        raise TypeError(
            "train must be a function that takes a subset of the dataset and returns a model "
            f"trained on it; got {type(train).__name__}."
        )
    if isinstance(loss_fn, type) or not (loss_fn is None or callable(loss_fn)):
        raise TypeError(
            "loss_fn must be a function, or an instance such as torch.nn.CrossEntropyLoss(); "
            f"got {loss_fn!r}."
        )
    is_list = isinstance(layers, list | tuple) and {type(name) for name in layers} == {str}
    if not is_list and layers not in ("last", "all"):
        raise ValueError(
            "layers must be 'last', 'all' or a list of names from model.named_modules(), such as "
            f"['fc1', 'fc2']; got {layers!r}."
        )
    resolve(strategy, contamination)
    # The caller may have switched gradients off, and both `train` and Sever need them.
    with torch.inference_mode(False), torch.enable_grad():
        batches = Batches(dataset, batch_size, collate_fn)
        trusted = check_rows(trusted, len(dataset))
        rng = np.random.default_rng(random_state)
        seed = int(rng.integers(2**32))
        problem = NetworkProblem(train, dataset, batches, loss_fn, layers, trusted, seed)
        problem.sources = read_sources(source, len(dataset))

        few = _few_rows(problem)
        if dry_run is None:
            dry_run = batches.are_dicts and len(few) <= _DRY_SHARE * len(dataset)
        if dry_run is not False:
            try:
                model = dry_run if isinstance(dry_run, nn.Module) else problem.trained(few)
                batch = Batches(batches.subset(few), batch_size, collate_fn)
                Network(inspectable(model), batch, loss_fn, layers, seed).run()
            except Exception as error:
                error.add_note(f"This was a dry run on {len(few)} rows; dry_run=False skips it.")
                raise
            del model

        result = run(
            problem,
            contamination=contamination,
            strategy=strategy,
            strict=strict,
            random_state=rng,
            verbose=verbose,
        )
        if NOT_ADDITIVE in problem.caveats:
            warnings.warn(NOT_ADDITIVE, stacklevel=2)
        return with_audit(result, problem)


def _few_rows(problem: NetworkProblem) -> Ints:
    """Rows from all over the dataset, and one of each class, which `train` may count."""
    spread = np.linspace(0, problem.n_samples - 1, _DRY_ROWS).astype(int)
    return np.union1d(spread, np.unique(problem.codes, return_index=True)[1])
