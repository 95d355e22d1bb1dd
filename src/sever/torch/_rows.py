"""A dataset read in batches, and functions of a batch applied to each of its rows."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, Subset

from sever._common.types import Ints
from sever.torch._keywords import same_shapes, split, stack


def map_tensors(function: Callable[[Tensor], Any], data: Any) -> Any:
    """Apply a function to every tensor in nested tuples, lists and mappings."""
    if isinstance(data, Tensor):
        return function(data)
    if isinstance(data, Mapping):
        return {key: map_tensors(function, value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        values = [map_tensors(function, value) for value in data]
        return data._make(values) if hasattr(data, "_make") else type(data)(values)
    return data


def placed(data: Any, like: Tensor) -> Any:
    """Move data to a tensor's device, and give its floats that tensor's precision."""
    return map_tensors(
        lambda x: x.to(like.device, like.dtype if x.is_floating_point() else x.dtype), data
    )


def row_by_row(function: Callable[..., Tensor], n_rows: int, *batch: Any) -> Tensor:
    """Stack the results of a function that is given each row as a batch of one."""

    def on_one(*row: Any) -> Tensor:
        return function(*map_tensors(lambda x: x[None], row))

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "There is a performance drop")
            return torch.func.vmap(on_one, randomness="different")(*batch)
    except RuntimeError:
        # Recurrent layers, and code that branches on its data, cannot be vectorised. Any other
        # error comes again below, in plainer words.
        pass
    rows = (map_tensors(lambda x, i=i: x[i], batch) for i in range(n_rows))  # type: ignore[misc]
    return torch.stack([on_one(*row) for row in rows])


class Batches:
    """A dataset's rows as pairs of the model's inputs, in a tuple or a dict, and the targets.

    Attributes
    ----------
    labels : ndarray of int or None
        Each row's class, if the targets are single integers, or binary, or probabilities that give
        one class the majority.
    classes : ndarray of int or None
        The distinct labels, sorted.
    are_dicts : bool
        Whether a batch is one dictionary, with the targets in it.
    """

    def __init__(self, dataset: Any, batch_size: int, collate_fn: Any = None) -> None:
        if isinstance(dataset, IterableDataset) or not hasattr(dataset, "__getitem__"):
            raise TypeError(
                f"dataset must give its rows by position, and {type(dataset).__name__} does not. "
                "Pass a map-style Dataset, such as a TensorDataset or a DataLoader's .dataset."
            )
        if not len(dataset):
            raise ValueError("dataset is empty.")
        if not isinstance(batch_size, int) or batch_size < 1:
            raise ValueError(f"batch_size must be a positive int, got {batch_size!r}.")
        self._dataset = dataset
        self.order: Ints | None = None
        self.are_dicts = False
        options: dict[str, Any] = {"batch_size": batch_size, "collate_fn": collate_fn}
        if collate_fn is None and isinstance(dataset[0], Mapping):
            groups = same_shapes(dataset, batch_size)
            options = {"batch_sampler": groups, "collate_fn": stack}
            self.order = np.argsort(np.concatenate(groups))
        # Without a generator of its own, each pass would advance PyTorch's global one.
        self._loader = DataLoader(dataset, generator=torch.Generator(), **options)
        labels = [_labels(targets) for _, targets in self]
        self.labels: Ints | None = None
        if all(part is not None for part in labels):
            self.labels = self.in_order(torch.cat(labels)).cpu().numpy()
        self.classes = None if self.labels is None else np.unique(self.labels)

    def __iter__(self) -> Iterator[tuple[Any, Tensor]]:
        for batch in self._loader:
            if isinstance(batch, Mapping):
                self.are_dicts = True
                yield from split(batch)
            elif not isinstance(batch, list | tuple) or len(batch) < 2:
                raise TypeError(
                    "Each item of dataset must be a tuple (input, target), several inputs and then "
                    "the target, or a dict. Wrap the dataset, or pass a collate_fn that returns "
                    "these."
                )
            elif not isinstance(batch[-1], Tensor):
                raise TypeError(
                    "The target, which is the last part of each item of dataset, must be a number "
                    "or a tensor. Give classes as their numbers."
                )
            else:
                yield tuple(batch[:-1]), batch[-1]

    def in_order(self, rows: Tensor) -> Tensor:
        """Put the batches' rows, one after another, back into the order of the dataset."""
        return rows if self.order is None else rows[self.order]

    def subset(self, rows: Ints) -> Any:
        """These rows as ``train`` gets them. Trainer needs a ``datasets.Dataset`` to stay one."""
        if self.are_dicts and hasattr(self._dataset, "column_names"):
            return self._dataset.select(rows.tolist())
        return Subset(self._dataset, rows.tolist())


def are_binary(targets: Tensor) -> bool:
    """Whether the targets are all 0 or 1, or all -1 or 1."""
    return any(((targets == no) | (targets == 1)).all() for no in (0, -1))


def are_shares(targets: Tensor) -> bool:
    """Whether each row's targets are the probabilities of several classes."""
    if targets.ndim != 2 or targets.shape[1] < 2:
        return False
    return bool((targets >= 0).all() and ((targets.sum(dim=1) - 1).abs() < 0.01).all())


def are_several_labels(targets: Tensor) -> bool:
    """Whether each row has a yes or a no for each of several labels."""
    return targets[0].numel() > 1 and are_binary(targets)


def _labels(targets: Tensor) -> Tensor | None:
    if targets.numel() == len(targets):
        is_class = are_binary(targets) or not targets.is_floating_point()
        return targets.flatten().long() if is_class else None
    if not are_shares(targets):
        return None
    top, labels = targets.float().max(dim=1)
    return labels if (top > 0.5).all() else None
