"""Filling in the templates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from sever import __version__
from sever._common import words as _words
from sever._common.types import Ints
from sever.audit import Audit, log_target_advice
from sever.report import _figures

_MAX_CELL = 240


@dataclass(frozen=True)
class Origin:
    """The file that the rows came from.

    Attributes
    ----------
    name : str
    notes : sequence of str
        What was inferred while reading it.
    labels : callable, optional
        Given positions, returns a frame of what identifies those rows, such as their lines.
    cells : callable, optional
        Given positions, returns a frame of those rows as the file spells them.
    keys : callable, optional
        Given positions, returns the ``line``, ``id`` and ``check`` of those rows for
        ``decisions.csv``, as they are, with no apostrophe.
    decisions : DataFrame, optional
        Earlier decisions, as ``line``, ``id``, ``decision`` and ``check``, with no apostrophe.
        The download carries them on.
    """

    name: str
    notes: Sequence[str] = ()
    labels: Callable[[Ints], pd.DataFrame] | None = None
    cells: Callable[[Ints], pd.DataFrame] | None = None
    keys: Callable[[Ints], pd.DataFrame] | None = None
    decisions: pd.DataFrame | None = None


@dataclass(frozen=True)
class _Cell:
    text: str
    is_number: bool = False
    is_odd: bool = False


def audit_page(audit: Audit, origin: Origin | None = None) -> str:
    """Return an audit's report. Without an origin, rows go by their index."""
    details = audit._details
    geometry, has_suspects = details.picture, bool(audit.suspect_groups)
    return _render(
        "audit.html",
        audit=audit,
        origin=origin,
        advice=log_target_advice(audit, in_python=origin is None),
        groups=[
            (g, _columns(audit, g.examples, origin))
            for g in audit.suspect_groups + audit.groups_for_review
        ],
        close_calls=None
        if not len(details.close_calls)
        else _columns(audit, details.close_calls, origin),
        target=details.target,
        screened=details.screened,
        classes=details.classes,
        sources=[one for table in details.sources for one in table.records()],
        change=details.change,
        scores=_figures.score_distribution(audit),
        directions=geometry and _figures.top_two_directions(geometry, audit.groups),
        spectrum=geometry and _figures.spectrum(geometry, has_suspects),
    )


def stress_page(
    trials: pd.DataFrame, verdict: Sequence[str], classify: bool, origin: Origin
) -> str:
    """Return a stress test's report, from a frame with a line per attack and share."""
    top = trials[["undefended", "defended"]].to_numpy().max()
    attacks = [
        (rows.to_dict("records"), _figures.stress_curve(rows, top, classify))
        for _, rows in trials.groupby("attack", sort=False)
    ]
    return _render(
        "stress.html", attacks=attacks, verdict=verdict, classify=classify, origin=origin
    )


def _columns(
    audit: Audit, examples: pd.DataFrame, origin: Origin | None
) -> list[tuple[str, list[_Cell]]]:
    """Example rows as they are shown, column by column."""
    details, rows = audit._details, examples.index.to_numpy()
    if origin and origin.labels:
        labels = origin.labels(rows)
    else:
        labels = pd.DataFrame({details.index.name or "row": list(map(str, details.index[rows]))})
    spelled = origin.cells(rows) if origin and origin.cells else pd.DataFrame()

    def column(name: str, values: Any) -> tuple[str, list[_Cell]]:
        texts = spelled.get(name, values)
        is_number = np.asarray(values).dtype.kind in "fiu"
        return name, [
            _Cell(_text(text), is_number, (row, name) in details.odd_cells)
            for row, text in zip(rows, texts, strict=True)
        ]

    def rounded(name: str, values: np.ndarray) -> tuple[str, list[_Cell]]:
        is_number = values.dtype.kind == "f"
        return name, [_Cell(_text(value, digits=3), is_number) for value in values]

    return [
        *((str(name), [_Cell(_text(v)) for v in values]) for name, values in labels.items()),
        rounded("score", audit.scores[rows]),
        column(details.target, details.actual[rows]),
        rounded("model expects", details.predicted[rows]),
        *(column(str(name), values) for name, values in examples.items()),
    ]


def _text(value: Any, digits: int = 6) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return _words.number(float(value), digits)
    return _words.plain(value, _MAX_CELL)


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(version=__version__, **values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("sever.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        colour=_figures.colour,
        fine_percent="{:.1%}".format,
        number=_words.number,
        percent=_words.percent,
        plain=_words.plain,
        signed=_words.signed,
        whole="{:,}".format,
    )
    return environment
