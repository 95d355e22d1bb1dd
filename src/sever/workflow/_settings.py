"""What the user asked for, whether by flags or by arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal

# What a model file has settled, and the flag of each.
_SETTLED = {
    "target": "--target",
    "task": "--task",
    "learner": "--learner",
    "log_target": "--log-target",
    "ignore": "--ignore",
    "types": "--type",
    "contamination": "--contamination",
    "seed": "--seed",
}
_FOR_TABLES = {
    **{name: _SETTLED[name] for name in ("target", "task", "learner", "log_target", "types")},
    **{name: f"--{name}" for name in ("encoder", "workers", "scheduler")},
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """The arguments of :func:`sever.audit_table`, which describes them, checked.

    Attributes
    ----------
    reading : mapping
        The options of `read_table`.
    workers, scheduler
        Where a folder's rows are worked on.
    """

    target: str | None = None
    task: str | None = None
    learner: str = "linear"
    log_target: bool = False
    ignore: Sequence[str] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    contamination: float | Literal["auto"] = "auto"
    strict: bool = False
    seed: int = 0

    encoder: Any = None
    device: str | None = None
    prompt: Sequence[str] = ()
    response: str | None = None
    messages: str | None = None
    language_model: Any = None

    id: str | None = None
    source: Sequence[str] = ()
    trusted: Any = None
    excluded: Any = None
    decisions: Any = None
    fail_above: float | None = None

    reading: Mapping[str, Any] = field(default_factory=dict)
    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.seed, Integral) and 0 <= self.seed < 2**32):
            raise ValueError(f"--seed takes a whole number from 0 up, not {self.seed!r}.")
        if self.contamination != "auto":
            _check_share(self.contamination, "--contamination", below=0.5)
        if not self.contamination:
            raise ValueError("--contamination 0 would let no row go; give a share such as 0.05.")
        if self.fail_above is not None:
            _check_share(self.fail_above, "--fail-above", below=1)
        if self.workers is not None and (self.workers < 1 or self.scheduler is not None):
            raise ValueError(
                "--workers takes a number from 1 up, and does not go with --scheduler."
            )
        self._check_answers()

    def _check_answers(self) -> None:
        if not self.has_answers:
            if self.language_model is not None:
                raise ValueError(
                    "--language-model reads prompts and answers; name their columns with --prompt "
                    "and --response, or with --messages."
                )
            return
        given = [bool(self.prompt), self.response is not None, self.messages is not None]
        if given not in ([True, True, False], [False, False, True]):
            raise ValueError("Give both --prompt and --response, or else --messages alone.")
        default = Settings()
        for name, flag in _FOR_TABLES.items():
            if getattr(self, name) != getattr(default, name):
                raise ValueError(f"{flag} does not apply to prompts and answers; leave it out.")

    @property
    def has_answers(self) -> bool:
        return bool(self.prompt) or self.response is not None or self.messages is not None

    @property
    def has_cluster(self) -> bool:
        return self.workers is not None or self.scheduler is not None

    def refuse_learning(self, target: str) -> None:
        """A model has settled what is learned, and a flag must not seem to work when it cannot."""
        default = Settings()
        for name, flag in _SETTLED.items():
            given = getattr(self, name)
            is_same_target = name == "target" and str(given).casefold() == target.casefold()
            if given != getattr(default, name) and not is_same_target:
                raise ValueError(
                    f"{flag} was settled when the model was fitted; "
                    "leave it out, or leave out --model."
                )


def _check_share(value: Any, flag: str, below: float) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) < below):
        raise ValueError(f"{flag} takes a share below {below:g}, such as 0.05, not {value!r}.")
