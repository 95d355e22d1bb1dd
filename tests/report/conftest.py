import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from sever import SeverRegressor
from sever.strategies import Evidence, Mark, Result, Strategy


class FirstRows(Strategy):
    """Removes the first rows, and puts the next ones up for review. The earlier, the worse."""

    def __init__(self, n_removed, n_review):
        self.n_removed = n_removed
        self.n_review = n_review

    def select(self, problem, contamination, rng, progress):
        rows = np.arange(problem.n_samples)
        kept = rows >= self.n_removed
        review = kept & (rows < self.n_removed + self.n_review)
        return Result(
            kept,
            (len(rows) - rows) / 10,
            np.where(kept, -1, 0),
            [Evidence("lone", "Each is far off.")],
            [],
            "converged",
            review_groups=np.where(review, 0, -1),
            review_evidence=[Evidence("source", "It is off.", marks=(Mark("source", "lab", "C"),))],
        )


@pytest.fixture(scope="session")
def make_audit():
    """Audit some flats, whose index is "f0", "f1" and so on. The lab "C" has every third one."""

    def make_audit(n, n_removed, n_review, labels=(), **decided):
        rng, rows = np.random.default_rng(0), np.arange(n)
        index = pd.Index([*labels, *(f"f{i}" for i in rows[len(labels) :])], name="flat")
        X = pd.DataFrame({"area": 20.0 + rows * 37 % 101, "floor": rows % 7 - 2}, index=index)
        y = (
            (10 * X["area"] + rng.normal(0, 20, n) + 500 * (rows < n_removed))
            .round()
            .rename("rent")
        )
        model = SeverRegressor(LinearRegression(), strategy=FirstRows(n_removed, n_review))
        source = pd.Series(np.array(["A", "B", "C"])[rows % 3], name="lab")
        return model.fit(X, y, **decided).audit(X, y, source)

    return make_audit


@pytest.fixture(scope="module")
def browser():
    """Playwright holds this thread's event loop, so it must be gone before other modules run."""
    playwright = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def tab(browser):
    """One tab serves most tests, since each new one starts a process."""
    return browser.new_page(offline=True)


@pytest.fixture
def visit(browser, tab, tmp_path):
    """Open a page from a file. It may raise no error, and ask for nothing else."""
    path, faults = tmp_path / "report.html", []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda said: said.type == "error" and faults.append(said.text),
        "request": lambda asked: asked.url != path.as_uri() and faults.append(asked.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def visit(html, width=1280, scripts=True):
        path.write_text(html, encoding="utf-8")
        page = tab if scripts else browser.new_page(offline=True, java_script_enabled=False)
        page.set_viewport_size({"width": width, "height": 700})
        page.goto(path.as_uri())
        return page

    yield visit
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    if tab.url.startswith("file:"):
        tab.evaluate("localStorage.clear()")
    assert not faults
