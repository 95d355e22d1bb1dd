"""Rows that stand out along the top singular directions: the paper's idea, with a membership rule.

A model that has bent to a group, or walled it off as a network does with a backdoor, feels little
pull from it. So each class is also searched by position alone.
"""

from dataclasses import dataclass

import numpy as np

from sever._common.types import Floats, Ints, Mask
from sever.gradients import Centered, Outer, top_directions
from sever.strategies.adaptive._candidate import MIN_ROWS, Candidate, overlap
from sever.strategies.adaptive._errors import Errors
from sever.strategies.adaptive._space import Space, View

_DIRECTIONS = 8
_PULLING, _APART = 4, 5
# A row belongs to a group if it goes this far along its direction, as a share of the members' mean.
_CUTS = (0.7, 0.7, 0.5)
# A few members left in would teach a flexible learner the same again, so a part is taken widely.
_WIDE_CUT = 0.22
_MAX_FORCE = 5.0
_MAX_OVERLAP = 0.5
# How much more a group may overlap the others in position than it does in pull.
_SLACK = 0.2


def search(space: Space, errors: Errors) -> list[Candidate]:
    forces = np.clip(errors.slopes, -_MAX_FORCE, _MAX_FORCE)
    classifies, pulling, apart = errors.family == "labels", [], []
    for code in np.unique(space.codes):
        for view, limit, pulls in _lenses(space, forces, classifies):
            rows = _ClassRows(space, view, limit, code)
            pulling += rows.pulling(pulls, classifies)
            if errors.family != "targets" and pulls is forces:
                apart += rows.apart()
    clear = np.exp([-4 * bundle.overlap for bundle in pulling])
    strongest = _best(pulling, _pulls(space, pulling, forces[space.sample]) * clear, _PULLING)
    # A clear part that is much of its class is usually a kind of its own, such as a crossed 7.
    sizes = np.bincount(space.codes)
    merits = [len(b.rows) ** 0.1 - 2 * (b.overlap + len(b.rows) / sizes[b.code]) for b in apart]
    clearest = _best(apart, np.array(merits), _APART)
    pullers = [b.candidate(space, "pull the model in the same direction") for b in strongest]
    parts = [
        b.candidate(space, "lie apart from the rest of their class")
        for b in clearest
        if not any(np.array_equal(b.rows, other.rows) for other in strongest)
    ]
    # Learned features give a bad group a place of its own, and a trial has room for only so many.
    small = space.is_learned * space.largest * space.among.sum() / 4
    first = [part for part in parts[:2] if len(part.rows) < small]
    return first + pullers + [part for part in parts if part not in first]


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

    def candidate(self, space: Space, shape: str) -> Candidate:
        def rule() -> Mask:
            whole = space.whole(self.view)
            along = whole.rows.matmat(self.direction[:, None])[:, 0] * self.forces
            along /= np.maximum(whole.lengths, self.limit)
            return (along > self.cut) & (space.problem.codes == self.code)

        rows = space.members(self.rows, rule)
        return Candidate(rows, "directions", f"These rows {shape}", self.overlap)


def _best(bundles: list[_Bundle], merits: Floats, count: int) -> list[_Bundle]:
    chosen: list[_Bundle] = []
    for bundle in (bundles[j] for j in np.argsort(-merits, kind="stable")):
        if len(chosen) < count and all(np.isin(bundle.rows, b.rows).mean() <= 0.3 for b in chosen):
            chosen.append(bundle)
    return chosen


def _lenses(space: Space, forces: Floats, classifies: bool) -> list[tuple[View, float, Floats]]:
    """Ways to look at the gradients: coordinates, the length that rows are cut to, and forces."""
    lenses = [(space.white, 0.0, forces), (space.scaled, 0.0, forces)]
    if not space.has_features:
        # A shift along one column is lost if that column is scaled down for it.
        lenses.append((space.raw, 0.0, forces))
    if 2 * space.points.shape[1] < len(space.sample):
        return lenses
    # Among this many columns, a group's rows have little in common and take more finding.
    usual, long = np.quantile(space.scaled.lengths, [0.5, 0.99])
    if long > 2 * usual:
        # A group may differ from its neighbours by its rows' length alone.
        lenses.append((space.scaled, float(long), forces))
    hard = np.quantile(forces[space.sample], 0.85)
    if classifies and 0 < hard < 0.5:
        # Many rows that each pull a little are lost behind the few hardest.
        lenses.append((space.white, 0.0, np.minimum(forces, hard)))
    return lenses


