"""A cell that holds an image, in any of its usual forms, opened as a viewer would show it."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sever._common.words import plain
from sever.pretrained._models import require

IMAGE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
# The data is not trusted, and for some other formats Pillow starts outside programs.
_FORMATS = ["BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP"]
_THUMBNAIL = 112


def image_content(cell: Any) -> bytes:
    """The bytes that tell one image from another."""
    source = _source(cell)
    if isinstance(source, Path):
        # A pipe or a device would be read for ever.
        if not source.is_file():
            raise ValueError("there is no such file")
        return source.read_bytes()
    if isinstance(source, bytes):
        return source
    about = source.mode, source.size, source.getpalette(), dict(source.getexif())
    return repr(about).encode() + source.tobytes()


def open_image(cell: Any) -> Any:
    """Return the image upright, on white and in RGB. Pillow's decoders raise errors of any type."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    image = _source(cell)
    if isinstance(image, Path | bytes):
        try:
            image = Image.open(io.BytesIO(image_content(image)), formats=_FORMATS)
        except UnidentifiedImageError:
            raise ValueError("it is not in a known image format") from None
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        # Converting would clip 16 bits to 8, and turn nearly every pixel white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def image_fault(cell: Any) -> str | None:
    """Say why an image cannot be read, or return None if it can."""
    try:
        open_image(cell)
    except Exception as error:
        name = f"{plain(cell, 200)}: " if isinstance(cell, str | os.PathLike) else ""
        return f"{name}{getattr(error, 'strerror', None) or error}"
    return None


def thumbnail(cell: Any) -> bytes | None:
    """Return a small JPEG of an image, or None if it cannot be read."""
    require("PIL")
    try:
        image = open_image(cell)
    except Exception:
        return None
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    image.save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue()


def _source(cell: Any) -> Any:
    """A cell as a path, bytes or a Pillow image."""
    from PIL import Image

    if isinstance(cell, Mapping):
        # As the datasets library stores an image in Parquet.
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, str | os.PathLike):
        return Path(cell).expanduser()
    if isinstance(cell, bytes | Image.Image):
        return cell
    if not isinstance(cell, np.ndarray):
        raise TypeError("the cell is empty" if cell is None else f"{plain(cell)} is no image")
    if cell.dtype.kind not in "iu" or cell.min() < 0 or cell.max() > 255:
        raise TypeError("an array must hold whole numbers from 0 to 255")
    return Image.fromarray(cell.astype(np.uint8))
