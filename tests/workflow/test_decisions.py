"""A file of decisions finds its rows, also after a spreadsheet, or is refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sever.report import label_checks
from sever.tables import read_table
from sever.workflow import Settings
from sever.workflow._roster import RoleColumns, Roster

IDS = ["007", "7", "=A1", "1234567890123456", "1234567890123457", "MAR1", "Zoë", "12", "x", "x"]


def roster_of(frame, id="ref"):
    frame.to_csv("data.csv", index=False)
    return Roster(read_table("data.csv"), RoleColumns(id))


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return pd.DataFrame({"ref": IDS, "size": np.arange(10) + 0.5})


@pytest.fixture
def download(table):
    """What the report would write: the even rows are kept, and the odd ones dropped."""
    keys = roster_of(table).keys(np.arange(10)).assign(decision=["keep", "drop"] * 5)
    return keys[["line", "id", "decision", "check"]].replace({"id": {"=A1": "'=A1"}})


def decide(roster, decisions, **saving):
    if isinstance(decisions, str):
        decisions = pd.DataFrame([line.split(",") for line in decisions.split()])
        saving["header"] = False
    decisions.to_csv("decisions.csv", index=False, **saving)
    notes = roster.mark(Settings(decisions="decisions.csv"))
    return np.flatnonzero(roster.trusted).tolist(), np.flatnonzero(roster.excluded).tolist(), notes


EVEN, ODD = [0, 2, 4, 6, 8], [1, 3, 5, 7, 9]


@pytest.mark.parametrize("id", ["ref", None])
@pytest.mark.parametrize(
    "saving",
    [{}, {"sep": ";", "encoding": "cp1252"}, {"sep": "\t", "encoding": "utf-16"}],
    ids=["as written", "semicolons", "unicode text"],
)
def test_a_download_finds_its_rows(table, download, id, saving):
    assert decide(roster_of(table, id), download, **saving)[:2] == (EVEN, ODD)


def test_rewritten_ids_are_settled_by_the_check_although_the_rows_have_moved(table, download):
    download["id"] = ["7", "7.0", "=A1", "1.23457E+15", "1234567890123450", "1-Mar", *IDS[6:]]
    download = download.rename(columns=str.title).astype(str).map(str.upper)
    kept, dropped, notes = decide(roster_of(table[::-1]), download)
    assert (kept, dropped) == (ODD, EVEN)
    assert "3 rows" in notes[-1]


def test_a_workbook_and_a_frame(table, download):
    download.to_excel("decisions.xlsx", index=False)
    for decisions in ("decisions.xlsx", download):
        roster = roster_of(table)
        roster.mark(Settings(decisions=decisions))
        assert np.flatnonzero(roster.excluded).tolist() == ODD


@pytest.mark.parametrize(
    ("text", "kept", "dropped"),
    [
        ("id,decision 007,keep 7,drop zoë,Drop 012,keep", [0, 7], [1, 6]),
        ("decision,line drop,2 keep,11.0 drop,2 ,5", [9], [0]),
        ("line,id,decision 11,x,drop 3,,keep", [1], [9]),
        ("ref,suspect,decision 12,true,keep", [7], []),
        ("line,id,decision,check", [], []),
    ],
)
def test_a_file_written_by_hand(table, text, kept, dropped):
    assert decide(roster_of(table), text)[:2] == (kept, dropped)


@pytest.mark.parametrize(
    ("text", "id", "cause"),
    [
        ("id,decision 12,keep 99,drop", "ref", "no row has the id '99' in 'ref'"),
        ("id,decision 1.23457E+15,drop", "ref", "no row has the id"),
        ("id,decision x,drop", "ref", "any of lines 10, 11"),
        ("id,decision 07,drop", "ref", "any of lines 2, 3"),
        ("id,decision 12,keep 7,keep 12.0,drop", "ref", "lines 2 and 4 contradict"),
        ("line,id,decision ,12,keep 9,,drop", "ref", "contradict"),
        ("id,decision 12,keep", None, "with --id"),
        ("line,decision 1,keep", None, "no row on line 1"),
        ("line,decision 12,keep", None, "another version"),
        ("line,decision two,keep", None, "'two'"),
        ("line,decision 2,maybe", None, "write keep, drop or nothing"),
        ("line,verdict 2,keep", None, "must name the columns"),
    ],
)
def test_a_bad_file_is_refused(table, text, id, cause):
    with pytest.raises(ValueError, match=f"^--decisions: .*{cause}"):
        decide(roster_of(table, id), text)


def test_another_version_of_the_data(table, download):
    table.loc[7, "size"] = 99
    with pytest.raises(ValueError, match=r"line 9 .* another version"):
        decide(roster_of(table, None), download)
    kept, dropped, notes = decide(roster_of(table), download)
    assert (kept, dropped) == (EVEN, ODD)
    assert notes[-1].endswith("1 row (line 9).")


def test_a_dropped_row_cannot_be_trusted(table, download):
    with pytest.raises(ValueError, match="both trusted and dropped, as on line 3"):
        roster_of(table).mark(Settings(decisions=download, trusted=[0, 1]))


def test_decisions_are_carried_on_under_todays_lines(table, download):
    roster = roster_of(table[::-1])
    decide(roster, download[:2])
    expected = [[10, "7", "drop", download["check"][1]], [11, "007", "keep", download["check"][0]]]
    assert roster.decisions().to_numpy().tolist() == expected


def test_a_check_never_changes(table):
    """Users keep it in their files. It is the same for a frame and for its padded export."""
    frame = pd.DataFrame({"a": ["x", "y"], "b": [1.5, 2.0]})
    checks = Roster(read_table(frame), RoleColumns()).checks(np.arange(2))
    assert checks == ["srpxvvffrv", "rqxplxbtcb"]
    padded = roster_of(frame.assign(a=["x ", "y"], b=["1.50", "2.00"]), None)
    assert padded.checks(np.arange(2)) == checks


def test_a_check_covers_sparse_features(table):
    X = sparse.csr_matrix(np.array([[1.0, 0], [0, 1], [2, 0], [1, 0]]))
    parts = {"data": X.data, "indices": X.indices, "indptr": X.indptr}
    np.savez("data.npz", format=b"csr", shape=X.shape, y=np.ones(4), **parts)
    checks = Roster(read_table("data.npz"), RoleColumns()).checks(np.arange(4))
    assert len(set(checks)) == 3
    assert checks[0] == checks[3]


def from_an_estimator(y):
    """What its report would write if the first two of these rows were kept and dropped."""
    checks = label_checks(y.index[:2], y[:2])
    columns = {"line": [0, 1], "id": y.index[:2], "decision": ["keep", "drop"], "check": checks}
    return Settings(decisions=pd.DataFrame(columns))


@pytest.mark.parametrize(("index", "id"), [(None, None), (None, "ref"), ("ref", "ref")])
def test_an_estimators_decisions_go_by_its_index_and_not_its_positions(table, index, id):
    # The label 7 of a plain index is also an id, of another row.
    y = (table if index is None else table.set_index(index))["size"].iloc[[7, 2]]
    roster = roster_of(table, id)
    assert len(roster.mark(from_an_estimator(y), targets=table["size"].astype(str))) == 1
    assert np.flatnonzero(roster.trusted).tolist() == [7]
    assert np.flatnonzero(roster.excluded).tolist() == [2]


def test_an_estimators_decisions_on_rows_that_were_numbered_anew_are_refused(table):
    y = table["size"].iloc[[0, 5]].reset_index(drop=True)
    with pytest.raises(ValueError, match="estimator's report"):
        roster_of(table).mark(from_an_estimator(y), targets=table["size"])


def test_an_estimators_check_never_changes():
    assert label_checks("aaa", [1, 1.0, "1"]) == ["p839e11a421d3"] * 3
