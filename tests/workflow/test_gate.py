"""The gate stops a batch that is faulty as a whole, names the cause, and lets sound ones pass."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import sever
from sever.cli import main
from sever.model_file import Model, load_model, log_unit, make_pipeline, save_model
from sever.strategies import Yardstick
from sever.tables import TableError, apply_schema, infer_schema, read_table
from sever.workflow._gate import Intake, batch_faults, column_faults, profile_of

TARGETS = ["price", "sold"]


def houses(n, seed=0):
    """Area, age and town set the price, with noise of 10. The door and the agent do nothing."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "area": rng.lognormal(4.5, 0.5, n).round(1),
            "age": rng.normal(50, 10, n).round(1),
            "door": rng.normal(90, 5, n).round(1),
            "town": rng.choice(["Oslo", "Lima", "Rome"], n),
            "agent": rng.choice(["A", "B"], n),
        }
    )
    worth = frame.area / 2 - frame.age + 30 * (frame.town == "Oslo")
    sold = np.where(rng.random(n) < expit(worth / 15 - 2), "yes", "no")
    return frame.assign(price=(200 + worth + rng.normal(0, 10, n)).round(2), sold=sold)


def fit(frame, target, learner="linear", log=False, noise=10.0, kept=None, **reading):
    """A plain fit, so that no test depends on which rows a strategy removes."""
    table = read_table(frame.drop(columns=[c for c in TARGETS if c != target and c in frame]))
    data = apply_schema(schema := infer_schema(table, target, **reading), table)
    kept = np.ones(len(data.y), dtype=bool) if kept is None else kept
    unit = log_unit(schema, data.y) if log else None
    pipeline = make_pipeline(schema, learner, unit).fit(data.X[kept], data.y[kept])
    yardstick = Yardstick(1.0, 3.0) if schema.target.classes else Yardstick(noise, 5.0)
    profile = profile_of(schema, Intake.of(table, data), kept)
    return Model(schema, learner, unit, pipeline, yardstick, profile=profile)


def faults(model, frame, allowance=None, dropped=None):
    table = read_table(frame)
    intake = Intake.of(table, apply_schema(model.schema, table), dropped)
    return batch_faults(model, intake, allowance)


def found(*args, **options):
    return [(fault.kind, fault.column, fault.fails) for fault in faults(*args, **options)]


def blanked(frame, column, share=1.0):
    return frame.assign(**{column: frame[column].mask(np.arange(len(frame)) < share * len(frame))})


@pytest.fixture(scope="module")
def models():
    return {target: fit(houses(1500), target) for target in TARGETS}


@pytest.fixture(scope="module")
def batch():
    return houses(400, seed=1)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("has_profile", [True, False])
def test_sound_batches_of_any_size_pass(models, target, has_profile):
    model = models[target] if has_profile else replace(models[target], profile=None)
    for seed, n in enumerate([1, 2, 5, 20, 60, 200, 3000], 1):
        assert faults(model, houses(n, seed)) == []


BREAKS = {
    "blank": (lambda t: blanked(t, "area"), "blank", "area"),
    "half blank": (lambda t: blanked(t, "area", 0.5), "blank", "area"),
    "unreadable": (lambda t: t.assign(age="#REF"), "blank", "age"),
    "zeros": (lambda t: t.assign(age=0), "blank", "age"),
    "blank category": (lambda t: blanked(t, "town"), "blank", "town"),
    "recoded category": (lambda t: t.assign(town=t.town.str[0]), "unseen", "town"),
    "months": (lambda t: t.assign(age=12 * t.age), "unit", "age"),
    "hectares": (lambda t: t.assign(area=t.area / 10_000), "unit", "area"),
    "absurd": (lambda t: t.assign(area=t.area * 1e140), "unit", "area"),
}


@pytest.mark.parametrize("how", BREAKS)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("has_profile", [True, False])
def test_a_broken_column_is_the_only_cause_given(models, batch, how, target, has_profile):
    change, *cause = BREAKS[how]
    model = models[target] if has_profile else replace(models[target], profile=None)
    assert found(model, change(batch)) == [(*cause, True)]
    X = apply_schema(model.schema, read_table(change(batch)), with_target=False).X
    assert [(f.kind, f.column, f.fails) for f in column_faults(model, X)] == [(*cause, True)]


@pytest.mark.parametrize("code", [-1, -9999, 999])
def test_a_placeholder_is_a_gap(models, batch, code):
    def coded(frame, share):
        return frame.assign(age=blanked(frame, "age", share).age.fillna(code))

    (fault,) = faults(models["price"], coded(batch, 0.5))
    assert (fault.kind, fault.fails, fault.figures["share"]) == ("blank", True, 0.5)
    assert f"placeholder ({code})" in fault.sentence
    as_usual = fit(coded(houses(1500), 0.15), "price", kept=np.arange(1500) >= 225)
    assert "blank" not in [fault.kind for fault in faults(as_usual, coded(batch, 0.15))]


