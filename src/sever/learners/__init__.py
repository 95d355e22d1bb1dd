"""How each family of models yields gradients, and how to add another."""

from sever.learners import (
    _boosting,
    _fallback,
    _forest,
    _kernel,
    _linear,
    _neural,
)
from sever.learners._registry import describe, register

__all__ = ["describe", "register"]
