"""Groups of rows whose gradients point the same way: the paper's idea, with a membership rule."""

from dataclasses import dataclass

import numpy as np

from sever._typing import Floats, Ints, Mask
from sever.gradients import Outer, top_directions
from sever.strategies._adaptive._geometry import MIN_ROWS, Geometry, Suspects, View
from sever.strategies._adaptive._reading import Reading

_DIRECTIONS = 3
_TRIED = 4
# A row belongs to a group if it goes this far along its direction, as a share of the members' mean.
_CUTS = (0.7, 0.7, 0.5)
_MAX_FORCE = 5.0
_MAX_OVERLAP = 0.5


@dataclass(frozen=True, eq=False)
class _Bundle:
    """The sample's rows of one class that go beyond ``cut`` along a direction of one view."""

    view: View
    code: int
    direction: Floats
    cut: float
    rows: Ints
    overlap: float


def aligned_groups(
    geometry: Geometry, reading: Reading, largest: float, rng: np.random.Generator
) -> list[Suspects]:
    """Find the groups that stand out along the top singular directions, strongest first."""
    forces = np.clip(reading.slopes, -_MAX_FORCE, _MAX_FORCE)
    in_sample = forces[geometry.sample]
    bundles = [
        bundle
        for code in np.unique(geometry.codes)
        for view in (geometry.white, geometry.scaled)
        for bundle in _bundles(geometry, view, code, in_sample, rng)
        if MIN_ROWS <= len(bundle.rows) <= largest * len(in_sample)
        and bundle.overlap < _MAX_OVERLAP
    ]
    bundles.sort(key=lambda b: -_pull(geometry, b.rows, in_sample) * (1 - b.overlap) ** 2)

    found: list[Suspects] = []
    taken = np.zeros(len(in_sample), dtype=bool)
    for bundle in bundles:
        if len(found) == _TRIED or taken[bundle.rows].mean() > 0.3:
            continue
        taken[bundle.rows] = True

        def rule(bundle: _Bundle = bundle) -> Mask:
            whole = geometry.whole(bundle.view)
            along = whole.rows.matmat(bundle.direction[:, None])[:, 0] * forces / whole.lengths
            return (along > bundle.cut) & (geometry.problem.codes == bundle.code)

        found.append(Suspects(geometry.members(bundle.rows, rule), "aligned", bundle.overlap))
    return found


def _bundles(
    geometry: Geometry, view: View, code: int, forces: Floats, rng: np.random.Generator
) -> list[_Bundle]:
    rows = np.flatnonzero(geometry.codes == code)
    if len(rows) < 2 * MIN_ROWS or not forces[rows].any():
        return []
    weights = geometry.weights[rows]
    # At unit length, one far row cannot take a direction for itself.
    pulls = Outer((forces[rows] / view.lengths[rows])[:, None], view.rows.take(rows))
    _, directions = top_directions(
        pulls, _DIRECTIONS, weights=weights, max_passes=4, random_state=rng
    )
    along = pulls.matmat(directions)
    along = np.hstack([along, -along])
    inside = along >= _CUTS[0] * np.partition(along, -3, axis=0)[-3]
    # Mean shift: turn each direction to its members' mean, and take the members afresh.
    for share in _CUTS:
        directions = pulls.rmatmat(inside * weights[:, None])
        along = pulls.matmat(directions)
        means = weights @ (along * inside) / np.maximum(weights @ inside, 1e-300)
        inside = along > share * means

    bundles = []
    for j in np.flatnonzero((means > 0) & (inside.mean(axis=0) < 0.5)):
        members, others = rows[inside[:, j]], np.sort(along[~inside[:, j], j])
        overlap = others[-1 - len(members) // 2] / means[j]
        bundles.append(_Bundle(view, code, directions[:, j], share * means[j], members, overlap))
    return bundles


def _pull(geometry: Geometry, rows: Ints, forces: Floats) -> float:
    """About how much each of these rows raises the loss of the others."""
    weights = geometry.weights[rows]
    total = geometry.white.rows.take(rows).rmatmat((weights * forces[rows])[:, None])
    return float((total**2).sum() / weights.sum())