def test_an_absurd_cell_is_for_review_although_the_model_ignores_it(models, batch, tmp_path):
    # The door moves no prediction, and here nor does a row's score matter.
    save_model(replace(models["price"], yardstick=Yardstick(10.0, 1e9)), tmp_path / "model")
    model, batch = sever.load(tmp_path / "model"), batch.copy()
    batch.loc[3, "door"], batch.loc[5, "area"], batch.loc[7, "door"] = 900, -1, -5
    audit = model.screen(batch, trusted=[7])
    assert (np.flatnonzero(audit.review).tolist(), audit.suspect.sum()) == ([3, 5], 0)
    assert audit.to_frame()["reason"][3].startswith("door is 900")
    assert np.flatnonzero(model.screen(batch, strict=True).suspect).tolist() == [3, 5, 7]
    assert "door is far outside" in model.screen(batch[3:4]).to_frame()["reason"][3]
    assert not model.screen(batch[10:].assign(door=900)).review.any()


def test_the_figures_are_the_planted_ones(models, batch):
    (unit,) = faults(models["price"], batch.assign(age=12 * batch.age))
    assert unit.figures["factor"] == pytest.approx(12, rel=0.03)
    assert "12 times larger" in unit.sentence
    # Age moves the price by one noise level, so blanking half of it moves it by the root of half.
    (blank,) = faults(models["price"], blanked(batch, "age", 0.5))
    assert blank.figures == pytest.approx(
        {"share": 0.5, "usual share": 0, "effect": 0.71}, rel=0.15
    )
    (offset,) = faults(models["price"], batch.assign(price=batch.price - 15))
    assert offset.figures["offset"] == pytest.approx(-15, abs=2)
    assert "too low" in offset.sentence


@pytest.mark.parametrize("column", ["door", "agent"])
def test_a_column_that_the_model_ignores_is_only_mentioned(models, batch, column):
    assert found(models["price"], blanked(batch, column)) == [("blank", column, False)]


def test_slight_columns_fail_together():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2400, 30))).add_prefix("x")
    frame["y"] = 0.15 * frame.sum(axis=1) + rng.normal(size=2400)
    model, batch = fit(frame[:2000], "y", noise=1.0), frame[2000:]
    assert found(model, blanked(batch, "x0")) == [("blank", "x0", False)]
    *named, rest = faults(model, batch.assign(**dict.fromkeys(frame.columns[:30], np.nan)))
    assert [fault.fails for fault in named] == [True] * 20
    assert rest.figures == {"columns": 10}


def test_gaps_as_in_training_and_short_runs_of_them_pass(models, batch):
    assert faults(models["price"], blanked(batch, "area", 0.05)) == []
    model = fit(blanked(houses(1500), "area", 0.4), "price", noise=20.0)
    assert faults(model, blanked(batch, "area", 0.45)) == []
    assert found(model, blanked(batch, "area", 0.9)) == [("blank", "area", True)]


def test_new_categories_pass_where_training_had_many_rare_ones(batch):
    def streets(t, start):
        own = pd.Series([f"street {start + i}" for i in range(len(t))])
        return t.assign(town=t.town.mask(t.index % 5 == 0, own))

    model = fit(streets(houses(600), 0), "price", noise=12.0, types={"town": "category"})
    assert faults(model, streets(batch, 1000)) == []


def test_the_targets_tell_a_unit_from_a_drift(models):
    pool, model = houses(6000, seed=2), models["price"]
    assert found(model, pool.assign(area=2.2 * pool.area)[:400]) == [("unit", "area", True)]
    assert faults(model, pool[pool.area > 140]) == []
    large = pool[pool.area.between(140, 160)]
    assert found(model, large.assign(price=large.price - 30)) == [("targets", "price", True)]
    (fault,) = faults(model, pool[pool.age < 28])
    assert (fault.kind, fault.fails) == ("unit", False)
    assert "does not fit the targets better" in fault.sentence


def test_columns_that_go_together_are_undone_together():
    rng = np.random.default_rng(0)
    start = rng.lognormal(3, 0.6, 1500)
    frame = pd.DataFrame({"start": start, "end": start + rng.uniform(0, 8, 1500)})
    frame["y"] = frame.end - frame.start + rng.normal(size=1500)
    batch = frame[1000:].assign(start=lambda t: 2.2 * t.start, end=lambda t: 2.2 * t.end)
    causes = found(fit(frame[:1000], "y", noise=1.0), batch)
    assert causes == [("unit", "start", True), ("unit", "end", True)]


