"""Fast fits of linear models on one subset of the rows after another, and the losses they need.

Nothing here is public. The rows are reached through :class:`~sever.gradients.Gradients` alone.
"""

from sever.solvers import heads, losses
from sever.solvers._curvature import NARROW, Curvature
from sever.solvers._settings import class_codes, class_weights, logistic_penalty, setting
from sever.solvers._sums import SumsLearner, obstacle
from sever.solvers.heads import LossTerms, as_logits
