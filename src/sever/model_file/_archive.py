"""The model file: a zip archive of one JSON document and flat arrays of numbers."""

import io
import json
import os
import warnings
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import sklearn

from sever import __version__
from sever._common.files import PathLike, atomic_write
from sever.model_file._features import StoredFeatures, stand_in
from sever.model_file._learners import make_learner
from sever.model_file._model import EncoderRecord, Model, stored_pipeline
from sever.model_file._predictors import TREES
from sever.model_file._profile import Profile
from sever.model_file._skops import trees_in_skops
from sever.strategies import Yardstick
from sever.tables import MAX_BYTES, Schema, TableError, quote

FORMAT_VERSION = 2

_HEADER = "sever-model.json"
# A member's ending is NumPy's name for its numbers, which are little-endian.
_ENDINGS = ("f8", "i4")
_LEARNER_ARRAYS = {
    *("coef", "intercept"),
    *("roots", "children", "feature", "threshold", "leaves", "baseline"),
}


def save_model(model: Model, path: PathLike) -> None:
    """Write the model file atomically."""
    header = {
        "format_version": FORMAT_VERSION,
        "sever": __version__,
        "scikit-learn": sklearn.__version__,
        "schema": model.schema.to_dict(),
        "features": model.features.facts,
        "learner": model.learner,
        "classes": list(model.predictor.classes),
        "log_unit": model.log_unit,
        "yardstick": asdict(model.yardstick),
        "id_column": model.id_column,
        "profile": model.profile and model.profile.to_dict(),
        "encoder": model.encoder and asdict(model.encoder),
    }
    members = {_HEADER: json.dumps(header, indent=1).encode()}
    for name, values in sorted({**model.features.arrays, **model.predictor.arrays}.items()):
        ending = "f8" if values.dtype.kind == "f" else "i4"
        members[f"{name}.{ending}"] = values.astype(f"<{ending}").tobytes()
    if sum(map(len, members.values())) > 0.99 * MAX_BYTES:
        raise TableError("The model is over the limit of 2 GiB; use another --learner.")
    with atomic_write(path, "wb") as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)


def load_model(path: PathLike) -> Model:
    """Read a model file of any format so far without running code from it, or raise TableError."""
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
        with warnings.catch_warnings(action="ignore"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                _check_stored([archive.getinfo(_HEADER)], len(data))
                header = json.loads(archive.read(_HEADER))
            if not (version := header["format_version"]) > FORMAT_VERSION:
                return _build(header, _unpack(data))
    except Exception as error:  # a damaged file can make any of the parsers raise anything
        raise TableError(
            f"{name} is cut short or damaged ({quote(error)}); copy it again, or fit again."
        ) from error
    raise TableError(
        f"{name} has the newer format version {version}, and this Sever reads up to "
        f"{FORMAT_VERSION}; upgrade Sever."
    )


def _check_stored(members: list[zipfile.ZipInfo], size: int) -> None:
    """Refuse an archive that unpacks to more than its own size, which no model file does."""
    if any(m.compress_type for m in members) or sum(m.file_size for m in members) > size:
        raise ValueError("it was packed again")


def _unpack(data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _check_stored(archive.infolist(), len(data))
        return {member.filename: archive.read(member) for member in archive.infolist()}


def _build(header: dict[str, Any], members: dict[str, bytes]) -> Model:
    arrays = {}
    for member, content in members.items():
        key, _, ending = member.rpartition(".")
        if ending in _ENDINGS:
            arrays[key] = np.frombuffer(content, f"<{ending}").astype(ending, copy=False)
    if header["format_version"] == 1:
        header = header | {"profile": None, "encoder": None}
        if header["learner"] in TREES:
            arrays |= trees_in_skops(_unpack(members["learner.skops"]), header["learner"])
    elif header["format_version"] != FORMAT_VERSION:
        raise ValueError(f"format version {header['format_version']}")

    schema, name, classes = Schema.from_dict(header["schema"]), header["learner"], header["classes"]
    make_learner(schema, name)  # raises unless the learner suits the task
    unit = None if header["log_unit"] is None else _number(header["log_unit"])
    if sorted(classes) != sorted(schema.target.classes):
        raise ValueError("the classes are not the target's")
    if (len(classes) < 2 or unit) if schema.target.task == "classification" else classes:
        raise ValueError("the learner does another task")
    learned = {key: arrays.pop(key) for key in arrays.keys() & _LEARNER_ARRAYS}
    features = StoredFeatures(schema, header["features"], arrays)
    pipeline = stored_pipeline(features, name, learned, classes, unit)
    # What else does not fit should fail now, and not on the user's rows.
    pipeline.predict(stand_in(schema))
    return Model(
        schema,
        name,
        unit,
        pipeline,
        _yardstick(header["yardstick"]),
        str(header["id_column"]) if header["id_column"] else None,
        None if header["profile"] is None else Profile.from_dict(header["profile"], schema),
        None if header["encoder"] is None else _encoder(header["encoder"], schema),
    )


def _yardstick(content: dict[str, Any]) -> Yardstick:
    review = content.get("review_limit")
    review = None if review is None else _number(review, above=-np.inf)
    return Yardstick(_number(content["unit"]), _number(content["limit"]), review)


def _encoder(content: dict[str, Any], schema: Schema) -> EncoderRecord:
    signature = tuple(_number(value, above=-np.inf) for value in content["signature"])
    record = EncoderRecord(content["model"], tuple(content["columns"]), content["kind"], signature)
    embeddings = {column.name for column in schema.columns if column.kind == "embedding"}
    is_named = isinstance(record.model, str) and record.kind in ("text", "image")
    if not is_named or not set(record.columns) <= embeddings:
        raise ValueError("the encoder does not fit the columns")
    return record


def _number(value: Any, above: float = 0) -> float:
    if not above < value < np.inf:
        raise ValueError(f"{value} is out of range")
    return float(value)
