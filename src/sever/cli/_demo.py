"""``sever demo``: poison a real data set, compare the defences, and audit it."""

from pathlib import Path

SHARE = 0.1
TARGET = "progression"

# scikit-learn's names for the columns, and each one's plain name and decimals.
_COLUMNS = {
    "age": ("age", 0),
    "sex": ("sex", 0),
    "bmi": ("BMI", 1),
    "bp": ("blood pressure", 0),
    "s1": ("cholesterol", 0),
    "s2": ("LDL", 1),
    "s3": ("HDL", 0),
    "s4": ("cholesterol/HDL", 2),
    "s5": ("log triglycerides", 4),
    "s6": ("glucose", 0),
}


def demo(*, out: Path = Path("sever-demo"), seed: int = 0) -> None:
    """Plant bad rows in a real data set, and see what catches them.

    Parameters
    ----------
    out
        The folder for the poisoned table and its report.
    seed
        Seeds the split and the planted rows.
    """
    import numpy as np
    from sklearn.base import clone
    from sklearn.datasets import load_diabetes
    from sklearn.model_selection import train_test_split

    from sever import scores
    from sever.attacks import ridge_attack
    from sever.cli._job import read_job
    from sever.cli._options import Learning, Reading, Roles
    from sever.cli._outputs import write_audit
    from sever.cli._terminal import Terminal
    from sever.strategies import PaperFilter
    from sever.tables import write_csv

    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X = X.rename(columns=lambda name: _COLUMNS[name][0])
    X, X_test, y, y_test = train_test_split(X, y, random_state=seed)
    X_bad, y_bad, planted = ridge_attack(X, y, SHARE, alpha=1.5, random_state=seed)
    table = X_bad.round(dict(_COLUMNS.values()))
    table[TARGET], table["origin"] = y_bad.round(), np.where(planted, "planted", "study")
    table = table.convert_dtypes()
    data, report, rows = (out / name for name in ("patients.csv", "report.html", "rows.csv"))
    write_csv(table, data)

    terminal = Terminal()
    terminal.say(
        f"Can a year's progression of diabetes be predicted from {len(y)} patients' records "
        f"(Efron et al., 2004), when {planted.sum()} made-up ones are planted among them?"
    )
    terminal.say()
    learning = Learning(target=TARGET, seed=seed)
    job = read_job(str(data), learning, Roles(source="origin"), Reading(), terminal)
    severed = job.fit(learning, terminal)
    X_bad, y_bad = job.data.X, np.asarray(job.data.y)
    by_loss = clone(severed).set_params(
        contamination=SHARE, strategy=PaperFilter(score=scores.loss)
    )
    models = {
        "Clean": clone(severed.estimator).fit(X_bad[~planted], y_bad[~planted]),
        "Undefended": clone(severed.estimator).fit(X_bad, y_bad),
        "Loss-trimmed": by_loss.fit(X_bad, y_bad),
        "Sever": severed,
    }
    line = "{:<14}{:>10}{:>21}{:>19}".format
    terminal.say()
    terminal.say(line("Training", "Test error", "Planted rows caught", "Real rows removed"), "bold")
    for name, model in models.items():
        error, caught, lost = np.abs(model.predict(X_test) - y_test).mean(), "-", "-"
        if hasattr(model, "inlier_mask_"):
            caught = f"{np.sum(planted & ~model.inlier_mask_)} of {planted.sum()}"
            lost = str(np.sum(~planted & ~model.inlier_mask_))
        terminal.say(line(name, f"{error:.1f}", caught, lost))
    terminal.say(f"The error is the average miss on {len(y_test)} other patients.", "dim")

    audit = job.audit(severed)
    write_audit(job, audit, terminal.notes, report, rows)
    terminal.verdict(audit)
    terminal.wrote(data, rows, report)
    terminal.say(
        "Open the report in a browser. For your own table: sever audit FILE --target COLUMN"
    )
