"""How each family of models yields gradients, and how to add another."""

from sever.learners import _linear  # noqa: F401  (registers its learners)
from sever.learners._registry import describe, register

__all__ = ["describe", "register"]
