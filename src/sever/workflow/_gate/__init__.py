"""Is a batch sound as a whole? Screening judges each row alone, and so misses what all rows share.

`profile_of` sums up a training table for its model file. `batch_faults` holds a later batch against
that and the model, and `column_faults` does what can be done without targets. None has effects.
"""

from copy import copy

from sever.audit import Audit
from sever.model_file import Model
from sever.workflow._gate._columns import column_faults
from sever.workflow._gate._fault import Fault
from sever.workflow._gate._intake import Intake
from sever.workflow._gate._profile import profile_of
from sever.workflow._gate._rows import absurd_cells, beyond_limits, repeated_rows, unjudged_rows
from sever.workflow._gate._targets import target_faults

# For those who set no limit of their own: the one that the manual suggests.
_ALLOWANCE = 0.02


def batch_faults(model: Model, intake: Intake, allowance: float | None = None) -> list[Fault]:
    """Return what is wrong with a batch as a whole, with the faults that fail it first.

    `allowance` is the share of its rows that may go unjudged, beyond the training table's share.
    """
    allowance = _ALLOWANCE if allowance is None else allowance
    columns = column_faults(model, intake.X, intake.y)
    # Predictions from a broken column would put the blame on sound targets.
    targets = [] if any(f.fails for f in columns) else target_faults(model, intake.X, intake.y)
    unjudged, repeated = unjudged_rows(model, intake, allowance), repeated_rows(model, intake)
    return sorted([*unjudged, *columns, *targets, *repeated], key=lambda fault: not fault.fails)


def tell(audit: Audit, faults: list[Fault]) -> Audit:
    """Return the audit with the faults first among its remarks, and no all-clear beside them."""
    audit = copy(audit)
    audit.remarks = [*(fault.sentence for fault in faults), *audit.remarks]
    if any(fault.fails for fault in faults):
        rows = audit.verdict[:1].lower() + audit.verdict[1:]
        audit.verdict = f"The batch is faulty as a whole. Row by row, {rows}"
    return audit
