"""Time Sever and its rivals on large tasks, as multiples of one plain fit.

    python benchmarks/speed.py [WORKLOAD ...] [--methods METHOD ...] [--scale 0.1] [--threads N]

Each method runs in a process of its own, so that its peak memory is its own. On one thread the
clock is CPU time, which other work on the machine disturbs least; on more it is the time on the
wall. cleanlab comes with the `benchmark` extra, and LightGBM with `boosting`.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from _textbook import textbook
from _workloads import SHARE, WORKLOADS, Task, peak_memory
from sklearn.base import clone, is_classifier
from sklearn.linear_model import HuberRegressor, RANSACRegressor
from threadpoolctl import threadpool_limits

from sever import SeverClassifier, SeverRegressor
from sever.gradients import Centered
from sever.learners import Training, describe, problem_of

# A fit is repeated, and its best time taken, until it has had this many runs or seconds.
RUNS, PATIENCE = 3, 8


def plain(task: Task) -> Any:
    return clone(task.learner).fit(task.X, task.y)


def unpoisoned(task: Task) -> Any:
    return clone(task.learner).fit(task.X[~task.planted], task.y[~task.planted])


def hardened(task: Task, **settings: Any) -> Any:
    face = SeverClassifier if is_classifier(task.learner) else SeverRegressor
    return face(task.learner, random_state=0, **settings).fit(task.X, task.y)


def cleanlab(task: Task) -> Any:
    from cleanlab.classification import CleanLearning

    # Its own worker processes would escape the clock.
    cleaner = CleanLearning(clone(task.learner), seed=0, find_label_issues_kwargs={"n_jobs": 1})
    return cleaner.fit(task.X, task.y)


METHODS: dict[str, Callable[[Task], Any]] = {
    "plain": plain,
    "unpoisoned": unpoisoned,
    "paper": partial(hardened, strategy="paper", contamination=SHARE),
    "default": hardened,
    "textbook": lambda task: textbook(task.learner, task.X, task.y, SHARE),
    "cleanlab": cleanlab,
    "huber": lambda task: HuberRegressor().fit(task.X, task.y),
    "ransac": lambda task: RANSACRegressor(random_state=0).fit(task.X, task.y),
}


@dataclass(frozen=True)
class Figures:
    """What one method took and gave. Sizes are in bytes."""

    seconds: float
    peak: int
    size_of_X: int
    error: float
    removed: str


def best_time(work: Callable[[], Any], threads: int, runs: int = RUNS) -> tuple[float, Any]:
    clock = time.process_time if threads == 1 else time.perf_counter
    times: list[float] = []
    with threadpool_limits(threads), warnings.catch_warnings(action="ignore"):
        while len(times) < runs and sum(times) < PATIENCE:
            start = clock()
            result = work()
            times.append(clock() - start)
    return min(times), result


def measure(workload: str, n: int, method: str, threads: int) -> Figures:
    task = WORKLOADS[workload][0](n)
    if method == "cleanlab":
        import cleanlab.classification  # noqa: F401
    seconds, model = best_time(partial(METHODS[method], task), threads)
    removed = ""
    if hasattr(model, "inlier_mask_"):
        out = ~model.inlier_mask_
        removed = f"{out[task.planted].mean():.1%} of planted, {out[~task.planted].mean():.1%} else"
    return Figures(seconds, peak_memory(), task.size_of_X, task.error(model), removed)


def bandwidth(n: int, threads: int) -> tuple[float, float]:
    """Bytes a second: of the quickest plain read of X, and of one step of the spectral score."""
    task = WORKLOADS["ridge"][0](n)
    flat, weights = task.X.ravel(), np.ones(n)
    gradients = describe(plain(task), task.X, task.y).gradients
    centered = Centered(gradients, gradients.mean(weights))
    vector = np.ones((centered.shape[1], 1))
    reads = [flat.max, lambda: flat @ flat, lambda: task.X @ vector[1:]]
    read = min(best_time(work, threads, runs=10)[0] for work in reads)
    step = best_time(lambda: centered.gram_matmat(vector, weights), threads, runs=10)[0]
    return task.size_of_X / read, task.size_of_X / step


def refits(workload: str, n: int, threads: int) -> list[float]:
    """Seconds for a strategy's fits: on all rows, without the planted, and without 2% more."""
    task = WORKLOADS[workload][0](n)
    everything, most = np.ones(n, dtype=bool), np.arange(n) % 50 > 0
    start = partial(problem_of, Training(task.learner, task.X, task.y), None, ~everything)
    first, problem = best_time(start, threads, runs=1)
    masks = everything, ~task.planted, ~task.planted & most
    seconds = [best_time(partial(problem.trial, mask), threads, runs=1)[0] for mask in masks]
    return [first + seconds[0], *seconds[1:]]


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(function, *arguments).result()


def report(workload: str, n: int, methods: list[str], threads: int) -> None:
    unsuited = {"cleanlab"} if workload == "ridge" else {"huber", "ransac"}
    print(f"\n{workload}, {n:,} rows")
    if workload == "boosted":
        unsuited.add("textbook")
        if not find_spec("lightgbm"):
            print("  LightGBM is not installed")
            return
    print("  method      seconds  plain fits  peak GB  extra X  test error  removed")
    found: dict[str, Figures] = {}
    for method in dict.fromkeys(["plain", *methods]):
        if method in unsuited:
            continue
        if method == "cleanlab" and not find_spec("cleanlab"):
            print("  cleanlab    is not installed")
            continue
        found[method] = own = apart(measure, workload, n, method, threads)
        base = found["plain"]
        print(
            f"  {method:<11}{own.seconds:8.2f}{own.seconds / base.seconds:12.1f}"
            f"{own.peak / 1e9:9.2f}{(own.peak - base.peak) / own.size_of_X:9.2f}"
            f"{own.error:12.4f}  {own.removed}",
            flush=True,
        )
    growth = [
        f"{method} {own.seconds / apart(measure, workload, n // 10, method, threads).seconds:.1f}"
        for method, own in found.items()
        if method in ("plain", "paper", "default")
    ]
    print(f"  time over that for a tenth of the rows: {', '.join(growth)}", flush=True)
    first, second, third = np.divide(apart(refits, workload, n, threads), found["plain"].seconds)
    print(f"  trial fits: all rows {first:.2f}, less the planted {second:.2f}, less 2% {third:.2f}")
    if workload == "ridge":
        read, step = apart(bandwidth, n, threads)
        print(f"  a scoring pass: {step / 1e9:.1f} GB/s, {step / read:.0%} of a plain read's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}; default all")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the rows to use")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no workload is called {', '.join(unknown)}")
    for workload in options.workloads or WORKLOADS:
        n = round(options.scale * WORKLOADS[workload][1])
        report(workload, n, options.methods, options.threads)


if __name__ == "__main__":
    main()
