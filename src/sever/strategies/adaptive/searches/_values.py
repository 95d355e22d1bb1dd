"""Rows that share a target and a value, or a pair of values, that is oddly common."""

from collections.abc import Iterator

import numpy as np

from sever._common.types import Ints, Mask
from sever.strategies.adaptive._candidate import MIN_ROWS, Candidate
from sever.strategies.adaptive._errors import Errors
from sever.strategies.adaptive._space import Space
from sever.strategies.adaptive._thresholds import PURITY

_LOOKED_AT, _PROPOSED = 12, 2
_MAX_OVERLAP = 0.4


def search(space: Space, errors: Errors) -> list[Candidate]:
    y = space.problem.codes if errors.fit.targets is None else errors.fit.targets[:, 0]
    if not space.has_inputs or not space.is_narrow or np.ptp(y[space.sample]) == 0:
        return []
    targets = np.unique(y[space.sample], return_inverse=True)[1]
    columns = [np.unique(c, return_inverse=True, return_counts=True)[1:] for c in space.table.T]
    # Whoever has an indicator has it for a reason.
    varied = [j for j, (_, counts) in enumerate(columns) if len(counts) > 2]
    spikes = [(*spike, j) for j in varied for spike in _spikes(*columns[j], targets)]
    found = []
    for _, level, target, blur, j in sorted(spikes, reverse=True)[:_LOOKED_AT]:
        options = [(blur, [j], columns[j][0] == level)]
        core = options[0][2] & (targets == target)
        for k in varied:
            codes, counts = columns[k]
            other = np.bincount(codes[core]).argmax()
            both = options[0][2] & (codes == other)
            if k != j and 2 * both[core].sum() > core.sum():
                # Columns that go together make pairs common, so each value must also come alone.
                alone = (np.array([options[0][2].sum(), counts[other]]) - both.sum()) / both.sum()
                chance = (1 + alone).prod() * both.mean()
                options.append((max(chance, min(blur, 0.1 / (alone.min() + 1e-9))), [j, k], both))
        pure = [o for o in options if np.mean(targets[o[2]] == target) >= PURITY]
        for blur, which, inside in sorted(pure, key=lambda o: (o[0], -len(o[1])))[:1]:
            if blur < _MAX_OVERLAP and 2 * MIN_ROWS <= inside.sum() <= space.largest * len(inside):
                found.append((blur, np.array(which), np.flatnonzero(inside & (targets == target))))

    chosen: list[Candidate] = []
    for blur, used, rows in sorted(found, key=lambda group: group[0] / len(group[2])):

        def rule(used: Ints = used, first: int = rows[0]) -> Mask:
            same = (space.columns(used) == space.table[first, used]).all(axis=1)
            return same & (y == y[space.sample[first]])

        if len(chosen) < _PROPOSED:
            shape = "These rows share an oddly common value and their target"
            members, cells = space.members(rows, rule), space.problem.cells
            marks = cells.shared_values(members, len(used)) if cells else ()
            group = Candidate(members, "values", shape, blur, True, True, marks)
            chosen += [] if any(map(group.resembles, chosen)) else [group]
    return chosen


def _spikes(codes: Ints, counts: Ints, targets: Ints) -> Iterator[tuple[float, int, int, float]]:
    """Yield a column's values that go with one target: surprise, value, target and overlap."""
    common = (counts >= 2 * MIN_ROWS)[codes]
    pairs, sizes = np.unique(codes[common] * len(codes) + targets[common], return_counts=True)
    levels, goals = np.divmod(pairs, len(codes))
    expected = counts[levels] * np.bincount(targets)[goals] / len(codes)
    surprise = (sizes * np.log(sizes / expected)) * (sizes >= 2 * MIN_ROWS)
    for i in np.argsort(-surprise, kind="stable")[:2].tolist():
        if surprise[i] > 0 and 2 * sizes[i] > counts[levels[i]]:
            around = np.delete(counts, levels[i])[max(levels[i] - 2, 0) : levels[i] + 2]
            yield surprise[i], levels[i], goals[i], float(around.mean() / counts[levels[i]])
