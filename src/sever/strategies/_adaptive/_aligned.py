"""Groups of rows whose gradients point the same way: the paper's idea, with a membership rule."""

from dataclasses import dataclass

import numpy as np

from sever._typing import Floats, Ints, Mask
from sever.gradients import Centred, Gradients, Outer, top_directions
from sever.strategies._adaptive._geometry import MIN_ROWS, Geometry, Suspects, View
from sever.strategies._adaptive._reading import Reading

_DIRECTIONS = 10
_TRIED = 4
# A row belongs to a group if it goes this far along its direction, as a share of the members' mean.
_CUTS = (0.7, 0.7, 0.5)
_MAX_FORCE = 5.0
_MAX_OVERLAP = 0.5
START, SLACK = 0.4, 0.2
PB, APART, NA, LOO, POW, ANCH, PASS = 4, 0.25, 3, 0, 1, 0, 4


@dataclass(frozen=True, eq=False)
class _Bundle:
    """The sample's rows of one class that, times ``forces``, pass ``cut`` along a direction."""

    view: View
    code: int
    forces: Floats
    direction: Floats
    cut: float
    rows: Ints
    overlap: float

    def suspects(self, geometry: Geometry) -> Suspects:
        def rule() -> Mask:
            whole = geometry.whole(self.view)
            along = whole.rows.matmat(self.direction[:, None])[:, 0] * self.forces / whole.lengths**POW
            return (along > self.cut) & (geometry.problem.codes == self.code)

        return Suspects(geometry.members(self.rows, rule), "aligned", self.overlap)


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
        for bundle in _bundles(geometry, view, code, forces, reading.classifies, rng)
        if MIN_ROWS <= len(bundle.rows) <= largest * len(in_sample)
        and bundle.overlap < _MAX_OVERLAP
    ]
    by_pull = sorted(
        bundles, key=lambda b: -_pull(geometry, b.rows, in_sample) * np.exp(-PB * b.overlap)
    )
    apart = [b for b in bundles if b.overlap < APART and b.forces is not forces and reading.classifies and in_sample[b.rows].mean() > 0.5 * in_sample.mean()]
    apart.sort(key=lambda b: -len(b.rows) * np.exp(-11 * b.overlap))

    found: list[Suspects] = []
    taken = np.zeros(len(in_sample), dtype=bool)
    for ranked, room in ((apart, NA), (by_pull, _TRIED)):
        room += len(found)
        for bundle in ranked:
            if len(found) < room and taken[bundle.rows].mean() <= 0.3:
                taken[bundle.rows] = True
                found.append(bundle.suspects(geometry))
    return found


def _bundles(
    geometry: Geometry,
    view: View,
    code: int,
    forces: Floats,
    classifies: bool,
    rng: np.random.Generator,
) -> list[_Bundle]:
    rows = np.flatnonzero(geometry.codes == code)
    positions, weights = geometry.sample[rows], geometry.weights[rows]
    if len(rows) < 2 * MIN_ROWS:
        return []
    points = view.rows.take(rows)

    def pulls(forces: Floats) -> Gradients:
        # At unit length, one far row cannot take a direction for itself.
        return Outer((forces[positions] / view.lengths[rows]**POW)[:, None], points)

    def extremes(rows: Gradients) -> Mask:
        _, directions = top_directions(
            rows, _DIRECTIONS, weights=weights, max_passes=PASS, random_state=rng
        )
        along = rows.matmat(directions)
        along = np.hstack([along, -along])
        return along >= START * np.partition(along, -3, axis=0)[-3]

    inside = extremes(pulls(forces))
    if ANCH:
        anchors = np.searchsorted(rows, geometry.draw((geometry.codes == code) * forces[geometry.sample] ** 2 + 1e-300 * (geometry.codes == code), ANCH))
        along = pulls(forces).matmat(pulls(forces).rmatmat((np.arange(len(rows))[:, None] == anchors) * 1.0))
        inside = np.hstack([inside, along >= np.partition(along, -8, axis=0)[-8]])
    bundles = []
    # A classifier that has bent to a group fits some members well. Their position still shows them.
    for by_position in (False, True)[: 1 + classifies]:
        if by_position:
            forces = np.ones_like(forces)
            inside = np.hstack([inside, extremes(Centred(pulls(forces), pulls(forces).mean(weights)))])
        directions, along, levels, inside = _mean_shift(pulls(forces), weights, inside, np.full(len(rows), by_position), LOO * view.squares[rows] * (forces[positions] / view.lengths[rows]**POW) ** 2)
        places = pulls(np.ones_like(forces)).matmat(directions)
        for j in np.flatnonzero(inside.any(axis=0) & (inside.mean(axis=0) < 0.5)):
            members, others = rows[inside[:, j]], np.sort(along[~inside[:, j], j])
            low, high = levels[:, j]
            overlap = (others[-1 - len(members) // 2] - low) / (high - low)
            if classifies and not by_position:
                pos = places[:, j]
                rest = np.sort(pos[~inside[:, j]])
                overlap = max(overlap, (rest[-1 - len(members) // 2] - rest.mean()) / max(pos[inside[:, j]].mean() - rest.mean(), 1e-300) - SLACK)
            cut = low + _CUTS[-1] * (high - low)
            bundles.append(_Bundle(view, code, forces, directions[:, j], cut, members, overlap))
    return bundles


def _mean_shift(
    pulls: Gradients, weights: Floats, inside: Mask, centred: bool, squares: Floats
) -> tuple[Floats, Floats, Floats, Mask]:
    """Turn each direction to its members' mean and take the members afresh, a few times over.

    Returns the directions, the rows' positions along them, the level of the other rows and that
    of the members, and the members. Each has one column for each column of ``inside``.
    """

    def shares(chosen: Mask) -> Floats:
        return chosen * weights[:, None] / np.maximum(weights @ chosen, 1e-300)

    for cut in _CUTS:
        members, others = shares(inside), shares(~inside * centred[:, None])
        directions = pulls.rmatmat(members - others)
        along = pulls.matmat(directions) - members * squares[:, None]
        low, high = (along * others).sum(axis=0), (along * members).sum(axis=0)
        inside = (along > low + cut * (high - low)) & (high > low)
    return directions, along, np.array([low, high]), inside


def _pull(geometry: Geometry, rows: Ints, forces: Floats) -> float:
    """About how much each of these rows raises the loss of the others."""
    weights = geometry.weights[rows]
    total = geometry.white.rows.take(rows).rmatmat((weights * forces[rows])[:, None])
    return float((total**2).sum() / weights.sum())
