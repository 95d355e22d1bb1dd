"""Searches for rows that cannot be told from a true finding, and so are only ever for review.

Each module here has a function ``search(state, errors)``, where ``errors`` is the second opinion on
every row, and yields rows with their evidence. A new module is found by itself.
"""

from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules

from sever._common.types import Floats, Ints
from sever.strategies._base import Evidence
from sever.strategies.adaptive._state import State

DOUBTS = {
    module.name.lstrip("_"): import_module(f"{__name__}.{module.name}").search
    for module in iter_modules(__path__)
}


def doubts(state: State, errors: Floats) -> Iterator[tuple[Ints, Evidence]]:
    """Run every search."""
    for search in DOUBTS.values():
        yield from search(state, errors)
