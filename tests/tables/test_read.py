import datetime
import gzip
import io
import re
import sys
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse

from sever.tables import TableError, _errors, apply_schema, infer_schema, read_table

BODY = "1.5,Zürich,no\n,Oslo,yes\n-2.25,Zürich,no\n1000.5,Oslo,yes\n"
CLEAN = "size,city,sold\n" + BODY
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")

SPELLINGS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "thousands": SEMICOLONS.replace("1000", "1.000"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "padded": CLEAN.replace(",", ", ").replace("Oslo", '"Oslo"'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "bom": CLEAN.encode("utf-8-sig"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "title": "Sales, by city\n\n" + CLEAN,
    "wide title": "Sales, by city, 2024\n\n" + CLEAN,
    "padded title": "Sales;;\n;;\n" + SEMICOLONS,
    "separator line": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("no\n", "no\n\n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "no header": BODY,
    "no header, semicolons": SEMICOLONS.partition("\n")[2],
    "no header, title": "Sales by city\n" + BODY,
    "repeated header": CLEAN.replace("-2.25", "size,city,sold\n-2.25"),
    "total": CLEAN + "Total,,\n",
    "footnote": CLEAN + "\nSource: the registry, 2024\nInternal\n",
    "padded footnote": CLEAN + "All sizes in metres,,\n",
    "row count": CLEAN + "(4 rows)\n",
    "subtotals": CLEAN.replace("-2.25", "Subtotal,,\n-2.25") + "Subtotal,,\nAverage,,\n",
    "units": re.sub(r"(\.\d+)", r"\1 m²", CLEAN),
    "kept from Excel": re.sub(r"(-?\d+\.\d+)", r'="\1"', CLEAN),
    "NA": CLEAN.replace("\n,", "\nNA,"),
    "?": CLEAN.replace("\n,", "\n?,"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_clean_result(read, name):
    table = read(SPELLINGS[name])
    data = apply_schema(infer_schema(table, -1), table)
    np.testing.assert_array_equal(data.X.iloc[:, 0], [1.5, np.nan, -2.25, 1000.5])
    assert list(data.X.iloc[:, 1]) == ["Zürich", "Oslo"] * 2
    assert list(data.y) == ["no", "yes"] * 2
    assert data.X.shape == (4, 2)
    assert not data.problems
    assert (table.header is None) if "no header" in name else (table.names[0] == "size")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["°C", "µg", "€", "Ærø", "a"])
def test_symbols_survive_every_encoding(read, encoding, name):
    cells = ["±5 ™", "½ €", *["x"] * 5000, "Ñandú"]
    table = read("".join(f"{cell},1\n" for cell in [name, *cells]).encode(encoding), header=1)
    assert table.to_frame()[name].tolist() == cells


def test_lines_count_titles_empty_rows_and_multi_line_cells(read):
    table = read('Report\n\na,b\n1,"x\ny\nz"\n\n,\n2,w\n')
    assert list(table.lines) == [4, 9]
    assert table.to_frame()["b"].tolist() == ["x\ny\nz", "w"]
    assert "line 1 as a title" in " ".join(table.notes)


@pytest.mark.parametrize("stray", ['"Hi" he said', '"Hi, there'])
def test_stray_quotes_in_tsv_swallow_no_rows(read, stray):
    texts = ["well, yes", stray, "call now", 'fine"', "ok"]
    table = read("".join(f"ham\t{text}\n" for text in texts))
    assert table.to_frame()["column 2"].tolist() == texts


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("0,1,2\n5,3,9\n2,8,1\n", ["0", "1", "2"]),
        ("name,2019,2020,2021\nx,3.5,9,1\nz,8.5,1,2\n", ["name", "2019", "2020", "2021"]),
        ("name,2019,2020\nx,3.5,9\nz,8.5,1\n", ["name", "2019", "2020"]),
        ("a,a,\n1,2,3\n", ["a", "a (2)", "column 3"]),
        ("text,label\nhi there,ham\nwin cash,spam\n", ["text", "label"]),
        ("a b\n1   2\n 3 4\n", ["a", "b"]),
        ("oops,2,7\n4,5,1\n3,9,2\n", ["column 1", "column 2", "column 3"]),
        ("7,,,\n4,5,1,2\n3,9,2,2\n", ["column 1", "column 2", "column 3", "column 4"]),
    ],
)
def test_header_inference(read, content, names):
    table = read(content)
    assert table.names == names
    assert len(table) == content.count("\n") - (table.header is not None)


def test_options_override_inference(read):
    assert len(read(CLEAN, header=0)) == 5
    assert read("a,b\nc,d\n1,2\n", header=2).names == ["c", "d"]
    assert read("a:b\n1:2\n", separator=":").names == ["a", "b"]
    assert read("цена,b\n1,2\n".encode("cp1251"), encoding="cp1251").names[0] == "цена"


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(SPELLINGS["gzip"])))
    assert len(read_table("-")) == 4


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("\n,,\n", {}, "only empty cells"),
        ("a,b\n", {}, "no data rows"),
        ("a,b\nOslo,2\nRome,3\nOslo,4\nRo", {}, "Line 5 has 1 cell"),
        ('a,b,c\nx,1,2\n"y,3,4\nx,5,6\nz",7,8\n', {}, "Quotation marks on lines 3 and 5"),
        ('a,b,c\nx,1,2\n"y,3,4\nx,5",6\nz,7,8\n', {}, "marks on lines 3 and 4"),
        ('a,b,c\nx,1,2\n"y,u,v\nx,w",6\nz,7,8\n', {}, "Line 3 .* stray quotation mark"),
        ("a,b,c\n" + "x,1,2\n" * 3 + '"y,3,4\nx,5,6\nz,7,8"\n', {}, "marks on lines 5 and 7"),
        ("a,b\n1,2\n3\n4,5\n", {}, "Line 3 has 1 cell but line 1 has 2"),
        ("a,b\n1,2\n3,4,5\n6,7\n", {}, "Line 3 has 3 cells"),
        ("a,b\n1,2,3\n4,5,6\n", {}, "Line 2 has 3 cells"),
        ("a,b,c\n1\n4,5,6\n7,8,9\n", {}, "Line 2 has 1 cell"),
        ('a,b\n1,"x\n2,y\n', {}, "Line 2 has a quotation mark"),
        (SPELLINGS["gzip"][:-9], {}, "cut short"),
        (SPELLINGS["cp1252"], {"encoding": "utf-8"}, "--encoding"),
        (CLEAN.encode("utf-16-le"), {}, "--encoding"),
        (CLEAN, {"encoding": "klingon"}, "not a known encoding"),
        (CLEAN, {"separator": "ab"}, "--separator"),
        (CLEAN, {"header": 99}, "--header"),
        (b"PK\x03\x04 and no more", {}, "not a readable Excel"),
        ("1," * 30_000 + "1", {}, "30,001 columns"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else type(value).__name__,
)
def test_errors_name_the_cause(read, content, options, message):
    with pytest.raises(TableError, match=message):
        read(content, **options)


