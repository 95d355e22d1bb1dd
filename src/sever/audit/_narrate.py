"""An audit as lines of text, for ``print`` and for the terminal alike."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from sever._common.words import count, number, plain

if TYPE_CHECKING:
    from sever.audit._result import Audit

_MAX_GROUPS = 10

Role = Literal["verdict", "remark", "advice", "heading", "detail"]


def narrate(audit: "Audit", *, in_python: bool) -> Iterator[tuple[Role, str]]:
    """Yield each line with its role. Advice names Python's remedy, or else the command's flag."""
    yield "verdict", audit.verdict
    for remark in audit.remarks:
        yield "remark", remark
    if advice := log_target_advice(audit, in_python=in_python):
        yield "advice", advice
    for groups in (audit.suspect_groups, audit.groups_for_review):
        for group in groups[:_MAX_GROUPS]:
            yield "heading", f"{group.name}: {group.title}"
            for line in filter(None, [group.trigger, group.pull, group.summary, *group.notes]):
                yield "detail", line
        if rest := groups[_MAX_GROUPS:]:
            rows = count(sum(group.size for group in rest), "row")
            yield "heading", f"And {rows} in {count(len(rest), 'smaller group')}"


def log_target_advice(audit: "Audit", *, in_python: bool) -> str | None:
    """Say why and how to fit the target's logarithm, if there is a reason to."""
    details = audit._details
    name, gain = plain(details.target), details.log_gain
    remedy = (
        "Fit its logarithm, with a TransformedTargetRegressor"
        if in_python
        else "Run this again with --log-target"
    )
    if details.upper_tail:
        why = f"The flagged rows may be sound: {name} is skewed, and they are mostly its highest "
        why += "values."
    elif gain:
        why = (
            f"{name} is skewed, and in a trial its logarithm fitted much better: the typical miss "
            f"fell from {number(gain.plain)} to {number(gain.logged)}."
        )
    else:
        return None
    return f"{why} {remedy}, which judges a miss in proportion to the value."
