"""Which rows are suspect, what they share and what they did to the model, as plain data.

A fitted estimator's ``audit`` and ``screen`` methods return an :class:`Audit`.
"""

from sever.audit._batch import Batch
from sever.audit._details import Details, GradientPicture, SourceTable
from sever.audit._explain import audit_training
from sever.audit._given import audit_result, picture_rows
from sever.audit._narrate import log_target_advice, narrate
from sever.audit._predictions import Predictions
from sever.audit._result import Audit, Group, Trait
from sever.audit._screen import screen_batch
from sever.audit._slips import is_placeholder
from sever.audit._usual import UsualRange

__all__ = ["Audit", "Group", "Trait"]
