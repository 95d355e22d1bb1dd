"""The cells of rows on Dask, against those of the same rows in memory."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sever.clues import Cells

dd = pytest.importorskip("dask.dataframe")

from sever.dask import read  # noqa: E402
from sever.dask._cells import BlockCells  # noqa: E402


@pytest.fixture
def frame():
    rng, n = np.random.default_rng(0), 5000
    frame = pd.DataFrame(rng.normal(5, 1, (n, 3)), columns=["plain", "high", "low"])
    frame = frame.assign(skewed=rng.exponential(size=n), rooms=rng.integers(1, 5, n), empty=np.nan)
    frame.loc[4000, "high"], frame.loc[7, "low"], frame.loc[::9, "low"] = 20, -9999, np.nan
    frame.loc[2490:2510, ["plain", "rooms"]] = 5.5, 2
    return frame


def on_dask(frame):
    learner = make_pipeline(make_column_transformer((StandardScaler(), list(frame))), Ridge())
    return BlockCells(read(dd.from_pandas(frame, 4), learner))


def test_only_columns_with_a_gap_before_a_far_value_are_fetched(frame):
    found = dict(on_dask(frame).far_out(10))
    assert list(found) == ["high", "low"]
    assert_array_equal(found["low"], frame["low"])


def test_the_values_that_rows_share_come_rarest_first(frame):
    rows = np.arange(2490, 2511)
    marks = on_dask(frame).shared_values(rows, 3)
    assert [(mark.column, mark.value) for mark in marks] == [("plain", 5.5), ("rooms", 2)]
    assert marks == Cells(frame).shared_values(rows, 3)
