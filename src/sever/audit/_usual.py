"""What a numeric column usually holds, and how far from that a cell is."""

from functools import cached_property
from typing import Any

import numpy as np

from sever._common.types import Floats

_TAIL = 0.001
# An odd value lies this share of the range beyond its end.
_MARGIN = 0.1
# An absurd one lies a whole range beyond it, or this many times the length of that tail, so that
# the next value of a heavy-tailed column is not absurd.
_TAIL_LENGTHS = 3
# In a column that keeps clear of zero, a value is odd or absurd this many times under the range.
_ODD_FACTOR = 3
_ABSURD_FACTOR = 10
# After this many values without a negative one, under 1% of sound values will be negative.
_NEVER_NEGATIVE = 300


class UsualRange:
    """The range of nearly all of these values. Its tests take a number or an array.

    A column that is constant or empty has no range, and nothing is odd in it.
    """

    def __init__(self, values: Floats) -> None:
        self.values = values = np.sort(values[~np.isnan(values)].astype(np.float64))
        self.is_whole = bool(np.all(values == np.round(values)))
        self.low = self.high = np.nan
        self._odd = self._absurd = (-np.inf, np.inf)
        if not len(values):
            return
        low, tenth, ninth, high = np.quantile(
            values, [_TAIL, 0.1, 0.9, 1 - _TAIL], method="nearest"
        )
        if low == high:
            low, high = values[0], values[-1]
        if low == high:
            return
        self.low, self.high, width = low, high, high - low
        odd = low - _MARGIN * width
        absurd = low - max(width, _TAIL_LENGTHS * (tenth - low))
        # A count that starts at 1 may well be 0, as may a column that thins out towards 0.
        if low > tenth / 4 > 0 and (low >= 10 or not self.is_whole):
            odd, absurd = max(odd, low / _ODD_FACTOR), max(absurd, low / _ABSURD_FACTOR)
        elif values[0] >= 0:
            odd = max(odd, 0.0)
        self._odd = odd, high + _MARGIN * width
        self._absurd = absurd, high + max(width, _TAIL_LENGTHS * (high - ninth))

    @property
    def has_heavy_tail(self) -> bool:
        """Whether a value ten times the typical one would be in the range."""
        return bool(self.low >= 0 and self.high > 10 * self.values[len(self.values) // 2])

    @property
    def limits(self) -> tuple[float, float] | None:
        """The values beyond which a later table's cell is absurd, if there are any."""
        low, high = map(float, self._absurd)
        if not np.isfinite(high - low):
            return None
        never_negative = len(self.values) >= _NEVER_NEGATIVE and self.values[0] >= 0
        return max(low, 0.0) if never_negative else low, high

    def is_odd(self, value: Any) -> Any:
        return (value < self._odd[0]) | (value > self._odd[1])

    def is_absurd(self, value: Any) -> Any:
        return (value < self._absurd[0]) | (value > self._absurd[1])

    def holds(self, value: float) -> bool:
        """Whether the column could have this value."""
        return bool(self.low <= value <= self.high) and (not self.is_whole or value % 1 == 0)

    def is_too_fine(self, value: float) -> bool:
        """Whether this value has more decimals than the column's."""
        return _decimals(value) > self._decimals

    @cached_property
    def _decimals(self) -> int:
        """The most decimals among a few hundred of the values."""
        return max(map(_decimals, self.values[:: len(self.values) // 200 + 1]))

    def commonness(self, value: float) -> float:
        """The share of values within a tenth of this one, which is never quite zero."""
        reach = 0.1 * abs(value)
        near = self.values.searchsorted(value + reach, "right")
        return float(near - self.values.searchsorted(value - reach) + 0.5) / len(self.values)


def _decimals(value: float) -> int:
    return len(np.format_float_positional(value, 12, fractional=False, trim="-").partition(".")[2])
