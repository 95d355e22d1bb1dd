"""A stored model answers as scikit-learn's own did."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

from sever.learners import Training, describe, unwrap
from sever.model_file import EncoderRecord, load_model, save_model
from sever.model_file._predictors import StoredRegressor, learner_arrays
from sever.tables import apply_schema, read_table

SPARSE = "".join(f"{i % 2} {i % 3}:{i + 1} {4 + i % 2}:2\n" for i in range(20))
LATER = (
    "weight,city,note,day,price,sold,size\n7,Bern,red red hat,2025-03-09,9,no,S\n,,,,4,yes,L\n"
    "1e9,Rome,a worn item,2024-01-05,0,no,M\n"
)


@pytest.fixture
def reloaded(tmp_path):
    def reloaded(model):
        save_model(model, tmp_path / "model")
        return load_model(tmp_path / "model")

    return reloaded


def misfits(pipeline, yardstick, data):
    learner, seen = unwrap(pipeline, Training(pipeline, data.X, data.y))
    codes = np.searchsorted(learner.classes_, data.y) if is_classifier(learner) else None
    return yardstick.misfits(describe(learner, seen.X, seen.y), codes)


def assert_same_answers(model, pipeline, data):
    for method in ("predict", "predict_proba", "decision_function"):
        assert hasattr(model.pipeline, method) == hasattr(pipeline, method)
        if hasattr(pipeline, method):
            ours, theirs = (getattr(one, method)(data.X) for one in (model.pipeline, pipeline))
            if theirs.dtype == object:
                np.testing.assert_array_equal(ours, theirs)
            else:
                np.testing.assert_allclose(np.minimum(ours, 1e29), np.minimum(theirs, 1e29), 1e-10)
    scores = (misfits(one, model.yardstick, data) for one in (model.pipeline, pipeline))
    np.testing.assert_allclose(*scores, rtol=1e-9, atol=1e-9)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    ("learner", "target", "log"),
    [
        *((name, "price", False) for name in ("linear", "poisson", "huber", "forest", "boosting")),
        *((name, "price", True) for name in ("linear", "forest")),
        *((name, "sold", False) for name in ("linear", "svm", "forest", "boosting")),
        *((name, "size", False) for name in ("linear", "svm", "forest", "boosting")),
    ],
)
def test_every_learner_predicts_and_screens_alike(shop, read, fit, reloaded, learner, target, log):
    model, pipeline = fit(shop, target, learner, log, ignore=["note"] * (learner == "boosting"))
    loaded = reloaded(model)
    for name in ("schema", "learner", "log_unit", "yardstick", "id_column"):
        assert getattr(loaded, name) == getattr(model, name)
    assert loaded.yardstick.review_limit == 3.5
    for table in (shop, read(LATER)):
        assert_same_answers(loaded, pipeline, apply_schema(loaded.schema, table))


@pytest.mark.parametrize("learner", ["linear", "forest"])
def test_a_sparse_file(read, fit, reloaded, learner):
    model, pipeline = fit(table := read(SPARSE), "y", learner)
    assert_same_answers(reloaded(model), pipeline, apply_schema(model.schema, table))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_column_that_is_empty_in_all_the_kept_rows(read, fit, reloaded):
    rows = "".join(f"{i * 7 % 11}.5,{i * 1.5 if i < 5 else ''},{i % 13}.1\n" for i in range(30))
    model, pipeline = fit(table := read("a,b,y\n" + rows), "y", rows=slice(5, None))
    assert np.isnan(model.features.moments["b"]).all()
    assert_same_answers(reloaded(model), pipeline, apply_schema(model.schema, table))


def test_a_class_whose_rows_were_all_dropped_is_unknown_to_the_file(shop, fit, reloaded):
    kept = np.array(shop.text("size").to_pylist()) != "M"
    assert reloaded(fit(shop, "size", rows=kept)[0]).schema.target.classes == ("L", "S")


def test_a_loaded_model_is_saved_as_the_same_bytes(shop, fit, reloaded, tmp_path):
    encoder = EncoderRecord("some/model", (), "text", (0.6, -0.8))
    loaded = reloaded(replace(fit(shop, "size", "forest")[0], encoder=encoder))
    save_model(loaded, tmp_path / "again")
    assert loaded.encoder == encoder
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


@pytest.mark.parametrize(
    ("name", "learner", "form"),
    [
        ("forest", RandomForestRegressor(9, random_state=0), np.asarray),
        ("forest", RandomForestRegressor(9, random_state=0), sparse.csr_matrix),
        ("forest", RandomForestRegressor(2, min_samples_leaf=900), np.asarray),
        ("boosting", HistGradientBoostingRegressor(max_iter=9), np.asarray),
    ],
    ids=["forest", "sparse", "no splits", "boosting"],
)
def test_trees_agree_to_the_last_bit_also_at_their_thresholds(name, learner, form):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    arrays = learner_arrays(name, learner.fit(X, X[:, 0] * X[:, 1]))
    # More rows than walk at once, each cell on a threshold or just beside it.
    later = rng.choice(np.append(arrays["threshold"], 0), (9000, 4))
    later = form(later * (1 + rng.choice([-1e-12, 0, 1e-12], later.shape)))
    stored = StoredRegressor(name, arrays, 4)
    np.testing.assert_array_equal(stored.predict(later), learner.predict(later))


@pytest.mark.parametrize("learner", ["linear", "boosting"])
def test_an_embedding_with_a_missing_vector(fit, reloaded, learner):
    vectors = np.random.default_rng(0).normal(3, 1, (40, 5))
    frame = pd.DataFrame({"vector": [None, *vectors[1:].tolist()], "y": vectors[:, 0]})
    model, pipeline = fit(table := read_table(frame), "y", learner)
    loaded = reloaded(model)
    assert (loaded.schema, loaded.schema.columns[0].kind) == (model.schema, "embedding")
    assert_same_answers(loaded, pipeline, apply_schema(loaded.schema, table))


def test_units_are_remembered(shop, fit, reloaded):
    schema = (model := fit(shop, "price")[0]).schema
    columns = (replace(schema.columns[0], unit="kg"), *schema.columns[1:])
    schema = replace(schema, columns=columns, target=replace(schema.target, unit="EUR"))
    assert reloaded(replace(model, schema=schema)).schema == schema
