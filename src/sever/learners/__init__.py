"""How each family of models yields gradients, and how to add another."""

from sever.learners import _adapters
from sever.learners._encode import encode
from sever.learners._fast import problem_of
from sever.learners._registry import describe, family_of, register
from sever.learners._scaling import Rescaler, Units, scalers_in
from sever.learners._training import Training, routed_params, unwrap, weight_params

__all__ = ["describe", "register"]
