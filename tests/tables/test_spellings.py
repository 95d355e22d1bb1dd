"""Units, durations and time zones."""

import time

import numpy as np
import pandas as pd
import pytest

from sever.tables import Schema, TableError, apply_schema, infer_schema

SIZES = [i * 37 % 101 + 3 for i in range(30)]


def found(data):
    return {problem.kind: list(problem.lines) for problem in data.problems}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["2273 m2", "12.5m²", "0", "-3 M2"], [2273, 12.5, 0, -3]),
        (["1074 EUR", "€5", "eur 7", "(2 €)", "9"], [1074, 5, 7, -2, 9]),
        (["R$ 1.200,50", "-R$ 5,00", "R$ -7"], [1200.5, -5, -7]),
        (["Rs.500", "Rs. 1,20,000"], [500, 120_000]),
        (["1 lb", "2 lbs", "3 Lbs."], [1, 2, 3]),
        (["1200 sq ft", "900 sqft"], [1200, 900]),
        (["3 miles per hour", "4.5 miles per hour"], [3, 4.5]),
        (["3 mg L-1", "4 mg L-1"], [3, 4]),
        (["0.3 W/(m·K)", "4 W/(m·K)"], [0.3, 4]),
        (["12'", "7.5'"], [12, 7.5]),
        (["\uff11\uff12\uff0e\uff15", "3"], [12.5, 3]),
        (["5-star", "3-star"], [5, 3]),
        (["21.5 °C", "\u22123 °C"], [21.5, -3]),
        (["39%", "0.51", "2 %", "0"], [0.39, 0.51, 0.02, 0]),
        (["1:02:03", "4:13", "0:07.5", "-0:00:02"], [3723, 253, 7.5, -2]),
        (["1:30", "26:05"], [90, 1565]),
        (["1 day, 0:00:01", "0 days 00:01:00", "-1 days +23:00:00"], [86_401, 60, -3600]),
        (["PT1H30M", "P1DT2S", "P0Y0M0DT0H1M5S"], [5400, 86_402, 65]),
        (["1-00:00:05", "1d 00:01:00", "1d 1H 0M 2S"], [86_405, 86_460, 90_002]),
        (["5y", "2y", "3y", "1y 6m"], [5, 2, 3, 1.5]),
        (["1h 30m", "45m", "2h05", "1 hr, 1 min and 1 sec"], [5400, 2700, 7500, 3661]),
        (["90 min", "20 mins", "2 hours"], [90, 20, 120]),
        (["1 year", "2 years", "6 months"], [1, 2, 0.5]),
        (["12:30 AM", "1:00 pm"], [1800, 46_800]),
    ],
    ids=lambda cells: ascii(cells[0]),
)
def test_units_and_durations(column, cells, values):
    _, data = column(cells)
    np.testing.assert_allclose(data.X["v"], values)
    assert not data.problems


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ("{} kg", "5 lb"),
        ("{} MB", "5 Mb"),
        ("${}", "€5"),
        ("{}", "39%"),
        ("{}%", "51"),
        ("{}", "1.5k"),
        ("{} mW", "5 MW"),
    ],
)
def test_a_cell_in_another_unit_is_reported_and_not_used(column, usual, odd):
    _, data = column([odd, *map(usual.format, SIZES)])
    assert list(np.flatnonzero(data.X["v"].isna())) == [0]
    assert found(data) == {"other unit": [2]}
    assert repr(odd) in data.notes[0]


def test_a_cell_without_the_unit_is_used_and_reported(column):
    _, data = column(["7", *map("{} kg".format, SIZES)])
    assert (data.X["v"][0], found(data)) == (7, {"no unit": [2]})


def test_a_column_of_mixed_units_is_named(column, read):
    cells = [f"{size} {['kg', 'kg', 'lb'][i % 3]}" for i, size in enumerate(SIZES)]
    schema, _ = column(cells)
    assert schema.left_out == {"v": "mixed units"}
    assert any("mixes units ('kg', 'lb')" in note for note in schema.notes)
    with pytest.raises(TableError, match="target 'y' mixes units"):
        infer_schema(read("x,y\n" + "".join(f"1,{cell}\n" for cell in cells)), "y")


