import datetime
import json

import numpy as np
import pytest

from sever.tables import (
    Schema,
    TableError,
    apply_schema,
    infer_schema,
    make_features,
    read_trusted,
)

SHOP = "Price,city,note,day,sold\n" + "".join(
    f"{'' if i == 3 else i * i % 17 + 0.5},{['Oslo', 'Rome'][i % 2]},"
    f"a rather nice item{i} here,2024-01-{i + 1:02},{['no', 'yes'][i % 3 == 0]}\n"
    for i in range(20)
)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "$2", "(3)", "\u22124", "1e3"], [1234.5, 2, -3, -4, 1000]),
        (["1.234,5", "2,5 €", "1 000", "12,-", "-"], [1234.5, 2.5, 1000, 12, np.nan]),
        (["'1'", " 2 ", "+3", "1'000", "n/a"], [1, 2, 3, 1000, np.nan]),
    ],
)
def test_numbers_as_people_write_them(column, cells, values):
    _, data = column(cells)
    np.testing.assert_array_equal(data.X["v"], values)
    assert not data.problems


def test_an_ambiguous_mark_needs_evidence_or_the_option(read):
    content = "a;y\n1.234;p\n2.500;q\n"
    with pytest.raises(TableError, match=r"Line 2.*'1.234'.*--decimal"):
        infer_schema(read(content), "y")
    for table in (read(content, decimal=","), read("a;b;y\n1.234;0,5;p\n2.500;1,5;q\n")):
        assert list(apply_schema(infer_schema(table, "y"), table).X["a"]) == [1234, 2500]


def test_unreadable_and_censored_cells_are_reported_with_lines(column):
    _, data = column([f"{i}.5" for i in range(20)] + ["oops", "<0.01", "inf"])
    np.testing.assert_array_equal(data.X["v"][-3:], [np.nan, 0.01, np.nan])
    found = {problem.kind: list(problem.lines) for problem in data.problems}
    assert found == {"unreadable": [22, 24], "censored": [23]}
    assert "censored, such as '<0.01'" in data.notes[1]


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%y", "%d %b %Y", "%B %d, %Y", "%m/%d/%Y 12:00 AM"],
)
def test_dates(column, spelling):
    days = [datetime.date(2023, 12, 25), datetime.date(2024, 2, 1), datetime.date(1999, 3, 4)]
    _, data = column([day.strftime(spelling) for day in days])
    assert list(data.X["v"]) == [(day - datetime.date(1970, 1, 1)).days for day in days]
    assert list(data.X["v (weekday)"]) == [day.strftime("%a") for day in days]
    assert list(data.X["v (month)"]) == ["Dec", "Feb", "Mar"]


def test_ambiguous_dates_need_the_option(column):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(TableError, match=r"Line 2.*--date-order"):
        column(cells)
    assert list(column(cells, date_order="dmy")[1].X["v (month)"]) == ["Feb", "Apr"]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (range(100, 130), "an id"),
        ([f"u{i * 37}" for i in range(30)], "an id"),
        (["7"] * 30, "constant"),
        (["NA"] * 30, "empty"),
        ([i * 37 % 101 for i in range(30)], "number"),
        (["1", "2", "3", "4", "5 or more"] * 6, "category"),
        (["<30", ">30", "no"] * 10, "category"),
        (["United States of America", "Isle of Man"] * 15, "category"),
        ([f"please call number {i} today" for i in range(30)], "text"),
    ],
)
def test_kinds(column, cells, kind):
    schema, _ = column(cells)
    kinds = {column.name: column.kind for column in schema.columns}
    assert kinds["v"] == kind if "v" in kinds else f"Left out as {kind}: 'v'." in schema.notes


def test_consecutive_years_are_no_id(read):
    table = read("n,year,y\n" + "".join(f"{i},{1990 + i},{i}.5\n" for i in range(20)))
    assert [column.name for column in infer_schema(table, "y").columns] == ["year"]


def test_types_and_ignore_override(read):
    table = read("id,zip,x,y\n" + "".join(f"{i},{i % 3},{i}.5,{i * i}\n" for i in range(20)))
    schema = infer_schema(table, "y", ignore=["X"], types={"id": "number", "2": "category"})
    assert [(c.name, c.kind) for c in schema.columns] == [("id", "number"), ("zip", "category")]


def test_finding_columns(read):
    table = read(SHOP)
    assert {table.find(name) for name in ("price", " PRICE", 1, "1", -5)} == {"Price"}
    with pytest.raises(TableError, match="Did you mean 'Price'"):
        table.find("pirce")
    with pytest.raises(TableError, match="from 1 to 5"):
        table.find(0)


