"""Filling in the templates."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sever import __version__
from sever._common import words as _words
from sever.audit import Audit, log_target_advice
from sever.report import _figures
from sever.report._decisions import decidable
from sever.report._origin import Origin
from sever.report._rows import lay_out
from sever.report._sources import source_lines


def audit_page(audit: Audit, origin: Origin | None = None) -> str:
    """Return an audit's report. Without an origin, rows go by their position and index."""
    details = audit._details
    picture, has_rows = details.picture, len(details.listed) > 0
    script = files("sever.report").joinpath("templates/review.js").read_text("utf-8")
    return _render(
        "audit.html",
        audit=audit,
        details=details,
        origin=origin,
        advice=log_target_advice(audit, in_python=origin is None),
        listed=lay_out(audit, details.listed, origin, is_flagged=True) if has_rows else None,
        close_calls=lay_out(audit, details.close_calls, origin, is_flagged=False),
        data=decidable(audit, origin) if has_rows else None,
        # The page may run this script and no other, whatever the user's cells hold.
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        sources=[(table, *source_lines(table)) for table in details.sources],
        scores=_figures.score_distribution(audit),
        directions=picture and _figures.top_two_directions(picture, audit),
        spectrum=picture and _figures.spectrum(picture, bool(audit.suspect_groups)),
    )


def stress_page(
    trials: pd.DataFrame, verdict: Sequence[str], classify: bool, origin: Origin
) -> str:
    """Return a stress test's report, from a frame with a line per attack and share."""
    # The error on rows with a trigger is another quantity, and would flatten all other curves.
    tops = trials.groupby("triggered")[["undefended", "defended"]].transform("max").max(axis=1)
    attacks = [
        (rows.to_dict("records"), _figures.stress_curve(rows, tops[rows.index[0]], classify))
        for _, rows in trials.groupby("attack", sort=False)
    ]
    return _render(
        "stress.html", attacks=attacks, verdict=verdict, classify=classify, origin=origin
    )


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
        count=_words.count,
        listed=_words.listed,
        number=_words.number,
        percent=_words.percent,
        plain=_words.plain,
        signed=_words.signed,
        whole="{:,}".format,
    )
    return environment
