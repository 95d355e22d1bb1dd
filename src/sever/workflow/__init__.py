"""A table's audit, fit, gate and stress test, for Python and the commands alike.

Internal, but for the names that ``sever`` itself offers. `Settings` say what the user asked for,
`open_job` reads the data into a `Job`, and each ``run_`` function takes a job through its steps.
An `Observer` hears of the work; the command line's prints it.

Messages name flags. The functions for Python respell them as arguments on the way out.
"""

from sever.workflow._demo import Demo, plant_demo
from sever.workflow._observer import Observer
from sever.workflow._outputs import AuditedTable
from sever.workflow._python import SavedModel, audit_table, load
from sever.workflow._settings import Settings
from sever.workflow._steps import Trained, run_audit, run_fit, run_predict
from sever.workflow._stress import run_stress

__all__ = ["SavedModel", "audit_table", "load"]
