"""From a file or a frame to a job."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from sever._common.files import parquet_files
from sever._common.words import count
from sever.model_file import Model
from sever.tables import Schema, Table, apply_schema, infer_schema, read_table
from sever.workflow._encoding import encode, infer_with_images
from sever.workflow._job import TableJob
from sever.workflow._observer import Observer
from sever.workflow._pictures import IMAGE, LABEL, files_under, is_image_name, read_image_folder
from sever.workflow._roster import RoleColumns, Roster, split_names
from sever.workflow._settings import Settings

_LONG_BYTES = 20_000_000
_LONG_ROWS = 200_000


def is_folder(data: Any) -> bool:
    """Whether the data is a folder for Dask, as any is but one of images."""
    if not isinstance(data, str | os.PathLike) or not Path(data).is_dir():
        return False
    return bool(parquet_files(Path(data))) or not any(map(is_image_name, files_under(Path(data))))


def open_table(
    data: Any, settings: Settings, observer: Observer, expect: Sequence[str] = ()
) -> tuple[str, Table]:
    """Return what to call the data, and its cells."""
    if is_folder(data):
        raise ValueError(
            f"{data} is a folder, which only audit and fit take, with --target; name a file in it."
        )
    if not isinstance(data, str | os.PathLike):
        return "the frame", read_table(data, **settings.reading, expect=expect)
    if Path(data).is_dir():
        return Path(data).resolve().name, read_image_folder(Path(data))
    observer.is_long = Path(data).is_file() and Path(data).stat().st_size > _LONG_BYTES
    name = "standard input" if data == "-" else Path(data).name
    return name, read_table(data, **settings.reading, expect=expect)


def announce(name: str, table: Table, observer: Observer) -> None:
    shape = f"{count(len(table), 'row')} and {count(len(table.names), 'column')}"
    observer.announce(f"Read {name}" + (f": {shape}" if table.matrix is None else ""))


def read_job(
    data: Any,
    settings: Settings,
    observer: Observer,
    model: Model | None = None,
    *,
    with_target: bool = True,
) -> TableJob:
    """Read as the settings say, or as a model's first table was read, and say what was found."""
    path = Path(data if isinstance(data, str | os.PathLike) else "-")
    known = None if model is None else model.encoder
    encodes = bool(settings.encoder or path.is_dir()) if model is None else known is not None
    if not encodes and (settings.encoder or settings.device):
        why = "the model was fitted without one" if model else "none is named with --encoder"
        flag = "--encoder" if settings.encoder else "--device"
        raise ValueError(f"{flag} is for a pretrained encoder, and {why}; drop the flag.")
    if path.is_dir() and model is None:
        settings = replace(settings, target=settings.target or LABEL)
    with observer.stage("Reading"):
        name, table = open_table(data, settings, observer, model.schema.names if model else ())
        if path.is_dir() and model is None and not any(table.text(LABEL).to_pylist()):
            raise ValueError(
                f"The images in {data} have no labels; put each in a folder named after its class, "
                "and name the folder that holds those."
            )
        infer = partial(infer_with_images if encodes else infer_schema, table)
        schema, roles = interpret(table, settings, model, infer)
        if path.is_dir():
            roles = replace(roles, id=roles.id or IMAGE)
        roster = Roster(table, roles)
        if not encodes:
            dataset = apply_schema(schema, table, with_target=with_target)
    if encodes:
        home = path if path.is_dir() else path.parent
        done = encode(table, home, schema, known, settings, observer, with_target)
        schema, dataset, known, roster.pictures = done.schema, done.data, done.record, done.pictures
    marked = roster.mark(settings, data, pd.Series(dataset.y, dataset.rows))
    announce(name, table, observer)
    observer.note([*table.notes, *schema.notes, *dataset.notes, *marked])
    observer.is_long |= len(table) > _LONG_ROWS
    return TableJob(name, settings, roster, dataset.rows, schema, dataset, encoder=known)


def interpret(
    table: Table, settings: Settings, model: Model | None, infer: Callable[..., Schema]
) -> tuple[Schema, RoleColumns]:
    """Find the columns that the settings name, and decide how to read the others."""
    if model is not None:
        return model.schema, RoleColumns.find(table, settings, model.id_column)
    roles = RoleColumns.find(table, settings)
    ignored = [*split_names(table, settings.ignore), *roles.flags]
    schema = infer(settings.target, task=settings.task, ignore=ignored, types=settings.types)
    if flag := roles.flags.get(schema.target.name):
        raise ValueError(
            f"{flag} and --target both name {schema.target.name!r}; choose another column."
        )
    return schema, roles
