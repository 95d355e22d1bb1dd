"""What a group's rows share that the kept rows do not, in the user's own columns and words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from sever._common.types import Floats, Mask
from sever._common.words import plain, quoted
from sever.audit._result import Trait
from sever.audit._sample import SampleColumn

_MAX_TRAITS = 5
_MAX_WORDS = 12
# A trait is this much commoner in the group than outside it, as a difference and as a ratio.
_MIN_GAP = 0.3
_MIN_RATIO = 2
# The chance that a group of random rows is given any trait.
_CHANCE = 0.01


@dataclass(frozen=True)
class _Candidate:
    """A trait, with how many like it were tried, and how far out its values are, to break ties."""

    trait: Trait
    n_tried: float
    distance: float = 0.0

    @property
    def gap(self) -> float:
        return self.trait.share - self.trait.share_of_kept

    def is_telling(self, size: int, n_kept: int, n_columns: int) -> bool:
        share, usual = self.trait.share, self.trait.share_of_kept
        chance = bdtrc(round(share * size) - 1, size, (usual * n_kept + 0.5) / (n_kept + 1))
        beyond_chance = chance * self.n_tried * n_columns < _CHANCE
        return self.gap >= _MIN_GAP and share >= _MIN_RATIO * usual and bool(beyond_chance)


def find_traits(
    columns: Sequence[SampleColumn], group: Mask, kept: Mask, copies: Mask | None
) -> list[Trait]:
    """Return the group's traits, the most telling first. ``copies`` marks repeated rows."""
    if not kept.any():
        return []
    candidates: list[_Candidate] = []
    if copies is not None:
        candidates.append(
            _Candidate(_trait(None, "the row is a duplicate", copies, group, kept), 1)
        )
    for column in columns:
        find = {"category": _categories, "text": _words}.get(column.kind, _range)
        candidates += find(column, group, kept)
        missing = pd.isna(column.values)
        phrase = f"{plain(column.name)} is missing"
        candidates.append(_Candidate(_trait(column.name, phrase, missing, group, kept), 1))
    sizes = int(group.sum()), int(kept.sum()), len(columns)
    telling = [candidate for candidate in candidates if candidate.is_telling(*sizes)]
    telling.sort(key=lambda candidate: (-round(candidate.gap, 2), -candidate.distance))
    words = [c.trait for c in telling if c.trait.word is not None]
    others = [c.trait for c in telling if c.trait.word is None]
    return words[:_MAX_WORDS] + others[:_MAX_TRAITS]


def repeated_rows(columns: Sequence[SampleColumn]) -> Mask:
    """Mark each row that has an exact copy."""
    frame = pd.DataFrame({i: column.values for i, column in enumerate(columns)})
    return frame.duplicated(keep=False).to_numpy()


def odd_values(column: SampleColumn, kept: Mask) -> Mask:
    """Mark the numbers that lie well outside the range of nearly all kept rows."""
    if column.kind not in ("number", "date") or np.isnan(column.values[kept]).all():
        return np.zeros(len(kept), dtype=bool)
    low, high = np.nanquantile(column.values[kept], [0.001, 0.999])
    margin = 0.1 * (high - low)
    return (column.values < low - margin) | (column.values > high + margin)


def _trait(column: str | None, phrase: str, has: Mask, group: Mask, kept: Mask) -> Trait:
    return Trait(column, phrase, float(has[group].mean()), float(has[kept].mean()))


def _categories(column: SampleColumn, group: Mask, kept: Mask) -> Iterator[_Candidate]:
    codes, levels = pd.factorize(column.values)
    inside, outside = (
        np.bincount(codes[rows] + 1, minlength=len(levels) + 1)[1:] / rows.sum()
        for rows in (group, kept)
    )
    for j in np.argsort(outside - inside, kind="stable")[:2]:
        phrase = f"{plain(column.name)} is {column.spell(levels[j])}"
        yield _Candidate(_trait(column.name, phrase, codes == j, group, kept), len(levels))


