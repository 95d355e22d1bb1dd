"""How the flagged rows fall into classes or sources."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from sever._common.types import Ints
from sever.audit._details import Tally
from sever.audit._findings import Findings

_CHANCE = 0.01
_MAX_CLASSES = 1000


def tally(codes: Ints, names: np.ndarray, found: Findings) -> pd.DataFrame:
    """Return a line per name, with the fields of `Tally`."""
    rows, judged, suspects, review = (
        np.bincount(codes[mask], minlength=len(names))
        for mask in (slice(None), ~found.excluded, found.suspect, found.review)
    )
    elsewhere = (suspects.sum() - suspects + 0.5) / (judged.sum() - judged + 1)
    chance = bdtrc(suspects - 1, judged, elsewhere) * len(names)
    columns = {
        "name": np.array(list(map(str, names)), dtype=object),
        "n_rows": rows,
        "n_suspects": suspects,
        "n_review": review,
        "stands_out": (chance < _CHANCE) & (suspects >= np.maximum(2 * elsewhere * judged, 2)),
    }
    return pd.DataFrame(columns)


def tally_classes(labels: np.ndarray, found: Findings) -> list[Tally]:
    codes, names = pd.factorize(labels)
    by = ["stands_out", "n_suspects", "n_review", "n_rows"]
    table = tally(codes, names, found).sort_values(by, ascending=False, kind="stable")
    return [Tally(**one) for one in table.head(_MAX_CLASSES).to_dict("records")]
