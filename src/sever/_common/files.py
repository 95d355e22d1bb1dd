"""Writing files so that nothing is lost: whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike, mode: Literal["w", "wb"] = "w") -> Iterator[IO[Any]]:
    """Open a file that takes the place of `path` only once the block has ended without error.

    Missing folders are made. Text is UTF-8, and line endings are written as given. After an
    error, an interrupt or a full disk, `path` is as it was and no temporary file is left.
    """
    options: dict[str, Any] = {"encoding": "utf-8", "newline": ""} if mode == "w" else {}
    if Path(path).exists() and not Path(path).is_file():
        # A rename would replace a pipe or a device such as /dev/null with a plain file.
        with Path(path).open(mode, **options) as file:
            yield file
        return

    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.tmp")
    try:
        with draft.open(mode, **options) as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno is not None and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse, before any long work, an output that is an input, another output or unwritable.

    Files are compared under any name. Entries that are None are skipped. The input "-" is whatever
    standard input reads, and a folder is its Parquet files.

    Raises
    ------
    OSError
    """
    sources = {_identity(file) for path in inputs if path is not None for file in _files_of(path)}
    seen = set()
    for path in outputs:
        if path is None:
            continue
        if Path(path).is_file() and _identity(path) in sources:
            raise FileExistsError(f"{path} is also an input; choose another name for the output.")
        if Path(path).resolve() in seen:
            raise FileExistsError(f"{path} is named for two outputs; give each its own name.")
        seen.add(Path(path).resolve())
        _check_writable(Path(path))


def parquet_files(folder: Path) -> list[Path]:
    """List a folder's Parquet files, without the drafts and logs that their writers hide."""
    return sorted(
        path
        for path in folder.rglob("*.parquet")
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(folder).parts)
    )


def _files_of(source: PathLike) -> Sequence[PathLike | int]:
    if source == "-":
        return [0]
    return parquet_files(Path(source)) if Path(source).is_dir() else [source]


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file for the output.")
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(f"{path} is read-only; choose another name for the output.")
    if path.exists() and not path.is_file():
        return
    folder = next(folder for folder in path.absolute().parents if folder.exists())
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder; choose another place for the output.")
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"{folder} is read-only; choose another place for the output.")


def _identity(file: PathLike | int) -> tuple[int, int] | None:
    try:
        status = os.fstat(file) if isinstance(file, int) else Path(file).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
