"""The answer, and where the suspects came from."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from sever._typing import Mask
from sever.audit._result import Change, Tally
from sever.audit._target import Target
from sever.audit._words import count, listed, number, percent, plain, quoted

_CHANCE = 0.01
_MAX_TALLIES = 1000


def tally(names: Any, suspect: Mask) -> list[Tally]:
    """Count each class's or source's suspects. Those that stand out come first."""
    names = pd.Series(np.asarray(names, dtype=object).ravel())
    codes, levels = pd.factorize(names.mask(names.isna() | (names == ""), "(none)"))
    rows, suspects = np.bincount(codes), np.bincount(codes[suspect], minlength=len(levels))
    elsewhere = (suspect.sum() - suspects + 0.5) / (len(codes) - rows + 1)
    chance = bdtrc(suspects - 1, rows, elsewhere) * len(levels)
    stands_out = (chance < _CHANCE) & (suspects >= np.maximum(2 * elsewhere * rows, 2))
    order = np.lexsort((-rows, -suspects, ~stands_out))[:_MAX_TALLIES]
    return [
        Tally(str(levels[i]), int(rows[i]), int(suspects[i]), bool(stands_out[i])) for i in order
    ]


def verdict(suspect: Mask) -> str:
    n, n_suspects = len(suspect), int(suspect.sum())
    if not n_suspects:
        return f"Nothing suspicious in {count(n, 'row')}."
    verb = "is" if n_suspects == 1 else "are"
    return f"{n_suspects:,} of {count(n, 'row')} ({percent(n_suspects / n)}) {verb} suspect."


def about_sources(sources: list[Tally], n_rows: int, n_suspects: int) -> list[str]:
    if not sources or not n_suspects:
        return []
    odd = [source for source in sources if source.stands_out]
    if not odd:
        return ["No source has clearly more than its share of them."]
    names = [quoted(source.name) for source in odd[:3]]
    if len(odd) > 3:
        names.append(count(len(odd) - 3, "other"))
    theirs = sum(source.n_suspects for source in odd)
    share = percent(sum(source.n_rows for source in odd) / n_rows)
    return [
        f"{'All' if theirs == n_suspects else f'{theirs:,}'} of them came from {listed(names)}, "
        f"which supplied {share} of the rows."
    ]


def about_change(change: Change, target: Target) -> str:
    if target.classify:
        if not change.shift:
            return "Leaving them out changes no kept row's predicted class."
        return (
            f"Leaving them out changes the predicted class of {percent(change.shift)} of kept rows."
        )
    moved = f"the predicted {plain(target.name)} by {number(change.shift)} on average"
    miss = f"the model's usual miss of {number(change.error_after)}"
    if change.shift < 0.1 * change.error_after:
        return f"They do little harm: leaving them out moves {moved}, against {miss}."
    return f"They matter: leaving them out moves {moved}, against {miss}."


def about_model(target: Target, kept: Mask) -> list[str]:
    """Warn of a model so good or so poor that its misses say little about the rows."""
    actual, name = target.actual[kept], plain(target.name)
    guess = pd.Series(actual).mode()[0] if target.classify else np.median(actual)
    miss, naive_miss = (target.distance(actual, p) for p in (target.predicted[kept], guess))
    if miss > 0.98 * naive_miss:
        return [f"The other columns say little about {name}, so only gross errors can show."]
    if not target.classify and miss < 0.002 * naive_miss:
        return [
            f"The other columns give {name} almost exactly, so even a slight miss stands out. "
            "If some of them are parts or copies of it, leave those out."
        ]
    return []