@pytest.mark.parametrize(
    ("cells", "task", "classes"),
    [
        (["1", "0", "1.0", "+1"], None, ("0", "1")),
        (["Spam", "ham", "spam ", "Spam"], None, ("Spam", "ham")),
        (["AA", "Aa", "aa", "AA"], None, ("AA", "Aa", "aa")),
        (["1.5", "2", "3", "4"], None, ()),
        (["0.000000e+00", "1.000000e+00"] * 2, None, ("0", "1")),
        (["007.1", "7.1", "250", "250"], None, ("007.1", "250", "7.1")),
        (["01", "1", "2", "2"], None, ("01", "1", "2")),
        (["1.1", "1.10", "1.2", "1.0"], "classification", ("1.0", "1.1", "1.10", "1.2")),
        (["1" * 17, "1" * 16 + "2"] * 2, None, ("1" * 17, "1" * 16 + "2")),
        (["1.1", "1.10"] * 2, None, ("1.1", "1.10")),
        (["250", "401", "428", "V27"], "classification", ("250", "401", "428", "V27")),
        (['"1,5"', '"2,5"'] * 2, None, ("1,5", "2,5")),
        (["m2", "m²", "x", "x"], None, ("m2", "m²", "x")),
        (["1 star", "2 stars"] * 2, None, ("1 star", "2 stars")),
        (["1", "0", "1", "0"], "regression", ()),
    ],
)
def test_task_and_classes(read, cells, task, classes):
    table = read("x,y\n" + "".join(f"{i}.5,{cell}\n" for i, cell in enumerate(cells)))
    schema = infer_schema(table, "y", task=task)
    assert schema.target.classes == classes
    assert schema.target.task == ("classification" if classes else "regression")
    assert len(apply_schema(schema, table).y) == 4


def test_rows_without_a_target_keep_their_place(read):
    table = read("x,y\n1,a\n2,\n\n3,b\n4,NA\n")
    data = apply_schema(infer_schema(table, "y"), table)
    assert (len(table), list(data.rows), list(data.X["x"])) == (4, [0, 2], [1, 3])
    assert [(p.kind, list(p.lines)) for p in data.problems] == [("no target", [3, 6])]


def test_trusted(read):
    table = read("x,ok,bad\n1,Yes,1\n2,,0\n3,x,maybe\n4,FALSE,0\n")
    assert list(read_trusted(table, "OK")) == [True, False, True, False]
    with pytest.raises(TableError, match="'maybe' on line 4"):
        read_trusted(table, "bad")


def test_a_stored_schema_reads_tomorrows_file(read):
    first = infer_schema(read(SHOP), "sold")
    schema = Schema.from_dict(json.loads(json.dumps(first.to_dict())))
    assert schema == first

    def later(content):
        return apply_schema(schema, read(content, expect=schema.names), with_target=False)

    data = later("DAY;extra;note;City;price\n2024-01-02;0;hi;ROME;1,5\n2024-01-03;0;;Bern;2\n")
    assert list(data.X["Price"]) == [1.5, 2]
    assert list(data.X["city"]) == ["Rome", "(other)"]
    assert [(p.kind, p.example) for p in data.problems] == [("unseen", "Bern")]
    assert list(later("3,Oslo,hi,2024-01-02\n").X["Price"]) == [3]
    with pytest.raises(TableError, match=r"lacks 'city'.*Did you mean 'cty'"):
        later("price,cty,note,day\n3,Oslo,hi,2024-01-02\n")
    with pytest.raises(TableError, match="no header and 2 columns"):
        later("3,4\n")


@pytest.mark.parametrize(
    "damage", [{"target": 3}, {"names": []}, {"columns": [{"name": "city", "kind": "colour"}]}]
)
def test_a_damaged_schema_is_refused(read, damage):
    with pytest.raises(TableError, match="damaged"):
        Schema.from_dict(infer_schema(read(SHOP), "sold").to_dict() | damage)


def test_features_of_each_kind_of_column(read):
    table = read(SHOP)
    schema = infer_schema(table, "sold")
    transformer = make_features(schema, dense=True)
    Z = transformer.fit_transform(apply_schema(schema, table).X)
    names = transformer.get_feature_names_out()
    active = {name: list(np.flatnonzero(z)) for name, z in zip(names, Z.T, strict=True)}
    assert active["number__missingindicator_Price"] == [3]
    assert active["category__city_Rome"] == list(range(1, 20, 2))
    assert active["text1__item7"] == [7]
    assert active["category__day (weekday)_Mon"] == [0, 7, 14]


def test_long_numbers_in_text_count_by_their_length(column):
    schema, data = column([f"please call {80_000 + i} about error {400 + i}" for i in range(30)])
    names = make_features(schema).fit(data.X).get_feature_names_out()
    numbers = {name.removeprefix("text1__") for name in names if name[-1].isdigit()}
    assert numbers == {"00000", *map(str, range(400, 430))}


def test_outliers_are_not_squashed(column):
    values = np.array([1.5, 2.5, 0.5, 1e6])
    schema, data = column(values)
    scaled = make_features(schema).fit_transform(data.X)[:, 0]
    np.testing.assert_allclose(scaled, (values - values.mean()) / values.std())


def test_many_categories_give_few_features(column):
    schema, data = column([f"c{i % 1000}" for i in range(3000)] + ["common"] * 10)
    assert make_features(schema).fit_transform(data.X).shape == (3010, 202)
    assert "common" in schema.columns[0].categories
