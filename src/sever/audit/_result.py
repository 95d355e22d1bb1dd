"""What an audit finds. It holds a few example rows, and none of the other data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from sever._common.files import PathLike, atomic_write
from sever._common.types import Floats, Ints, Mask
from sever._common.words import count, listed, percent, plain, quoted

_TITLES = {
    "group": ("stands apart", "act together"),
    "lone": ("is implausible", "are each implausible"),
    "extreme": ("has an absurd number", "have an absurd number"),
    "quota": ("has the highest score", "have the highest scores"),
}


@dataclass(frozen=True)
class Trait:
    """Something that is far commoner in a group than among the kept rows.

    Attributes
    ----------
    column : str or None
        None if the trait is one of whole rows.
    phrase : str
        Such as ``age is 70 or more``.
    share, share_of_kept : float
        How many of the group's rows have it, and how many of the kept rows.
    word : str or None
        The word, if the trait is that a text contains one.
    """

    column: str | None
    phrase: str
    share: float
    share_of_kept: float
    word: str | None = None


@dataclass(frozen=True, eq=False)
class Group:
    """Rows that are suspect for the same reason.

    Attributes
    ----------
    number : int
        As in :attr:`Audit.groups` and the estimator's ``outlier_groups_``.
    size : int
    kind, reason, figures
        As in :class:`sever.strategies.Evidence`.
    pull : str
        Which way the rows pull the model, in words.
    traits : list of Trait
        What they share, the most telling first.
    examples : DataFrame
        The rows with the highest scores, indexed by position, in the most telling columns.
    """

    number: int
    size: int
    kind: str
    reason: str
    figures: Mapping[str, float]
    pull: str
    traits: list[Trait]
    examples: pd.DataFrame = field(repr=False)

    @property
    def title(self) -> str:
        """Such as ``40 rows that act together``."""
        one, many = _TITLES.get(self.kind, ("is suspect", "are suspect"))
        return f"{count(self.size, 'row')} that {one if self.size == 1 else many}"

    @property
    def summary(self) -> str:
        """The main traits in one sentence, or nothing if the rows share none."""
        words = [trait for trait in self.traits if trait.word is not None]
        parts = [
            f"{trait.phrase} ({percent(trait.share)} of them, {percent(trait.share_of_kept)} "
            "of kept rows)"
            for trait in self.traits
            if trait.word is None
        ][: 1 if words else 2]
        if words:
            parts.insert(0, f"the words {listed([quoted(trait.word) for trait in words[:8]])}")
        return f"In common: {'; '.join(parts)}." if parts else ""


@dataclass(frozen=True)
class Tally:
    """The rows of one class or source. It stands out if chance cannot explain its suspects."""

    name: str
    n_rows: int
    n_suspects: int
    stands_out: bool


@dataclass(frozen=True)
class Effect:
    """How one change to a row moves the ``outcome``, in the models with and without suspects."""

    change: str
    outcome: str
    before: float
    after: float


@dataclass(frozen=True)
class Change:
    """The model fitted on all rows (before) against the one fitted on the kept rows (after).

    Attributes
    ----------
    shift : float
        The mean change in a kept row's prediction, or the share whose predicted class changes.
    error_before, error_after : float
        On the kept rows: the mean absolute error, or the share misclassified.
    effects : list of Effect
        Those that changed most.
    """

    shift: float
    error_before: float
    error_after: float
    effects: list[Effect]


@dataclass(frozen=True, eq=False)
class Geometry:
    """A sample of the rows' gradients: on their top two directions, and their spectrum."""

    rows: Ints
    points: Floats
    spectrum_before: Floats
    spectrum_after: Floats


@dataclass(frozen=True, eq=False)
class Details:
    """What an audit's report and tables show besides its public attributes.

    Attributes
    ----------
    index : Index
        The rows' labels.
    target : str
        The target's name.
    actual, predicted : ndarray
        Each row's target, and what the model of the kept rows expects.
    close_calls : DataFrame
        The kept rows with the highest scores, as in `Group.examples`.
    odd_cells : set of (int, str)
        The example rows and columns at which a number lies outside the kept rows' range.
    screened : bool
        Whether the rows were judged by a model of other rows.
    upper_tail : bool
        Whether the suspects are just a skewed target's highest values.
    """

    index: pd.Index
    target: str
    actual: np.ndarray
    predicted: np.ndarray
    close_calls: pd.DataFrame
    odd_cells: set[tuple[int, str]]
    screened: bool
    classes: list[Tally]
    sources: list[Tally]
    change: Change | None
    geometry: Geometry | None
    upper_tail: bool


