"""The table of sources: how far each one is off, and which stand out."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import binom

from sever._common.types import Floats, Ints, Mask
from sever._common.words import count, listed, number, percent, plain, quoted
from sever.audit._details import SourceTable
from sever.audit._findings import Findings
from sever.audit._predictions import Predictions
from sever.audit._tally import tally
from sever.clues import Mark, SourceColumn

_TAIL = 0.025
_MAX_NAMED = 5
# A bias is the story if it is this much of the source's typical miss; if not, scatter may be.
_MOSTLY_BIAS = 0.5
_MUCH_SCATTER = 1.5


def compare_sources(column: SourceColumn, target: Predictions, found: Findings) -> SourceTable:
    """Tally one column's sources, and measure each against those that do not stand out."""
    table = tally(column.codes, column.levels, found)
    table["stands_out"] |= _marked(column, found)
    judged = ~found.excluded & ~pd.isna(target.predicted)
    codes, size = column.codes[judged], len(table)
    sound = ~table["stands_out"].to_numpy()[codes]
    if target.classify:
        wrong = (target.actual != target.predicted)[judged]
        table = table.assign(**_shares(wrong, codes, size))
        usual = float(wrong[sound].mean()) if sound.any() else np.nan
        return SourceTable(
            column.name, column.codes, _in_order(table, table["low"] - usual), "disagreement", usual
        )

    is_ratio = target.has_proportional_errors(found.ordinary)
    errors = (target.log_ratios() if is_ratio else target.actual - target.predicted)[judged]
    # What all sources share, such as a skewed target's median miss, is no source's bias.
    errors = errors - (np.median(errors[sound]) if sound.any() else 0.0)
    bias = _medians(errors, codes, size)
    miss = _medians(np.abs(errors), codes, size)["estimate"]
    with np.errstate(all="ignore"):
        table = table.assign(
            **{name: np.exp(values) if is_ratio else values for name, values in bias.items()},
            is_biased=(bias["low"] * bias["high"] > 0)
            & (np.abs(bias["estimate"]) >= _MOSTLY_BIAS * miss),
            spread=miss / (np.median(np.abs(errors[sound])) if sound.any() else np.nan),
        )
    table = _in_order(table, np.maximum(bias["low"], -bias["high"]))
    if is_ratio:
        return SourceTable(column.name, column.codes, table, "ratio", 1.0)
    return SourceTable(column.name, column.codes, table, "bias", 0.0)


def _in_order(table: pd.DataFrame, clearance: Floats) -> pd.DataFrame:
    """Those that stand out, then those whose interval is clearest of the usual value."""
    keys = table.assign(
        blamed=table["n_suspects"] * table["stands_out"], clearance=np.fmax(clearance, 0)
    )
    by = ["stands_out", "blamed", "clearance", "n_suspects", "n_review", "n_rows"]
    return table.loc[keys.sort_values(by, ascending=False, kind="stable").index]


def _is_about(mark: Mark, column: str | int | None) -> bool:
    """Whether a mark names a source in this column. A lone column may have come without a name."""
    return mark.kind == "source" and (mark.column == column or None in (mark.column, column))


def _marked(column: SourceColumn, found: Findings) -> Mask:
    marks = (mark for why in found.all_evidence for mark in why.marks)
    names = [str(mark.value) for mark in marks if _is_about(mark, column.name)]
    return pd.Index(column.levels).isin(names)


def _shares(hits: Mask, codes: Ints, size: int) -> dict[str, Floats]:
    """Each source's share of hits, with Wilson's interval."""
    n, z = np.bincount(codes, minlength=size), ndtri(1 - _TAIL)
    with np.errstate(all="ignore"):
        share = np.bincount(codes[hits], minlength=size) / n
        half = z * np.sqrt(n * share * (1 - share) + z**2 / 4)
    low, high = ((n * share + z**2 / 2 + side * half) / (n + z**2) for side in (-1, 1))
    return {"estimate": share, "low": np.clip(low, 0, share), "high": np.clip(high, share, 1)}


