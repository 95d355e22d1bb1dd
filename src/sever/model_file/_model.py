"""The model file: a zip archive of JSON, arrays of numbers and, for trees, a skops file."""

import io
import json
import os
import warnings
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import sklearn
from sklearn.pipeline import Pipeline

from sever import __version__
from sever._common.files import PathLike, atomic_write
from sever.model_file import _plain, _trees
from sever.model_file._learners import LINEAR, make_learner, make_pipeline
from sever.strategies import Yardstick
from sever.tables import MAX_BYTES, Schema, TableError, quote

FORMAT_VERSION = 1

_HEADER = "sever-model.json"
_TREES = "learner.skops"


@dataclass(frozen=True, eq=False)
class Model:
    """All that is needed to predict for a later file, or to screen it.

    Attributes
    ----------
    schema : Schema
    learner, log_unit
        The arguments of `make_pipeline`.
    pipeline : Pipeline
        What that returned, fitted on the kept rows.
    yardstick : Yardstick
    id_column : str or None
        The user's column of row ids.
    """

    schema: Schema
    learner: str
    log_unit: float | None
    pipeline: Pipeline
    yardstick: Yardstick
    id_column: str | None = None


def save_model(model: Model, path: PathLike) -> None:
    """Write the model file atomically."""
    learner = model.pipeline["learner"]
    learner = learner if model.log_unit is None else learner.regressor_
    facts, arrays = _plain.take_features(model.pipeline["features"])
    header = {
        "format_version": FORMAT_VERSION,
        "sever": __version__,
        "scikit-learn": sklearn.__version__,
        "schema": model.schema.to_dict(),
        "features": facts,
        "learner": model.learner,
        "classes": list(getattr(learner, "classes_", [])),
        "log_unit": model.log_unit,
        "yardstick": asdict(model.yardstick),
        "id_column": model.id_column,
    }
    members = {_HEADER: json.dumps(header, indent=1).encode()}
    if model.learner in LINEAR:
        arrays |= _plain.take_linear(learner)
    else:
        members[_TREES] = _trees.dump_trees(learner)
    members |= {f"{name}.f8": values.astype("<f8").tobytes() for name, values in arrays.items()}
    if sum(map(len, members.values())) > 0.99 * MAX_BYTES:
        raise TableError("The model is over the limit of 2 GiB; use another --learner.")
    with atomic_write(path, "wb") as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)


def load_model(path: PathLike) -> Model:
    """Read a model file without running any code from it, or raise TableError."""
    name = os.fspath(path)
    with Path(path).open("rb") as file:
        # A zip archive names its first member from byte 30, also when it is cut short.
        data = file.read(30 + len(_HEADER))
        if not (b"PK\x03\x04".startswith(data[:4]) and _HEADER.encode().startswith(data[30:])):
            raise TableError(f"{name} is not a Sever model file; make one with `sever fit`.")
        if os.fstat(file.fileno()).st_size > MAX_BYTES:
            raise TableError(f"{name} is over the limit of 2 GiB for a model file.")
        data += file.read()
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings(action="ignore"):
            _trees.check_stored(archive, len(data))
            header = json.loads(archive.read(_HEADER))
            _check_versions(header, name)
            return _build(header, archive)
    except _Unsupported as error:
        raise TableError(str(error)) from None
    except Exception as error:  # a damaged file can make any of the parsers raise anything
        raise TableError(
            f"{name} is cut short or damaged ({quote(error)}); copy it again, or fit again."
        ) from error


class _Unsupported(Exception):
    """The file is sound, but not for this installation."""


def _check_versions(header: dict[str, Any], name: str) -> None:
    if (version := header["format_version"]) > FORMAT_VERSION:
        raise _Unsupported(
            f"{name} has the newer format version {version}, and this Sever reads up to "
            f"{FORMAT_VERSION}; upgrade Sever."
        )
    if version != FORMAT_VERSION:
        raise ValueError(f"format version {version}")
    theirs, ours = header["scikit-learn"], sklearn.__version__
    if header["learner"] not in LINEAR and theirs.split(".")[:2] != ours.split(".")[:2]:
        raise _Unsupported(
            f"{name} holds trees from scikit-learn {quote(theirs)}, which {ours} may misread; "
            "fit again, or install that version."
        )


def _build(header: dict[str, Any], archive: zipfile.ZipFile) -> Model:
    schema, name = Schema.from_dict(header["schema"]), header["learner"]
    unit = None if header["log_unit"] is None else _positive(header["log_unit"])
    yardstick = Yardstick(*(_positive(header["yardstick"][key]) for key in ("unit", "limit")))
    arrays = {
        member.removesuffix(".f8"): np.frombuffer(archive.read(member), "<f8").astype(np.float64)
        for member in archive.namelist()
        if member.endswith(".f8")
    }
    # A column that is empty in all the kept rows has no mean and no scale.
    if not all(np.isfinite(arrays[key]).all() for key in arrays.keys() - {"mean", "scale"}):
        raise ValueError("a number is missing")
    learner = make_learner(schema, name)
    if name in LINEAR:
        learner = _plain.restore_linear(learner, header["classes"], arrays)
    else:
        learner = _trees.load_trees(archive.read(_TREES), type(learner))
    if sorted(getattr(learner, "classes_", [])) != sorted(schema.target.classes):
        raise ValueError("the classes are not the target's")

    pipeline = make_pipeline(schema, name, unit)
    _plain.restore_pipeline(pipeline, schema, header["features"], arrays, learner)
    # Parts that do not fit each other should fail now, and not on the user's rows.
    pipeline.predict(_plain.stand_in(schema))
    id_column = header["id_column"] and str(header["id_column"])
    return Model(schema, name, unit, pipeline, yardstick, id_column or None)


def _positive(value: Any) -> float:
    if not 0 < value < np.inf:
        raise ValueError(f"{value} is not a positive number")
    return float(value)
