"""The matrix of per-row gradients, as an operator that is never formed.

:class:`Gradients` is the interface. :class:`Matrix` puts an array behind it, and the other classes
build operators from operators, so a new storage (a cluster, a GPU) needs one class and no more.
"""

from sever.gradients._base import Gradients
from sever.gradients._compose import Centered, Outer, Stack
from sever.gradients._matrix import Matrix, occupied
from sever.gradients._spectrum import top_directions
from sever.gradients._whiten import Whitened, whiten

__all__ = ["Centered", "Gradients", "Matrix", "Outer", "Stack", "top_directions"]
