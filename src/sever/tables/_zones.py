"""Time zones, as offsets, abbreviations and regions."""

import re
from collections.abc import Sequence
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

# Abbreviations in use for one offset only. IST, AST, CST and GST stand for several.
_HOURS = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "MDT",
    -5: "EST CDT",
    -4: "EDT",
    -3.5: "NST",
    -3: "ADT BRT",
    -2.5: "NDT",
    0: "Z UT UTC GMT WET",
    1: "CET MEZ BST WEST WAT",
    2: "CEST MESZ EET SAST CAT",
    3: "EEST MSK EAT",
    5: "PKT",
    7: "WIB ICT",
    8: "HKT SGT AWST",
    9: "JST KST",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
_NAMES = {name: hours for hours, names in _HOURS.items() for name in names.split()}
_AMERICAN = {"EST", "EDT", "CDT", "MST", "MDT", "PST", "PDT"}
# A name after an offset only repeats it.
_OFFSET = re.compile(
    "(?:GMT|UTC?)? ?([-+\u2212])(0?\\d|1[0-4])(?::?([0-5]\\d))?(?: ?[\\[(].*| [A-Z]+)?"
)


def find_zones(names: Sequence[str]) -> list[tzinfo | None]:
    """Return the zone that each of a column's names stands for, or None where that is unclear."""
    # Beside the other American zones, CST is not China's.
    is_american = not _AMERICAN.isdisjoint(name.upper() for name in names)
    return [_zone(name, _NAMES | {"CST": -6} if is_american else _NAMES) for name in names]


def _zone(name: str, hours: dict[str, float]) -> tzinfo | None:
    name = name.strip("()[]")
    if offset := _OFFSET.fullmatch(name.upper()):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    if name.upper() in hours:
        return timezone(timedelta(hours=hours[name.upper()]))
    try:
        return ZoneInfo(name) if "/" in name else None
    except (KeyError, ValueError, OSError):
        return None
