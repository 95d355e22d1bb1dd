"""Rare labels that are a common one, misspelt."""

import re
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import pandas as pd

from sever._common.sklearn_private import take_rows
from sever._common.types import Ints
from sever._common.words import count, plain, quoted
from sever.audit._details import Blame
from sever.audit._findings import Findings
from sever.audit._predictions import Predictions
from sever.audit._sample import Sample

# A misspelt class has at most this share of the rows of the right one.
_RARE = 0.1
# The model must give the right one at least this chance.
_PLAUSIBLE = 0.05


def blame_spelling(
    model: Any, sample: Sample, target: Predictions, found: Findings, rows: Ints
) -> dict[int, Blame]:
    """Name the label that each of these rows was likely meant to have, if it is misspelt."""
    sizes, flagged = (
        pd.Series(target.actual[mask]).value_counts().to_dict()
        for mask in (~found.excluded, found.flagged)
    )
    rows = np.sort(rows[~pd.isna(target.predicted[rows])])
    blame: dict[int, Blame] = {}
    # If most rows of a rare class pass, it is a class in its own right.
    for label in (label for label, n in flagged.items() if 2 * n > sizes[label]):
        common = (word for word, n in sizes.items() if _RARE * n >= sizes[label])
        meant = next((word for word in common if is_misspelling(str(label), str(word))), None)
        members = rows[target.actual[rows] == label]
        if meant is None or not len(members):
            continue
        chances = target.outputs(model, take_rows(sample.X, sample.rows.searchsorted(members)))
        sentence = (
            f"{plain(target.name)} is {quoted(label)}, as in only {count(sizes[label], 'row')}; "
            f"it should probably be {quoted(meant)}."
        )
        members = members[chances @ (model.classes_ == meant) > _PLAUSIBLE]
        blame |= dict.fromkeys(members.tolist(), Blame((target.name,), sentence))
    return blame


def is_misspelling(text: str, word: str) -> bool:
    """Whether two labels differ only in case, spaces at the ends, or about one letter in ten.

    Labels that differ in a digit, or have just a letter or two, are codes and not misspellings.
    """
    text, word = text.strip().casefold(), word.strip().casefold()
    longer = max(len(text), len(word))
    if text == word or longer < 3 or re.findall(r"\d", text) != re.findall(r"\d", word):
        return text == word
    shared = sum(block.size for block in SequenceMatcher(None, text, word).get_matching_blocks())
    return longer - shared <= 1 + longer // 10