@pytest.mark.parametrize("form", ["INV {}", "R{}", "{0}d{0}d", "Room {}", "{0}-{0}"])
def test_codes_are_no_numbers(column, form):
    assert column(map(form.format, SIZES))[0].left_out == {"v": "id"}


def test_an_answer_is_no_unit(column):
    assert column(["1", "2", *["3 or more"] * 4] * 5)[0].columns[0].kind == "category"


def test_a_stored_unit_holds_for_a_later_file(column, read):
    first, _ = column(map("{} kg".format, SIZES))
    schema = Schema.from_dict(first.to_dict())
    data = apply_schema(schema, read("v,w\n5 lb,1\n6 lb,2\n"), with_target=False)
    assert (data.unread, found(data)) == (["v"], {"other unit": [2, 3]})


def test_a_schema_without_units_reads_as_it_was_fitted(read):
    number = {"name": "v", "kind": "number", "categories": [], "parts": [], "spelling": "."}
    tags = {"name": "t", "kind": "category", "categories": ["['a']", "['b']"]}
    stored = {"target": {"name": "y", "task": "regression"}, "names": ["v", "t", "y"]}
    schema = Schema.from_dict(stored | {"columns": [number, tags], "sparse_width": None})

    def later(cells):
        frame = pd.DataFrame({"v": cells, "t": [["b"]] * len(cells)})
        return apply_schema(schema, read(frame.to_parquet()), with_target=False).X

    X = later(["$1", "2 €", "39%", "51", "5 kg"])
    np.testing.assert_array_equal(X["v"], [1, 2, 0.39, 51, np.nan])
    assert set(X["t"]) == {"['b']"}
    assert later(np.array([2], "timedelta64[ms]"))["v"][0] == 2


@pytest.fixture(params=["UTC", "America/New_York"])
def computers_zone(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        getattr(time, "tzset", tuple)()
        yield
    getattr(time, "tzset", tuple)()


@pytest.mark.usefixtures("computers_zone")
def test_zones_and_short_years(column):
    moments = {
        "2024-03-05 14:30:00 GMT+0200": "2024-03-05 12:30",
        "Tue Mar 05 2024 14:30:00 GMT+0200 (Eastern European Standard Time)": "2024-03-05 12:30",
        "5 Mar 2024 14:30 UTC-5": "2024-03-05 19:30",
        "2024-03-05T14:30:00.5+05:30": "2024-03-05 09:00",
        "2024-03-05 14:30": "2024-03-05 14:30",
        "2024-03-05T14:30Z": "2024-03-05 14:30",
        "2024-03-05 2:30 PM EST": "2024-03-05 19:30",
        "2024-03-05 14:30 CST": "2024-03-05 20:30",
        "Tue Mar  5 14:30:00 CET 2024": "2024-03-05 13:30",
        "2024-07-05 14:30:00 +0200 CEST": "2024-07-05 12:30",
        "2024-01-05 14:30 Europe/Berlin": "2024-01-05 13:30",
        "2024-07-05 14:30 Europe/Berlin": "2024-07-05 12:30",
        "2024-07-05 14:30:00 America/Argentina/Buenos_Aires": "2024-07-05 17:30",
        "05/Mar/2024:14:30:00 +0100": "2024-03-05 13:30",
        "05OCT2024:14:30:00": "2024-10-05 14:30",
        "March 5, 2024 at 2:30 PM (GMT+02:00)": "2024-03-05 12:30",
        "25-Mar-70": "1970-03-25",
        "25MAR70": "1970-03-25",
        "Mar 25, 68 10:00": "2068-03-25 10:00",
        "25.03.70": "1970-03-25",
    }
    schema, data = column(moments)
    days = [pd.Timestamp(moment).timestamp() / 86_400 for moment in moments.values()]
    np.testing.assert_allclose(data.X["v"], days, rtol=0, atol=1e-9)
    assert not data.problems
    assert any("1969 to 2068" in note for note in schema.notes)


def test_an_unclear_zone_is_reported(column):
    _, data = column([f"1970-01-02 12:00 {zone}" for zone in ("IST", "CST", "Mars/Base", "UTC")])
    assert (list(data.X["v"]), found(data)) == ([1.5] * 4, {"zone": [2, 3, 4]})
