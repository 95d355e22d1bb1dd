"""Real wrong labels in texts, through a real encoder.

    python benchmarks/texts.py FILE...

A file is JSON Lines with a ``text``, the label that it was given in ``target``, and the right one
in ``truth``. It is audited with each of the two.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import sever
from sever.pretrained import TextEncoder


def measure(path, encoder):
    rows = pd.read_json(path, lines=True, dtype=str)
    given, right = (
        sever.audit_table(rows[["text", name]], name, types={"text": "text"}, encoder=encoder)
        for name in ("target", "truth")
    )
    wrong, flagged = (rows.target != rows.truth).to_numpy(), given.suspect | given.review
    return {
        "rows": len(rows),
        "wrong": wrong.mean(),
        "flagged": flagged.mean(),
        "precision": wrong[flagged].mean(),
        "F1": 2 * wrong[flagged].sum() / (flagged.sum() + wrong.sum()),
        "top 100": wrong[np.argsort(-given.scores)[:100]].mean(),
        "flagged if right": np.mean(right.suspect | right.review),
        "removed if right": right.suspect.mean(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--encoder", default=TextEncoder().model)
    arguments = parser.parse_args()
    found = {path.stem: measure(path, arguments.encoder) for path in arguments.files}
    print(pd.DataFrame(found).T.round(3).to_string())