def _words(column: SampleColumn, group: Mask, kept: Mask) -> Iterator[_Candidate]:
    words, present = column.words
    inside, outside = (rows.astype(float) @ present / rows.sum() for rows in (group, kept))
    for j in np.argsort(outside - inside, kind="stable")[: 3 * _MAX_WORDS]:
        phrase = f"{plain(column.name)} contains {quoted(words[j])}"
        if not words[j]:
            phrase = f"{plain(column.name)} has no words"
        trait = Trait(column.name, phrase, float(inside[j]), float(outside[j]), words[j] or None)
        yield _Candidate(trait, len(words))


def _range(column: SampleColumn, group: Mask, kept: Mask) -> Iterator[_Candidate]:
    """The range of values that holds the most of the group and the least of the kept rows."""
    inside, outside = (np.sort(column.values[rows]) for rows in (group, kept))
    inside, outside = inside[~np.isnan(inside)], outside[~np.isnan(outside)]
    if not len(inside) or not len(outside):
        return
    edges = np.unique(inside)
    below, up_to = (
        inside.searchsorted(edges, side) / group.sum()
        - outside.searchsorted(edges, side) / kept.sum()
        for side in ("left", "right")
    )
    total = len(inside) / group.sum() - len(outside) / kept.sum()
    last = int(np.argmax(up_to - np.minimum.accumulate(below)))
    first = int(np.argmin(below[: last + 1]))
    same = int(np.argmax(up_to - below))
    # Of ranges that tell nearly as much, the handicaps choose the simplest to state.
    options = [
        (up_to[same] - below[same] if len(edges) < len(inside) else -1, edges[same], edges[same]),
        (total - below.min() - 0.05, edges[np.argmin(below)], np.inf),
        (up_to.max() - 0.05, -np.inf, edges[np.argmax(up_to)]),
        (up_to[last] - below[first] - 0.15 if len(inside) > 4 else -1, edges[first], edges[last]),
    ]
    _, low, high = max(options, key=lambda option: option[0])
    n_tried = len(edges) * (len(edges) if np.isfinite(high - low) and low < high else 2)
    phrase, has = _spell_range(column, low, high, outside)
    with np.errstate(all="ignore"):
        distance = np.abs(np.median(inside) - np.median(outside)) / outside.std()
    yield _Candidate(_trait(column.name, phrase, has, group, kept), n_tried, float(distance))


def _spell_range(column: SampleColumn, low: float, high: float, usual: Floats) -> tuple[str, Mask]:
    """Word a range with its ends rounded outwards, and mark the rows in it as it is worded."""
    name, values = plain(column.name), column.values
    if low == high and column.kind == "number":
        return f"{name} is {column.spell(low, 6)}", values == low
    if column.kind == "date":
        low, high = np.floor(low), np.floor(high)
        values, words = np.floor(values), ("or later", "or earlier")
    else:
        # Round to the column's spread, or ends such as latitudes 37.71 and 37.79 would merge.
        spread = np.ptp(np.quantile(usual, [0.1, 0.9])) or np.ptp(usual) or 1.0
        step = 10.0 ** (np.floor(np.log10(spread)) - 1)
        low, high = np.floor(low / step + 1e-9) * step, np.ceil(high / step - 1e-9) * step
        values, words = values.astype(np.float64), ("or more", "or less")
    slack = 0.0 if column.kind == "date" else 1e-6 * step
    has = (values >= low - slack) & (values <= high + slack)
    if np.isinf(high):
        return f"{name} is {column.spell(low, 6)} {words[0]}", has
    if np.isinf(low):
        return f"{name} is {column.spell(high, 6)} {words[1]}", has
    if low == high:
        return f"{name} is {column.spell(low, 6)}", has
    return f"{name} is between {column.spell(low, 6)} and {column.spell(high, 6)}", has
