"""What an audit finds. It holds the cells of the rows that it shows, and of no others."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from sever._common.files import PathLike, atomic_write
from sever._common.types import Floats, Ints, Mask
from sever._common.words import count, listed, percent, quoted
from sever.audit._details import Details
from sever.audit._narrate import narrate

_TITLES = {
    "group": ("stands apart", "act together"),
    "lone": ("is implausible", "are each implausible"),
    "extreme": ("has an absurd number", "have an absurd number"),
    "source": ("comes from a source that stands out", "come from a source that stands out"),
    "slice": ("stands apart", "have something in common"),
    "quota": ("has the highest score", "have the highest scores"),
}


@dataclass(frozen=True)
class Trait:
    """Something that is far commoner in a group than among the kept rows that are not for review.

    Attributes
    ----------
    column : str or None
        None if the trait is one of whole rows.
    phrase : str
        Such as ``age is 70 or more``.
    share, share_of_kept : float
        How many of the group's rows have it, and how many of those others.
    word : str or None
        The word, if the trait is that a text contains one.
    same_in : tuple of str
        Other columns that say the same, and are not listed as traits of their own.
    """

    column: str | None
    phrase: str
    share: float
    share_of_kept: float
    word: str | None = None
    same_in: tuple[str, ...] = field(default=(), kw_only=True)


@dataclass(frozen=True, eq=False)
class Group:
    """Rows that are suspect, or for review, for the same reason.

    Attributes
    ----------
    number : int
        As in :attr:`Audit.groups` and the estimator's ``outlier_groups_`` or, if the group is for
        review, as in :attr:`Audit.review_groups`.
    size : int
    kind, reason, figures
        As in :class:`sever.strategies.Evidence`.
    pull : str
        Which way the rows pull the model, in words.
    traits : list of Trait
        What they share, the most telling first.
    examples : DataFrame
        The rows with the highest scores, indexed by position, in the most telling columns.
    for_review : bool
    trigger : str
        For a source or a slice, a sentence that names what all its rows have.
    notes : list of str
        Further sentences: the cells to blame, and what the rows do to the model.
    """

    number: int
    size: int
    kind: str
    reason: str
    figures: Mapping[str, float]
    pull: str
    traits: list[Trait]
    examples: pd.DataFrame = field(repr=False)
    for_review: bool = field(default=False, kw_only=True)
    trigger: str = field(default="", kw_only=True)
    notes: list[str] = field(default_factory=list, kw_only=True)

    @property
    def name(self) -> str:
        """Such as ``Group 0`` or ``Review group 0``."""
        return f"{'Review group' if self.for_review else 'Group'} {self.number}"

    @property
    def title(self) -> str:
        """Such as ``40 rows that act together``."""
        one, many = _TITLES.get(self.kind, ("stands apart", "stand apart"))
        if self.for_review and self.kind == "lone":
            one, many = "is doubtful", "are each doubtful"
        return f"{count(self.size, 'row')} that {one if self.size == 1 else many}"

    @property
    def summary(self) -> str:
        """The main traits in one sentence, or nothing if the rows share none."""
        words = [trait for trait in self.traits if trait.word is not None]
        parts = [
            f"{trait.phrase} ({percent(trait.share)} of them, {percent(trait.share_of_kept)} "
            "of unflagged rows)"
            for trait in self.traits
            if trait.word is None
        ][: 1 if words else 2]
        if words:
            names = listed([quoted(trait.word) for trait in words[:8]])
            parts.insert(0, f"the word{'s' * (len(words) > 1)} {names}")
        return f"In common: {'; '.join(parts)}." if parts else ""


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
    suspect_groups, groups_for_review : list of Group
        The largest first. Rows that were excluded are in neither.
    suspect : ndarray of bool
        One entry per row, by position, as are all that follow.
    review : ndarray of bool
    excluded : ndarray of bool
        True for each row that was dropped by decision.
    scores : ndarray of float
        Higher is more suspect.
    groups : ndarray of int
        Each suspect's group, and -1 for the other rows.
    review_groups : ndarray of int
        The group of each row for review, and -1 for the other rows.
    """

    verdict: str
    remarks: list[str]
    suspect_groups: list[Group]
    scores: Floats
    groups: Ints
    groups_for_review: list[Group] = field(default_factory=list, kw_only=True)
    review_groups: Ints = field(default_factory=lambda: np.zeros(0, int), kw_only=True)
    excluded: Mask = field(default_factory=lambda: np.zeros(0, bool), kw_only=True)
    _details: Details = field(init=False)

    def __post_init__(self) -> None:
        if not len(self.review_groups):
            self.review_groups = np.full(len(self.groups), -1)
        if not len(self.excluded):
            self.excluded = np.zeros(len(self.groups), dtype=bool)

    @property
    def suspect(self) -> Mask:
        """True for each row to leave out: those found suspect, and any that were excluded."""
        return self.groups >= 0

    @property
    def review(self) -> Mask:
        """True for each kept row that deserves a look."""
        return self.review_groups >= 0

    def to_frame(self) -> pd.DataFrame:
        """Return a line per row, under the index of ``X`` if it had one.

        The columns are ``suspect``, ``score``, ``group``, the ``actual`` and ``predicted`` target,
        the ``reason``, ``review`` and ``review group``.
        """
        reasons = np.where(
            self.review,
            _reasons(self.groups_for_review, self.review_groups),
            _reasons(self.suspect_groups, self.groups),
        )
        reasons[self.excluded] = "Dropped by decision."
        for row, blame in self._details.blame.items():
            reasons[row] = blame.sentence
        columns = {
            "suspect": self.suspect,
            "score": self.scores,
            "group": self.groups,
            "actual": self._details.actual,
            "predicted": self._details.predicted,
            "reason": reasons,
            "review": self.review,
            "review group": self.review_groups,
        }
        return pd.DataFrame(columns, index=self._details.index)

    def to_dict(self) -> dict[str, Any]:
        """Return the summary, without the rows, in JSON's types.

        Rows that were excluded count in ``n_rows`` and ``n_excluded``, and in no other figure.
        """
        details, found = self._details, self.suspect[~self.excluded]
        summary = {
            "verdict": self.verdict,
            "remarks": self.remarks,
            "n_rows": len(self.groups),
            "n_suspects": found.sum(),
            "share": found.mean(),
            "n_review": self.review.sum(),
            "n_excluded": self.excluded.sum(),
            "groups": list(map(_record, self.suspect_groups)),
            "review_groups": list(map(_record, self.groups_for_review)),
            "classes": [asdict(tally) for tally in details.classes],
            "sources": [record for table in details.sources for record in table.records()],
            "change": details.change and asdict(details.change),
            "suggests_log_target": details.upper_tail or details.log_gain is not None,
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
        lines = narrate(self, in_python=True)
        return "\n".join("  " * (role == "detail") + text for role, text in lines)

    def _repr_html_(self) -> str:
        # In a frame of its own, the report's styles stay out of the notebook's.
        style = "width:100%;height:44em;border:0"
        return f'<iframe title="Audit" style="{style}" srcdoc="{escape(self.to_html())}"></iframe>'


def _reasons(groups: list[Group], numbers: Ints) -> np.ndarray:
    reasons = np.full(numbers.max() + 2, "", dtype=object)
    for group in groups:
        reasons[group.number] = f"{group.trigger} {group.reason}".lstrip()
    return reasons[numbers]


def _record(group: Group) -> dict[str, Any]:
    return {
        "group": group.number,
        "size": group.size,
        "kind": group.kind,
        "reason": group.reason,
        "figures": dict(group.figures),
        "trigger": group.trigger,
        "pull": group.pull,
        "traits": [asdict(trait) for trait in group.traits],
        "notes": group.notes,
    }


def _jsonable(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value
