"""Sever around your own PyTorch training function."""

try:
    import torch
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'sever.torch needs PyTorch. In a clone of Sever, run: pip install ".[torch]"',
        name="torch",
    ) from error

from sever.torch._fit import fit
from sever.torch._result import NetworkResult

__all__ = ["NetworkResult", "fit"]
