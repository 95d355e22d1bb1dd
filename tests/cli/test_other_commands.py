import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from sever import SeverRegressor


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
    assert "are suspect" in Path("sever-demo/report.html").read_text("utf-8")


@pytest.fixture
def one_share(monkeypatch):
    monkeypatch.setattr("sever.workflow._stress.SHARES", (0.1,))


def trials():
    return pd.read_csv("sever-stress/stress.csv").set_index(["share", "attack"]).sort_index()


def test_stress_measures_on_rows_that_were_not_attacked(sever, flats, one_share, monkeypatch):
    sources, fit = [], SeverRegressor.fit

    def spy(self, X, y, *, source, **known):
        sources.append(None if source is None else len(set(source)))
        return fit(self, X, y, source=source, **known)

    monkeypatch.setattr(SeverRegressor, "fit", spy)
    flats[flats["agent"] != "C"].to_csv("flats.csv", index=False)
    sever("stress flats.csv --target rent --source agent")
    unharmed, tenth = trials().loc[0], trials().loc[0.1]
    # The noise is uniform within 30, so a sound model misses by 15 on average.
    np.testing.assert_allclose(unharmed["undefended"][~unharmed["triggered"]], 15, rtol=0.2)
    gross = tenth.loc[["Gross errors", "A crafted cluster"]]
    assert (gross["undefended"] > 100).all()
    assert (gross["defended"] < 20).all()
    assert (tenth["undefended"] > 1.1 * unharmed["undefended"])[~tenth["triggered"]].all()
    # The table's two sources, and then the planted one too.
    assert list(filter(None, sources)) == [2, 3]
    assert Path("sever-stress/stress.html").read_text("utf-8").count("<svg") == len(tenth) == 4


def test_stress_on_classes_and_texts(sever, refused, flats, one_share):
    large = flats["area"] > 70
    text = np.where(large, "a roomy flat at number ", "a snug flat at number ") + flats["ref"]
    pd.DataFrame({"text": text, "large": large}).to_csv("ads.csv", index=False)
    said = sever("stress ads.csv --target large").out
    unharmed, tenth = trials().loc[0], trials().loc[0.1]
    assert tenth["planted"].tolist() == [23] * 5
    assert tenth.index[tenth["triggered"]].tolist() == ["A word backdoor"]
    assert unharmed["undefended"]["A word backdoor"] == 0
    assert tenth["undefended"]["A word backdoor"] > 0.8
    assert "on rows with the trigger" in said
    flats[:20].to_csv("few.csv", index=False)
    assert "needs 40" in refused("stress few.csv --target rent")


def test_stress_puts_a_backdoor_into_sparse_rows(sever, flats, one_share):
    X = np.column_stack([flats["floor"], flats["place"] == "town", flats.index % 50 == 0])
    dump_svmlight_file(X, flats["floor"] > 4, "flats.svm")
    sever("stress flats.svm")
    unharmed, attacked = trials()["undefended"].xs("A value backdoor", level="attack")
    assert attacked > unharmed + 0.2