def test_a_few_wild_cells_are_no_change_of_unit(models, batch):
    wild = batch.assign(age=batch.age.mask(batch.index < 30, 1e9))
    assert faults(models["price"], wild) == faults(models["price"], wild[:4]) == []


def test_a_narrow_column_may_creep_and_an_indicator_may_be_all_zero(models, batch):
    assert faults(models["price"], batch.assign(door=1.3 * batch.door)) == []
    frame = houses(1500)
    model = fit(frame.assign(town=1 * (frame.town == "Oslo")), "price")
    assert faults(model, batch[batch.town != "Oslo"].assign(town=0)) == []


def test_the_usual_size_is_that_of_the_kept_rows():
    frame = houses(1500)
    is_bad = np.arange(1500) % 4 == 0
    model = fit(frame.assign(age=frame.age.mask(is_bad, 1e9)), "price", kept=~is_bad)
    assert model.profile.columns["age"].log_size == pytest.approx(np.log(50), abs=0.05)


def test_time_may_move_on_but_a_date_may_not_go_blank():
    def days(n, start):
        frame = houses(n, seed=n).assign(day=pd.date_range(start, periods=n, freq="6h"))
        return frame.assign(price=frame.price + 30 * (frame.day.dt.day_of_week > 4))

    model, batch = fit(days(1500, "1971-01-01"), "price"), days(300, "1972-06-01")
    assert faults(model, batch) == []
    assert found(model, blanked(batch, "day")) == [("blank", "day", True)]


@pytest.mark.parametrize("share", [0.6, 1.0])
@pytest.mark.parametrize("kind", ["text", "embedding"])
def test_a_text_or_a_vector_gone_blank(kind, share):
    rng = np.random.default_rng(0)
    good = rng.random(600) < 0.5
    texts = [f"a {'fine' if g else 'poor'} thing w{i % 50}" for i, g in enumerate(good)]
    cells = texts if kind == "text" else (rng.normal(size=(600, 4)) + 3 * good[:, None]).tolist()
    frame = pd.DataFrame({"v": cells, "x": rng.random(600), "y": np.where(good, "up", "down")})
    model = fit(frame[:400], "y", types={"v": kind})
    assert faults(model, frame[400:]) == []
    assert found(model, blanked(frame[400:], "v", share)) == [("blank", "v", True)]


def test_rows_that_could_not_be_judged(models, batch):
    recoded = batch.assign(sold=batch.sold.replace("yes", "1"))
    assert found(models["sold"], recoded)[0] == ("unjudged", "sold", True)
    few = blanked(batch, "price", 0.05)
    (fault,) = faults(models["price"], few, 0.02)
    assert fault.figures == {"rows": 20, "share": 0.05, "usual share": 0}
    assert faults(models["price"], few, 0.1) == []
    assert faults(models["price"], few, 0.02, dropped=np.arange(400) < 20) == []
    assert faults(models["price"], few, 0.02, dropped=np.ones(400, dtype=bool)) == []
    as_usual = fit(blanked(houses(1500), "price", 0.3), "price")
    assert faults(as_usual, blanked(batch, "price", 0.34), 0.02) == []


@pytest.mark.parametrize("has_profile", [True, False])
def test_a_class_that_has_gone(models, batch, has_profile):
    model = models["sold"] if has_profile else replace(models["sold"], profile=None)
    (fault,) = faults(model, batch.assign(sold="no"))
    assert (fault.kind, fault.fails, fault.figures["share"]) == ("targets", True, 0)
    assert fault.figures["expected share"] == pytest.approx(np.mean(batch.sold == "yes"), abs=0.05)


def test_another_mix_of_rows_and_a_slight_shift_pass(models):
    pool = houses(8000, seed=3)
    assert faults(models["sold"], pool[pool.town == "Oslo"]) == []
    assert faults(models["price"], pool.assign(price=pool.price + 3)) == []
    slight = pool.assign(sold=pool.sold.mask(pool.index % 4 == 0, "no"))
    assert not any(fault.fails for fault in faults(models["sold"], slight))


def test_a_badly_calibrated_model_passes_a_batch_like_its_training_table():
    frame = houses(1500)
    model = fit(frame, "sold", kept=((frame.sold == "no") | (frame.index % 5 == 0)).to_numpy())
    batch = houses(2000, seed=4)
    assert faults(model, batch) == faults(replace(model, profile=None), batch) == []


def test_some_wrong_targets_are_left_to_screening(models, batch):
    assert faults(models["price"], batch.assign(price=batch.price + 99 * (batch.index < 80))) == []
    assert faults(models["price"], batch[:10].assign(price=0.5)) == []


