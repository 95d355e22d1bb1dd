"""Linear models of rows that stay on Dask's workers.

Nothing here is public: pass a Dask array or DataFrame to an estimator's ``fit`` or ``predict``. The
work runs on the current ``distributed.Client``, or on Dask's local scheduler if there is none.
"""

from sever.dask._blocks import compute, held
from sever.dask._collections import predict
from sever.dask._problem import BlockProblem
from sever.dask._table import read
from sever.dask._training import BlockTraining
