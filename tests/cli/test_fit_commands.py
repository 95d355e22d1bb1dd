from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FIT = "fit flats.csv --target rent --id ref --source agent --model flats.sever"


def predictions():
    return pd.read_csv("predictions.csv", dtype={"ref": str})


def test_predictions_follow_the_sound_rows(sever, flats):
    assert "285 of 300" in sever(FIT).out
    Path("new.csv").write_text(
        "Place;extra;floor;ref;AREA\ntown;1;2;01;100,5\nsuburb;2;;02;50\nmoon;3;1;03;50\n"
    )
    said = sever("predict flats.sever new.csv").out
    assert "'moon'" in said
    assert predictions()["ref"].tolist() == ["01", "02", "03"]
    np.testing.assert_allclose(predictions()["prediction"], [1205, 500, 600], atol=15)


def test_a_missing_column_is_named(sever, refused, flats):
    sever(FIT)
    flats.drop(columns="floor").to_csv("new.csv", index=False)
    assert "lacks 'floor'" in refused("predict flats.sever new.csv")
    assert "also an input" in refused("predict flats.sever flats.csv --out flats.sever")


def test_predictions_go_to_a_pipe_or_a_csv_file(sever, refused, flats):
    sever(FIT)
    sever("predict flats.sever flats.csv")
    piped = sever("predict flats.sever flats.csv --out -").out
    assert piped.encode() == Path("predictions.csv").read_bytes()
    assert "written as CSV" in refused("predict flats.sever flats.csv --out p.xlsx")


def test_class_names_cannot_become_formulas(sever, flats):
    flats["size"] = np.where(flats["area"] > 70, "=large", "small")
    flats.to_csv("flats.csv", index=False)
    sever("fit flats.csv --target size --ignore rent,agent --model flats.sever")
    sever("predict flats.sever flats.csv")
    assert np.mean(predictions()["prediction"] == flats["size"].replace("=large", "'=large")) > 0.95
    chances = predictions()[["probability of =large", "probability of small"]]
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-5)


def test_a_new_batch_is_judged_by_the_model(sever, refused, flats):
    sever(FIT)
    # Among themselves these rows agree, so only the earlier model can tell that most are wrong.
    batch = flats[flats["agent"] != "C"][:20].copy()
    batch["rent"] += np.where(np.arange(20) < 15, 500, 0)
    batch.to_csv("batch.csv", index=False)
    sever("audit batch.csv --model flats.sever --out out --fail-above 50%", status=1)
    rows = pd.read_csv("out/rows.csv", dtype={"ref": str})
    assert rows["suspect"].tolist() == [True] * 15 + [False] * 5
    assert rows["ref"].tolist() == batch["ref"].tolist()
    assert "--log-target was settled" in refused("audit batch.csv --model flats.sever --log-target")


def test_a_skewed_target(sever):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, 400)
    pd.DataFrame({"x": x, "y": np.exp(2 * x + rng.uniform(-0.1, 0.1, 400))}).to_csv("t.csv")
    assert "400 of 400" in sever("fit t.csv --target y --log-target --model m").out
    sever("predict m t.csv")
    np.testing.assert_allclose(predictions()["prediction"], np.exp(2 * x), rtol=0.05)


@pytest.mark.parametrize("learner", ["huber", "svm", "poisson", "forest", "boosting"])
def test_every_learner_predicts_and_screens(sever, flats, learner):
    sound = flats[flats["agent"] != "C"][:120]
    sound.assign(large=sound["area"] > 70).to_csv("flats.csv", index=False)
    target = "large" if learner == "svm" else "rent"
    sever(f"fit flats.csv --target {target} --learner {learner} --model m")
    sever("predict m flats.csv")
    predicted = predictions()["prediction"].to_numpy(float)
    assert np.corrcoef(predicted, sound["area"])[0, 1] > 0.8
    sever("audit flats.csv --model m --fail-above 5%")
