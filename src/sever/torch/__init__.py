"""Sever around your own PyTorch training function."""

try:
    import torch
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "sever.torch needs PyTorch. Install it, or Sever with its extra: sever[torch].",
        name="torch",
    ) from error

from sever.torch._fit import fit
from sever.torch._result import NetworkResult

__all__ = ["NetworkResult", "fit"]
