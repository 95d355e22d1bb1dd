import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def test_help_loads_no_numerical_library():
    code = "import sys, sever.cli; sever.cli.main(['audit', '--help']); print(sorted(sys.modules))"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "--target" in said.stdout
    assert "'numpy'" not in said.stdout


def test_the_demo_shows_the_defence_and_ends_with_a_report(sever):
    said = sever("demo").out
    error = {name: float(value) for name, value in re.findall(r"(?m)^([\w-]+) +(\d+\.\d) ", said)}
    assert list(error) == ["Clean", "Undefended", "Loss-trimmed", "Sever"]
    assert error["Sever"] < 1.03 * error["Clean"]
    assert min(error["Undefended"], error["Loss-trimmed"]) > 1.15 * error["Clean"]
    rows = pd.read_csv("sever-demo/rows.csv")
    assert np.mean(rows["suspect"] == (rows["origin"] == "planted")) > 0.98
    assert "are suspect.</h1>" in Path("sever-demo/report.html").read_text("utf-8")


def test_stress_measures_on_rows_that_were_not_attacked(sever, flats):
    flats[flats["agent"] != "C"].to_csv("flats.csv", index=False)
    sever("stress flats.csv --target rent --out out")
    trials = pd.read_csv("out/stress.csv")
    # The noise is uniform within 30, so a sound model misses by 15 on average.
    np.testing.assert_allclose(trials["undefended"][trials["share"] == 0], 15, rtol=0.2)
    tenth = trials[trials["share"] == 0.1]
    assert len(tenth) == 2
    assert (tenth["undefended"] > 100).all()
    assert (tenth["defended"] < 20).all()
    assert Path("out/stress.html").read_text("utf-8").count("<svg") == 2


def test_stress_on_classes(sever, refused, flats):
    flats.assign(large=flats["area"] > 70).to_csv("flats.csv", index=False)
    sever("stress flats.csv --target large --ignore rent,agent --out out")
    trials = pd.read_csv("out/stress.csv")
    assert trials["attack"].nunique() == 3
    np.testing.assert_allclose(trials["planted"], 226 * trials["share"], atol=1)
    flats[:20].to_csv("few.csv", index=False)
    assert "needs 40" in refused("stress few.csv --target rent")
