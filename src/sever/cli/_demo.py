"""``sever demo``: poison a real data set, and compare the defences."""

SHARE = 0.1


def demo(*, seed: int = 0) -> None:
    """Plant bad rows in a real data set, and see what catches them.

    Parameters
    ----------
    seed
        Seeds the split and the planted rows.
    """
    import numpy as np
    from rich.console import Console
    from rich.table import Table
    from sklearn.base import clone
    from sklearn.datasets import load_diabetes
    from sklearn.model_selection import train_test_split

    from sever import SeverRegressor, scores
    from sever.attacks import ridge_attack
    from sever.strategies import PaperFilter

    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X, X_test, y, y_test = train_test_split(X, y, random_state=seed)
    X_bad, y_bad, planted = ridge_attack(X, y, SHARE, alpha=1, random_state=seed)
    severed = SeverRegressor(random_state=seed).fit(X_bad, y_bad)
    by_loss = PaperFilter(score=scores.loss)
    trimmed = SeverRegressor(contamination=SHARE, strategy=by_loss).fit(X_bad, y_bad)
    table = Table("Training", "Test error", "Planted rows caught", box=None)
    for name, model in {
        "Clean": clone(severed.estimator_).fit(X, y),
        "Undefended": clone(severed.estimator_).fit(X_bad, y_bad),
        "Loss-trimmed": trimmed,
        "Sever": severed,
    }.items():
        kept = getattr(model, "inlier_mask_", None)
        caught = "-" if kept is None else f"{np.sum(planted & ~kept)} of {planted.sum()}"
        table.add_row(name, f"{np.abs(model.predict(X_test) - y_test).mean():.1f}", caught)
    Console().print(table)
