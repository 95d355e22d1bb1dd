"""Texts as vectors, through Sentence Transformers."""

import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from sever._common.files import PathLike
from sever._common.types import Floats, Ints
from sever._common.words import count
from sever.pretrained._cache import Cache, by_length, vectors
from sever.pretrained._dialogues import as_text
from sever.pretrained._encoder import Encoder
from sever.pretrained._models import choose_device, fingerprint, loading, locate, require

_BATCH_TOKENS = 4096
_PROBE = "Seven naïve sailors sold a Zebra for 12 ½ 字."


class TextEncoder(Encoder):
    """Turn texts into vectors with a pretrained model, as a scikit-learn transformer.

    It takes a list of texts, or a frame of text columns. A missing text counts as an empty one, and
    a warning counts the texts that are too long for the model. Do not standardise the vectors.

    Parameters
    ----------
    model : str or path
        A name on the Hugging Face hub, or a folder. A model that was not made for Sentence
        Transformers gives the mean of its tokens. No code that comes with a model is run.
    device : str, optional
        Such as ``"cpu"`` or ``"cuda:1"``. By default CUDA, if there is one.
    cache : bool or path
        Where vectors are kept, by model and content: a folder, True for ``SEVER_CACHE`` or else
        the user's cache folder, or False to keep them only until Python exits.
    verbose : bool
        Whether to show progress bars.
    """

    def __init__(
        self,
        model: PathLike = "sentence-transformers/all-MiniLM-L6-v2",
        *,
        device: str | None = None,
        cache: Cache = True,
        verbose: bool = False,
    ) -> None:
        self.model = model
        self.device = device
        self.cache = cache
        self.verbose = verbose

    def _loaded(self) -> "_TextModel":
        require("torch", "sentence_transformers")
        return _load(*locate(self.model), choose_device(self.device), self.verbose)

    def _embed(self, cells: list[Any]) -> Floats:
        texts = [as_text(cell, i) for i, cell in enumerate(cells)]
        model, task = self._loaded(), "Embedding texts" if self.verbose else None
        found, n_cut = np.empty((len(texts), len(model.probe)), np.float32), 0
        for i, vector in vectors(texts, str.encode, model.embed, model.digest, self.cache, task):
            found[i], n_cut = vector[1:], n_cut + int(vector[0])
        if n_cut:
            warnings.warn(
                f"{self.model} reads {model.limit:,} tokens, so it saw only the start of {n_cut:,} "
                f"of {count(len(texts), 'text')}. Split them, or choose a model that reads more.",
                stacklevel=2,
            )
        return found


class _TextModel:
    def __init__(self, model: Any) -> None:
        self._model = model
        self.limit = model.max_seq_length or np.inf
        (self.probe,) = model.encode([_PROBE], normalize_embeddings=True, show_progress_bar=False)
        pieces = self._pieces([_PROBE])
        self.digest = fingerprint(model, str(model), self.limit, model.default_prompt_name, pieces)

    def _pieces(self, texts: list[str]) -> list[list[int]]:
        tokenizer = self._model.tokenizer
        if not callable(tokenizer):
            # Static embeddings have a bare tokenizer.
            return [one.ids for one in tokenizer.encode_batch(texts)]
        return tokenizer(texts, verbose=False)["input_ids"]

    def embed(self, texts: list[str]) -> Iterator[tuple[Ints, Floats]]:
        """Yield batches of texts, each as whether it was cut and then its vector."""
        lengths = np.array([len(self._pieces([text])[0]) for text in texts])
        for batch in by_length(np.minimum(lengths, self.limit).astype(int).tolist(), _BATCH_TOKENS):
            found = self._model.encode(
                [texts[i] for i in batch],
                batch_size=len(batch),
                normalize_embeddings=True,
                show_progress_bar=False,
            )
            yield batch, np.column_stack([lengths[batch] > self.limit, found])


@lru_cache(maxsize=2)
def _load(name: str, changed: int, device: str, verbose: bool) -> _TextModel:
    from sentence_transformers import SentenceTransformer

    with loading(name, "a text encoder", verbose):
        return _TextModel(SentenceTransformer(name, device=device, trust_remote_code=False).eval())
