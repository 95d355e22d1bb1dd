"""Searches propose groups of rows, and know nothing of what it takes to convict one.

Each module here has a function ``search(space, errors)`` that returns its candidates, the likeliest
first. A new module is found by itself.
"""

from importlib import import_module
from itertools import zip_longest
from pkgutil import iter_modules

from sever.strategies.adaptive._candidate import Candidate
from sever.strategies.adaptive._errors import Errors
from sever.strategies.adaptive._space import Space

SEARCHES = {
    module.name.lstrip("_"): import_module(f"{__name__}.{module.name}").search
    for module in iter_modules(__path__)
}


def propose(space: Space, errors: Errors) -> list[Candidate]:
    """Run every search. They take turns, so that none fills a trial with its weaker groups."""
    found = [search(space, errors) for search in SEARCHES.values()]
    return [candidate for turn in zip_longest(*found) for candidate in turn if candidate]
