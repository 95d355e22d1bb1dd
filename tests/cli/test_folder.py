"""A folder of Parquet files gives what the same rows give in one file."""

import json
import os
import socket
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from sever.model_file._learners import _LEARNERS

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")

import psutil  # noqa: E402

from sever.dask import BlockProblem  # noqa: E402

FLAGS = "--target rent --id ref --source agent"


@pytest.fixture
def flats(flats, tmp_path):
    """Save the flats whole, and in parts of which one is empty and one lies in a subfolder.

    Only later parts have gaps, unreadable cells and one of the categories.
    """
    n = np.arange(300)
    frame = flats.assign(
        number=n,
        country="Norway",
        floor=flats["floor"].mask((n > 100) & (n % 9 == 0)),
        heating=np.where(n > 250, "wood", np.array(["gas", "Oil", "oil", None])[n % 4]),
        built=pd.to_datetime("1990-01-01") + pd.to_timedelta(n * 7919 % 5000, "D"),
        ceiling=np.where(np.isin(n, [50, 260]), "high", [f"2,{i % 17}5" for i in n]),
    )
    frame.loc[3, "rent"], frame.loc[200, "floor"] = np.nan, 99
    frame.to_parquet(tmp_path / "whole.parquet")
    (tmp_path / "parts/late").mkdir(parents=True)
    for name, start, stop in [("a", 0, 0), ("b", 0, 40), ("late/c", 40, 300)]:
        part = frame[start:stop] if start else frame[start:stop].astype({"floor": int})
        part = part[part.columns[::-1]] if start else part
        part.to_parquet(tmp_path / f"parts/{name}.parquet", row_group_size=100)
    (tmp_path / "parts/._b.parquet").write_text("left by a file manager")
    return frame


@pytest.fixture(autouse=True)
def exact_solvers(monkeypatch):
    """A file's solvers stop earlier than a folder's, which can move a row that is near a cut."""
    exact = {
        "regression": partial(Ridge, tol=1e-12),
        "classification": partial(LogisticRegression, tol=1e-10, solver="newton-cholesky"),
    }
    monkeypatch.setitem(_LEARNERS, "linear", exact)


def rows(folder="sever-audit"):
    return pd.read_csv(f"{folder}/rows.csv", dtype={"ref": str})


@pytest.mark.parametrize(
    "flags",
    [FLAGS, f"{FLAGS} --log-target --strict --type floor=category", "--target place --id ref"],
    ids=["plain", "strict", "classes"],
)
def test_the_same_result_as_for_one_file(sever, flats, flags, monkeypatch):
    monkeypatch.setattr("sever.tables._folder._BLOCK_CELLS", 2000)
    whole = json.loads(sever(f"audit whole.parquet {flags} --json --out whole").out)
    parts = json.loads(sever(f"audit parts {flags} --json --clean kept.parquet").out)
    assert parts["notes"][1:] == whole["notes"][1:]
    assert parts["verdict"] == whole["verdict"]
    assert "Not checked" in parts["verdict"]
    for column in ("suspect", "review", "group", "reason"):
        assert rows()[column].fillna("").tolist() == rows("whole")[column].fillna("").tolist()
    # Rounding can move a split of the neighbours' forest, and with it a few scores.
    assert rows()["score"].corr(rows("whole")["score"]) > 0.99
    assert rows()["line"].tolist() == list(range(1, 301))
    assert rows()["file"].tolist() == ["b.parquet"] * 40 + ["late/c.parquet"] * 260
    assert rows()["line in file"].tolist() == [*range(1, 41), *range(1, 261)]
    kept = flats[~rows()["suspect"]].reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_parquet("kept.parquet"), kept)


