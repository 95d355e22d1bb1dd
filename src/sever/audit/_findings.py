"""What was decided about each row, before any of it is put into words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sever._common.types import Floats, Ints, Mask
from sever.strategies import Evidence


@dataclass(frozen=True, eq=False)
class Findings:
    """Every row's score and answer, as a fitted estimator holds them or screening makes them."""

    scores: Floats
    groups: Ints
    evidence: Sequence[Evidence]
    review_groups: Ints
    review_evidence: Sequence[Evidence]
    trusted: Mask
    screened: bool = False

    @cached_property
    def kept(self) -> Mask:
        return self.groups < 0

    @cached_property
    def review(self) -> Mask:
        return self.review_groups >= 0

    @cached_property
    def excluded(self) -> Mask:
        numbers = [number for number, why in enumerate(self.evidence) if why.kind == "excluded"]
        return np.isin(self.groups, numbers)

    @cached_property
    def suspect(self) -> Mask:
        """Removed on evidence, and not by the caller's decision."""
        return ~self.kept & ~self.excluded

    @cached_property
    def flagged(self) -> Mask:
        return self.suspect | self.review

    @cached_property
    def ordinary(self) -> Mask:
        """Kept without a doubt. Flagged rows are compared with these."""
        return self.kept & ~self.review

    @cached_property
    def all_evidence(self) -> list[Evidence]:
        return [*self.evidence, *self.review_evidence]

    @cached_property
    def all_groups(self) -> Ints:
        """Each row's position in `all_evidence`, or -1."""
        return np.where(self.review, len(self.evidence) + self.review_groups, self.groups)

    @cached_property
    def members(self) -> dict[int, Ints]:
        """The rows of each flagged group, by its position in `all_evidence`; the largest first."""
        rows = np.flatnonzero(self.flagged)
        rows = rows[np.argsort(self.all_groups[rows], kind="stable")]
        keys, starts = np.unique(self.all_groups[rows], return_index=True)
        groups = zip(keys.tolist(), np.split(rows, starts)[1:], strict=True)
        return dict(sorted(groups, key=lambda group: -len(group[1])))

    @cached_property
    def ranks(self) -> Floats:
        """The scores, with a row that could not be scored as the worst."""
        return np.nan_to_num(self.scores, nan=np.inf)