@pytest.mark.parametrize("target", TARGETS)
def test_targets_of_other_rows(models, batch, target):
    shifted = batch.assign(**{target: np.roll(batch[target].to_numpy(), 1)})
    assert found(models[target], shifted) == [("unrelated", target, True)]


def test_an_overconfident_model_still_passes_sound_targets(models):
    pool = houses(6000, seed=5)
    noisy = pool.assign(price=pool.price.where(pool.index % 10 == 0, np.roll(pool.price, 1)))
    assert faults(models["price"], noisy) == []


@pytest.mark.parametrize(
    ("learner", "target", "options"),
    [
        ("poisson", "price", {"noise": 0.7}),
        ("linear", "price", {"log": True, "noise": 0.055}),
        ("boosting", "price", {"noise": 12.0}),
        ("svm", "sold", {}),
    ],
    ids=["poisson", "log", "boosting", "svm"],
)
def test_other_learners(batch, learner, target, options):
    model = fit(houses(800), target, learner, **options)
    assert faults(model, batch) == []
    assert found(model, blanked(batch, "area")) == [("blank", "area", True)]
    off = batch.assign(price=1.1 * batch.price, sold="no")
    assert found(model, off) == [("targets", target, True)]


def test_a_sparse_file_has_its_targets_checked(tmp_path):
    def table(label):
        rows = (f"{label(i)} {i % 2}:{i % 7 + 1} 3:{i}\n" for i in range(100))
        (tmp_path / "rows").write_text("".join(rows))
        return tmp_path / "rows"

    first = read_table(table(lambda i: i % 2))
    data = apply_schema(schema := infer_schema(first, "y"), first)
    pipeline = make_pipeline(schema, "linear").fit(data.X, data.y)
    profile = profile_of(schema, Intake.of(first, data), np.ones(100, dtype=bool))
    model = Model(schema, "linear", None, pipeline, Yardstick(1.0, 3.0), profile=profile)
    assert found(model, table(lambda i: i % 2)) == []
    assert found(model, table(lambda i: 0)) == [("targets", "y", True)]


def test_repeats_are_mentioned_unless_they_are_usual(models, batch):
    (fault,) = faults(models["price"], pd.concat([batch, batch[:7]]))
    assert (fault.kind, fault.fails, fault.figures["rows"]) == ("repeated", False, 7)
    assert "lines 401, 402" in fault.sentence
    coarse = ["town", "agent", "sold"]
    assert faults(fit(houses(1500)[coarse], "sold"), batch[coarse]) == []


def test_the_profile_is_saved_and_does_not_grow_with_the_rows(models, tmp_path):
    save_model(models["sold"], tmp_path / "large")
    save_model(fit(houses(50), "sold"), tmp_path / "small")
    assert load_model(tmp_path / "large").profile == models["sold"].profile
    assert (tmp_path / "large").stat().st_size < (tmp_path / "small").stat().st_size + 300


@pytest.mark.parametrize(
    "change", [{"unjudged": 2}, {"n_rows": 0}, {"classes": {}}, {"columns": {}}]
)
def test_a_damaged_profile_is_refused(models, tmp_path, change):
    model = models["sold"]
    save_model(replace(model, profile=replace(model.profile, **change)), tmp_path / "model")
    with pytest.raises(TableError, match="damaged"):
        load_model(tmp_path / "model")


def test_the_commands_and_python_say_the_same(batch, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command):
        status = main(command.split())
        return status, *capsys.readouterr()

    houses(400).drop(columns="sold").to_csv("old.csv", index=False)
    batch.to_csv("sound.csv", index=False)
    blanked(batch, "age").to_csv("new.csv", index=False)
    assert run("fit old.csv --target price --model m")[0] == 0
    status, out, _ = run("audit sound.csv --model m --fail-above 10% --json")
    assert (status, json.loads(out)["gate"]) == (0, [])

    status, out, said = run("audit new.csv --model m --fail-above 10% --json")
    (fault,) = (summary := json.loads(out))["gate"]
    assert (status, fault["kind"], fault["column"]) == (1, "blank", "age")
    assert summary["failures"] == [sentence := fault["sentence"]]
    assert sentence in said
    assert "is blank or unreadable in 100%" in (tmp_path / "sever-audit/report.html").read_text()
    status, said, _ = run("audit new.csv --model m")
    assert status == 0
    assert "faulty as a whole" in said
    assert f"Warning: {sentence}" in run("predict m new.csv")[1]

    assert sever.load("m").screen("new.csv").to_dict()["gate"] == [fault]
    with pytest.warns(UserWarning, match='"age" is blank'):
        sever.load("m").predict("new.csv")
