"""A folder of Parquet files gives what the same rows give in one file."""

import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")

FLAGS = "--target rent --id ref --source agent"


@pytest.fixture
def flats(flats, tmp_path):
    """Save the flats whole, and in parts of which one is empty and one lies in a subfolder."""
    frame = flats.assign(place=flats["place"] == "town", number=np.arange(300))
    frame.loc[3, "rent"] = np.nan
    frame.to_parquet(tmp_path / "whole.parquet")
    (tmp_path / "parts/late").mkdir(parents=True)
    for name, start, stop in [("a", 0, 0), ("b", 0, 40), ("late/c", 40, 300)]:
        frame[start:stop].to_parquet(tmp_path / f"parts/{name}.parquet", row_group_size=100)
    (tmp_path / "parts/._b.parquet").write_text("left by a file manager")
    return frame


def rows(folder="sever-audit"):
    return pd.read_csv(f"{folder}/rows.csv", dtype={"ref": str})


@pytest.mark.parametrize("flags", ["", "--log-target", "--task classification --target place"])
def test_the_same_rows_as_in_one_file(sever, flats, flags, monkeypatch):
    monkeypatch.setattr("sever.tables._folder._BLOCK_CELLS", 1000)
    flags = "--ignore rent,agent " + flags if "--target " in flags else f"{FLAGS} {flags}"
    kinds = "" if "place" in flags else "--type place=number"
    sever(f"audit whole.parquet {flags} {kinds} --out whole")
    assert "Left out as an id" in sever(f"audit parts {flags}").out
    assert rows()["suspect"].tolist() == rows("whole")["suspect"].tolist()
    np.testing.assert_allclose(rows()["score"], rows("whole")["score"], atol=0.02)
    assert rows()["line"].tolist() == list(range(1, 301))
    assert rows()["file"].tolist() == ["b.parquet"] * 40 + ["late/c.parquet"] * 260
    assert rows()["line in file"].tolist() == [*range(1, 41), *range(1, 261)]


def test_a_model_from_worker_processes_predicts_and_screens(sever, flats):
    assert "284 of 299" in sever(f"fit parts {FLAGS} --model m --workers 1").out
    sever("predict m whole.parquet")
    expected = 10 * flats["area"] + 200 * flats["place"]
    np.testing.assert_allclose(pd.read_csv("predictions.csv")["prediction"], expected, atol=15)
    sever("audit parts --model m")
    assert rows()["suspect"].tolist() == (flats["agent"] == "C").tolist()
    assert rows()["ref"].tolist() == flats["ref"].tolist()


def test_a_running_cluster(sever, flats):
    with distributed.LocalCluster(
        n_workers=1, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
    ) as cluster:
        said = sever(f"audit parts {FLAGS} --scheduler {cluster.scheduler_address}").out
        assert cluster.scheduler.n_tasks > 0
    assert 'All of them came from "C"' in said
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
        ("audit parts --target rent", "unlike 'agent'"),
        (f"audit parts {FLAGS} --learner forest", "linear or poisson"),
        (f"audit parts {FLAGS} --type floor=category", "--type"),
        (f"audit parts {FLAGS} --workers 0", "from 1 up"),
        (f"audit parts {FLAGS} --clean kept.csv", "--clean"),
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
        (lambda part: part.assign(area=[50, None]).to_parquet(), "no number for 'area' in row 2"),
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
    assert rows()["suspect"][[0, 7, 27]].tolist() == [True, False, True]
    Path("d.csv").write_text("line,decision,check\n1,drop,bbbbbbbbbb\n")
    assert "another version" in refused(f"audit parts {FLAGS} --decisions d.csv")
