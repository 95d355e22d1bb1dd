"""Time `sever audit` on a large CSV file, against reading it with pandas and one plain fit.

    python benchmarks/audit_scale.py [--rows N]

The file has 30 columns: an id, a date, three categories, 24 numbers of which one has gaps, and the
target. One row in fifty belongs to a planted cluster. Each command runs in a process of its own.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

PLANTED_EVERY = 50
BLOCK = 50_000
PLAIN = """
import sys, pandas
from sklearn.linear_model import LogisticRegression, Ridge
table = pandas.read_csv(sys.argv[1]).drop(columns=["id", "day"])
y = table.pop("target")
learner = Ridge() if sys.argv[2] == "regression" else LogisticRegression()
learner.fit(pandas.get_dummies(table).fillna(0), y)
"""


def block(rows: np.ndarray, task: str, rng: np.random.Generator) -> pa.Table:
    n, planted = len(rows), rows % PLANTED_EVERY == 0
    X = rng.standard_normal((n, 24))
    X[planted] = 1 + X[planted] / 10
    shop = rng.integers(20, size=n)
    y = np.where(planted, -5, X @ np.linspace(0, 1, 24) + shop / 10 + rng.logistic(size=n) / 2)
    X[rng.random(n) < 0.01, 0] = np.nan
    frame = pd.DataFrame(X.round(4)).add_prefix("x")
    frame = frame.assign(
        id=rows,
        day=(np.datetime64("2024-01-01") + rng.integers(366, size=n)).astype(str),
        shop=np.char.add("shop ", shop.astype(str)),
        region=rng.choice(["north", "east", "south", "west"], n),
        member=rng.choice(["yes", "no"], n),
        target=y.round(3) if task == "regression" else np.where(y > 1, "high", "low"),
    )
    return pa.Table.from_pandas(frame)


def write_table(path: Path, n_rows: int, task: str) -> None:
    """Write a block at a time, since a child's peak memory starts from its parent's."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, n_rows, BLOCK):
            table = block(np.arange(start, min(start + BLOCK, n_rows)), task, rng)
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=not start))


def measure(*arguments: object) -> tuple[float, float, float]:
    """Run Python, and return its seconds, its seconds of CPU and its peak memory in GB."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("The command failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    n_rows = parser.parse_args().rows
    for task in ("regression", "classification"):
        with tempfile.TemporaryDirectory() as folder:
            data = Path(folder, "table.csv")
            write_table(data, n_rows, task)
            plain = measure("-c", PLAIN, data, task)
            audit = measure("-m", "sever", "audit", data, "--target", "target", "--out", folder)
            suspect = pd.read_csv(Path(folder, "rows.csv"), usecols=["suspect"])["suspect"]
            print(f"{task}: {n_rows:,} rows, {data.stat().st_size / 1e6:.0f} MB")
        for name, figures in [("read and fit", plain), ("sever audit", audit)]:
            print("  {:<13}{:6.1f} s{:7.1f} s of CPU{:6.2f} GB".format(name, *figures))
        print("  {:<13}{:6.1f} x{:7.1f} x{:13.2f} x".format("ratio", *np.divide(audit, plain)))
        planted = suspect.index % PLANTED_EVERY == 0
        print(
            f"  caught {suspect[planted].sum():,} of {planted.sum():,} planted rows, and "
            f"{suspect[~planted].sum():,} others",
            flush=True,
        )


if __name__ == "__main__":
    main()
