"""``sever demo``: poison a real data set, compare the defences, and audit it."""

from pathlib import Path


def demo(*, out: Path = Path("sever-demo"), seed: int = 0) -> None:
    """Plant bad rows in a real data set, and see what catches them.

    Parameters
    ----------
    out
        The folder for the poisoned table, its report, and a later batch.
    seed
        Seeds the split and the planted rows.
    """
    from sever.cli._terminal import Terminal
    from sever.workflow import plant_demo

    names = "patients.csv", "later.csv", "rows.csv", "report.html"
    data, later, rows, report = (out / name for name in names)
    made = plant_demo(data, later, seed)
    planted, real = made.planted, ~made.planted

    terminal = Terminal()
    terminal.say(
        f"Can a year's progression of diabetes be predicted from {real.sum()} patients' records "
        f"(Efron et al., 2004), when {planted.sum()} made-up ones are planted among them?"
    )
    terminal.say()
    defences, result = made.run(terminal)

    line = "{:<14}{:>10}{:>21}{:>19}{:>12}".format
    headings = "Training", "Test error", "Planted rows caught", "Real rows removed", "For review"
    terminal.say()
    terminal.say(line(*headings), "bold")
    for defence in defences:
        counts: tuple[object, ...] = "-", "-", "-"
        if defence.removed is not None and defence.review is not None:
            caught = f"{defence.removed[planted].sum()} of {planted.sum()}"
            counts = caught, defence.removed[real].sum(), defence.review.sum()
        terminal.say(line(defence.name, f"{defence.error:.1f}", *counts))
    terminal.say(f"The error is the average miss on {len(made.held_out)} other patients.", "dim")
    terminal.say("Rows for review may be sound, so the model learns from them.", "dim")

    result.write(report, rows)
    terminal.verdict(result.audit)
    terminal.wrote(data, later, rows, report)
    terminal.say(
        "Open the report in a browser. For your own table: sever audit FILE --target COLUMN"
    )
