"""Which rows are suspect, what they share and what they did to the model, as plain data.

A fitted estimator's ``audit`` and ``screen`` methods return an :class:`Audit`.
"""

from sever.audit._result import Audit, Group, Trait

__all__ = ["Audit", "Group", "Trait"]