def _medians(values: Floats, codes: Ints, size: int) -> dict[str, Floats]:
    """Each source's median, which one gross error cannot move, between two order statistics.

    Fewer than six rows give no 95% interval.
    """
    n = np.bincount(codes, minlength=size)
    ordered, start = np.append(values[np.lexsort((values, codes))], np.nan), np.cumsum(n) - n
    sizes, inverse = np.unique(n, return_inverse=True)
    outside = binom.ppf(_TAIL, sizes, 0.5).astype(int)[inverse] - 1

    def at(rank: Ints, exists: Mask) -> Floats:
        return ordered[np.where(exists, start + rank, -1)]

    return {
        "estimate": (at((n - 1) // 2, n > 0) + at(n // 2, n > 0)) / 2,
        "low": at(outside, outside >= 0),
        "high": at(n - 1 - outside, outside >= 0),
    }


def about_sources(sources: list[SourceTable], found: Findings) -> list[str]:
    """Say where the suspects came from, and how the sources that stand out are off."""
    odd = [one for one in sources if one.table["stands_out"].any()]
    remarks = []
    if sources and found.suspect.sum() == 1:
        names = [quoted(one.table["name"][one.codes[found.suspect][0]]) for one in sources]
        remarks.append(
            f"{'The suspect' if found.review.any() else 'It'} came from {listed(names)}."
        )
    elif sources and not odd:
        is_any = found.suspect.any() and not found.review.any()
        remarks.append(
            "No source has clearly more than its share of them."
            if is_any
            else "No source stands out."
        )
    for one in odd:
        table = one.table[one.table["stands_out"]]
        theirs = table["n_suspects"].sum()
        if (
            theirs > max(1, 2 * table["n_rows"].sum() * found.suspect.mean())
            or theirs == found.suspect.sum() > 1
        ):
            remarks.append(_share_of_suspects(table, found))
        remarks += [_how_it_is_off(one, line) for line in table.head(_MAX_NAMED).itertuples()]
        if len(table) > _MAX_NAMED:
            remarks.append(f"In all, {len(table):,} of {len(one.table):,} sources stand out.")
    return remarks


def source_name(heading: str, name: str) -> str:
    """Such as ``agent C``, with quotation marks only where the name would not read as one."""
    return f"{plain(heading)} {plain(name) if name.isalnum() else quoted(name)}"


def _share_of_suspects(odd: pd.DataFrame, found: Findings) -> str:
    odd = odd[odd["n_suspects"] > 0]
    names = list(map(quoted, odd["name"].iloc[:3]))
    if len(odd) > 3:
        names.append(count(len(odd) - 3, "other"))
    theirs = odd["n_suspects"].sum()
    return (
        f"{'All' if theirs == found.suspect.sum() else f'{theirs:,}'} of "
        f"{'the suspects' if found.review.any() else 'them'} came from {listed(names)}, "
        f"which supplied {percent(odd['n_rows'].sum() / len(found.groups))} of the rows."
    )


def _how_it_is_off(sources: SourceTable, one: Any) -> str:
    name, rows = source_name(sources.heading, one.name), count(one.n_rows, "row")
    if sources.measure == "disagreement":
        if one.low > sources.usual:
            return (
                f"{name} disagrees with the model on {percent(one.estimate)} of its {rows} "
                f"({percent(one.low)} to {percent(one.high)}), and the others on "
                f"{percent(sources.usual)}."
            )
    elif one.is_biased:
        gaps = np.array([one.estimate, one.low, one.high]) - sources.usual
        way, gaps = "high" if gaps[0] > 0 else "low", np.abs(gaps)
        if sources.measure == "ratio" and not 0.5 < one.estimate < 2:
            size, low, high = (number(ratio, 2) for ratio in (one.estimate, one.low, one.high))
            return f"{name} reads {size} times what the others do ({low} to {high}), over {rows}."
        spell = percent if sources.measure == "ratio" else number
        size, low, high = (spell(gap) for gap in (gaps[0], *sorted(gaps[1:])))
        return f"{name} reads {size} {way} ({low} to {high}), over {rows}."
    elif _MUCH_SCATTER < one.spread < np.inf:
        return f"{name} is typically {number(one.spread, 2)} times as far off as the others."
    return f"{name} stands out, with {one.n_suspects + one.n_review:,} of its {rows} flagged."