class _ClassRows:
    """One class of the sample, cut to a length so that no far row takes a direction for itself."""

    def __init__(self, space: Space, view: View, limit: float, code: int) -> None:
        self._space, self._view, self._limit, self._code = space, view, limit, code
        self._rows = rows = np.flatnonzero(space.codes == code)
        self._weights = space.weights[rows]
        lengths = np.maximum(view.lengths[rows], limit)
        self._points = Outer(1 / lengths[:, None], view.rows.take(rows))
        self._squares = view.squares[rows] / lengths**2

    def pulling(self, forces: Floats, classifies: bool) -> list[_Bundle]:
        own = forces[self._space.sample[self._rows], None]
        if len(own) < 2 * MIN_ROWS or not own.any():
            return []
        bundles, inside = self._settle(self._tips(Outer(own, self._points)), forces, classifies)
        if classifies and inside.size:
            # A model that has bent to a group fits some members well. Their position still tells.
            bundles += self._settle(inside, None, classifies)[0]
        return bundles

    def apart(self) -> list[_Bundle]:
        if len(self._rows) < 8 * MIN_ROWS:
            return []
        centered = Centered(self._points, self._points.mean(self._weights))
        return self._settle(self._tips(centered), None, False)[0]

    def _tips(self, rows: Outer | Centered) -> Mask:
        """The rows at either end of each of the top directions."""
        _, directions = top_directions(
            rows, _DIRECTIONS, weights=self._weights, max_passes=4, random_state=self._space.rng
        )
        along = rows.matmat(directions)
        along = np.hstack([along, -along])
        return along >= _CUTS[0] * np.partition(along, -3, axis=0)[-3]

    def _settle(
        self, inside: Mask, forces: Floats | None, classifies: bool
    ) -> tuple[list[_Bundle], Mask]:
        """Mean shift: turn each direction to its members' mean, and take the members afresh."""
        by_position = forces is None
        if forces is None:
            forces = np.ones(len(self._space.among))
        own = forces[self._space.sample[self._rows], None]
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
        bundles, lens = [], (self._view, self._limit, self._code, forces)
        for j in distinct[sizes[distinct] <= self._space.largest * len(self._space.sample)]:
            blur = overlap(own[:, 0] * places[:, j], inside[:, j], low[j])
            if classifies and not by_position and blur < _MAX_OVERLAP:
                # Otherwise all the hard rows of a class would pass for a group.
                blur = max(blur, overlap(places[:, j], inside[:, j]) - _SLACK)
            if blur < _MAX_OVERLAP:
                cut, rows = cuts[j], self._rows[inside[:, j]]
                if by_position and not classifies and self._space.is_learned:
                    cut = low[j] + _WIDE_CUT * (high[j] - low[j])
                    rows = self._rows[inside[:, j] | (places[:, j] > cut)]
                bundles.append(_Bundle(*lens, directions[:, j].copy(), cut, rows, blur))
        return bundles, inside[:, distinct]

    def _shares(self, chosen: Mask) -> Floats:
        return chosen * self._weights[:, None] / np.maximum(self._weights @ chosen, 1e-300)


def _pulls(space: Space, bundles: list[_Bundle], forces: Floats) -> Floats:
    """About how much each row of each bundle raises the loss of the others."""
    pulls = np.zeros(len(bundles))
    for start in range(0, len(bundles), 16):
        block = bundles[start : start + 16]
        weights = np.zeros((len(forces), len(block)))
        for j, bundle in enumerate(block):
            weights[bundle.rows, j] = space.weights[bundle.rows]
        totals = space.white.rows.rmatmat(weights * forces[:, None])
        pulls[start : start + 16] = (totals**2).sum(axis=0) / weights.sum(axis=0)
    return pulls