@dataclass(eq=False, repr=False)
class Audit:
    """Which rows to distrust, and why: the result of an estimator's ``audit`` or ``screen``.

    It prints as a summary, and shows as a report in a notebook.

    Attributes
    ----------
    verdict : str
        The answer in one sentence.
    remarks : list of str
        What else a reader should know first.
    suspect_groups : list of Group
        The largest first.
    suspect : ndarray of bool
        One entry per row, by position, as are the next two.
    scores : ndarray of float
        Higher is more suspect.
    groups : ndarray of int
        Each suspect's group, and -1 for the other rows.
    """

    verdict: str
    remarks: list[str]
    suspect_groups: list[Group]
    scores: Floats
    groups: Ints
    _details: Details = field(init=False)

    @property
    def suspect(self) -> Mask:
        """True for each suspect row."""
        return self.groups >= 0

    def to_frame(self) -> pd.DataFrame:
        """Return a line per row, under the index of ``X`` if it had one.

        The columns are ``suspect``, ``score``, ``group``, the ``actual`` and ``predicted`` target,
        and the ``reason``.
        """
        reasons = np.full(self.groups.max() + 2, "", dtype=object)
        for group in self.suspect_groups:
            reasons[group.number] = group.reason
        columns = {
            "suspect": self.suspect,
            "score": self.scores,
            "group": self.groups,
            "actual": self._details.actual,
            "predicted": self._details.predicted,
            "reason": reasons[self.groups],
        }
        return pd.DataFrame(columns, index=self._details.index)

    def to_dict(self) -> dict[str, Any]:
        """Return the summary, without the rows, in JSON's types."""
        groups = [
            {
                "group": group.number,
                "size": group.size,
                "kind": group.kind,
                "reason": group.reason,
                "figures": dict(group.figures),
                "pull": group.pull,
                "traits": [asdict(trait) for trait in group.traits],
            }
            for group in self.suspect_groups
        ]
        summary = {
            "verdict": self.verdict,
            "remarks": self.remarks,
            "n_rows": len(self.groups),
            "n_suspects": self.suspect.sum(),
            "share": self.suspect.mean(),
            "groups": groups,
            "classes": [asdict(tally) for tally in self._details.classes],
            "sources": [asdict(tally) for tally in self._details.sources],
            "change": self._details.change and asdict(self._details.change),
            "suggests_log_target": self._details.upper_tail,
        }
        return _jsonable(summary)

    def to_html(self, path: PathLike | None = None) -> str:
        """Return the report, one page that needs no network, and write it to any ``path``."""
        from sever.report import audit_page

        page = audit_page(self)
        if path is not None:
            with atomic_write(path) as file:
                file.write(page)
        return page

    def __repr__(self) -> str:
        lines = [self.verdict, *self.remarks]
        if self._details.upper_tail:
            lines.append(upper_tail_advice(self._details.target, in_python=True))
        for group in self.suspect_groups:
            lines.append(f"Group {group.number}: {group.title}. {group.pull} {group.summary}")
        return "\n".join(map(str.rstrip, lines))

    def _repr_html_(self) -> str:
        # In a frame of its own, the report's styles stay out of the notebook's.
        style = "width:100%;height:44em;border:0"
        return f'<iframe title="Audit" style="{style}" srcdoc="{escape(self.to_html())}"></iframe>'


def upper_tail_advice(target: str, *, in_python: bool) -> str:
    remedy = (
        "Fit its logarithm, with a TransformedTargetRegressor"
        if in_python
        else "Run this again with --log-target"
    )
    return (
        f"The suspects may be sound: {plain(target)} is skewed, and they are mostly its highest "
        f"values. {remedy}, which judges a miss in proportion to the value."
    )


def _jsonable(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value
