import csv
import datetime
import errno
import io

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

from sever._common.files import atomic_write, check_outputs
from sever.tables import TableError, apply_schema, infer_schema, read_table, write_clean, write_csv


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_a_failed_write_leaves_the_old_file_alone(tmp_path, failure):
    path = tmp_path / "out.csv"
    path.write_text("old")

    def write():
        with atomic_write(path) as file:
            file.write("half")
            raise failure

    with pytest.raises(type(failure)):
        write()
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("out.csv", "old")]


def test_outputs_may_not_be_inputs_or_each_other(tmp_path):
    source, link, fresh = (tmp_path / name for name in ("in.csv", "link.csv", "new.csv"))
    source.write_text("a")
    link.symlink_to(source)
    check_outputs([fresh, None], [source, None, "-"])
    with pytest.raises(FileExistsError, match="also an input"):
        check_outputs([link], [source])
    with pytest.raises(FileExistsError, match="two outputs"):
        check_outputs([fresh, fresh], [source])


def test_text_cannot_become_a_formula(tmp_path):
    texts = ["=1+1", " @SUM(A1)", "-1+A1", "\tx", "-1", "a\r=b", None]
    frame = pd.DataFrame({"=name": texts, "flag": True, "score": [-0.1] * 6 + [np.nan]})
    write_csv(frame, path := tmp_path / "new" / "rows.csv")
    with path.open(newline="") as file:
        names, flags, scores = zip(*csv.reader(file), strict=True)
    assert names == ("'=name", "'=1+1", "' @SUM(A1)", "'-1+A1", "'\tx", "-1", "a\r=b", "")
    assert (flags[1], scores[1], scores[-1]) == ("true", "-0.1", "")


def test_clean_text_keeps_values_separator_and_encoding(read, tmp_path):
    lines = ["a;b\r\n", "007; café\r\n", "9;x\r\n", '1,50;"=two\nlines"\r\n']
    table = read("".join(lines).encode("cp1252"))
    write_clean(table, [True, False, True], path := tmp_path / "clean.csv")
    assert path.read_bytes() == "".join(lines[:2] + lines[3:]).encode("cp1252")


@pytest.mark.parametrize("name", ["c.tsv", "c.csv.gz", "c.parquet", "c.xlsx"])
def test_clean_in_another_format(read, tmp_path, name):
    write_clean(read("a,b\n01,=x\n2,y\n3,z\n"), [True, False, True], tmp_path / name)
    assert read_table(tmp_path / name).to_frame().values.tolist() == [["01", "=x"], ["3", "z"]]


def test_clean_workbook_keeps_types(read, tmp_path):
    rows = [("n", "day", "code"), (1.5, datetime.datetime(2024, 3, 1), "007"), (2, None, "x")]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    write_clean(read(file.getvalue()), [True, False], path := tmp_path / "clean.xlsx")
    assert list(openpyxl.load_workbook(path).active.values) == rows[:2]


@pytest.mark.parametrize("name", ["clean.svm", "clean.npz"])
def test_clean_sparse_rows(read, tmp_path, name):
    table = read("1 1:0.5\n0 2:1\n0 1:2 2:3\n")
    write_clean(table, [True, False, True], tmp_path / name)
    data = apply_schema(infer_schema(table, None), read_table(tmp_path / name))
    assert (data.X.toarray().tolist(), list(data.y)) == ([[0, 0.5, 0], [0, 2, 3]], ["1", "0"])
    with pytest.raises(TableError, match="sparse"):
        write_clean(table, [True] * 3, tmp_path / "clean.csv")


TYPED = (
    "n;size;day;at;zip;code;dose;weight;y\n"
    "1;1.234,5;31.01.2024;2024-01-31 10:00:00.25;007;12345678901234567;<0,1;3 kg;1,10\n"
    "NA;2,5;01.02.2024;2024-02-01 11:00;120;12345678901234568;0,5;4 kg;1,1\n"
    "3;7;;;130;12345678901234569;0,7;5 kg;2\n"
)


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_clean_writes_numbers_and_dates_as_such_and_loses_nothing(read, tmp_path, ending):
    table = read(TYPED)
    schema = infer_schema(table, "y", task="classification")
    write_clean(table, [True, True, False], path := tmp_path / f"clean.{ending}", schema=schema)
    if ending == "xlsx":
        _, first, second = openpyxl.load_workbook(path).active.values
        day, code, dose = datetime.datetime(2024, 1, 31), "12345678901234567", 0.5
    else:
        first, second = (tuple(row.values()) for row in pq.read_table(path).to_pylist())
        day, code, dose = datetime.date(2024, 1, 31), 12345678901234567, "0,5"
    at = datetime.datetime(2024, 1, 31, 10, 0, 0, 250_000)
    assert first == (1, 1234.5, day, at, "007", code, "<0,1", "3 kg", "1,10")
    assert (second[0], second[4], second[6]) == (None, "120", dose)


@pytest.mark.parametrize("cell", ["x" * 32_768, "😀" * 16_384], ids=["letters", "emoji"])
def test_clean_refuses_a_cell_that_a_sheet_would_cut(read, tmp_path, cell):
    with pytest.raises(TableError, match=r"line 3, column 'a' has over 32,767"):
        write_clean(read(f"a,b\nx,1\n{cell},2\n"), [True, True], tmp_path / "clean.xlsx")
    assert not (tmp_path / "clean.xlsx").exists()
