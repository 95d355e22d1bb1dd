import os
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def paper_data():
    """The folder with the authors' data."""
    if not os.environ.get("SEVER_DATA"):
        pytest.skip("SEVER_DATA does not name a copy of the paper's data")
    return Path(os.environ["SEVER_DATA"])


@pytest.fixture
def reported(paper_data):
    """Reads a table of the test errors in the authors' result files."""

    def read(learner, dataset):
        path = paper_data / f"reported_{learner}.csv"
        if not path.exists():
            pytest.skip(f"SEVER_DATA has no {path.name}, a table of the authors' results")
        table = pd.read_csv(path)
        return table[(table["dataset"] == dataset) & (table["eps"] > 0)]

    return read
