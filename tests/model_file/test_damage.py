"""A file that is not a sound model gives one line that says why."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sever.model_file import save_model
from sever.tables import TableError, apply_schema

KINDS = ["linear", "forest", "boosting", "old forest", "old boosting"]


@pytest.fixture(scope="module")
def files(folder, shop, fit):
    """The bytes of a model file for each way of storing a learner."""
    files = {}
    for learner in KINDS[:3]:
        model, _ = fit(shop, "size", learner, ignore=["note"] * (learner != "linear"))
        save_model(model, folder / learner)
        files[learner] = (folder / learner).read_bytes()
    for learner in KINDS[1:3]:
        old = Path(__file__).parent / "format1" / f"{learner}-size.sever"
        files[f"old {learner}"] = old.read_bytes()
    return files


@pytest.mark.parametrize("learner", KINDS[:3])
def test_a_file_is_json_and_numbers_only(files, zips, learner):
    assert all(name.endswith((".json", ".f8", ".i4")) for name in zips.members(files[learner]))


def test_a_newer_file_asks_for_an_upgrade(files, load, zips):
    with pytest.raises(TableError, match=r"newer format version 3.*upgrade Sever"):
        load(zips.with_header(files["linear"], format_version=3))


@pytest.mark.parametrize("share", [0, 0.001, 0.01, 0.5, 0.999])
def test_a_file_that_was_cut_short(files, load, share):
    with pytest.raises(TableError, match="cut short"):
        load(files["linear"][: int(share * len(files["linear"]))])


def test_a_foreign_file(load, zips):
    for content in (b"x,y\n1,2\n", pickle.dumps([1, 2]), zips.packed({"schema.json": "{}"})):
        with pytest.raises(TableError, match="not a Sever model file"):
            load(content)


def test_a_file_that_unpacks_to_more_than_its_size(files, load, zips):
    with pytest.raises(TableError, match="packed again"):
        load(zips.packed(zips.members(files["linear"]), zipfile.ZIP_DEFLATED))


@pytest.mark.parametrize(
    ("member", "value", "cause"),
    [
        ("children.i4", 0, "loops or points outside"),
        ("children.i4", 10**6, "loops or points outside"),
        ("children.i4", -(10**6), "loops or points outside"),
        ("roots.i4", 1, "loops or points outside"),
        ("feature.i4", -1, "unknown feature"),
        ("feature.i4", 10**6, "unknown feature"),
        ("threshold.f8", np.nan, "number is missing"),
        ("leaves.f8", np.inf, "number is missing"),
        ("scale.f8", 0, "no scale"),
    ],
)
@pytest.mark.parametrize("learner", ["forest", "boosting"])
def test_a_wrong_number_in_an_array(files, load, zips, learner, member, value, cause):
    parts = zips.members(files[learner])
    values = np.frombuffer(parts[member], f"<{member[-2:]}").copy()
    values[0] = value
    with pytest.raises(TableError, match=cause):
        load(zips.packed(parts | {member: values.tobytes()}))


def test_a_loop_in_which_every_node_is_reached_once(files, load, zips):
    parts = zips.members(files["boosting"])
    roots, children = (np.frombuffer(parts[m], "<i4").copy() for m in ("roots.i4", "children.i4"))
    roots[0], children[0] = children[0], roots[0]
    with pytest.raises(TableError, match="loops"):
        load(zips.packed(parts | {"roots.i4": roots.tobytes(), "children.i4": children.tobytes()}))


def places(content):
    """Yield every container in a JSON document with each of its keys."""
    for key in content if isinstance(content, dict) else range(min(len(content), 3)):
        yield content, key
        if isinstance(content[key], dict | list):
            yield from places(content[key])


ODD_VALUES = [None, True, -1, 0, 10**12, float("nan"), "", "svm", "text", [], [[]], ["S"], {}]


def damaged(content, draw, zips):
    """Change one member."""
    parts = zips.members(content)
    described = [name for name in parts if name.endswith((".json", ".skops"))]
    name = draw(st.sampled_from(described) | st.sampled_from(list(parts)))
    if name.endswith(".skops"):
        parts[name] = damaged(parts[name], draw, zips)
    elif name.endswith(".json"):
        document = json.loads(parts[name])
        container, key = draw(st.sampled_from(list(places(document))))
        container[key] = draw(st.sampled_from(ODD_VALUES))
        parts[name] = json.dumps(document)
    else:
        at, patch = draw(st.integers(0, len(parts[name]))), draw(st.binary(max_size=8))
        parts[name] = parts[name][:at] + patch + parts[name][at + draw(st.integers(0, 8)) :]
    return zips.packed(parts)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(kind=st.sampled_from(KINDS), data=st.data())
def test_any_damage_gives_a_working_model_or_one_line(files, load, zips, shop, kind, data):
    try:
        model = load(damaged(files[kind], data.draw, zips))
        answer = model.pipeline.predict(apply_schema(model.schema, shop, with_target=False).X)
    except TableError as error:
        lines = str(error).splitlines()
    else:
        assert len(answer) == len(shop)
        return
    assert len(lines) == 1
