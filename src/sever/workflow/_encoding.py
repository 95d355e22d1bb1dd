"""``--encoder``: a table's texts or images become columns of embeddings."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sever._common.types import Floats
from sever._common.words import count
from sever.columns import embedding_column
from sever.model_file import EncoderRecord
from sever.pretrained import ImageEncoder, TextEncoder, image_fault, model_name
from sever.tables import (
    Dataset,
    Schema,
    Table,
    apply_schema,
    infer_schema,
    locate_columns,
    on_lines,
    quote,
    some,
)
from sever.workflow._observer import Observer
from sever.workflow._pictures import Pictures, holds_images
from sever.workflow._settings import Settings

# Half precision moves a vector by about a hundredth of its length, and other weights by all of it.
_TOLERANCE = 0.1
# Images that a table holds as bytes are copied for the encoder, so many at a time.
_BLOCK = 4096


@dataclass(eq=False)
class Encoded:
    """A table as a model reads it through an encoder.

    Attributes
    ----------
    schema : Schema
    data : Dataset
        Its ``X`` also has the texts, which the learner skips, so that phrases can be searched.
    record : EncoderRecord
    pictures : dict of str to Pictures
    """

    schema: Schema
    data: Dataset
    record: EncoderRecord
    pictures: dict[str, Pictures]


@contextmanager
def needing_extra() -> Iterator[None]:
    """A library that the user has yet to install is bad input, and no fault in Sever."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ValueError(str(error)) from error


def infer_with_images(table: Table, target: str | None, **options: Any) -> Schema:
    """As `infer_schema`, where a column of images is an embedding that is yet to be made."""
    typed = {table.find(name, "--type") for name in options["types"]}
    with needing_extra():
        images = [name for name in table.names if holds_images(table.cells[name])]
    if target is not None and table.find(target) in images:
        raise ValueError(f"--target: {quote(target)} holds images; name the column of labels.")
    blanks = {name: np.zeros((len(table), 2)) for name in images if name not in typed}
    return infer_schema(_with_vectors(table, blanks), target, **options)


def encode(
    table: Table,
    home: Path,
    schema: Schema,
    known: EncoderRecord | None,
    settings: Settings,
    observer: Observer,
    with_target: bool,
) -> Encoded:
    """Embed the columns that a model file names, or else the images or, failing those, the texts.

    `home` is the folder in which the table lies.
    """
    places = locate_columns(schema, table, with_target, notes=[])
    kind, names = (known.kind, known.columns) if known else _choose(table, schema)
    encoder = TextEncoder() if kind == "text" else ImageEncoder(unreadable="nan")
    try:
        model = model_name(settings.encoder or (known.model if known else encoder.model))
    except FileNotFoundError as error:
        raise ValueError(f"--encoder: {error}") from error
    encoder.set_params(model=model, device=settings.device, verbose=observer.shows_bars)

    vectors, pictures, notes = {}, {}, list[str]()
    with observer.stage("Embedding", has_bar=True), needing_extra():
        record = EncoderRecord(model, names, kind, encoder.signature())
        if known is not None:
            _check_same(record, known)
        for name in names:
            cells = table.column(places[name])
            if kind == "image":
                pictures[places[name]] = column = Pictures.of(cells, home)
                vectors[name] = _embed_images(encoder, column, table, name, notes)
            else:
                vectors[name] = _embed_texts(encoder, table.text(places[name]).to_pylist())

    if known is None:
        made = {name: embedding_column(name, vectors[name][table.sample]) for name in names}
        schema = replace(schema, columns=tuple(made.get(c.name, c) for c in schema.columns))
    embedded = _with_vectors(table, {places[name]: vectors[name] for name in names})
    data = apply_schema(schema, embedded, with_target=with_target)
    if kind == "text":
        texts = table.to_frame([places[name] for name in names], data.rows)
        data.X = pd.concat([data.X, texts.set_axis(list(names), axis=1)], axis=1)
    data.notes += notes
    schema = replace(schema, notes=(*schema.notes, f"Encoded {some(names)} with {model}."))
    return Encoded(schema, data, record, pictures)


def _choose(table: Table, schema: Schema) -> tuple[str, tuple[str, ...]]:
    embeddings = (column.name for column in schema.columns if column.kind == "embedding")
    if images := tuple(name for name in embeddings if holds_images(table.cells[name])):
        return "image", images
    if texts := tuple(column.name for column in schema.columns if column.kind == "text"):
        return "text", texts
    raise ValueError(
        "--encoder: no column holds texts or images. If one holds short texts, say so with "
        "--type COLUMN=KIND, where the kind is text."
    )


def _check_same(record: EncoderRecord, known: EncoderRecord) -> None:
    now, then = np.array(record.signature), np.array(known.signature)
    if now.shape != then.shape or np.linalg.norm(now - then) > _TOLERANCE * np.linalg.norm(then):
        raise ValueError(
            f"{record.model} gives other vectors than the encoder that the model was fitted with "
            f"({known.model}); name a copy of that one with --encoder, or fit again."
        )


def _embed_texts(encoder: Any, texts: list[str]) -> Floats:
    """An empty cell is a missing value, as in any other column."""
    vectors = encoder.transform(texts)
    vectors[[not text.strip() for text in texts]] = np.nan
    return vectors


def _embed_images(
    encoder: Any, pictures: Pictures, table: Table, name: str, notes: list[str]
) -> Floats:
    blocks = np.split(np.arange(len(table)), range(_BLOCK, len(table), _BLOCK))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* got a vector of NaN")
        vectors = np.vstack([encoder.transform(pictures.sources(rows)) for rows in blocks])
    if (lost := np.flatnonzero(np.isnan(vectors[:, 0]))).size:
        cause = image_fault(pictures.sources(lost[:1])[0])
        if len(lost) == len(table):
            raise ValueError(f"No image in {quote(name)} can be read. The first: {cause}.")
        notes.append(
            f"{quote(name)}: {count(len(lost), 'image')} that cannot be read, taken as missing "
            f"({on_lines(table.lines[lost])}). The first: {cause}."
        )
    return vectors


def _with_vectors(table: Table, vectors: Mapping[str, Floats]) -> Table:
    """The table with these in place of some of its columns. A vector of NaN is an empty cell."""
    cells = dict(table.cells)
    for name, values in vectors.items():
        gaps = pa.array(np.isnan(values[:, 0]))
        lists = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1], mask=gaps)
        cells[name] = pa.chunked_array([lists])
    return replace(table, cells=cells)
