"""From a file or a frame to a job."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from sever._common.words import count
from sever.model_file import Model
from sever.tables import Schema, Table, apply_schema, infer_schema, read_table
from sever.workflow._job import TableJob
from sever.workflow._observer import Observer
from sever.workflow._roster import RoleColumns, Roster, split_names
from sever.workflow._settings import Settings

_LONG_BYTES = 20_000_000
_LONG_ROWS = 200_000


def is_folder(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) and Path(data).is_dir()


def read_job(
    data: Any,
    settings: Settings,
    observer: Observer,
    model: Model | None = None,
    *,
    with_target: bool = True,
) -> TableJob:
    """Read as the settings say, or as a model's first table was read, and say what was found."""
    if is_folder(data):
        raise ValueError(f"{data} is a folder, which only audit and fit take; name a file in it.")
    name = "the frame"
    if isinstance(data, str | os.PathLike):
        name = "standard input" if data == "-" else Path(data).name
        observer.is_long = Path(data).is_file() and Path(data).stat().st_size > _LONG_BYTES
    with observer.stage("Reading"):
        expect = () if model is None else model.schema.names
        table = read_table(data, **settings.reading, expect=expect)
        schema, roles = interpret(table, settings, model, partial(infer_schema, table))
        dataset = apply_schema(schema, table, with_target=with_target)
        roster = Roster(table, roles)
        marked = roster.mark(settings, data, pd.Series(dataset.y, dataset.rows))
    shape = f"{count(len(table), 'row')} and {count(len(table.names), 'column')}"
    observer.announce(f"Read {name}" + (f": {shape}" if table.matrix is None else ""))
    observer.note([*table.notes, *schema.notes, *dataset.notes, *marked])
    observer.is_long |= len(table) > _LONG_ROWS
    return TableJob(name, settings, roster, dataset.rows, schema, dataset)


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
