from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from sever.cli import main


@dataclass
class Run:
    status: int
    out: str
    err: str


@pytest.fixture
def sever(tmp_path, monkeypatch, capsys):
    """Run the command in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def sever(command, status=0):
        words = command.split() if isinstance(command, str) else command
        run = Run(main(words), *capsys.readouterr())
        assert run.status == status, run.err
        return run

    return sever


@pytest.fixture
def refused(sever):
    """Run a command that must fail, and return its one line."""

    def refused(command):
        lines = sever(command, status=2).err.splitlines()
        (line,) = (line for line in lines if not line.endswith("..."))  # other than progress
        return line

    return refused


@pytest.fixture
def flats(tmp_path):
    """Save flats.csv: rent is 10 a square metre, and 200 more in town. One agent makes rents up."""
    rng = np.random.default_rng(0)
    n = 300
    planted = np.arange(n) % 20 == 7
    area = np.where(planted, rng.uniform(148, 152, n), rng.uniform(20, 120, n)).round(1)
    place = rng.choice(["town", "suburb"], n)
    rent = 10 * area + 200 * (place == "town") + rng.uniform(-30, 30, n)
    frame = pd.DataFrame(
        {
            "ref": [f"00{i}" for i in range(n)],
            "area": area,
            "floor": rng.integers(0, 9, n),
            "place": place,
            "agent": np.where(planted, "C", rng.choice(["A", "B"], n)),
            "rent": np.where(planted, 300, rent).round(),
        }
    )
    frame.to_csv(tmp_path / "flats.csv", index=False)
    return frame
