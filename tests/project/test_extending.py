"""The files in docs/contributing.md work once they are dropped into a copy of the package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import sever

PAGE = Path(__file__).parents[2] / "docs" / "contributing.md"
USE = """
import numpy as np
import pyarrow as pa
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge
from sever import SeverRegressor

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
y = X @ [1, 2, 3] + rng.normal(size=300)
assert SeverRegressor(PLSRegression()).fit(X, y).gradient_kind_ == "exact"

table = pa.table({"x": X[:, 0], "town": ["Oslo", "Lima", "Pune"] * 100})
assert SeverRegressor().fit(table, y).predict(table).shape == (300,)

X[:20], y[:20] = 0, 6
model = SeverRegressor(Ridge(), random_state=0).fit(X, y)
assert model.evidence_[model.outlier_groups_[0]].reason.startswith("These rows are blank")
"""


def test_a_learner_a_search_and_a_back_end_are_one_file_each(tmp_path):
    package = shutil.copytree(Path(sever.__file__).parent, tmp_path / "sever")
    files = re.findall(r"^```py\n# (\S+)\n(.*?)^```", PAGE.read_text("utf-8"), re.DOTALL | re.M)
    assert len(files) == 3
    for name, code in files:
        (package / name).write_text(code, "utf-8")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", USE], env=environment, check=True)
