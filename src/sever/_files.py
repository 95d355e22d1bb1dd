"""Writing files so that nothing is lost: whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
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
    """Raise FileExistsError if an output is an input, under any name, or another output.

    Entries that are None are skipped, and the input "-" is whatever standard input reads.
    """
    sources = [_identity(0 if path == "-" else path) for path in inputs if path is not None]
    seen = set()
    for path in outputs:
        if path is None:
            continue
        if Path(path).is_file() and _identity(path) in sources:
            raise FileExistsError(f"{path} is also an input; choose another name for the output.")
        if Path(path).resolve() in seen:
            raise FileExistsError(f"{path} is named for two outputs; give each its own name.")
        seen.add(Path(path).resolve())


def _identity(file: PathLike | int) -> tuple[int, int] | None:
    try:
        status = os.fstat(file) if isinstance(file, int) else Path(file).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
