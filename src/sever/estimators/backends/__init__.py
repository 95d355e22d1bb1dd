"""Back ends for rows that are not in memory.

A module here is named after the library whose collections it takes, and defines ``BACKEND``. It is
found by itself, and is imported only once such a collection is passed.
"""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from sever.estimators._backend import Backend

_MODULES = {module.name.lstrip("_"): module.name for module in iter_modules(__path__)}


def backend_of(values: Any) -> type[Backend]:
    """Return the back end for the library that these values come from."""
    library = type(values).__module__.partition(".")[0]
    if library not in _MODULES:
        return Backend
    return import_module(f"{__name__}.{_MODULES[library]}").BACKEND
