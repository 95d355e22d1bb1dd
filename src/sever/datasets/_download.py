"""Find a file of the authors' repository: under SEVER_DATA, in the cache, or by download."""

import logging
import os
from pathlib import Path

_REPOSITORY = "hoonose/sever"
_COMMIT = "c51762258e17d36fdbb92b597cb9803a309c8cd1"
_BASE_URL = f"https://raw.githubusercontent.com/{_REPOSITORY}/{_COMMIT}/"


def locate(name: str, sha256: str) -> Path:
    """Return a verified local copy of the file whose path in the repository is `name`."""
    import pooch

    if local := os.environ.get("SEVER_DATA"):
        # The folder is the user's, so it is never written to.
        path = Path(local).expanduser() / name
        if not path.is_file():
            raise FileNotFoundError(f"SEVER_DATA={local} has no {name}. {_remedy(name, path)}")
        if pooch.file_hash(str(path)) != sha256:
            raise OSError(f"{path} has the wrong checksum. {_remedy(name, path)}")
        return path

    cache = pooch.create(pooch.os_cache("sever"), _BASE_URL, registry={name: sha256})
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(logging.WARNING)  # Pooch would print a line for each of 482 files.
    try:
        return Path(cache.fetch(name))
    except (OSError, ValueError) as error:  # ValueError is Pooch's checksum mismatch.
        raise OSError(
            f"Could not fetch {name}. {_remedy(name, cache.abspath / name)} Cause: {error}"
        ) from error
    finally:
        logger.setLevel(level)


def _remedy(name: str, path: Path) -> str:
    return (
        f"Download {_BASE_URL}{name} and save it as {path} or, for all the files at once, unpack "
        f"https://github.com/{_REPOSITORY}/archive/{_COMMIT}.zip and set the environment "
        "variable SEVER_DATA to the folder that holds linreg/ and svm/."
    )
