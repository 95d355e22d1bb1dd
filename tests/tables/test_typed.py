"""Frames and Parquet files, whose columns have types."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from sever.tables import TableError, apply_schema, infer_schema, read_table


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_frame_is_read_as_its_file_would_be(read, library):
    cells = {
        "size": [1.5, None, 3.5, None],
        "city": ["Oslo", None, "Lima", "Oslo"],
        "price": ["1,200.5", None, "$3", "4"],
        "y": [0.5, None, 1.5, 4.0],
    }
    found = []
    for table in (
        read_table(library.DataFrame(cells)),
        read(pd.DataFrame(cells).to_csv(index=False)),
    ):
        found.append(apply_schema(infer_schema(table, "y"), table))
    pd.testing.assert_frame_equal(found[0].X, found[1].X)
    assert list(found[0].rows) == [0, 2, 3]
    np.testing.assert_array_equal(found[0].X["price"], [1200.5, 3, 4])


def test_a_frames_named_index_is_a_column_and_its_categoricals_stay():
    frame = pd.DataFrame({0: pd.Categorical([10, 20] * 10), "y": np.arange(20) / 3})
    assert read_table(frame).names == ["0", "y"]
    schema = infer_schema(read_table(frame.rename_axis("house")), "y")
    assert [(c.name, c.categories) for c in schema.columns] == [("0", ("10", "20"))]
    assert schema.left_out == {"house": "id"}


def test_what_is_no_table():
    with pytest.raises(TableError, match="not a list"):
        read_table([[1, 2]])
    with pytest.raises(TableError, match="frame is empty"):
        read_table(pd.DataFrame({"a": []}))
