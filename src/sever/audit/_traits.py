"""What a group's rows share that the kept rows do not, in the user's own columns and words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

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
# Two columns say the same if they agree this well: as the overlap of the rows that have each trait,
# or as a rank correlation. Fewer unflagged rows than this cannot show that they do.
_SAME = 0.9
_MIN_WITNESSES = 5
# A rank correlation that high is known to two digits from this many rows.
_RANKED = 4000


@dataclass(frozen=True)
class _PossibleTrait:
    """A trait, with how many like it were tried, and how far out its values are, to break ties."""

    trait: Trait
    n_tried: float
    distance: float = 0.0
    column: SampleColumn | None = None
    has: Mask | None = None

    @property
    def gap(self) -> float:
        return self.trait.share - self.trait.share_of_kept

    def is_telling(self, size: int, n_kept: int, n_columns: int) -> bool:
        share, usual = self.trait.share, self.trait.share_of_kept
        chance = bdtrc(round(share * size) - 1, size, (usual * n_kept + 0.5) / (n_kept + 1))
        beyond_chance = chance * self.n_tried * n_columns < _CHANCE
        return self.gap >= _MIN_GAP and share >= _MIN_RATIO * usual and bool(beyond_chance)


def find_traits(
    columns: Sequence[SampleColumn], group: Mask, kept: Mask, copies: Mapping[str, Mask]
) -> list[Trait]:
    """Return the group's traits, the most telling first. ``copies`` is from `repeated_rows`."""
    if not kept.any():
        return []
    candidates = [
        _PossibleTrait(_trait(None, phrase, has, group, kept), 1) for phrase, has in copies.items()
    ]
    for column in columns:
        find = {"category": _categories, "text": _words}.get(column.kind, _range)
        candidates += find(column, group, kept)
        missing = pd.isna(column.values)
        phrase = f"{plain(column.name)} is missing"
        trait = _trait(column.name, phrase, missing, group, kept)
        candidates.append(_PossibleTrait(trait, 1, column=column, has=missing))
    sizes = int(group.sum()), int(kept.sum()), len(columns)
    telling = [candidate for candidate in candidates if candidate.is_telling(*sizes)]
    telling.sort(key=lambda candidate: (-round(candidate.gap, 2), -candidate.distance))
    words = [c.trait for c in telling if c.trait.word is not None]
    others = _distinct([c for c in telling if c.trait.word is None], kept)
    return words[:_MAX_WORDS] + others


def _distinct(candidates: list[_PossibleTrait], kept: Mask) -> list[Trait]:
    """The first few traits, each with the later columns that only repeat it."""
    firsts: list[tuple[_PossibleTrait, list[str]]] = []
    for one in candidates[: 4 * _MAX_TRAITS]:
        same = next((names for first, names in firsts if _say_the_same(first, one, kept)), None)
        if same is None:
            firsts.append((one, []))
        else:
            same.append(str(one.trait.column))
    return [replace(first.trait, same_in=tuple(names)) for first, names in firsts[:_MAX_TRAITS]]


def _say_the_same(a: _PossibleTrait, b: _PossibleTrait, kept: Mask) -> bool:
    """Traits that merely coincide in the group are separate facts, so the other rows decide."""
    if a.has is None or b.has is None or not a.column or not b.column or a.column is b.column:
        return False
    # A column that goes with the target explains it, and does not repeat it.
    if min(a.column.place, b.column.place) < 0:
        return False
    kinds = {a.column.kind, b.column.kind}
    if kinds <= {"number", "date"}:
        some = np.flatnonzero(kept)[:: kept.sum() // _RANKED + 1]
        pair = pd.DataFrame({"a": a.column.values[some], "b": b.column.values[some]})
        if abs(pair.corr("spearman").iloc[0, 1]) >= _SAME**0.5:
            return True
    rows = kept
    if np.sum((a.has | b.has) & kept) < _MIN_WITNESSES:
        if kinds != {"category"}:
            return False
        # Levels that never occur apart, such as "no internet" in each of its services.
        rows = np.ones_like(kept)
    return bool(np.sum(a.has & b.has & rows) >= _SAME * np.sum((a.has | b.has) & rows))


def repeated_rows(columns: Sequence[SampleColumn], target: SampleColumn) -> dict[str, Mask]:
    """Mark the rows with an exact copy, and those with a twin that has another target."""
    cells = pd.DataFrame({i: column.values for i, column in enumerate(columns)})
    twins = pd.DataFrame(
        {"cells": pd.util.hash_pandas_object(cells, index=False), "y": target.values}
    )
    disputed = twins.groupby("cells")["y"].transform("nunique") > 1
    return {
        "the row is a duplicate": twins.duplicated(keep=False).to_numpy(),
        f"another row is the same but for its {plain(target.name)}": disputed.to_numpy(),
    }


def _trait(column: str | None, phrase: str, has: Mask, group: Mask, kept: Mask) -> Trait:
    return Trait(column, phrase, float(has[group].mean()), float(has[kept].mean()))


def _categories(column: SampleColumn, group: Mask, kept: Mask) -> Iterator[_PossibleTrait]:
    codes, levels = pd.factorize(column.values)
    inside, outside = (
        np.bincount(codes[rows] + 1, minlength=len(levels) + 1)[1:] / rows.sum()
        for rows in (group, kept)
    )
    for j in np.argsort(outside - inside, kind="stable")[:2]:
        phrase = f"{plain(column.name)} is {column.spell(levels[j])}"
        trait = _trait(column.name, phrase, codes == j, group, kept)
        yield _PossibleTrait(trait, len(levels), column=column, has=codes == j)


def _words(column: SampleColumn, group: Mask, kept: Mask) -> Iterator[_PossibleTrait]:
    words, present = column.words
    inside, outside = (rows.astype(float) @ present / rows.sum() for rows in (group, kept))
    for j in np.argsort(outside - inside, kind="stable")[: 3 * _MAX_WORDS]:
        phrase = f"{plain(column.name)} contains {quoted(words[j])}"
        if not words[j]:
            phrase = f"{plain(column.name)} has no words"
        trait = Trait(column.name, phrase, float(inside[j]), float(outside[j]), words[j] or None)
        yield _PossibleTrait(trait, len(words))


def _range(column: SampleColumn, group: Mask, kept: Mask) -> Iterator[_PossibleTrait]:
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
    yield _PossibleTrait(
        _trait(column.name, phrase, has, group, kept), n_tried, float(distance), column, has
    )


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
