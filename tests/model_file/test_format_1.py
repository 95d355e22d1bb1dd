"""Files that 0.1.0 wrote keep opening. `format1/make.py` says how they were made."""

import io
import json
from pathlib import Path

import numpy as np
import pytest

from sever.audit._batch import Batch
from sever.model_file import load_model, save_model
from sever.strategies import Yardstick
from sever.tables import TableError, apply_schema, read_table

FOLDER = Path(__file__).with_name("format1")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_it_answers_as_it_did_also_when_saved_again(name, load, zips, tmp_path):
    # The release that wrote the file makes no difference.
    old = load(zips.with_header((FOLDER / name).read_bytes(), **{"scikit-learn": "0.1.0"}))
    save_model(old, tmp_path / "new")
    for model in (old, load_model(tmp_path / "new")):
        assert (model.profile, model.encoder, model.yardstick.review_limit) == (None, None, None)
        data = apply_schema(model.schema, read_table(FOLDER / "rows.csv"))
        for method, expected in ANSWERS[name].items():
            if method == "scores":
                answer = Batch(data.X, data.y).misfits(model.pipeline, model.yardstick)
            else:
                answer = getattr(model.pipeline, method)(data.X)
            if answer.dtype == object:
                assert answer.tolist() == expected
            else:
                np.testing.assert_allclose(answer, expected, rtol=1e-9, atol=1e-12)


def test_a_linear_file_predicts_by_its_numbers(read, zips):
    model = load_model(FOLDER / "by_hand.sever")
    table = read("weight,city,note,day\n7,Rome,a red hat,1970-01-11\n,Bern,,1970-01-01\n")
    X = apply_schema(model.schema, table, with_target=False).X
    parts = zips.members((FOLDER / "by_hand.sever").read_bytes())
    words = json.loads(parts.pop("sever-model.json"))["features"]["words"]["text1"]
    stored = {name: np.frombuffer(content, "<f8") for name, content in parts.items()}

    numbers = ([[7, 10], [np.nan, 0]] - stored["mean.f8"]) / stored["scale.f8"]
    numbers[1, 0] = stored["fill.f8"][0]
    is_missing, city = [[0], [1]], [[0, 1], [0, 0]]
    weekday = np.eye(7)[[6, 3]]
    text = [[word == "red" for word in words], [0] * len(words)]
    features = np.hstack([numbers, is_missing, city, weekday, text])
    expected = features @ stored["coef.f8"] + stored["intercept.f8"]
    np.testing.assert_allclose(model.pipeline.predict(X), expected)
    assert (model.schema.target.name, model.yardstick) == ("price", Yardstick(2.0, 5.0))


@pytest.fixture
def with_trees(load, zips):
    """Load a file of trees after changing each member of its inner archive."""

    def with_trees(learner, change):
        parts = zips.members((FOLDER / f"{learner}-price.sever").read_bytes())
        inner = {name: change(name, c) for name, c in zips.members(parts["learner.skops"]).items()}
        return load(zips.packed(parts | {"learner.skops": zips.packed(inner)}))

    return with_trees


def saved(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize("child", [0, 10**6])
@pytest.mark.parametrize(("learner", "field"), [("forest", "left_child"), ("boosting", "left")])
def test_a_tree_that_loops_or_points_outside_itself(with_trees, learner, field, child):
    def bent(name, content):
        if name.endswith(".npy") and field in (
            (a := np.load(io.BytesIO(content))).dtype.names or ()
        ):
            a[field][:1] = child
            return saved(a)
        return content

    with pytest.raises(TableError, match="points outside itself"):
        with_trees(learner, bent)


def test_no_class_that_the_archive_names_is_imported(with_trees):
    model = with_trees("forest", lambda name, content: content.replace(b'"sklearn.', b'"absent.'))
    assert model.learner == "forest"


def test_an_array_of_pickled_objects_is_refused(with_trees):
    objects = saved(np.array([{}], dtype=object))
    with pytest.raises(TableError, match="Object arrays cannot be loaded"):
        with_trees("forest", lambda name, content: objects if name.endswith(".npy") else content)
