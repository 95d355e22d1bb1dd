"""Rows whose values are unlike the table's: fractions in a column of counts, say.

Rows that were computed, or came through another system, are off the grid that the others are on.
"""

import numpy as np

from sever._common.types import Mask
from sever.strategies.adaptive._candidate import MIN_ROWS, Candidate, overlap
from sever.strategies.adaptive._errors import Errors
from sever.strategies.adaptive._space import Space

# The share of its values by which a row must be less familiar than most.
_STRANGE, _MAX_OVERLAP = 0.15, 0.5


def search(space: Space, errors: Errors) -> list[Candidate]:
    if not space.has_inputs:
        return []
    usual = np.median(space.familiar)
    strange = usual - space.familiar
    if np.sum(strange > _STRANGE) < MIN_ROWS:
        return []
    cut = max(np.median(strange[strange > _STRANGE]) / 2, _STRANGE)
    inside, found = strange > cut, []
    blur = overlap(strange, inside, 0)
    if blur > _MAX_OVERLAP or inside.mean() > space.largest:
        return []
    for code in np.flatnonzero(np.bincount(space.codes[inside]) >= MIN_ROWS).tolist():

        def rule(code: int = code) -> Mask:
            return (usual - space.familiarity() > cut) & (space.problem.codes == code)

        rows = space.members(np.flatnonzero(inside & (space.codes == code)), rule)
        shape = "These rows have many values that no other row has"
        found.append(Candidate(rows, "strangers", shape, blur, is_closed=True))
    return sorted(found, key=lambda group: -len(group.rows))