def test_missing_file_and_folder(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(TableError, match="Cannot read"):
            read_table(path)


def test_size_limit_counts_unpacked_bytes(read, monkeypatch):
    monkeypatch.setattr(_errors, "MAX_BYTES", 1000)
    with pytest.raises(TableError, match="over the limit"):
        read(gzip.compress(b"1,2\n" * 1000))


def test_workbook_rows_and_sheets(read):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [["Title"], [], ["n", "day"], [1, datetime.date(2024, 3, 1)], [], [2.5, None]]:
        sheet.append([None, *row])
    book.save(file := io.BytesIO())
    for choice in (None, "data", 2):
        table = read(file.getvalue(), sheet=choice)
        assert list(table.lines) == [4, 6]
        assert table.to_frame().to_dict("list") == {"n": ["1", "2.5"], "day": ["2024-03-01", ""]}
    with pytest.raises(TableError, match=r"no sheet 'x'.*'Data'"):
        read(file.getvalue(), sheet="x")


def test_a_failed_formula_is_reported_and_not_taken_for_an_empty_cell(read):
    book = openpyxl.Workbook()
    book.active["B2"], book.active["C2"] = "x", "y"
    for i, x in enumerate([1.5, "#DIV/0!", None, 4.5, "#REF!", "#VALUE!"]):
        book.active.append([None, x, i / 2])
    book.save(file := io.BytesIO())
    table = read(file.getvalue())
    (problem,) = apply_schema(infer_schema(table, "y"), table).problems
    assert (problem.kind, problem.example) == ("unreadable", "#DIV/0!")
    assert list(problem.lines) == [4, 7, 8]


def test_parquet_keeps_its_types(read):
    days = pd.date_range("1970-01-02", periods=4, tz="UTC")
    frame = pd.DataFrame({"x": [1.234, None, 2, 3], "t": days, "y": [True, False] * 2})
    table = read(frame.to_parquet())
    data = apply_schema(infer_schema(table, "y"), table)
    np.testing.assert_array_equal(data.X[["x", "t"]], np.c_[frame["x"], [1, 2, 3, 4]])
    assert list(data.y) == ["true", "false"] * 2


def test_npz_dense_sparse_and_pickled(read):
    X, y = np.array([[1.5, 0], [0, 2], [3, 4]]), np.array([0.5, 1.5, 2.5])
    np.savez(file := io.BytesIO(), X=X, y=y)
    table = read(file.getvalue())
    data = apply_schema(infer_schema(table, None), table)
    np.testing.assert_array_equal(np.c_[data.X, data.y], np.c_[X, y])

    sparse.save_npz(file := io.BytesIO(), sparse.csr_matrix(X))
    np.testing.assert_array_equal(read(file.getvalue()).matrix.toarray(), X)

    np.savez(file := io.BytesIO(), X=X.astype(object))
    with pytest.raises(TableError, match="not a readable"):
        read(file.getvalue())


def test_svmlight_batches_line_up(read):
    table = read("# comment\n+1 0:1 3:2\n\n-1 1:5\n")
    schema = infer_schema(table, None)
    assert list(table.lines) == [2, 4]
    assert schema.target.classes == ("-1", "1")
    for batch in ("1 1:7\n", "1 1:7 9:1\n"):
        assert apply_schema(schema, read(batch)).X.toarray().tolist() == [[0, 7, 0, 0]]


def test_a_far_cell_counts_only_if_it_has_a_value(read):
    book = openpyxl.Workbook()
    for row in [["x", "y"], [1, 2], [3, 4]]:
        book.active.append(row)
    book.active["XFD1048576"].number_format = "0.00"
    book.save(file := io.BytesIO())
    assert read(file.getvalue()).to_frame().values.tolist() == [["1", "2"], ["3", "4"]]
    book.active["XFD1048576"] = 1
    book.save(file := io.BytesIO())
    with pytest.raises(TableError, match="column XFD and row 1,048,576"):
        read(file.getvalue())


@pytest.mark.parametrize(
    ("label", "summary"), [("{} Total", np.sum), ("Total", np.sum), ("Average", np.mean)]
)
def test_rows_that_sum_up_their_group_are_skipped(read, label, summary):
    groups = np.random.default_rng(0).normal(50, 10, (3, 8, 2)).round(1)
    content = "city,a,b\n"
    for city, rows in zip(["Oslo", "Rome", "Bern"], groups, strict=True):
        content += "".join(f"{city},{a},{b}\n" for a, b in rows)
        content += "{},{:.1f},{:.1f}\n".format(label.format(city), *summary(rows, axis=0))
    table = read(content)
    assert table.to_frame()["city"].tolist() == ["Oslo"] * 8 + ["Rome"] * 8 + ["Bern"] * 8
    assert "lines 10, 19, 28 as a total" in table.notes[-1]


@pytest.mark.parametrize(
    ("closing", "n_skipped"),
    [
        ({"": np.sum}, 1),
        ({"All cities": np.sum}, 1),
        ({"Overall": np.mean}, 1),
        ({"Mean": np.mean, "Median": np.median, "Std. Dev.": np.std, "Max": np.max}, 4),
        ({"": np.mean}, 0),
        ({"Max": np.max}, 0),
        ({"Overall a fine place to stay": np.mean}, 0),
    ],
    ids=lambda value: str(list(value) if isinstance(value, dict) else value),
)
def test_closing_rows_of_statistics(read, closing, n_skipped):
    values = np.random.default_rng(0).normal(50, 10, (20, 2)).round(1)
    rows = [("Oslo", *row) for row in values]
    rows += [(label, *summary(values, axis=0)) for label, summary in closing.items()]
    table = read("city,a,b\n" + "".join("{},{:.1f},{:.1f}\n".format(*row) for row in rows))
    assert len(table) == len(rows) - n_skipped
    assert ("as a total" in table.notes[-1]) == bool(n_skipped)


def test_a_last_row_that_is_a_sum_by_chance_stays(read):
    assert len(read("note,flag\na,1\n" + "b,0\n" * 20 + ",1\n")) == 22


@pytest.mark.parametrize("label", ["Average", "Total", "Total Recall"])
def test_a_category_that_sounds_like_a_total_stays(read, label):
    prices = np.random.default_rng(0).normal(50, 10, 60).round(1)
    prices[4] = 1e6
    rows = (f"{['Good', label][i % 2]},{2020 + i % 5},0,{p}\n" for i, p in enumerate(prices))
    assert len(read("grade,year,zero,price\n" + "".join(rows))) == 60


@pytest.mark.parametrize("last", ["Bern,,", "New York,,", ",,no", "Note: x,5,no"])
def test_a_last_row_with_gaps_is_no_footnote(read, last):
    assert len(read("city,size,sold\n" + "Oslo,1,no\nRome,2,yes\n" * 2 + last)) == 5


@pytest.mark.parametrize("text", ["Hi,\nthanks", "Hi, Jo\nthanks, all\nwell, yes\nbye", "a\nb"])
def test_a_text_of_several_lines_is_one_cell(read, text):
    table = read(f'note,y\nfine,a\n"{text}",b\nok,a\n')
    assert table.to_frame()["note"].tolist() == ["fine", text, "ok"]
    assert "quot" not in " ".join(table.notes)


def test_quotes_that_may_have_swallowed_one_row_get_a_note(read):
    assert "starts on line 3" in read('item,n\nx,1\n",2\n",3\ny,4\n').notes[-1]


def test_one_odd_line_does_not_hide_the_rows_that_quotes_swallowed(read):
    swallowed = "so so,a\n" * 5 + "well, yes,b\n" + "so so,a\n" * 5
    assert "starts on line 3" in read(f'text,y\nfine,a\n"{swallowed}bad",b\nok,a\n').notes[-1]


@pytest.mark.parametrize(
    "rows",
    [
        [["a", "Li, Wei"], ["bb", "Smith, John"]],
        [["12 Main St, Oslo, Norway", "3"], ["home", "n"]],
        [["fine"], ["good"], ["slow| late"]],
    ],
    ids=["names", "addresses", "one column"],
)
def test_punctuation_is_no_separator(read, rows):
    table = read("".join(";".join(row) + "\n" for row in rows * 5), header=0)
    assert table.to_frame().values.tolist() == rows * 5


def test_decimal_commas_do_not_outvote_the_separator(read):
    assert read("1,5;2,5\n3,25;4,5\n7,1;0,5\n").to_frame().values[0].tolist() == ["1,5", "2,5"]
