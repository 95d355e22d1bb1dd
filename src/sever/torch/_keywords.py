"""Rows that are dictionaries, and models that take keywords, as Hugging Face has them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from inspect import Parameter, signature
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

TARGET_KEYS = ("labels", "label", "targets", "target", "y")
# The most tokens in one pass. With a label for each, every token has a vocabulary of outputs.
_TOKENS, _LABELLED_TOKENS = 4096, 512


def tensors_of(item: Mapping[str, Any]) -> dict[str, Tensor]:
    """The entries of a row that are numbers, which leaves out such things as its raw text."""
    found = {}
    for key, value in item.items():
        if isinstance(value, Tensor):
            found[key] = value
            continue
        try:
            numbers = np.asarray(value)
        except ValueError:
            continue
        if numbers.dtype.kind in "biuf":
            found[key] = torch.tensor(numbers)
    return found


def same_shapes(dataset: Any, batch_size: int) -> list[list[int]]:
    """Batches of rows whose shapes agree, so that nothing is padded and no pad token is needed."""
    groups = defaultdict(list)
    for i in range(len(dataset)):
        groups[tuple((key, value.shape) for key, value in tensors_of(dataset[i]).items())].append(i)
    return [
        rows[start : start + batch_size]
        for rows in groups.values()
        for start in range(0, len(rows), batch_size)
    ]


def stack(items: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
    rows = [tensors_of(item) for item in items]
    return {key: torch.stack([row[key] for row in rows]) for key in rows[0]}


def split(batch: Mapping[str, Any]) -> Iterator[tuple[dict[str, Tensor], Tensor]]:
    """Yield a batch's inputs and targets, in pieces if it has many tokens."""
    inputs = {key: value for key, value in batch.items() if isinstance(value, Tensor)}
    name = next((key for key in TARGET_KEYS if key in inputs), None)
    if name is None or len(inputs) < 2:
        raise TypeError(
            "Each row of dataset needs inputs and a target that are numbers, with the target under "
            f"one of the keys {TARGET_KEYS}; its numbers are under {list(inputs)}. Tokenise texts "
            "and number the classes first, or pass a collate_fn that does. To predict the next "
            "token, copy input_ids to labels."
        )
    targets = inputs.pop(name)
    step = len(targets)
    # Image patches and the like may be packed, and then cannot be cut by row.
    if "input_ids" in inputs and all(x.shape[:1] == targets.shape[:1] for x in inputs.values()):
        is_labelled = targets.ndim > 1 and not targets.is_floating_point()
        tokens = _LABELLED_TOKENS if is_labelled else _TOKENS
        step = max(tokens // max(inputs["input_ids"][0].numel(), 1), 1)
    if step >= len(targets):
        yield inputs, targets
        return
    for rows in (slice(start, start + step) for start in range(0, len(targets), step)):
        yield {key: value[rows] for key, value in inputs.items()}, targets[rows]


def unwrapped(model: nn.Module) -> nn.Module:
    """The model inside a PEFT wrapper."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def arguments(model: nn.Module, inputs: Any, targets: Tensor) -> Any:
    """Return the inputs as this model takes them: a tuple by position, or a dict of keywords."""
    is_pair = isinstance(inputs, tuple)
    if is_pair and not (len(inputs) == 1 and isinstance(inputs[0], Mapping)):
        return inputs
    given = dict(inputs[0] if is_pair else inputs)
    parameters = signature(unwrapped(model).forward).parameters
    named = {key: value for key, value in given.items() if key in parameters}
    takes_any = any(one.kind == Parameter.VAR_KEYWORD for one in parameters.values())
    slots = [one for one in parameters.values() if one.kind == Parameter.POSITIONAL_OR_KEYWORD]
    if is_pair and len(slots) == 1:
        # One argument takes the whole dictionary, unless it is named as the only entry is.
        return named if len(named) == len(given) else inputs
    if getattr(getattr(model, "config", None), "is_encoder_decoder", False) and targets.ndim > 1:
        # The decoder's inputs are made from them.
        named["labels"] = targets
    if named or (takes_any and not slots):
        return named or given
    if is_pair:
        return inputs
    return tuple(given.values()) if len(given) == 1 else (given,)


def output_of(outputs: Any) -> Tensor:
    """The tensor that the loss takes."""
    if isinstance(outputs, Mapping):
        tensors = [x for key, x in outputs.items() if isinstance(x, Tensor) and key != "loss"]
        found = outputs.get("logits", tensors[0] if len(tensors) == 1 else None)
    else:
        found = getattr(outputs, "logits", outputs)
    if not isinstance(found, Tensor):
        raise TypeError(
            f"The model returns a {type(outputs).__name__}, and Sever needs one tensor, or outputs "
            "with `logits`. Have train return a model with a head for the task, or a module that "
            "picks the output which the loss takes."
        )
    return found
