"""Fit a table that is four times the memory of the Dask workers that read it.

    python benchmarks/dask_scale.py [--workers 2] [--memory 500] [--columns 100] [--task ridge]

The table is written to a temporary folder, a file per block, and every pass reads it from there.
Traffic is what crosses the loopback interface, so keep other local servers quiet.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import psutil
from _workloads import SHARE, WORKLOADS, Task, peak_memory
from distributed import Client, LocalCluster
from sklearn.base import is_classifier

from sever import SeverClassifier, SeverRegressor

TIMES_THE_MEMORY = 4
BLOCK_BYTES = 32e6
STRATEGIES = {"paper": {"strategy": "paper", "contamination": SHARE}, "default": {}}


def read_block(path: Path) -> np.ndarray:
    """Load a block, and count the reading as a byte in a file that all the workers share."""
    with path.with_name("reads").open("ab") as tally:
        tally.write(b".")
    return np.load(path)


def write_task(folder: Path, name: str, size: float, n_columns: int) -> Task:
    """Write blocks of one workload's rows, and return the task with a lazy array of them."""
    rows = int(BLOCK_BYTES / 8 / n_columns)
    blocks, targets, planted = [], [], []
    for seed in range(int(np.ceil(size / BLOCK_BYTES))):
        task, path = WORKLOADS[name][0](rows, n_columns, seed=seed), folder / f"{seed}.npy"
        np.save(path, task.X)
        blocks.append(da.from_delayed(dask.delayed(read_block)(path), task.X.shape, float))
        targets.append(task.y)
        planted.append(task.planted)
    X, y = da.concatenate(blocks), np.concatenate(targets)
    return replace(task, X=X, y=y, planted=np.concatenate(planted))


def traffic() -> int:
    interfaces = psutil.net_io_counters(pernic=True)
    return sum(interfaces[name].bytes_sent for name in ("lo", "lo0") if name in interfaces)


def report(strategy: str, task: Task, tally: Path, client: Client) -> None:
    face = SeverClassifier if is_classifier(task.learner) else SeverRegressor
    tally.write_bytes(b"")

    def meters() -> np.ndarray:
        workers = sum(client.run(time.process_time).values())
        return np.array([time.perf_counter(), workers, time.process_time(), traffic()])

    start = meters()
    model = face(task.learner, random_state=0, **STRATEGIES[strategy]).fit(task.X, task.y)
    seconds, on_workers, on_client, sent = meters() - start
    passes, rounds = tally.stat().st_size / task.X.numblocks[0], len(model.history_)
    out = ~model.inlier_mask_
    print(
        f"{strategy}: {rounds} rounds in {seconds:.0f} s; CPU {on_workers:.0f} s on the workers, "
        f"{on_client:.0f} s on the client and scheduler\n"
        f"  {passes:.0f} passes, {passes / rounds:.1f} a round\n"
        f"  {sent / 1e6:,.0f} MB sent, {sent / rounds / 1e6:,.0f} MB a round, "
        f"{sent / passes / len(out):.0f} bytes a row and pass\n"
        f"  removed {out[task.planted].mean():.1%} of the planted rows and "
        f"{out[~task.planted].mean():.1%} of the others; test error {task.error(model):.4f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory", type=float, default=500, help="each worker's limit, in MB")
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--task", choices=["ridge", "logistic"], default="ridge")
    parser.add_argument("--strategies", nargs="+", choices=STRATEGIES, default=list(STRATEGIES))
    options = parser.parse_args()
    limit = int(options.memory * 1e6)
    cluster = LocalCluster(
        n_workers=options.workers,
        threads_per_worker=1,
        memory_limit=limit,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster) as client, tempfile.TemporaryDirectory() as folder:
        size = TIMES_THE_MEMORY * options.workers * limit
        task = write_task(Path(folder), options.task, size, options.columns)
        print(
            f"{options.task}: {len(task.y):,} x {options.columns}, {task.X.nbytes / 1e9:.1f} GB in "
            f"{task.X.numblocks[0]} blocks; {options.workers} workers of {options.memory:.0f} MB",
            flush=True,
        )
        before = psutil.Process().memory_info().rss
        for strategy in options.strategies:
            report(strategy, task, Path(folder, "reads"), client)
        print(f"the client's peak grew by {(peak_memory() - before) / len(task.y):.0f} bytes a row")


if __name__ == "__main__":
    main()
