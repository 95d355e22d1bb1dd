"""The ways in which a cell gets mistyped, run backwards."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# A slip that can fall on any of some five digits is that much rarer on a given one.
_ONE_OF_MANY = 0.2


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
    """A stray sign, or a digit too many; most often that of a key struck twice."""
    yield Slip(-value, "the wrong sign")
    text = _digits(value)
    for i, digit in enumerate(text):
        rest = text[:i] + text[i + 1 :]
        if digit.isdigit() and rest.strip("-."):
            weight = 1.0 if text[i + 1 : i + 2] == digit else _ONE_OF_MANY
            yield Slip(float(rest), "a digit too many", weight)


def wrong_order(value: float) -> Iterator[Slip]:
    text = _digits(value)
    for i in range(len(text) - 1):
        if (pair := text[i : i + 2]).isdigit():
            yield Slip(
                float(text[:i] + pair[::-1] + text[i + 2 :]), "two digits swapped", _ONE_OF_MANY
            )


def _digits(value: float) -> str:
    """Nobody types a number that needs an exponent digit by digit."""
    text = f"{value:.12g}"
    return "" if "e" in text else text
