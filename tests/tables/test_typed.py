"""Frames and Parquet files, whose columns have types."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from sever.tables import TableError, apply_schema, infer_schema, read_table, write_clean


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


def arrow_columns():
    words, amounts = ["a", "b"] * 6, [i * 5 % 7 for i in range(12)]
    pairs = [[i / 2, 1.0] for i in amounts]
    numbers = pa.array(amounts)
    tensor = pa.FixedShapeTensorArray.from_numpy_ndarray(np.array(pairs))
    return {
        "string_view": (pa.array(words, pa.string_view()), "category"),
        "binary_view": (pa.array([b"\xff", b"\xfe"] * 6, pa.binary_view()), "category"),
        "fixed binary": (pa.array([b"\xff", b"\xfe"] * 6, pa.binary(1)), "category"),
        "dictionary": (pa.array(words).dictionary_encode(), "category"),
        "list of views": (pa.array([[w] for w in words], pa.list_(pa.string_view())), "category"),
        "struct": (pa.array([{"a": w} for w in words]), "category"),
        "map": (pa.array([[(w, 1)] for w in words], pa.map_(pa.string(), pa.int8())), "category"),
        "half": (pa.array(np.array(amounts, np.float16)), "number"),
        "decimal": (numbers.cast(pa.decimal256(40, 2)), "number"),
        "unsigned": (numbers.cast(pa.uint64()), "number"),
        "duration": (pc.multiply(numbers, 1000).cast(pa.duration("ms")), "number"),
        "time": (pc.multiply(numbers, 10**6).cast(pa.time64("us")), "number"),
        "date": (numbers.cast(pa.int32()).cast(pa.date32()), "date"),
        "zoned": (numbers.cast(pa.timestamp("ns", "Asia/Tokyo")), "date"),
        "fixed list": (pa.array(pairs, pa.list_(pa.float32(), 2)), "embedding"),
        "tensor": (tensor, "embedding"),
        "null": (pa.nulls(12), None),
    }


@pytest.mark.parametrize("name", arrow_columns())
def test_every_arrow_type_is_read_and_written_again(tmp_path, name):
    cells, kind = arrow_columns()[name]
    content = pa.table({"v": cells, "w": np.arange(12) / 2, "y": np.arange(12) / 3})
    pq.write_table(content, path := tmp_path / "in.parquet")
    table = read_table(path)
    schema = infer_schema(table, "y")
    assert {c.name: c.kind for c in schema.columns}.get("v") == kind
    data = apply_schema(schema, table)
    assert not data.problems
    if kind == "number":
        assert list(data.X["v"]) == [i * 5 % 7 for i in range(12)]
    for ending in ("csv", "jsonl", "xlsx", "parquet"):
        write_clean(table, np.arange(12) > 0, clean := tmp_path / f"out.{ending}")
        assert len(read_table(clean)) == 11
    assert pq.read_table(clean).equals(pq.read_table(path).slice(1))


@pytest.mark.parametrize(
    "cell", ["x" * 101, b"x" * 101, [{"a": "x" * 101}]], ids=["text", "bytes", "nested"]
)
def test_the_limit_on_a_cells_length(read, monkeypatch, cell):
    monkeypatch.setattr("sever.tables._typed.MAX_CELL_LENGTH", 100)
    with pytest.raises(TableError, match="'v' has a cell over the limit"):
        read(pd.DataFrame({"v": [cell]}).to_parquet())


@pytest.mark.parametrize(
    "index",
    [pd.Index(list("abcd"), name="house"), pd.RangeIndex(10, 18, 2), pd.RangeIndex(4, name="n")],
    ids=["labels", "range", "named range"],
)
def test_clean_keeps_a_frames_index_and_types(read, tmp_path, index):
    cells = {
        "n": pd.array([1, None, 2, 3], "Int64"),
        "c": pd.Categorical(list("xyxy"), ordered=True),
    }
    frame = pd.DataFrame(cells, index)
    keep = [True, False, True, True]
    write_clean(read(frame.to_parquet()), keep, path := tmp_path / "clean.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(path), frame[keep])


@pytest.mark.parametrize("name", ["kept.xlsx", "kept.jsonl"])
def test_clean_writes_a_date_beyond_the_year_9999_as_text(read, tmp_path, name):
    days = pa.array([0, 3_000_000], pa.date32())
    pq.write_table(pa.table({"until": days, "n": [1, 2]}), file := io.BytesIO())
    write_clean(read(file.getvalue()), np.ones(2, dtype=bool), tmp_path / name)
    assert read_table(tmp_path / name).text("until").to_pylist() == ["1970-01-01", "10183-09-21"]
