"""Groups of rows whose gradients point the same way: the paper's idea, with a membership rule."""

from dataclasses import dataclass

import numpy as np

from sever._common.types import Floats, Ints, Mask
from sever.gradients import Outer, top_directions
from sever.strategies._adaptive._geometry import MIN_ROWS, Geometry, Suspects, View, overlap
from sever.strategies._adaptive._reading import Reading

_DIRECTIONS = 8
_TRIED = 4
# A row belongs to a group if it goes this far along its direction, as a share of the members' mean.
_CUTS = (0.7, 0.7, 0.5)
_MAX_FORCE = 5.0
_MAX_OVERLAP = 0.5
# How much more a group may overlap the others in position than it does in pull.
_SLACK = 0.2


@dataclass(frozen=True, eq=False)
class _Bundle:
    """The sample's rows of one class that, times ``forces``, pass ``cut`` along a direction."""

    view: View
    limit: float
    code: int
    forces: Floats
    direction: Floats
    cut: float
    rows: Ints
    overlap: float

    def suspects(self, geometry: Geometry) -> Suspects:
        def rule() -> Mask:
            whole = geometry.whole(self.view)
            along = whole.rows.matmat(self.direction[:, None])[:, 0] * self.forces
            along /= np.maximum(whole.lengths, self.limit)
            return (along > self.cut) & (geometry.problem.codes == self.code)

        return Suspects(geometry.members(self.rows, rule), "aligned", self.overlap)


def aligned_groups(geometry: Geometry, reading: Reading, largest: float) -> list[Suspects]:
    """Find the groups that stand out along the top singular directions, strongest first."""
    forces = np.clip(reading.slopes, -_MAX_FORCE, _MAX_FORCE)
    in_sample = forces[geometry.sample]
    lenses = _lenses(geometry, forces, reading.classifies)
    bundles = [
        bundle
        for code in np.unique(geometry.codes)
        for view, limit, pulls in lenses
        for bundle in _ClassRows(geometry, view, limit, code).bundles(pulls, reading.classifies)
        if len(bundle.rows) <= largest * len(in_sample) and bundle.overlap < _MAX_OVERLAP
    ]
    pulls = _pulls(geometry, bundles, in_sample) * np.exp([-4 * b.overlap for b in bundles])

    found: list[Suspects] = []
    taken = np.zeros(len(in_sample), dtype=bool)
    for bundle in (bundles[j] for j in np.argsort(-pulls, kind="stable")):
        if len(found) < _TRIED and taken[bundle.rows].mean() <= 0.3:
            taken[bundle.rows] = True
            found.append(bundle.suspects(geometry))
    return found


def _lenses(
    geometry: Geometry, forces: Floats, classifies: bool
) -> list[tuple[View, float, Floats]]:
    """Ways to look at the gradients: coordinates, the length that rows are cut to, and forces."""
    lenses = [(geometry.white, 0.0, forces), (geometry.scaled, 0.0, forces)]
    if 2 * geometry.points.shape[1] < len(geometry.sample):
        return lenses
    # Among this many columns, a group's rows have little in common and take more finding.
    usual, long = np.quantile(geometry.scaled.lengths, [0.5, 0.99])
    if long > 2 * usual:
        # A group may differ from its neighbours by its rows' length alone.
        lenses.append((geometry.scaled, float(long), forces))
    hard = np.quantile(forces[geometry.sample], 0.85)
    if classifies and 0 < hard < 0.5:
        # Many rows that each pull a little are lost behind the few hardest.
        lenses.append((geometry.white, 0.0, np.minimum(forces, hard)))
    return lenses


class _ClassRows:
    """One class of the sample, cut to a length so that no far row takes a direction for itself."""

    def __init__(self, geometry: Geometry, view: View, limit: float, code: int) -> None:
        self._geometry, self._view, self._limit, self._code = geometry, view, limit, code
        self._rows = rows = np.flatnonzero(geometry.codes == code)
        self._weights = geometry.weights[rows]
        lengths = np.maximum(view.lengths[rows], limit)
        self._points = Outer(1 / lengths[:, None], view.rows.take(rows))
        self._squares = view.squares[rows] / lengths**2

    def bundles(self, forces: Floats, classifies: bool) -> list[_Bundle]:
        own = forces[self._geometry.sample[self._rows], None]
        if len(own) < 2 * MIN_ROWS or not own.any():
            return []
        pulls = Outer(own, self._points)
        _, directions = top_directions(
            pulls, _DIRECTIONS, weights=self._weights, max_passes=4, random_state=self._geometry.rng
        )
        along = pulls.matmat(directions)
        along = np.hstack([along, -along])
        inside = along >= _CUTS[0] * np.partition(along, -3, axis=0)[-3]
        bundles, inside = self._settle(inside, forces, classifies)
        if classifies and inside.size:
            # A model that has bent to a group fits some members well. Their position still tells.
            bundles += self._settle(inside, None, classifies)[0]
        return bundles

    def _settle(
        self, inside: Mask, forces: Floats | None, classifies: bool
    ) -> tuple[list[_Bundle], Mask]:
        """Mean shift: turn each direction to its members' mean, and take the members afresh."""
        by_position = forces is None
        if forces is None:
            forces = np.ones(len(self._geometry.kept))
        own = forces[self._geometry.sample[self._rows], None]
        for cut in _CUTS:
            members, others = self._shares(inside), by_position * self._shares(~inside)
            directions = self._points.rmatmat(own * (members - others))
            places = self._points.matmat(directions)
            low, high = (own * places * others).sum(axis=0), (own * places * members).sum(axis=0)
            cuts = low + cut * (high - low)
            inside = (own * places > cuts) & (high > low)
        # Every row resembles itself, which among many columns would make any few rows a group.
        places = places - own * members * self._squares[:, None]

        sizes = inside.sum(axis=0)
        _, distinct = np.unique(np.array([sizes, inside.argmax(axis=0), cuts]), True, axis=1)
        distinct = distinct[(sizes[distinct] >= MIN_ROWS) & (sizes[distinct] < len(own) / 2)]
        bundles = []
        for j in distinct:
            blur = overlap(own[:, 0] * places[:, j], inside[:, j], low[j])
            if classifies and not by_position:
                # Otherwise all the hard rows of a class would pass for a group.
                blur = max(blur, overlap(places[:, j], inside[:, j]) - _SLACK)
            direction, rows = directions[:, j], self._rows[inside[:, j]]
            bundles.append(
                _Bundle(self._view, self._limit, self._code, forces, direction, cuts[j], rows, blur)
            )
        return bundles, inside[:, distinct]

    def _shares(self, chosen: Mask) -> Floats:
        return chosen * self._weights[:, None] / np.maximum(self._weights @ chosen, 1e-300)


def _pulls(geometry: Geometry, bundles: list[_Bundle], forces: Floats) -> Floats:
    """About how much each row of each bundle raises the loss of the others."""
    pulls = np.zeros(len(bundles))
    for start in range(0, len(bundles), 16):
        block = bundles[start : start + 16]
        weights = np.zeros((len(forces), len(block)))
        for j, bundle in enumerate(block):
            weights[bundle.rows, j] = geometry.weights[bundle.rows]
        totals = geometry.white.rows.rmatmat(weights * forces[:, None])
        pulls[start : start + 16] = (totals**2).sum(axis=0) / weights.sum(axis=0)
    return pulls
