"""`sever.audit_table` and `sever.load` give what the commands give."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sever
from sever.cli import main
from sever.model_file import load_model
from sever.strategies import Yardstick
from sever.workflow import Observer, Settings, run_audit
from sever.workflow._arguments import for_python

WRONG = np.arange(200) % 40 == 7


@pytest.fixture
def homes(tmp_path, monkeypatch):
    """The price is 10 a square metre and 200 more in town, within 30. Five are far too high."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    area, place = rng.uniform(20, 120, 200).round(1), rng.choice(["town", "suburb"], 200)
    price = 10 * area + 200 * (place == "town") + rng.uniform(-30, 30, 200) + 3000 * WRONG
    columns = {"area": area, "place": place, "agent": rng.choice(list("ABCD"), 200)}
    frame = pd.DataFrame(columns | {"price": price.round()}, index=rng.permutation(200) + 1000)
    frame.to_csv("homes.csv", index=False)
    return frame


def fit(command):
    assert main(f"fit homes.csv --model m {command}".split()) == 0
    return sever.load("m")


def test_a_path_gives_the_commands_outputs_and_prints_nothing(homes, capsys):
    audit = sever.audit_table("homes.csv", target="price", source="agent")
    assert capsys.readouterr() == ("", "")
    main(["audit", "homes.csv", "--target", "price", "--source", "agent", "--json", "--out", "."])
    assert audit.to_dict() == json.loads(capsys.readouterr().out)
    written = pd.read_csv("rows.csv").fillna({"reason": ""})
    pd.testing.assert_frame_equal(audit.to_frame(), written, check_dtype=False, atol=1e-4)
    assert audit.verdict in audit.to_html()


def test_a_frame_has_an_entry_for_every_row(homes):
    homes.iloc[[0, 3], -1] = np.nan
    audit = sever.audit_table(homes, "price", trusted=np.array([47]), excluded=np.array([3, 5]))
    expected = WRONG.copy()
    expected[[47, 3, 5]] = False, True, True
    np.testing.assert_array_equal(audit.suspect, expected)
    rows = audit.to_frame()
    assert rows.index.equals(homes.index)
    np.testing.assert_array_equal(rows["suspect"], expected)
    np.testing.assert_array_equal(rows["review"], audit.review)
    assert np.isnan(audit.scores[0])
    assert "without a usable 'price'" in repr(audit)
    for group in audit.suspect_groups:
        assert (audit.groups[group.examples.index] == group.number).all()


def test_polars_and_columns_named_by_numbers(homes):
    pl = pytest.importorskip("polars")
    np.testing.assert_array_equal(sever.audit_table(pl.from_pandas(homes), "price").suspect, WRONG)
    np.testing.assert_array_equal(
        sever.audit_table(homes.set_axis(range(4), axis=1), 3).suspect, WRONG
    )


def test_a_saved_model_predicts_and_screens(homes):
    model = fit("--target price --ignore agent")
    assert (model.target, model.columns) == ("price", ["area", "place"])
    expected = 10 * homes["area"] + 200 * (homes["place"] == "town")
    np.testing.assert_allclose(model.predict(homes[["place", "area"]]), expected, atol=15)
    np.testing.assert_array_equal(model.predict("homes.csv"), model.predict(homes))
    with pytest.warns(match="does not know in 50%"), pytest.warns(UserWarning, match="'moon'"):
        model.predict(homes[:2].assign(place=["town", "moon"]))
    with pytest.raises(ValueError, match="no probabilities"):
        model.predict_proba(homes)

    audit = model.screen(homes, fail_above=0.02)
    np.testing.assert_array_equal(audit.suspect, WRONG)
    assert "fail_above" in audit.to_dict()["failures"][0]
    with pytest.raises(ValueError, match="`log_target` was settled"):
        model.screen(homes, log_target=True)


@pytest.mark.parametrize("labels", [(0, 1), (False, True), ("no", "yes")], ids=str)
def test_classes_come_back_as_the_frame_had_them(homes, labels):
    homes["large"] = np.where(homes["area"] > 70, *labels[::-1])
    homes.to_csv("homes.csv", index=False)
    model = fit("--target large --ignore price")
    assert np.mean(model.predict(homes) == homes["large"]) > 0.9
    chances = model.predict_proba(homes)
    assert chances.index.equals(homes.index)
    assert np.mean(chances.idxmax(axis=1) == homes["large"]) > 0.9
    assert (model.screen(homes).to_frame()["actual"] == homes["large"]).all()


def test_rows_for_review_pass_unless_strict(homes):
    fit("--target price --ignore agent")
    # In units of 100, a miss of 300 is for review and one of 3,000 is suspect.
    model = replace(load_model("m"), yardstick=Yardstick(100.0, 10.0, 2.0))
    doubtful = np.arange(200) % 20 == 1
    homes["price"] += 300 * doubtful

    result = run_audit(homes, Settings(fail_above=0.03), Observer(), model)
    rows = result.rows()
    np.testing.assert_array_equal(rows["suspect"], WRONG)
    np.testing.assert_array_equal(rows["review"], doubtful)
    np.testing.assert_array_equal(rows["review group"] >= 0, doubtful)
    (group,) = result.summary()["review_groups"]
    assert sorted(group["lines"]) == list(range(2, 201, 20))
    assert not any("--fail-above" in failure for failure in result.failures)
    result.write_clean("clean.csv")
    assert len(pd.read_csv("clean.csv")) == 195

    strict = run_audit(homes, Settings(fail_above=0.03, strict=True), Observer(), model)
    np.testing.assert_array_equal(strict.removed, WRONG | doubtful)
    assert any("--fail-above" in failure for failure in strict.failures)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": None}, "with `target`"),
        ({"target": "prize"}, "^`target`: .* Did you mean 'price'"),
        ({"ignore": ["nothing"]}, "^`ignore`: "),
        ({"source": "price"}, "`source` and `target` both"),
        ({"source": np.zeros(200)}, "names of columns"),
        ({"types": {"area": "size"}}, "^`types` must be"),
        ({"contamination": "5%"}, "^`contamination` takes a share"),
        ({"random_state": None}, "^`random_state` takes"),
        ({"learner": "magic"}, "^`learner`"),
        ({"excluded": [True, False]}, "^excluded must be 200"),
        ({"target": "place", "log_target": True}, "task='regression'"),
    ],
)
def test_errors_name_arguments(homes, settings, message):
    with pytest.raises(ValueError, match=message) as caught:
        sever.audit_table(homes, **{"target": "price"} | settings)
    assert "--" not in str(caught.value)


def test_what_is_no_table_or_no_argument_is_refused(homes):
    with pytest.raises(ValueError, match="not a ndarray"):
        sever.audit_table(homes.to_numpy(), -1)
    with pytest.raises(TypeError, match="'seed'"):
        sever.audit_table(homes, "price", seed=1)


def test_a_users_own_text_is_not_respelled():
    said = "--id: this one's column '--id' is gone; pass --header 0, or --date-order dmy."
    expected = "`id`: this one's column '--id' is gone; pass header=0, or date_order='dmy'."
    assert for_python(said) == expected
