"""The one public function of :mod:`sever.torch`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.utils.data import Dataset, Subset

from sever._common.types import Seed
from sever._common.validation import check_rows
from sever.strategies import Result, Strategy, run
from sever.strategies._base import Contamination
from sever.torch._problem import NetworkProblem
from sever.torch._rows import Batches


def fit(
    train: Callable[[Subset], nn.Module],
    dataset: Dataset,
    loss_fn: Callable[..., Tensor],
    *,
    layers: str | Sequence[str] = "last",
    contamination: Contamination = "auto",
    strategy: str | Strategy = "adaptive",
    trusted: Any = None,
    batch_size: int = 256,
    collate_fn: Callable[[list[Any]], Any] | None = None,
    random_state: Seed = None,
    verbose: bool = False,
) -> Result:
    """Train a network while leaving out the rows that corrupt it.

    Parameters
    ----------
    train : callable
        ``train(subset)`` trains a new model on a :class:`torch.utils.data.Subset` of the dataset,
        and returns it. The default strategy calls it at most four times.
    dataset : torch.utils.data.Dataset
        Gives ``(input, target)`` by position, or several inputs and then the target. Targets that
        are single integers, all 0 or 1, all -1 or 1, or one-hot (smoothed or not) are classes.
    loss_fn : callable
        ``loss_fn(model(input), target)`` for a batch, such as
        :func:`torch.nn.functional.cross_entropy`. Any reduction will do.
    layers : "last", "all" or list of str
        Whose gradients to look at: those of the last layer to run, of all the trainable
        parameters, or of these layers, as ``model.named_modules()`` names them.
    contamination, strategy, verbose
        As for :class:`sever.SeverRegressor`.
    trusted : array-like of bool or of int, optional
        Rows that are never removed, as a mask or as positions.
    batch_size, collate_fn
        For Sever's own passes over the dataset, as in :class:`torch.utils.data.DataLoader`.
    random_state : int, Generator or None
        Seeds Sever's choices. Seeding the training is up to ``train``.

    Returns
    -------
    Result
        With ``model``, as ``train`` returned it for the kept rows, ``inlier_mask`` and
        ``outlier_scores`` among its attributes.
    """
    if isinstance(train, nn.Module) or not callable(train):
        raise TypeError(
            "train must be a function that takes a subset of the dataset and returns a model "
            f"trained on it; got {type(train).__name__}."
        )
    if isinstance(loss_fn, type) or not callable(loss_fn):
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
    batches = Batches(dataset, batch_size, collate_fn)
    trusted = check_rows(trusted, len(dataset))
    rng = np.random.default_rng(random_state)
    seed = int(rng.integers(2**32))
    return run(
        NetworkProblem(train, dataset, batches, loss_fn, layers, trusted, seed),
        contamination=contamination,
        strategy=strategy,
        random_state=rng,
        verbose=verbose,
    )
