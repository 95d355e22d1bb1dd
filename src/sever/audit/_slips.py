"""The ways in which a cell gets mistyped, run backwards."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Slip(NamedTuple):
    """What a cell may have been meant to hold, how it went wrong, and how common that slip is."""

    value: float
    cause: str
    weight: float = 1.0


def is_placeholder(value: float) -> bool:
    """Whether this is one of the codes that stand for "unknown"."""
    return value in (0, -1, -9) or bool(re.fullmatch(r"-?9{2,}(\.9+)?", f"{value:.15g}"))


def wrong_units(value: float) -> Iterator[Slip]:
    """A slipped decimal point, cents for dollars, or thousands or millions for ones."""
    for factor in (10, 100, 1000, 1_000_000):
        for meant in (value / factor, value * factor):
            yield Slip(float(f"{meant:.12g}"), f"off by a factor of {factor:,}")


def wrong_keys(value: float) -> Iterator[Slip]:
    """A stray sign, a digit too many, or two in the wrong order.

    A number has many such neighbours, so each counts for less, except that of a key struck twice.
    """
    yield Slip(-value, "the wrong sign")
    text = f"{value:.12g}"
    if "e" in text:
        return
    for i, (digit, after) in enumerate(zip(text, text[1:] + " ", strict=True)):
        rest = text[:i] + text[i + 1 :]
        if digit.isdigit() and rest.strip("-."):
            yield Slip(float(rest), "a digit too many", 1.0 if digit == after else 0.2)
        if (digit + after).isdigit() and digit != after:
            swapped = text[:i] + after + digit + text[i + 2 :]
            yield Slip(float(swapped), "two digits swapped", 0.2)
