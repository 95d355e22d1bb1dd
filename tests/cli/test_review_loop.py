"""What the user knows of the rows reaches the fit, and comes back in the outputs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sever import SeverRegressor

FLAGS = "flats.csv --target rent --id ref --ignore agent"


def rows():
    return pd.read_csv("sever-audit/rows.csv", dtype={"ref": str})


@pytest.fixture
def fits(monkeypatch):
    """The estimator and the arguments of each fit."""
    calls, fit = [], SeverRegressor.fit

    def spy(self, X, y, **known):
        calls.append((self, X, known))
        return fit(self, X, y, **known)

    monkeypatch.setattr(SeverRegressor, "fit", spy)
    return calls


def test_decisions_on_an_audit(sever, flats):
    flats.loc[1, "rent"] = np.nan
    flats.to_csv("flats.csv", index=False)
    planted = flats["agent"] == "C"
    words = pd.Series("drop", flats.index[planted | (flats.index < 2)]).mask(lambda w: w.index == 7)
    decisions = pd.DataFrame({"id": flats["ref"], "decision": words.fillna("keep")}).dropna()
    decisions.to_csv("decisions.csv", index=False)

    flags = "--decisions decisions.csv --clean clean.csv --fail-above 1% --json"
    summary = json.loads(sever(f"audit {FLAGS} {flags}").out)
    dropped = (planted & (flats.index != 7)) | (flats.index < 2)
    assert rows()["suspect"].tolist() == dropped.tolist()
    assert not rows()["review"][decisions.index].any()
    assert set(rows()["reason"][dropped]) == {"Dropped by decision."}
    assert (summary["n_suspects"], summary["n_excluded"]) == (0, 16)
    assert pd.read_csv("clean.csv", dtype=str)["ref"].tolist() == flats["ref"][~dropped].tolist()


def test_decisions_sources_and_strict_reach_the_fit(sever, refused, flats, fits):
    flats = flats.rename(columns={"floor": "lab, day"})
    flats.to_csv("flats.csv", index=False)
    Path("d.csv").write_text("line,decision\n2,drop\n9,keep\n")
    flags = "flats.csv --target rent --strict --decisions d.csv --source agent,place"
    said = sever([*f"fit {flags} --model m --source".split(), "lab, day"]).out
    ((model, X, known),) = fits
    assert model.strict
    assert list(X) == ["area"]
    assert known["source"].to_dict("list") == {
        name: flats[name].astype(str).tolist() for name in ("agent", "place", "lab, day")
    }
    assert np.flatnonzero(known["excluded"]).tolist() == [0]
    assert np.flatnonzero(known["trusted"]).tolist() == [7]
    assert "1 row by decision" in said
    assert "also an input" in refused(f"fit {flags} --model d.csv")


def test_several_sources_are_listed(sever, flats):
    summary = json.loads(sever("audit flats.csv --target rent --source agent,floor --json").out)
    named = {(one["column"], one["name"]): one["stands_out"] for one in summary["sources"]}
    assert len(named) == 3 + 9
    assert named["agent", "C"]
    assert not named["agent", "A"]
    assert list(rows())[:3] == ["line", "agent", "floor"]


def test_a_class_that_is_dropped_whole_is_none_of_the_models(sever, flats):
    flats["size"] = np.where(flats["area"] > 70, "large", "small")
    flats.loc[:1, "size"] = "smal"
    flats.to_csv("flats.csv", index=False)
    Path("d.csv").write_text("line,decision\n2,drop\n3,drop\n")
    flags = "flats.csv --target size --ignore rent,agent --decisions d.csv"
    sever(f"audit {flags}")
    assert rows()["suspect"][:2].all()
    sever(f"fit {flags} --model m")
    sever("predict m flats.csv")
    assert "probability of smal" not in pd.read_csv("predictions.csv")
    sever("audit flats.csv --model m --decisions d.csv")
    assert rows()["suspect"][:2].all()


def test_rows_carry_the_inputs_columns(sever, flats):
    flats.rename(columns={"floor": "score"}).assign(**{"score (input)": "=1"}).to_csv(
        "flats.csv", index=False
    )
    sever(f"audit {FLAGS} --with-columns")
    theirs = rows().iloc[:, -6:]
    assert list(theirs) == ["area", "score (input)'", "place", "agent", "rent", "score (input)"]
    assert theirs["score (input)'"].tolist() == flats["floor"].tolist()
    assert set(theirs["score (input)"]) == {"'=1"}


def test_the_verdict_names_the_columns_that_went_unchecked(sever, flats):
    flats.assign(notes="").to_csv("flats.csv", index=False)
    verdict = json.loads(sever("audit flats.csv --target rent --json").out)["verdict"]
    assert verdict.endswith('Not checked: "ref" (taken for an id) and "notes" (empty).')

    sever(f"fit {FLAGS},notes --model m")
    flats.assign(floor="?").to_csv("flats.csv", index=False)
    verdict = json.loads(sever("audit flats.csv --model m --json").out)["verdict"]
    assert verdict.endswith('Not checked: "floor" (no cell could be read).')
