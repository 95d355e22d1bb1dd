"""The Dask cluster that the settings ask for, for as long as a job needs it."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from distributed import Client, KilledWorker, LocalCluster

from sever.workflow._settings import Settings

_PATIENCE = 30  # seconds


@contextmanager
def connected(cluster: Settings) -> Iterator[None]:
    """Start or join a cluster. With neither `workers` nor `scheduler`, Dask uses threads."""
    with ExitStack() as stack:
        if cluster.workers is not None:
            # A task's error comes back to be said in one line, so the workers need not log it.
            local = LocalCluster(
                n_workers=cluster.workers, dashboard_address=None, silence_logs=logging.CRITICAL
            )
            stack.enter_context(Client(stack.enter_context(local)))
        elif cluster.scheduler is not None:
            try:
                client = stack.enter_context(Client(cluster.scheduler))
                client.wait_for_workers(1, timeout=_PATIENCE)
            except (OSError, ValueError) as error:
                raise ConnectionError(
                    f"--scheduler: no cluster with workers answers at {cluster.scheduler} "
                    f"({error}); check the address, or use --workers."
                ) from error
        try:
            yield
        except KilledWorker as error:
            raise ChildProcessError(
                "Workers keep dying, most likely for lack of memory; use fewer of them, or save "
                "the files with smaller row groups."
            ) from error
