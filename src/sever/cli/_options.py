"""Flags that several commands share. Each class's docstring is their help."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

if TYPE_CHECKING:
    from sever.workflow import Settings

# A lone hyphen stands for standard input, which a Path could not tell from a file called "./-".
Data = Annotated[str, Parameter(allow_leading_hyphen=True)]
ColumnName = Annotated[str | None, Parameter(metavar="COLUMN")]
File = Annotated[Path | None, Parameter(metavar="FILE")]


@Parameter(name="*", group=Group("What to learn", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Learning:
    """What to learn from a table.

    Parameters
    ----------
    target
        The column to predict: its name, or its position (1 is the first, -1 the last).
    task
        By default, inferred from the target.
    learner
        Linear is ridge or logistic. Huber is for heavy tails, svm for classes, poisson for counts.
    log_target
        Learn the logarithm of a skewed target, such as a price or a count.
    ignore
        Columns not to learn from. Separate them with commas, or repeat the flag.
    type
        Say what a column holds, as in zip=category. The kinds are number, category, date and text.
    contamination
        The largest share of rows that may be bad, such as 0.05 or 5%. Auto allows a quarter.
    strict
        Remove the rows for review too, the worst first, within that share.
    seed
        The same seed gives the same result.
    """

    target: ColumnName = None
    task: Literal["classification", "regression"] | None = None
    learner: Literal["linear", "huber", "svm", "poisson", "forest", "boosting"] = "linear"
    log_target: bool = False
    ignore: Annotated[list[str] | None, Parameter(metavar="COLUMN")] = None
    type: Annotated[list[str] | None, Parameter(metavar="COLUMN=KIND")] = None
    contamination: Annotated[str, Parameter(metavar="SHARE")] = "auto"
    strict: bool = False
    seed: int = 0


@Parameter(name="*", group=Group("Columns about the rows", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Roles:
    """Columns that describe a row, and are not learned from.

    Parameters
    ----------
    id
        Your own row ids, to carry into every output.
    source
        Where each row came from, such as an account or a lab. Separate several with commas.
    trusted
        Holds yes for the rows that must never be suspect, such as controls and reviewed rows.
    """

    id: ColumnName = None
    source: Annotated[list[str] | None, Parameter(metavar="COLUMN", negative=())] = None
    trusted: ColumnName = None


@Parameter(name="*", group=Group("Reading the file (inferred if left out)", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a file.

    Parameters
    ----------
    header
        The line that holds the column names, or 0 if there are none.
    separator
        One character, or tab, comma, semicolon or space.
    decimal
        The decimal mark: point or comma.
    date_order
        How to read 01/02/03.
    encoding
        Such as cp1251.
    sheet
        A workbook's sheet: its name or position.
    """

    header: Annotated[int | None, Parameter(metavar="LINE")] = None
    separator: str | None = None
    decimal: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    encoding: str | None = None
    sheet: str | None = None


@Parameter(name="*", group=Group("A folder of numeric Parquet files, on Dask", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class Cluster:
    """Where a folder's rows are worked on.

    Parameters
    ----------
    workers
        Start this many worker processes on this computer.
    scheduler
        Use a running cluster, whose workers see the folder under the same path.
    """

    workers: int | None = None
    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None


@Parameter(name="*", group=Group("Pretrained models", sort_key=5))
@dataclass(frozen=True, kw_only=True)
class Pretrained:
    """A model by its name on the Hugging Face hub, or its folder.

    Parameters
    ----------
    encoder
        Turn the table's images, or else its texts, into features: a hub name or a folder.
    device
        Where a pretrained model runs, such as cpu or cuda:1. By default CUDA, if there is one.
    """

    encoder: Annotated[str | None, Parameter(metavar="MODEL")] = None
    device: Annotated[str | None, Parameter(metavar="DEVICE")] = None


@Parameter(name="*", group=Group("Fine-tuning data, in place of --target", sort_key=6))
@dataclass(frozen=True, kw_only=True)
class Answers:
    """Prompts with answers, or chats.

    Parameters
    ----------
    prompt
        The column of prompts. Separate several with commas, and they are joined.
    response
        The column of their answers.
    messages
        In place of those two, a column of chats.
    language_model
        The causal model that reads them: a hub name or a folder. By default distilgpt2.
    """

    prompt: Annotated[list[str] | None, Parameter(metavar="COLUMN", negative=())] = None
    response: ColumnName = None
    messages: ColumnName = None
    language_model: Annotated[str | None, Parameter(metavar="MODEL")] = None


def settings_of(
    learning: Learning,
    roles: Roles,
    reading: Reading,
    pretrained: Pretrained,
    cluster: Cluster = Cluster(),
    answers: Answers = Answers(),
    **others: Any,
) -> "Settings":
    """Turn the flags' text into the workflow's values."""
    from sever.workflow import Settings

    types = {}
    for given in learning.type or []:
        column, equals, kind = given.rpartition("=")
        if not equals:
            raise ValueError(f"--type takes COLUMN=KIND, such as zip=category, not {given!r}.")
        types[column] = kind
    flags = (
        asdict(learning) | asdict(roles) | asdict(pretrained) | asdict(cluster) | asdict(answers)
    )
    del flags["type"]
    flags |= {name: tuple(flags[name] or ()) for name in ("ignore", "source", "prompt")}
    if learning.contamination != "auto":
        flags["contamination"] = share(learning.contamination, "--contamination", below=0.5)
    return Settings(**flags, types=types, reading=asdict(reading), **others)


def files_in(out: Path, *names: str) -> list[Path]:
    """Place a command's files in the folder of ``--out``."""
    if out.suffix.lower() in (".csv", ".html") and not out.exists():
        raise ValueError(f"--out names a folder for {' and '.join(names)}, such as {out.stem}.")
    return [out / name for name in names]


def share(text: str, flag: str, below: float) -> float:
    """Read a share of the rows, given as 0.05 or as 5%."""
    try:
        value = float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        value = -1
    if not 0 <= value < below:
        raise ValueError(f"{flag} takes a share below {below:g}, such as 0.05 or 5%, not {text!r}.")
    return value
