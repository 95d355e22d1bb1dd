"""Images as vectors, through a vision model of Transformers."""

import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from sever._common.files import PathLike
from sever._common.types import Floats
from sever._common.words import count
from sever.pretrained._cache import Cache, vectors
from sever.pretrained._encoder import Encoder
from sever.pretrained._image_files import image_content, image_fault, open_image
from sever.pretrained._models import choose_device, fingerprint, loading, locate, require

_BATCH = 16


class ImageEncoder(Encoder):
    """Turn images into vectors with a pretrained model, as a scikit-learn transformer.

    It takes a list or a column of paths, of files' bytes, of Pillow images or of arrays with values
    from 0 to 255. Each image is scaled whole to the model's size: the usual crop would cut off the
    corners, where triggers are put. Do not standardise the vectors.

    Parameters
    ----------
    model : str or path
        A name on the Hugging Face hub, or a folder. No code that comes with a model is run.
    unreadable : {"raise", "nan"}
        Whether an image that cannot be read is an error, or gets a vector of NaN and a warning.
    device, cache, verbose
        As for :class:`TextEncoder`.
    """

    def __init__(
        self,
        model: PathLike = "facebook/dinov2-small",
        *,
        unreadable: Literal["raise", "nan"] = "raise",
        device: str | None = None,
        cache: Cache = True,
        verbose: bool = False,
    ) -> None:
        self.model = model
        self.unreadable = unreadable
        self.device = device
        self.cache = cache
        self.verbose = verbose

    def _loaded(self) -> "_ImageModel":
        require("torch", "transformers", "PIL")
        return _load(*locate(self.model), choose_device(self.device), self.verbose)

    def _embed(self, cells: list[Any]) -> Floats:
        if self.unreadable not in ("raise", "nan"):
            raise ValueError(f"unreadable must be 'raise' or 'nan'; got {self.unreadable!r}.")
        model, task = self._loaded(), "Embedding images" if self.verbose else None
        found = np.full((len(cells), len(model.probe)), np.nan, np.float32)
        rows = list(enumerate(cells))

        def attempt(read: Callable[[Any], Any], row: int, cell: Any) -> Any:
            try:
                return read(cell)
            except Exception as error:
                if self.unreadable == "nan":
                    return None
                raise ValueError(
                    f"The image in row {row} (counting from 0) cannot be read: "
                    f"{image_fault(cell)}. Mend or drop the row, or pass unreadable='nan'."
                ) from error

        def embed(some: list[tuple[int, Any]]) -> Iterator[tuple[list[int], Floats]]:
            for start in range(0, len(some), _BATCH):
                batch = enumerate(some[start : start + _BATCH], start)
                images = {j: attempt(model.open, *row) for j, row in batch}
                if read := [j for j, image in images.items() if image is not None]:
                    yield read, model.embed([images[j] for j in read])

        def content(row: tuple[int, Any]) -> bytes:
            return attempt(image_content, *row) or b""

        for i, vector in vectors(rows, content, embed, model.digest, self.cache, task):
            found[i] = vector
        if (lost := np.flatnonzero(np.isnan(found[:, 0]))).size:
            warnings.warn(
                f"{len(lost):,} of {count(len(cells), 'image')} got a vector of NaN. The first is "
                f"in row {lost[0]} (counting from 0): {image_fault(cells[lost[0]])}.",
                stacklevel=2,
            )
        return found


class _ImageModel:
    def __init__(self, model: Any, processor: Any, has_pooler: bool, device: str) -> None:
        from PIL import Image

        self.digest = fingerprint(model, processor.to_json_string())
        self._model, self._processor = model.to(device).eval(), processor
        self._has_pooler = has_pooler
        pixels = processor(Image.new("RGB", (256, 256)), return_tensors="pt")["pixel_values"]
        self.size = pixels.shape[-1], pixels.shape[-2]
        (self.probe,) = self.embed([self.open(np.arange(32 * 32 * 3).reshape(32, 32, 3) // 12)])

    def open(self, cell: Any) -> Any:
        from PIL import Image

        return open_image(cell).resize(self.size, Image.Resampling.BICUBIC)

    def embed(self, images: list[Any]) -> Floats:
        import torch

        inputs = self._processor(images, do_resize=False, do_center_crop=False, return_tensors="pt")
        with torch.inference_mode():
            outputs = self._model(inputs["pixel_values"].to(self._model.device))
        pooled = outputs.get("pooler_output") if self._has_pooler else None
        found = outputs.last_hidden_state[:, 0] if pooled is None else pooled
        return torch.nn.functional.normalize(found.flatten(1)).cpu().numpy()


@lru_cache(maxsize=2)
def _load(name: str, changed: int, device: str, verbose: bool) -> _ImageModel:
    import torch
    from transformers import AutoImageProcessor, AutoModel

    with loading(name, "an image encoder", verbose):
        processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        model, report = AutoModel.from_pretrained(
            name, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        # A classifier's file has no weights for the pooling layer.
        has_pooler = not any("pooler" in key for key in report["missing_keys"])
        return _ImageModel(getattr(model, "vision_model", model), processor, has_pooler, device)
