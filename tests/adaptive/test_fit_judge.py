"""The script that fits the judge's weights still runs."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.mark.filterwarnings("ignore")
def test_weights_are_fitted_on_a_folder_of_tables(tmp_path, monkeypatch, capsys, linear):
    pytest.importorskip("lightgbm")
    (tmp_path / "regression").mkdir()
    for name in ("a", "b"):
        X, y = linear(200, 3)
        pd.DataFrame(X).assign(target=y).to_csv(tmp_path / f"regression/{name}.csv", index=False)
    cases = tmp_path / "cases.csv"
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path), "--seeds", "0", "--cases", str(cases)])
    runpy.run_path(str(BENCHMARKS / "fit_judge.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "targets, varied: base -" in printed
    assert "without second" in printed
    assert "without the search directions" in printed
    assert np.isin([0, 1], pd.read_csv(cases)["bad"]).all()
