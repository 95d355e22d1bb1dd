import io
import json
import zipfile
from types import SimpleNamespace

import pytest

from sever.model_file import Model, load_model, log_unit, make_pipeline
from sever.strategies import Yardstick
from sever.tables import apply_schema, infer_schema, read_table

HEADER = "sever-model.json"
SHOP = "weight,city,note,day,price,sold,size\n" + "".join(
    f"{'' if i == 3 else i * i % 17 + 0.5},{['Oslo', 'Rome'][i % 2]},"
    f"a {['red', 'blue', 'worn'][i % 3]} item item number{i},2024-01-{i % 28 + 1:02},"
    f"{i * i % 17 + 5 * (i % 2) + 1.25},{['no', 'yes'][i % 3 == 0]},{'SML'[i * i % 17 // 6]}\n"
    for i in range(40)
)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="session")
def read(folder):
    """Save text as a file, and read it."""

    def read(content):
        (folder / "input").write_text(content, encoding="utf-8")
        return read_table(folder / "input")

    return read


@pytest.fixture(scope="session")
def load(folder):
    """Save bytes as a model file, and load it."""

    def load(content):
        (folder / "loaded").write_bytes(content)
        return load_model(folder / "loaded")

    return load


@pytest.fixture(scope="session")
def shop(read):
    return read(SHOP)


@pytest.fixture(scope="session")
def fit():
    """Return a small model of a table, and scikit-learn's own pipeline that it was made from."""

    def fit(table, target, learner="linear", log=False, ignore=(), rows=slice(None)):
        schema = infer_schema(table, target, ignore=ignore)
        data = apply_schema(schema, table)
        unit = log_unit(schema, data.y) if log else None
        pipeline = make_pipeline(schema, learner, unit)
        few = {
            "forest": {"n_estimators": 7, "random_state": 0},
            "boosting": {"max_iter": 5, "min_samples_leaf": 3},
        }
        last = pipeline["learner"].regressor if log else pipeline["learner"]
        last.set_params(**few.get(learner, {}))
        pipeline.fit(data.X[rows], data.y[rows])
        return Model(schema, learner, unit, pipeline, Yardstick(2.0, 5.0, 3.5), "ref"), pipeline

    return fit


@pytest.fixture(scope="session")
def zips():
    """Ways to take a model file apart and pack it again, so that no checksum tells."""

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

    return SimpleNamespace(members=members, packed=packed, with_header=with_header)
