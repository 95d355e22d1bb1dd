"""Whatever the bytes, the result is a usable table or one line of TableError."""

import csv
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sever.tables import TableError, apply_schema, infer_schema, make_features, read_table

pytestmark = pytest.mark.usefixtures("capped")
quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)

TOKENS = ["", "1", "2.5", "1,234", "<3", "1e999", "NA", "a", "B", "x y z w", '"', "\0", "\ufeff"]
TOKENS += ["1/2/03", "31.12.2020", "2024-13-45", "0000-01-01", "3 Mar 99", "Total", "é", "5%", "''"]
TOKENS += ["3 kg", "R$ 2", "1:30", "2h 5m", "[1, 2]", "Mean", "2024-01-01 10:00 Asia/Tokyo"]
cells = st.sampled_from(TOKENS) | st.text(max_size=4)
grids = st.integers(1, 4).flatmap(
    lambda n: st.lists(st.lists(cells, min_size=n, max_size=n), min_size=1, max_size=8)
)


def sound_files():
    frame = pd.DataFrame({"x": [1.5, 2.5, 4.0], "y": ["a", "b", "a"]})
    book = openpyxl.Workbook()
    for row in frame.values.tolist():
        book.active.append(row)
    book.save(workbook := io.BytesIO())
    np.savez(arrays := io.BytesIO(), X=np.eye(3), y=np.arange(3))
    text = frame.to_csv(index=False)
    packed = [gzip.compress(text.encode(), mtime=0), text.encode("utf-16"), frame.to_parquet()]
    packed += [frame.to_json(orient="records", lines=lines).encode() for lines in (True, False)]
    return [*packed, workbook.getvalue(), arrays.getvalue(), b"1 1:2 3:4\n-1 2:1\n"]


FILES = sound_files()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "input"


def check(path, content):
    path.write_bytes(content)
    try:
        table = read_table(path)
        schema = infer_schema(table, -1)
        data = apply_schema(schema, table)
    except TableError as error:
        message = str(error)
    else:
        assert np.all(np.diff(table.lines) > 0)
        assert make_features(schema).fit_transform(data.X).shape[0] == len(data.y)
        return
    assert len(message.splitlines()) == 1


@quick
@given(content=st.binary(max_size=60))
def test_any_bytes(path, content):
    check(path, content)


@quick
@given(grid=grids, separator=st.sampled_from(",;\t| "))
def test_any_grid(path, grid, separator):
    check(path, "\n".join(map(separator.join, grid)).encode())


@quick
@given(
    which=st.integers(0, len(FILES) - 1),
    where=st.floats(0, 1),
    patch=st.binary(max_size=4),
    cut=st.booleans(),
)
def test_damaged_files(path, which, where, patch, cut):
    content = FILES[which]
    at = int(where * len(content))
    check(path, content[:at] + patch + (b"" if cut else content[at + len(patch) :]))


@quick
@given(grid=grids)
def test_well_formed_csv_comes_back_unchanged(path, grid):
    rows = [[f"r{i}", *row] for i, row in enumerate(grid)]
    header = [f"c{j}" for j in range(len(rows[0]))]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([header, *rows])
    if "\0" not in path.read_text("utf-8"):
        assert read_table(path, header=1).to_frame().values.tolist() == rows
