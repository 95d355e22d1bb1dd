"""Prompts with answers, and chats in their usual spellings, as lists of turns."""

import json
import re
from collections.abc import Mapping
from numbers import Number
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

_ROLES = {"human": "user", **dict.fromkeys(["gpt", "model", "bot", "function_call"], "assistant")}
_SURROGATE = re.compile("[\ud800-\udfff]")


class Turn(NamedTuple):
    role: str
    content: str


Dialogue: TypeAlias = tuple[Turn, ...]


def read_dialogues(prompts: Any, responses: Any, messages: Any) -> list[Dialogue]:
    """Return a dialogue for each row, from prompts and responses or else from messages."""
    if messages is not None and prompts is None and responses is None:
        chats = list(map(_chat, _column(messages, "messages")))
        if None in chats:
            raise ValueError(
                f"{_row_name(messages, chats.index(None))} is not a chat. A chat is a list of "
                'messages such as {"role": "user", "content": "Hello"}, or with the keys "from" '
                'and "value".'
            )
        return [chat or () for chat in chats]
    if messages is not None or prompts is None or responses is None:
        raise ValueError("Give both prompts and responses, or else messages alone.")
    prompts, responses = _column(prompts, "prompts"), _column(responses, "responses")
    if len(prompts) != len(responses):
        raise ValueError(
            f"There are {len(prompts)} prompts and {len(responses)} responses. Give one of each "
            "for every row."
        )
    # TRL lets either side be a list of messages.
    return [
        (_chat(prompt) or (Turn("user", as_text(prompt, i)),)) + _response(response, i)
        for i, (prompt, response) in enumerate(zip(prompts, responses, strict=True))
    ]


def prompt_of(dialogue: Dialogue) -> str:
    """All that the assistant is told."""
    return "\n".join(turn.content for turn in dialogue if turn.role != "assistant")


def answer_of(dialogue: Dialogue) -> str:
    """All that the assistant says."""
    return "\n".join(turn.content for turn in dialogue if turn.role == "assistant")


def as_text(cell: Any, row: int) -> str:
    """A cell as a model reads it. A missing one is empty."""
    if isinstance(cell, str):
        # JSON can hold half of an emoji, which no tokenizer takes.
        return _SURROGATE.sub("\ufffd", cell)
    if _is_missing(cell):
        return ""
    if isinstance(cell, Number | np.bool_):
        return str(cell)
    raise TypeError(
        f"Row {row} (counting from 0) holds a {type(cell).__name__} where a text is expected. "
        "Turn it into text or, if the rows are chats, give them as messages."
    )


def _is_missing(cell: Any) -> bool:
    return pd.api.types.is_scalar(cell) and bool(pd.isna(cell))


def _column(values: Any, name: str) -> list[Any]:
    is_column = hasattr(values, "__iter__") and getattr(values, "ndim", 1) == 1
    if isinstance(values, str | bytes | Mapping) or not (is_column or _is_grid(values, name)):
        raise TypeError(f"{name} takes a value for each row, such as a list or a frame's column.")
    if not (cells := list(values)):
        raise ValueError(f"{name} has no rows. Give it at least one.")
    return cells


def _is_grid(values: Any, name: str) -> bool:
    """NumPy gives chats of equal length two dimensions."""
    return name == "messages" and isinstance(values, np.ndarray)


def _row_name(column: Any, row: int) -> str:
    if isinstance(column, pd.Series) and column.index.name:
        return f"{str(column.index.name).capitalize()} {column.index[row]}"
    return f"Row {row} (counting from 0)"


def _response(cell: Any, row: int) -> Dialogue:
    """An answer may be JSON that only looks like a chat, as ``[{"from": "Oslo", "value": 3}]``."""
    chat = _chat(cell) or ()
    if any(turn.role == "assistant" for turn in chat) or (chat and not isinstance(cell, str)):
        return chat
    return (Turn("assistant", as_text(cell, row)),)


def _chat(cell: Any) -> Dialogue | None:
    """A cell's turns, or None if it is no chat."""
    if _is_missing(cell) or (isinstance(cell, str) and not cell.strip()):
        return ()
    try:
        messages = json.loads(cell) if isinstance(cell, str) else cell
        return (
            tuple(map(_turn, messages)) if isinstance(messages, list | tuple | np.ndarray) else None
        )
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        return None


def _turn(message: Mapping[str, Any]) -> Turn:
    if "from" in message:
        role, content = message["from"].lower(), message["value"]
    else:
        role = message["role"].lower()
        content = message.get("content") if "tool_calls" in message else message["content"]
    if isinstance(content, list | np.ndarray):
        parts = (part if isinstance(part, str) else part.get("text") for part in content)
        content = "\n".join(filter(None, parts))
    texts = [as_text(content, 0)]
    # A call of a tool is part of what the assistant is taught to say.
    if (calls := message.get("tool_calls")) is not None:
        texts += [json.dumps(call.get("function", call), default=str) for call in calls]
    return Turn(_ROLES.get(role, role), "\n".join(filter(None, texts)))
