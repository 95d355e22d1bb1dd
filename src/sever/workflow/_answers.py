"""A job whose rows are prompts with answers, or chats."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sever._common.words import quoted
from sever.audit import Audit
from sever.columns import column_kind, is_string
from sever.model_file import Model
from sever.pretrained import LANGUAGE_MODEL, audit_answers
from sever.tables import Table, some
from sever.workflow._encoding import needing_extra
from sever.workflow._job import Job
from sever.workflow._observer import Observer
from sever.workflow._reading import announce, open_table
from sever.workflow._roster import RoleColumns, Roster, split_names
from sever.workflow._settings import Settings

_NO_MODEL = "Prompts and answers are judged by each other, with no model file; leave out --model."


@dataclass(eq=False)
class AnswerJob(Job):
    """Rows that a frozen language model reads.

    Attributes
    ----------
    columns : dict of str to list of str
        For each of `audit_answers`' arguments that is given, the columns that are joined into it.
    """

    columns: dict[str, list[str]]
    has_bar = True

    def describe(self) -> dict[str, Any]:
        (target,) = self.columns.get("responses") or self.columns["messages"]
        return {"target": target, "task": "text generation"}

    def fit(self, verbose: bool = False) -> Audit:
        settings = self.settings
        with needing_extra():
            return audit_answers(
                **{argument: self._joined(names) for argument, names in self.columns.items()},
                **self.known(),
                model=settings.language_model or LANGUAGE_MODEL,
                contamination=settings.contamination,
                strict=settings.strict,
                device=settings.device,
                random_state=settings.seed,
                verbose=verbose,
            )

    def audit(self, fitted: Audit) -> Audit:
        # A trigger may lie in another column that goes into the prompt, such as Alpaca's `input`.
        table, roles = self.roster.table, self.roster.roles
        ignored = (table.find(n, "--ignore") for n in split_names(table, self.settings.ignore))
        used = {*roles.flags, *ignored}.union(*self.columns.values())
        if others := [name for name in table.names if name not in used and _is_text(table, name)]:
            fitted.verdict += f" Not checked: {', '.join(map(quoted, others))}."
        return fitted

    def model(self, fitted: Any) -> Model:
        raise ValueError(_NO_MODEL)

    def screen(self, model: Model) -> Audit:
        raise ValueError(_NO_MODEL)

    def _joined(self, names: list[str]) -> pd.Series:
        table = self.roster.table
        rows = zip(*(table.text(name).to_pylist() for name in names), strict=True)
        texts = ["\n".join(filter(None, cells)) for cells in rows]
        return pd.Series(texts, pd.Index(table.lines, name="line"), object, " + ".join(names))


def read_answers(data: Any, settings: Settings, observer: Observer) -> AnswerJob:
    """Read the columns that the settings name, and say what was found."""
    with observer.stage("Reading"):
        name, table = open_table(data, settings, observer)
        if settings.messages is not None:
            columns = {"messages": [table.find(settings.messages, "--messages")]}
        else:
            prompts = [table.find(one, "--prompt") for one in split_names(table, settings.prompt)]
            columns = {
                "prompts": prompts,
                "responses": [table.find(settings.response, "--response")],
            }
            if columns["responses"][0] in prompts:
                raise ValueError("--prompt and --response name the same column; choose another.")
        roster = Roster(table, RoleColumns.find(table, settings))
        marked = roster.mark(settings, data)
    announce(name, table, observer)
    read = some([name for names in columns.values() for name in names])
    model = settings.language_model or LANGUAGE_MODEL
    observer.note([*table.notes, *marked, f"The language model {model} reads {read}."])
    observer.is_long = True
    return AnswerJob(name, settings, roster, np.arange(len(table)), columns)


def _is_text(table: Table, name: str) -> bool:
    return is_string(table.cells[name].type) and column_kind(table.cells[name]) == "text"
