"""How often the gate stops a sound batch, and how often it stops a broken one.

    python benchmarks/gate.py FOLDER [--learner NAME] [--batches N] [-v]

Each CSV file in the folder is a table taken for sound, with the column to predict named "target".
A model is fitted on up to 1,000 of its rows, and the batches come from up to 3,000 others.

- "random" draws both at random, and "format 1" takes the profile from that model.
- "later" trains on rows from the first half of the file, and takes runs of rows that follow it.
- The other columns break random batches of 200 rows. A broken column is the number whose
  shuffling changes the predictions most.

Only the gate's own faults count, but for "random, 2%": there a batch also fails if more than 2% of
its rows are suspect, as under `--fail-above 2%`.
"""

import argparse
import tempfile
import warnings
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from sever.audit import Batch
from sever.model_file import Model, load_model
from sever.tables import Dataset, apply_schema, read_table
from sever.workflow import Observer, Settings, run_fit
from sever.workflow._gate import Fault, Intake, batch_faults

TRAINING, HELD_OUT, SIZES, BROKEN_SIZE = 1000, 3000, (50, 200, 1000), 200
FACTORS = {"blank": np.nan, "x 1000": 1000, "/ 60": 1 / 60, "x 2.2": 2.2}


def fit(frame: pd.DataFrame, learner: str) -> Model:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        run_fit(frame, Settings(target="target", learner=learner), Observer(), path)
        return load_model(path)


def main_number(model: Model, X: pd.DataFrame, rng: np.random.Generator) -> str | None:
    answer = getattr(model.pipeline, "predict_proba", model.pipeline.predict)
    numbers, before = [c.name for c in model.schema.columns if c.kind == "number"], answer(X)

    def change(name: str) -> float:
        after = answer(X.assign(**{name: rng.permutation(X[name])}))
        return np.mean(after != before if before.dtype == object else np.abs(after - before))

    return max(numbers, key=change, default=None)


def broken(model: Model, data: Dataset, rng: np.random.Generator) -> dict[str, Dataset]:
    """Numbers rise by their standard deviation; the second class is merged into the commonest."""
    if model.schema.target.classes:
        first, second = pd.Series(data.y).value_counts().index[:2]
        shifted = np.where(data.y == second, first, data.y)
    else:
        shifted = data.y + data.y.std()
    ways = {"shifted": replace(data, y=shifted)}
    ways["shuffled"] = replace(data, y=rng.permutation(data.y))
    if name := main_number(model, data.X[:BROKEN_SIZE], rng):
        for way, factor in FACTORS.items():
            ways[way] = replace(data, X=data.X.assign(**{name: data.X[name] * factor}))
    return ways


def gate(model: Model, intake: Intake) -> list[Fault]:
    return [fault for fault in batch_faults(model, intake) if fault.fails]


def too_many_suspects(model: Model, intake: Intake) -> list[Fault]:
    scores = Batch(intake.X, intake.y).misfits(model.pipeline, model.yardstick)
    share = np.mean(~(scores <= model.yardstick.limit))
    return [Fault("suspects", None, f"{share:.1%} are suspect.", {}, True)] * int(share > 0.02)


def trials(frame: pd.DataFrame, learner: str, n_batches: int):
    """Yield the name of each trial, and the faults that fail its batch."""
    rng, half = np.random.default_rng(0), len(frame) // 2
    for split in ("random", "later"):
        order = rng.permutation(len(frame)) if split == "random" else np.arange(len(frame))
        training = np.sort(rng.permutation(order[:half])[:TRAINING])
        try:
            model = fit(frame.iloc[training], learner)
            table = read_table(frame.iloc[order[half : half + HELD_OUT]])
            data = apply_schema(model.schema, table)
        except ValueError:
            continue  # a file that is sorted by class has but one in its first half

        def draw(data, size, table=table, split=split):
            size = min(size, len(table))
            rows = rng.permutation(len(table))[:size]
            if split == "later":
                rows = rng.integers(len(table) - size + 1) + np.arange(size)
            return Intake.of(table, data, ~np.isin(np.arange(len(table)), rows))

        for size in np.resize(SIZES, n_batches):
            yield split, (faults := gate(model, intake := draw(data, size)))
            if split == "random":
                yield f"random, 2%, {size}", faults + too_many_suspects(model, intake)
        if split == "random":
            for size in np.resize(SIZES, n_batches // 2):
                yield "format 1", gate(replace(model, profile=None), draw(data, size))
            for way, changed in broken(model, data, rng).items():
                yield from ((way, gate(model, draw(changed, BROKEN_SIZE))) for _ in range(2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--learner", default="linear")
    parser.add_argument("--batches", type=int, default=30)
    parser.add_argument("-v", action="store_true", help="say what stopped the sound batches")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    stopped = defaultdict(lambda: defaultdict(list))
    for path in sorted(args.folder.glob("*.csv*")):
        name, causes, examples = path.name.partition(".")[0], Counter(), {}
        for trial, faults in trials(pd.read_csv(path), args.learner, args.batches):
            stopped[name][trial].append(bool(faults))
            if faults and trial in ("random", "later", "format 1"):
                causes[trial, faults[0].kind] += 1
                examples[trial, faults[0].kind] = faults[0].sentence
        for cause, n in causes.items() if args.v else ():
            print(f"{name}, {cause[0]}: {n} like {examples[cause]}", flush=True)
    for results in list(stopped.values()):
        for trial, outcomes in results.items():
            stopped["all"][trial] += outcomes
    cells = {
        name: {trial: f"{sum(outcomes)}/{len(outcomes)}" for trial, outcomes in results.items()}
        for name, results in stopped.items()
    }
    print(pd.DataFrame(cells).T.fillna("").to_string())


if __name__ == "__main__":
    main()
