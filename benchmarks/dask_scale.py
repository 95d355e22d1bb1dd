"""What a fit on Dask costs the client, at two sizes ten times apart.

    python benchmarks/dask_scale.py [--blocks 60] [--megabytes 32] [--task ridge] [--workers 2]

The table is written to a temporary folder, a file per block, and every pass reads it from there.
Each fit has a fresh process, which holds the client and the scheduler. Its memory is that process's
peak beyond what it held before the fit, and the targets. That is read from Linux's /proc.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import psutil
from _workloads import SHARE, WORKLOADS, Task
from distributed import Client, LocalCluster
from sklearn.base import is_classifier

from sever import SeverClassifier, SeverRegressor

STRATEGIES = {"default": {}, "paper": {"strategy": "paper", "contamination": SHARE}}


def write_blocks(folder: Path, options: argparse.Namespace) -> Task:
    """Write blocks of one workload's rows, and return the task without its features."""
    rows, targets, planted = int(1e6 * options.megabytes / 8 / options.columns), [], []
    for seed in range(options.blocks):
        task = WORKLOADS[options.task][0](rows, options.columns, seed=seed)
        np.save(folder / f"{seed}.npy", task.X)
        targets.append(task.y)
        planted.append(task.planted)
    return replace(task, X=None, y=np.stack(targets), planted=np.stack(planted))


def read_block(path: Path) -> np.ndarray:
    """Load a block, and count the reading as a byte in a file that all the workers share."""
    with path.with_name("reads").open("ab") as tally:
        tally.write(b".")
    return np.load(path)


def measure(
    folder: Path, task: Task, n_blocks: int, strategy: str, n_workers: int
) -> tuple[int, float, float, float]:
    """Fit the first blocks. Return their rows, the client's bytes and seconds, and the workers'."""
    shape = task.y.shape[1], task.X_test.shape[1]
    reads = (dask.delayed(read_block)(folder / f"{i}.npy") for i in range(n_blocks))
    X = da.concatenate([da.from_delayed(read, shape, float) for read in reads])
    y, planted = task.y[:n_blocks].ravel(), task.planted[:n_blocks].ravel()
    face = SeverClassifier if is_classifier(task.learner) else SeverRegressor
    model = face(task.learner, random_state=0, **STRATEGIES[strategy])
    local = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=n_workers, **local) as cluster, Client(cluster) as client:

        def clocks() -> np.ndarray:
            return np.array([time.process_time(), sum(client.run(time.process_time).values())])

        # Imports are paid for once, whatever the size.
        client.run(lambda: import_module("sever.dask").__name__)
        face(task.learner).fit(task.X_test[:200], task.y_test[:200])
        (folder / "reads").write_bytes(b"")
        before, start = psutil.Process().memory_info().rss, clocks()
        model.fit(X, y)
        (on_client, on_workers), grown = clocks() - start, peak() - before + y.nbytes
    out, passes = ~model.inlier_mask_, (folder / "reads").stat().st_size / n_blocks
    print(
        f"{strategy}, {len(y):,} rows: {passes:.0f} passes; removed {out[planted].mean():.1%} of "
        f"the planted rows and {out[~planted].mean():.1%} of the others; test error "
        f"{task.error(model):.4f}\n  {costs(len(y), grown, on_client, on_workers)}",
        flush=True,
    )
    return len(y), grown, on_client, on_workers


def peak() -> int:
    """The most bytes that this process has held. `getrusage` would count its parent's too."""
    status = dict(
        line.split(":") for line in Path("/proc/self/status").read_text().splitlines()[1:]
    )
    return 1024 * int(status["VmHWM"].split()[0])


def costs(n_rows: float, grown: float, on_client: float, on_workers: float) -> str:
    return (
        f"client {grown / 1e6:,.0f} MB, {grown / n_rows:.0f} bytes a row; CPU {on_client:.1f} s, "
        f"{on_client / on_workers:.0%} of the workers' {on_workers:.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--blocks", type=int, default=60, help="at the larger size")
    parser.add_argument("--megabytes", type=float, default=32, help="in a block")
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--task", choices=["ridge", "logistic"], default="ridge")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--strategies", nargs="+", choices=STRATEGIES, default=["default"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        task = write_blocks(Path(folder), options)
        for strategy in options.strategies:
            found = []
            for n_blocks in (max(options.blocks // 10, 1), options.blocks):
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                    arguments = Path(folder), task, n_blocks, strategy, options.workers
                    found.append(fresh.submit(measure, *arguments).result())
            print(f"{strategy}, the added rows alone:\n  {costs(*np.diff(found, axis=0)[0])}")


if __name__ == "__main__":
    main()
