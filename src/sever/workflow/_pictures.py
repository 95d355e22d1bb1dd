"""Images in a table, as paths or bytes, and a folder of images as such a table."""

import glob
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sever._common.types import Ints
from sever._common.words import count, quoted
from sever.columns import is_string
from sever.pretrained import IMAGE_SUFFIXES, thumbnail
from sever.tables import Table, read_table

IMAGE, LABEL = "image", "label"
_GLANCE = 200


def files_under(folder: Path) -> list[Path]:
    """List the files that are not hidden, relative to the folder."""
    # `Path.rglob` does not follow links, and a class's folder is often one.
    names = glob.glob("**", root_dir=folder, recursive=True)  # noqa: PTH207
    return sorted(Path(name) for name in names if (folder / name).is_file())


def is_image_name(name: str | Path) -> bool:
    return str(name).strip().lower().endswith(IMAGE_SUFFIXES)


def read_image_folder(folder: Path) -> Table:
    """Return a row for each image, labelled with the name of the folder that holds it."""
    files = files_under(folder)
    rows = [(path.as_posix(), path.parent.name) for path in files if is_image_name(path)]
    table = read_table(pd.DataFrame(rows, columns=[IMAGE, LABEL]))
    table.notes = ["An image's label is its folder's name, and its line is its place in the list."]
    if others := [path for path in files if not is_image_name(path)]:
        table.notes.append(
            f"Skipped {count(len(others), 'file')} without an image's ending, such as "
            f"{quoted(others[0].as_posix())}."
        )
    return table


@dataclass(frozen=True)
class Pictures:
    """A column of images.

    Attributes
    ----------
    cells : pyarrow.ChunkedArray
        Paths, files' bytes, or records of both as the datasets library writes them.
    base : Path
        Where relative paths start.
    """

    cells: pa.ChunkedArray
    base: Path

    @classmethod
    def of(cls, cells: pa.ChunkedArray, home: Path) -> "Pictures":
        """Paths start at the table's `home`, unless more of them lead somewhere from here."""

        def n_found(pictures: Pictures) -> int:
            sources = pictures.sources(_some(len(cells)))
            # `Path.is_file` raises for a cell that is too long to be a name.
            return sum(isinstance(one, Path) and os.path.isfile(one) for one in sources)  # noqa: PTH113

        return max(cls(cells, home), cls(cells, Path()), key=n_found)

    def sources(self, rows: Ints) -> list[Path | bytes | None]:
        """These rows' images, as an encoder takes them."""
        return [self._source(cell) for cell in self.cells.take(rows).to_pylist()]

    def thumbnails(self, rows: Ints) -> list[bytes | None]:
        """A small JPEG of each of these rows' images, or None if it cannot be read."""
        return [thumbnail(source) for source in self.sources(rows)]

    def _source(self, cell: Any) -> Path | bytes | None:
        if isinstance(cell, dict):
            cell = cell.get("bytes") or cell.get("path")
        if isinstance(cell, str) and cell.strip():
            return self.base / cell.strip()
        return cell if isinstance(cell, bytes) else None


def holds_images(cells: pa.ChunkedArray) -> bool:
    """Whether most of a column's filled cells are images, or the names of such files."""
    if is_string(cells.type):
        names = list(filter(None, cells.take(_some(len(cells))).to_pylist()))
        return 2 * sum(map(is_image_name, names)) > len(names)
    if pa.types.is_struct(cells.type):
        return {field.name for field in cells.type} == {"bytes", "path"}
    if pa.types.is_binary(cells.type) or pa.types.is_large_binary(cells.type):
        return any(map(thumbnail, cells.drop_null()[:3].to_pylist()))
    return False


def _some(n: int) -> Ints:
    return np.arange(0, n, n // _GLANCE + 1)
