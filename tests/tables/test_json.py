"""JSON Lines, JSON arrays, and embeddings in any format."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from sever.tables import (
    Schema,
    TableError,
    apply_schema,
    infer_schema,
    make_features,
    read_table,
    write_clean,
)

CHAT = [{"role": "user", "content": "hé\u2028"}, {"role": "assistant", "tool": None}]
ROWS = [
    {"x": 1.5, "chat": CHAT, "y": "a"},
    {"y": "b", "x": "n/a", "code": 12345678901234567890123},
    {"x": 3, "chat": None, "y": "a"},
]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("\n".join(LINES), [1, 2, 3]),
        ("\ufeff\r\n" + "\r\n\r\n".join(LINES) + "\r\n", [2, 4, 6]),
        ("\n".join(LINES).encode("utf-16"), [1, 2, 3]),
        (json.dumps(ROWS), [1, 2, 3]),
        (json.dumps(ROWS, indent=2), [1, 2, 3]),
    ],
    ids=["lines", "windows", "utf-16", "array", "indented"],
)
def test_objects_are_rows(read, content, lines):
    table = read(content)
    assert (table.names, list(table.lines)) == (["x", "chat", "y", "code"], lines)
    assert json.loads(table.text("chat")[0].as_py()) == CHAT
    assert table.text("code").to_pylist() == ["", "12345678901234567890123", ""]
    data = apply_schema(infer_schema(table, "y", ignore=["chat", "code"]), table)
    np.testing.assert_array_equal(data.X["x"], [1.5, np.nan, 3])
    assert not data.problems


def test_half_of_a_surrogate_pair_does_not_stop_a_file(read):
    assert read('{"a": "x\\ud83d"}\n{"a": "y"}').text("a").to_pylist() == ["x?", "y"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": 2\n{"a": 3}\n', "Line 2 is not valid JSON"),
        ('{"a": 1}\n\n{"a": "cut', "Line 3 is not valid JSON"),
        ('{"a": 1}\n{"a": 2} {"a": 3}\n', "Line 2 goes on"),
        ('{"a": 1}\n[2]\n', "Line 2 holds '.2.', which is no JSON object"),
        ('[{"a": 1},\n{"a": 2}\n{"a": 3}]', "Line 3 is not valid JSON"),
        ('[{"a": 1},\n', "Line 2 is not valid JSON"),
        ('[{"a": 1}]\n[{"a": 1}]', "Line 2 is not valid JSON"),
        ('{"a": {"0": 1, "1": 2}}', "one JSON object, not rows"),
        ('{"n": 2, "data": [{"a": 1}, {"a": 2}]}', "one JSON object, not rows"),
    ],
    ids=range(9),
)
def test_a_broken_line_is_named(read, content, message):
    with pytest.raises(TableError, match=message):
        read(content)


def test_a_broken_first_line_is_named(tmp_path):
    (path := tmp_path / "rows.jsonl").write_text("{'a': 1}\n")
    with pytest.raises(TableError, match="Line 1 is not valid JSON"):
        read_table(path)


def test_kept_lines_are_written_byte_for_byte(read, tmp_path):
    lines = ['\ufeff{"a":1.10, "b": "\\u00e9"} \r\n', '{"a":2}\n', '  { "b":"é","a":1E3 }']
    write_clean(read("".join(lines)), [True, False, True], path := tmp_path / "clean.jsonl")
    assert path.read_bytes() == (lines[0] + lines[2]).encode()


def test_json_from_and_to_other_formats(read, tmp_path):
    array = read(json.dumps(ROWS, indent=1))
    write_clean(array, [True, True, False], path := tmp_path / "clean.json")
    assert json.loads(path.read_bytes()) == ROWS[:2]
    write_clean(array, [True, True, False], path := tmp_path / "clean.jsonl")
    assert list(map(json.loads, path.read_bytes().splitlines())) == ROWS[:2]
    write_clean(read("n,zip,ok\n1.5,007,true\n,012,false\n"), [True, True], path)
    rows = [{"n": 1.5, "zip": "007", "ok": True}, {"n": None, "zip": "012", "ok": False}]
    assert list(map(json.loads, path.read_bytes().splitlines())) == rows


SAVE = {
    "frame": lambda frame: frame,
    "parquet": lambda frame: frame.to_parquet(),
    "json": lambda frame: frame.to_json(orient="records", lines=True),
    "csv": lambda frame: frame.to_csv(index=False),
    "tsv": lambda frame: frame.to_csv(index=False, sep="\t", header=False),
}


@pytest.mark.parametrize("form", SAVE)
def test_embeddings_keep_their_geometry(read, form):
    vectors = np.random.default_rng(0).normal(2, [9, 1, 0.1, 1, 1, 1], (30, 6)).round(4)
    frame = pd.DataFrame({"e": [None, [1.5, 2.5], *vectors.tolist()], "y": np.arange(32) / 4})
    content = SAVE[form](frame.iloc[::-1])
    table = read_table(content) if form == "frame" else read(content)
    schema = Schema.from_dict(infer_schema(table, -1).to_dict())
    data = apply_schema(schema, table)
    assert [(p.kind, list(p.lines)) for p in data.problems] == [("unreadable", [table.lines[30]])]
    Z = make_features(schema).fit_transform(data.X)[::-1]
    np.testing.assert_allclose(pdist(Z[2:]) * schema.columns[0].scale, pdist(vectors))
    assert not Z[:2].any()