def test_a_model_outlives_a_killed_worker_and_then_predicts_and_screens(sever, flats, monkeypatch):
    solve, killed = BlockProblem.solve, []

    def kill_once(problem, mask):
        if not killed and not mask.all():
            killed.extend(distributed.get_client().run(os.getpid).values())
            psutil.Process(killed[0]).kill()
        return solve(problem, mask)

    monkeypatch.setattr(BlockProblem, "solve", kill_once)
    predictions = []
    for data in ("parts --workers 1", "whole.parquet"):
        sever(f"fit {data} {FLAGS} --model m")
        sever("predict m whole.parquet")
        predictions.append(pd.read_csv("predictions.csv")["prediction"])
    assert killed
    np.testing.assert_allclose(*predictions, atol=0.5)

    sever("audit whole.parquet --model m --out whole --clean whole.csv")
    sever("audit parts --model m --clean parts.csv")
    assert rows()["review"].tolist() == rows("whole")["review"].tolist()
    assert rows()["suspect"].tolist() == (flats["agent"] == "C").tolist()
    assert rows()["ref"].tolist() == flats["ref"].tolist()
    assert Path("parts.csv").read_text() == Path("whole.csv").read_text()


def test_a_running_cluster(sever, flats):
    with distributed.LocalCluster(
        n_workers=1, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
    ) as cluster:
        said = sever(f"audit parts {FLAGS} --scheduler {cluster.scheduler_address}").out
        assert cluster.scheduler.n_tasks > 0
    assert '"C"' in said
    assert "What changed in the model" in Path("sever-audit/report.html").read_text("utf-8")


def test_a_scheduler_that_does_not_answer(refused, flats):
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*deaf.getsockname())
        assert "--scheduler: no cluster" in refused(f"audit parts {FLAGS} --scheduler {address}")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("audit parts", "--target"),
        ("stress parts --target rent", "only audit and fit"),
        (f"audit parts {FLAGS} --learner forest", "linear or poisson"),
        (f"audit parts {FLAGS} --type place=text", "unlike 'place'"),
        (f"audit parts {FLAGS} --workers 0", "from 1 up"),
        (f"audit parts {FLAGS} --clean kept.xlsx", "one .parquet, .csv or .tsv"),
        (f"audit parts {FLAGS} --clean parts/late/kept.parquet", "read with the folder"),
        (f"audit parts {FLAGS} --with-columns", "does not copy a folder"),
        (f"audit parts {FLAGS} --decimal dot", "--decimal must be"),
        (f"fit parts {FLAGS} --model parts/b.parquet", "also an input"),
    ],
)
def test_bad_flags_get_one_line(refused, flats, command, cause):
    assert cause in refused(command)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda part: part.drop(columns="floor").to_parquet(), "differ in 'floor'"),
        (lambda part: part.assign(rent="much").to_parquet(), "differ in a column's type"),
        (lambda part: part.assign(area="large").to_parquet(), "save 'area' alike"),
        (lambda part: part.to_parquet()[:-20], "z.parquet is not a readable Parquet"),
    ],
)
def test_a_bad_file_is_named(refused, flats, damage, cause):
    Path("parts/z.parquet").write_bytes(damage(flats[:2]))
    assert cause in refused(f"audit parts {FLAGS}")


def test_an_empty_folder(refused):
    assert "no .parquet file" in refused("audit . --target rent")


def test_decisions_on_a_folder(sever, refused, flats):
    Path("d.csv").write_text("id,decision\n0,drop\n7,keep\n")
    sever(f"audit parts {FLAGS} --decisions d.csv")
    # The report shows a listed row's other columns too.
    assert str(flats["built"][27].date()) in Path("sever-audit/report.html").read_text("utf-8")
    assert rows()["suspect"][[0, 7, 27]].tolist() == [True, False, True]
    Path("d.csv").write_text("line,decision,check\n1,drop,bbbbbbbbbb\n")
    assert "another version" in refused(f"audit parts {FLAGS} --decisions d.csv")


def test_a_bad_run_of_dates_is_found_as_in_one_file(sever):
    rng = np.random.default_rng(0)
    days, x = rng.permutation(600), rng.normal(size=600)
    y = x + rng.normal(size=600) + 3 * (np.abs(days - 312) < 15)
    frame = pd.DataFrame({"x": x, "day": pd.to_datetime(9000 + 11 * days, unit="D"), "y": y})
    Path("parts").mkdir()
    frame.to_parquet("whole.parquet")
    for start in (0, 300):
        frame[start : start + 300].to_parquet(f"parts/{start}.parquet")
    sever("audit whole.parquet --target y --out whole")
    sever("audit parts --target y")
    assert rows()["reason"].str.contains("with day from").any()
    assert rows()["reason"].equals(rows("whole")["reason"])
