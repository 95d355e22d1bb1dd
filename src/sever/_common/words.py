"""Numbers and users' text as they appear in a sentence."""

import numpy as np

_DAY = 86_400

# A text without any word has the empty one, so that a vocabulary is never empty.
WORD = r"(?s)\b\w\w+\b|^(?!.*\w\w)"


def number(value: float, digits: int = 3) -> str:
    """Keep the whole part and about ``digits`` digits; only the huge and tiny get an exponent."""
    if not np.isfinite(value):
        return "unknown"
    if value != 0 and not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    if abs(value) >= 10 ** (digits - 1):
        # A year, the commonest number of four digits, takes no separator.
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"


def signed(value: float) -> str:
    return f"{'+' * bool(value > 0)}{number(value)}"


def date(days: float) -> str:
    """Spell a time that is counted in days since 1970."""
    return str(np.datetime64(round(days * _DAY), "s").astype("datetime64[D]"))


def percent(share: float) -> str:
    """Never round a share to none or all of the rows when it is not."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def plain(text: object, limit: int = 40) -> str:
    """Shorten a user's text, and blank what a terminal would take as a command."""
    text = str(text)
    short = text if len(text) <= limit else text[: limit - 1] + "…"
    return "".join(c if c.isprintable() else " " for c in short)


def quoted(text: object) -> str:
    return f'"{plain(text)}"'


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
