"""What the page's script needs to take decisions and to write ``decisions.csv``."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from sever._common.types import Ints
from sever.audit import Audit
from sever.report._origin import Origin

# A row that is not listed costs some 40 bytes, and lets a decision on its group or source reach it.
_MAX_ROWS = 50_000


def decidable(audit: Audit, origin: Origin | None) -> dict[str, Any]:
    """Return the rows that can be decided on, the listed ones first, and the earlier decisions.

    A row is ``[line, id, check, group, *sources]``. Its group is such as ``"s0"`` for a suspect,
    ``"r0"`` for review, or empty for an unflagged row of a source that stands out.
    """
    details = audit._details
    listed = details.listed.index.to_numpy()
    flagged = (audit.suspect | audit.review) & ~audit.excluded
    others = flagged.copy()
    for one in details.sources:
        others |= one.table["stands_out"].sort_index().to_numpy()[one.codes]
    others &= ~audit.excluded & ~details.trusted
    others[listed] = False
    unlisted = np.flatnonzero(others)
    unlisted = unlisted[np.lexsort((-audit.scores[unlisted], ~flagged[unlisted]))]
    rows = np.concatenate([listed, unlisted])[:_MAX_ROWS]

    keys = origin.keys(rows) if origin and origin.keys else _keys(audit, rows)
    groups = [
        f"s{removed}" if removed >= 0 else f"r{doubted}" if doubted >= 0 else ""
        for removed, doubted in zip(audit.groups[rows], audit.review_groups[rows], strict=True)
    ]
    columns = [*_as_text(keys, "line", "id", "check"), groups]
    columns += [one.codes[rows].tolist() for one in details.sources]
    earlier = origin.decisions if origin else _earlier(audit)
    names = "line", "id", "decision", "check"
    # A browser has one store for all local files, so each report needs a name of its own in it.
    name = hashlib.sha256(repr(columns).encode() + audit.scores[rows].tobytes()).hexdigest()
    return {
        "store": f"sever:{name[:20]}",
        "rows": list(zip(*columns, strict=True)),
        "earlier": [] if earlier is None else list(zip(*_as_text(earlier, *names), strict=True)),
        "n_out_of_reach": len(listed) + len(unlisted) - len(rows),
    }


def _as_text(table: pd.DataFrame, *names: str) -> list[list[str]]:
    return [table[name].astype("string").fillna("").tolist() for name in names]


def _keys(audit: Audit, rows: Ints) -> pd.DataFrame:
    """Without a file, a row's line is its position and its id is its label."""
    ids = list(map(str, audit._details.index[rows]))
    checks = label_checks(ids, audit._details.actual[rows])
    return pd.DataFrame({"line": rows, "id": ids, "check": checks})


def label_checks(labels: Iterable[Any], targets: Iterable[Any]) -> list[str]:
    """Return a check for each row of an estimator's audit, from its index label and its target.

    A table has those two as well, whatever became of its features. Users keep the checks in files
    of decisions, so the recipe must never change.
    """
    texts = (f"{label}\x1f{_plainly(y)}" for label, y in zip(labels, targets, strict=True))
    return ["p" + hashlib.sha256(t.encode(errors="replace")).hexdigest()[:12] for t in texts]


def is_label_check(check: str) -> bool:
    return re.fullmatch("p[0-9a-f]{12}", check) is not None


def _plainly(target: Any) -> str:
    """A table's class is text where an estimator's may be a number: "1", 1 and 1.0 are alike."""
    with suppress(ValueError):
        return f"{float(str(target)):.6g}"
    return str(target).strip().casefold()


def _earlier(audit: Audit) -> pd.DataFrame | None:
    rows = np.flatnonzero(audit.excluded | audit._details.trusted)
    if len(rows) > _MAX_ROWS:
        # So many rows were marked by a rule, which the caller still has.
        return None
    return _keys(audit, rows).assign(decision=np.where(audit.excluded[rows], "drop", "keep"))
