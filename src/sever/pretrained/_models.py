"""Loading a model from the hub or a folder, quietly and without running any code of its own."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sever._common.files import PathLike


def require(*modules: str) -> None:
    """Raise unless these modules are installed."""
    for module in modules:
        if find_spec(module) is None:
            raise ModuleNotFoundError(
                f"Pretrained models need {module}. In a clone of Sever, run: pip install "
                '".[pretrained]"',
                name=module,
            )


def choose_device(device: str | None) -> str:
    """Return the device if it works; for None, CUDA if there is one and otherwise the CPU."""
    import torch

    if device is None:
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(
            f"PyTorch cannot use the device {device!r} here. Name another, such as 'cpu' or "
            "'cuda:0', or leave it out."
        ) from error
    return str(device)


def model_name(model: PathLike) -> str:
    """Return a name on the hub as it is, and a folder as its full path."""
    if not isinstance(model, str | os.PathLike):
        raise TypeError(
            f"model must be a name on the Hugging Face hub or a folder; got {type(model).__name__}."
            " Write a loaded model and its tokenizer to a folder with save_pretrained."
        )
    folder = Path(model).expanduser()
    if folder.is_dir():
        return str(folder.resolve())
    if not isinstance(model, str) or model.startswith((".", "~")) or folder.is_absolute():
        raise FileNotFoundError(f"There is no model folder {model}. Check its path.")
    return model


def locate(model: PathLike) -> tuple[str, int]:
    """Return a model's name and, for a folder, when it last changed, so that it loads afresh."""
    folder = Path(name := model_name(model))
    files = [folder, *folder.iterdir()] if folder.is_dir() else []
    return name, max((path.stat().st_mtime_ns for path in files), default=0)


@contextmanager
def loading(name: str, kind: str, verbose: bool) -> Iterator[None]:
    """Keep the libraries' chatter down, and say which model failed to load and what to do."""
    import torch
    from huggingface_hub.utils import enable_progress_bars
    from transformers.utils import logging

    level, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if has_bars:
        logging.disable_progress_bar()
    if has_bars and verbose:
        # A download is worth a bar, and reading the weights is not.
        enable_progress_bars()
    try:
        # Weights that a file lacks are drawn at random. They must not change the fingerprint.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            yield
    except Exception as error:
        # The loaders raise errors of many types, several of them their own.
        if "trust_remote_code" in str(error):
            raise ValueError(
                f"The model {name} comes with code of its own, which Sever never runs. Choose a "
                "model that Transformers supports by itself."
            ) from error
        cause = str(error).strip().partition("\n")[0]
        raise OSError(
            f"Cannot load {name} as {kind}. Check the name and the connection to the Hugging Face "
            f"hub, or give a folder that holds such a model. The cause: {cause}"
        ) from error
    finally:
        logging.set_verbosity(level)
        if has_bars:
            logging.enable_progress_bar()


def fingerprint(model: Any, *settings: object) -> bytes:
    """A digest of a model's weights and of whatever else decides its outputs."""
    import torch

    digest = hashlib.sha256(repr(settings).encode())
    # Batch norm keeps its statistics in buffers, and they change even where the weights are frozen.
    for tensor in (*model.parameters(), *model.buffers()):
        digest.update(tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy())
    return digest.digest()
