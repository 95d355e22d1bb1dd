"""A model file gives back the model that was saved, or one line that says why not."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import skops.io
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.preprocessing import FunctionTransformer

from sever.model_file import Model, load_model, log_unit, make_pipeline, save_model
from sever.strategies._yardstick import Yardstick
from sever.tables import TableError, apply_schema, infer_schema, read_table

HEADER = "sever-model.json"
VERSION_1 = Path(__file__).with_name("version1.sever")

SHOP = "weight,city,note,day,price,sold,size\n" + "".join(
    f"{'' if i == 3 else i * i % 17 + 0.5},{['Oslo', 'Rome'][i % 2]},"
    f"a {['red', 'blue', 'worn'][i % 3]} item number{i},2024-01-{i % 28 + 1:02},"
    f"{i * i % 17 + 5 * (i % 2) + 1.25},{['no', 'yes'][i % 3 == 0]},{'SML'[i * i % 17 // 6]}\n"
    for i in range(40)
)
SPARSE = "".join(f"{i % 2} {i % 3}:{i + 1} {4 + i % 2}:2\n" for i in range(20))


def fit(table, target, learner="linear", log=False, ignore=()):
    schema = infer_schema(table, target, ignore=ignore)
    data = apply_schema(schema, table)
    unit = log_unit(schema, data.y) if log else None
    pipeline = make_pipeline(schema, learner, unit)
    few_trees = {"forest": {"n_estimators": 2}, "boosting": {"max_iter": 2, "min_samples_leaf": 3}}
    (pipeline["learner"].regressor if log else pipeline["learner"]).set_params(
        **few_trees.get(learner, {})
    )
    return Model(schema, learner, unit, pipeline.fit(data.X, data.y), Yardstick(2.0, 5.0), "ref")


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(parts, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def with_header(content, **changes):
    parts = members(content)
    return packed(parts | {HEADER: json.dumps(json.loads(parts[HEADER]) | changes)})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def shop(folder):
    (folder / "shop.csv").write_text(SHOP)
    return read_table(folder / "shop.csv")


@pytest.fixture(scope="module")
def files(folder, shop):
    """The bytes of a model file for each way of storing a learner."""
    for learner in ("linear", "forest", "boosting"):
        ignore = ["note"] * (learner != "linear")
        save_model(fit(shop, "size", learner, ignore=ignore), folder / learner)
    return {name: (folder / name).read_bytes() for name in ("linear", "forest", "boosting")}


@pytest.fixture(scope="module")
def load(folder):
    def load(content):
        (folder / "loaded").write_bytes(content)
        return load_model(folder / "loaded")

    return load


@pytest.mark.parametrize(
    ("content", "target", "options"),
    [
        (SHOP, "price", {}),
        (SHOP, "price", {"log": True}),
        (SHOP, "price", {"learner": "poisson"}),
        (SHOP, "price", {"learner": "forest", "log": True}),
        (SHOP, "sold", {}),
        (SHOP, "size", {}),
        (SHOP, "size", {"learner": "svm"}),
        (SHOP, "sold", {"learner": "boosting", "ignore": ["note"]}),
        (SPARSE, "y", {}),
    ],
    ids=lambda value: {SHOP: "table", SPARSE: "sparse"}.get(str(value), str(value)),
)
def test_a_loaded_model_answers_as_the_saved_one(read, tmp_path, content, target, options):
    table = read(content)
    model = fit(table, target, **options)
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    for name in ("schema", "learner", "log_unit", "yardstick", "id_column"):
        assert getattr(loaded, name) == getattr(model, name)
    X = apply_schema(loaded.schema, table).X
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(model.pipeline, method):
            answers = [getattr(one.pipeline, method)(X) for one in (loaded, model)]
            np.testing.assert_array_equal(*answers)


def test_a_version_1_file_still_predicts_by_its_numbers(read):
    """The file is never to be written again: users' files of this version must keep working."""
    model = load_model(VERSION_1)
    table = read("weight,city,note,day\n7,Rome,a red hat,1970-01-11\n,Bern,,1970-01-01\n")
    X = apply_schema(model.schema, table, with_target=False).X
    parts = members(VERSION_1.read_bytes())
    stored = {name: np.frombuffer(parts[name], "<f8") for name in parts.keys() - {HEADER}}
    words = json.loads(parts[HEADER])["features"]["words"]["text1"]

    numbers = ([[7, 10], [np.nan, 0]] - stored["mean.f8"]) / stored["scale.f8"]
    numbers[1, 0] = stored["fill.f8"][0]
    is_missing, city = [[0], [1]], [[0, 1], [0, 0]]
    weekday = np.eye(7)[[6, 3]]
    text = [[word == "red" for word in words], [0] * len(words)]
    features = np.hstack([numbers, is_missing, city, weekday, text])
    expected = features @ stored["coef.f8"] + stored["intercept.f8"]
    np.testing.assert_allclose(model.pipeline.predict(X), expected)
    assert (model.schema.target.name, model.yardstick) == ("price", Yardstick(2.0, 5.0))


