import datetime
import decimal
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from sever.columns import as_days, as_numbers, as_text, as_vectors, column_kind, frame_features

N = 60
COLUMNS = {
    "floats": ([i * 0.37 % 1 for i in range(N)], "number"),
    "nullable": (pd.array([i % 7 or None for i in range(N)], "Int64"), "number"),
    "decimals": ([decimal.Decimal(i % 9) / 4 for i in range(N)], "number"),
    "durations": (pd.to_timedelta(np.arange(N) % 9, unit="h"), "number"),
    "digits": ([f"{i}.5" if i else " " for i in range(N)], "number"),
    "sparse": (pd.arrays.SparseArray(np.arange(N) % 3 / 2), "number"),
    "count": (range(N), "id"),
    "years": (range(1950, 1950 + N), "number"),
    "names": ([f"u{i}" for i in range(N)], "id"),
    "codes": (["007", "012"] * 30, "category"),
    "flags": ([True, False, None] * 20, "category"),
    "mixed": ([1, "a", None] * 20, "category"),
    "levels": (pd.Categorical([1, 2, None] * 20), "category"),
    "bins": (pd.cut(np.arange(N), 3), "category"),
    "answers": (["I agree with this very much", "I do not agree at all"] * 30, "category"),
    "tags": ([["a"], ["a", "b"]] * 30, "category"),
    "ragged": ([[1.5] * (1 + i % 3) for i in range(N)], "category"),
    "nothing": ([None] * N, "category"),
    "zoned": (pd.date_range("2024-01-01", periods=N, tz="Asia/Tokyo"), "date"),
    "months": (pd.period_range("2020-01", periods=N, freq="M"), "date"),
    "days": ([datetime.date(2024, 1, 1 + i % 28) for i in range(N)], "date"),
    "iso": ([f"2024-01-{1 + i % 28:02}" for i in range(N)], "date"),
    "notes": ([f"please call about order {i}" for i in range(N)], "text"),
    "repeated": ([" ".join(f"w{i % 3 + j}" for j in range(40)) for i in range(N)], "text"),
    "arrays": (list(np.arange(N * 4, dtype=np.float16).reshape(N, 4)), "embedding"),
    "lists": ([[i, 0.5] if i else None for i in range(N)], "embedding"),
    "printed": ([f"[{i}, -1e-3]" for i in range(N)], "embedding"),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_kinds(name):
    cells, kind = COLUMNS[name]
    assert column_kind(pd.Series(cells), ids=True) == kind


def test_ids_are_told_only_on_request_and_by_name():
    numbers = np.arange(N) * 37 % 101
    assert column_kind(numbers, ids=True, name="area") == "number"
    assert column_kind(numbers, ids=True, name="user_id") == "id"
    assert column_kind(numbers, name="user_id") == "number"


def test_values():
    tokyo = pd.Series(pd.to_datetime(["1970-01-02 21:00", None])).dt.tz_localize("Asia/Tokyo")
    np.testing.assert_array_equal(as_days(tokyo), [1.5, np.nan])
    np.testing.assert_array_equal(as_numbers([datetime.timedelta(minutes=2), None]), [120, np.nan])
    assert as_text([{"a": "é"}, None, True]).to_pylist() == ['{"a": "é"}', "", "true"]
    vectors = as_vectors(["[1, 2]", "[ 3.\n -4e0]", "[1]", "x"], 2)
    np.testing.assert_array_equal(vectors, [[1, 2], [3, -4], [np.nan] * 2, [np.nan] * 2])


def test_every_kind_gives_finite_features_after_cloning_and_pickling():
    frame = pd.DataFrame({name: pd.Series(cells) for name, (cells, _) in COLUMNS.items()})
    features = clone(frame_features(frame, dense=True))
    Z = features.fit_transform(frame)
    assert np.isfinite(Z).all()
    later = frame.iloc[[5, 0], ::-1].assign(extra=1)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(features)).transform(later), Z[[5, 0]])
    assert set(frame) - {column.name for column in features["columns"].columns} == {"names"}
    assert len(features.get_feature_names_out()) == Z.shape[1]


@pytest.fixture
def shop():
    rng = np.random.default_rng(0)
    size, days = rng.normal(size=200), rng.integers(0, 300, 200)
    city, colour = rng.choice(["Oslo", "Lima", None], 200), rng.choice(["red", "blue"], 200)
    cells = {
        "size": [None, *size[1:]],
        "city": city.tolist(),
        "day": [datetime.datetime(2024, 1, 1) + datetime.timedelta(int(d)) for d in days],
        "note": [f"one {c} hat, lot {i}" for i, c in enumerate(colour)],
    }
    return cells, size + 2 * (city == "Oslo") + days / 100 + 2 * (colour == "red")


def test_a_model_learns_from_each_kind_alike_in_pandas_and_polars(shop):
    cells, y = shop
    answers = []
    for frame in (pd.DataFrame(cells), pl.DataFrame(cells)):
        model = make_pipeline(frame_features(frame), Ridge(0.1)).fit(frame[:150], y[:150])
        assert model.score(frame[150:], y[150:]) > 0.9  # each column explains a fifth
        answers.append(model.predict(frame))
    np.testing.assert_allclose(*answers)


def test_an_embedding_keeps_its_geometry_in_any_unit():
    vectors = np.random.default_rng(0).normal(3, [10, 1, 0.1], (50, 3))
    vectors[0] = 1e6
    found = []
    for unit in (1, 1000):
        frame = pd.DataFrame({"e": list(unit * vectors)})
        found.append(frame_features(frame).fit_transform(frame))
    np.testing.assert_allclose(*found, atol=1e-9)
    ratios = pdist(found[0]) / pdist(vectors)
    np.testing.assert_allclose(ratios, ratios[0])
    assert 0.5 < np.median(np.linalg.norm(found[0], axis=1)) < 4


def test_errors_name_the_column(shop):
    frame = pd.DataFrame(shop[0])
    features = frame_features(frame).fit(frame)
    with pytest.raises(ValueError, match='lacks "city"'):
        features.transform(frame.drop(columns="city"))
    with pytest.raises(ValueError, match='"size" of X holds "big"'):
        features.transform(frame.assign(size="big"))
    with pytest.raises(ValueError, match='several columns called "day"'):
        frame_features(frame[["day", "day"]])
    with pytest.raises(ValueError, match="no column to learn from"):
        frame_features(pd.DataFrame({"id": COLUMNS["names"][0]}))
