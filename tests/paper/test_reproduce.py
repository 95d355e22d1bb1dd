import shutil

import pandas as pd
import pytest

from sever.cli import main
from sever.experiments import reproduce
from sever.experiments._cases import Scenario, list_cases
from sever.experiments._defences import list_defences
from sever.experiments._figures import write_figures
from sever.experiments._summary import summarise

SETTINGS = {"quick": True, "adaptive": False, "n_jobs": 1}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("reproduction")
    reproduce("ridge-synthetic", out=out, **SETTINGS)
    return out


def test_a_run_writes_its_figures_and_a_comparison(finished):
    figures = {f"figure{number}.{kind}" for number in (2, 3, 7) for kind in ("csv", "png")}
    tables = {"errors.csv", "summary.csv", "summary.md", "results"}
    assert {path.name for path in finished.iterdir()} == figures | tables
    summary = pd.read_csv(finished / "summary.csv")
    assert list(summary["ours"]) == pytest.approx(list(summary["paper"]), rel=0.1)
    curves = pd.read_csv(finished / "figure2.csv", index_col="eps")
    assert curves.loc[0.1, "sever"] == pytest.approx(summary["ours"].iloc[-1], rel=1e-4)
    bins = pd.read_csv(finished / "figure3.csv")
    assert (bins["clean"].sum(), bins["planted"].sum()) == (5000, 500)


def test_a_second_run_computes_only_what_is_missing(finished, tmp_path, capsys):
    out = shutil.copytree(finished, tmp_path / "again")
    saved = out / "results/sever/ridge-synthetic"
    (saved / "0.1_tuned_0.txt").unlink()
    (saved / "0.05_tuned_0.txt").write_text("123.0")
    arguments = ["ridge-synthetic", "--quick", "--no-adaptive", "--jobs", "1", "--out", str(out)]
    assert main(["reproduce", *arguments]) == 0
    assert "2 of 3 attacks done" in capsys.readouterr().err
    before, after = (pd.read_csv(folder / "errors.csv")["error"] for folder in (finished, out))
    assert list(after[after != before]) == [123]


def test_quick_cases_are_among_the_full_ones():
    for experiment in ["ridge-synthetic", "ridge-qsar", "svm-synthetic", "svm-enron"]:
        assert set(list_cases(experiment, True)) < set(list_cases(experiment, False))


def test_the_comparison_covers_the_448_attacks_that_the_authors_report():
    errors = pd.DataFrame(list_cases("svm-enron", False), columns=Scenario._fields)
    labels = summarise(errors.assign(defence="sever", error=0.0))["attack"]
    assert list(labels[:5]) == [f"median of {count}" for count in (96, 96, 96, 88, 72)]


@pytest.mark.parametrize("adaptive", [False, True])
def test_the_default_is_drawn_under_its_own_worst_attack(paper_data, tmp_path, adaptive):
    cases = [case for case in list_cases("svm-enron", True) if case.eps < 0.02]
    rows = [
        (*case, defence, float(defence == "adaptive" and case.attack == "plain-28"))
        for case in cases
        for defence in list_defences(case, adaptive)
    ]
    write_figures(pd.DataFrame(rows, columns=[*Scenario._fields, "defence", "error"]), tmp_path)
    points = pd.read_csv(tmp_path / "figure5.csv")
    drawn = points[points["panel"].str.endswith("default")]
    assert list(drawn["attack"]) == (["none", "plain-28"] if adaptive else [])


def test_bad_requests_fail_before_anything_is_written(tmp_path, capsys):
    with pytest.raises(ValueError, match="ridge-qsar"):
        reproduce("qsar", out=tmp_path / "out")
    assert main(["reproduce", "--jobs", "0", "--out", str(tmp_path / "out")]) == 2
    assert "--jobs must be" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