def test_only_trees_are_tied_to_a_scikit_learn_release(files, load):
    assert all(name.endswith((".json", ".f8")) for name in members(files["linear"]))
    assert load(with_header(files["linear"], **{"scikit-learn": "0.1.0"})).learner == "linear"
    with pytest.raises(TableError, match=r"trees from scikit-learn '0\.1\.0'.*fit again"):
        load(with_header(files["forest"], **{"scikit-learn": "0.1.0"}))


def test_a_newer_file_asks_for_an_upgrade(files, load):
    with pytest.raises(TableError, match=r"newer format version 2.*upgrade Sever"):
        load(with_header(files["linear"], format_version=2))


@pytest.mark.parametrize("share", [0, 0.001, 0.01, 0.5, 0.999])
def test_a_file_that_was_cut_short(files, load, share):
    with pytest.raises(TableError, match="cut short"):
        load(files["linear"][: int(share * len(files["linear"]))])


@pytest.mark.parametrize(
    "content", [b"x,y\n1,2\n", pickle.dumps([1, 2]), packed({"schema.json": "{}"})], ids=len
)
def test_a_foreign_file(load, content):
    with pytest.raises(TableError, match="not a Sever model file"):
        load(content)


def test_a_file_that_unpacks_to_more_than_its_size(files, load):
    with pytest.raises(TableError, match="packed again"):
        load(packed(members(files["linear"]), zipfile.ZIP_DEFLATED))


@pytest.mark.parametrize(
    ("foreign", "cause"),
    [
        (FunctionTransformer(print), "Untrusted"),
        (FunctionTransformer(), "holds a FunctionTransformer"),
        (np.random.default_rng(0), "needs numpy.random"),
    ],
    ids=["function", "estimator", "generator"],
)
def test_nothing_but_trees_is_loaded(files, load, foreign, cause):
    with pytest.raises(TableError, match=cause):
        load(packed(members(files["forest"]) | {"learner.skops": skops.io.dumps(foreign)}))


@pytest.mark.parametrize("child", [0, 10**6])
@pytest.mark.parametrize("learner", ["forest", "boosting"])
def test_a_tree_that_loops_or_points_outside_itself(shop, tmp_path, learner, child):
    model = fit(shop, "price", learner, ignore=["note"])
    trees = model.pipeline["learner"]
    if learner == "forest":
        trees.estimators_[0].tree_.children_left[0] = child
    else:
        trees._predictors[0][0].nodes["left"][0] = child
    save_model(model, tmp_path / "model")
    with pytest.raises(TableError, match="points outside itself"):
        load_model(tmp_path / "model")


def places(content):
    """Yield every container in a JSON document with each of its keys."""
    for key in content if isinstance(content, dict) else range(min(len(content), 3)):
        yield content, key
        if isinstance(content[key], dict | list):
            yield from places(content[key])


ODD_VALUES = [None, True, -1, 0, 10**12, float("nan"), "", "svm", "text", [], [[]], ["S"], {}]


def damaged(content, draw):
    """Change one member, and pack it again so that no checksum gives the damage away."""
    parts = members(content)
    described = [name for name in parts if name.endswith((".json", ".skops"))]
    name = draw(st.sampled_from(described) | st.sampled_from(list(parts)))
    if name.endswith(".skops"):
        parts[name] = damaged(parts[name], draw)
    elif name.endswith(".json"):
        document = json.loads(parts[name])
        container, key = draw(st.sampled_from(list(places(document))))
        container[key] = draw(st.sampled_from(ODD_VALUES))
        parts[name] = json.dumps(document)
    else:
        at, patch = draw(st.integers(0, len(parts[name]))), draw(st.binary(max_size=8))
        parts[name] = parts[name][:at] + patch + parts[name][at + draw(st.integers(0, 8)) :]
    return packed(parts)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(learner=st.sampled_from(["linear", "forest", "boosting"]), data=st.data())
def test_any_damage_gives_a_working_model_or_one_line(files, load, shop, learner, data):
    try:
        model = load(damaged(files[learner], data.draw))
        answer = model.pipeline.predict(apply_schema(model.schema, shop, with_target=False).X)
    except TableError as error:
        lines = str(error).splitlines()
    else:
        assert len(answer) == len(shop)
        return
    assert len(lines) == 1
