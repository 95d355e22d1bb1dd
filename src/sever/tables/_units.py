"""What stands beside a number: currencies, units of measure and the spellings of a duration."""

import math
import re
import unicodedata

# Before a number, letters are mostly part of a code, so only these count as a currency there.
_CODES = (
    "aed ars aud bdt bgn bhd brl cad chf clp cny cop czk dkk dzd egp etb eur gbp ghs hkd huf idr "
    "ils inr isk jod jpy kes krw kwd kzt lkr mad mxn myr ngn nok npr nzd omr pen php pkr pln qar "
    "rmb ron rsd rub sar sek sgd thb try twd tzs uah ugx usd vnd xaf xof zar "
    "fr kr ksh kč rm rp rs s/ tl zł"
)
_CURRENCIES = frozenset(_CODES.split())
_SAME = {"€": "eur", "£": "gbp", "$": "usd", "us$": "usd", "₹": "inr", "euro": "eur"}
_SAME |= {"st": "th", "nd": "th", "rd": "th"}
_UNIT = re.compile(
    r"(?:[^\w\s\0-\x7f]|[^\W\d_]|[$%/])(?:[\w$%/.^]|[^\s\0-\x7f]|\(\S+\))*+"
    r"(?: (?:per )?[^\W\d_][\w.]*)?(?:-\d)?"
    r"|['\"]"  # feet and inches
)
# Milli or mega, bits or bytes.
_CASE_MATTERS = re.compile(r"[mM][A-Za-z]{0,2}$|[kKmMgGtT]i?[bB](?:ps|/s)?$")

_DAY = 86_400
_SPANS = {
    "ns": 1e-9,
    "μs us": 1e-6,
    "ms msec millisecond": 1e-3,
    "s sec second": 1,
    "min minute": 60,
    "h hr hour": 3600,
    "d day": _DAY,
    "w wk week": 7 * _DAY,
    "mo month": 365.25 / 12 * _DAY,
    "y yr year": 365.25 * _DAY,
}
_SECONDS = {name: seconds for names, seconds in _SPANS.items() for name in names.split()}
_AMOUNT = r"(\d+(?:\.\d+)?)"
_PART = re.compile(rf"{_AMOUNT}\s*([^\W\d_]+)\.?[\s,:]*(?:and )?")
_CLOCK = re.compile(
    r"(?:(-?\d+)(?: ?d(?:ays?)?,? \+?|[-.:](?=\d+:\d+:)))?(\d+):(?:([0-5]\d):)?([0-5]\d(?:\.\d+)?)"
    r"\s*(?:([ap])\.?m\.?)?",
    re.IGNORECASE,
)
_ISO = re.compile(
    rf"P(?=.*\d)(?:{_AMOUNT}Y)?(?:{_AMOUNT}M)?(?:{_AMOUNT}W)?(?:{_AMOUNT}D)?"
    rf"(?:T(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?"
)
_ISO_LENGTHS = [_SECONDS[name] for name in ("y", "mo", "w", "d", "h", "min", "s")]


def unit_label(before: str, after: str) -> str | None:
    """Join the text on either side of a number, or return None if it is no unit."""
    before, after = before.strip(), re.sub(r"^-(?=[^\W\d])", "", after.strip())
    if (before and not is_currency(before)) or (after and not _UNIT.fullmatch(after)):
        return None
    return f"{before} {after}".strip()


def unit_key(unit: str) -> str:
    """Reduce a unit to what stays the same when someone types it again."""
    unit = re.sub(r"[\s.^]", "", unicodedata.normalize("NFKC", unit))
    if _CASE_MATTERS.match(unit) and unit.lower() not in ("min", "mos", *_CURRENCIES):
        return unit
    unit = unit.casefold()
    unit = (
        unit.removesuffix("s")
        if len(unit) > 2 and unit.isalpha() and unit not in _CURRENCIES
        else unit
    )
    return _SAME.get(unit, unit)


def is_symbol(unit: str) -> bool:
    return len(unit) == 1 and unicodedata.category(unit) == "Sc"


def is_currency(unit: str) -> bool:
    is_signed = len(unit) <= 4 and is_symbol(unit[-1:]) and (unit[:-1] or "a").isalpha()
    return is_signed or unit_key(unit) in _CURRENCIES


def seconds_in(unit: str) -> float | None:
    """Return the length of a unit of time. A lone capital is a code, and "m" may be metres."""
    return None if len(unit) == 1 and unit.isupper() else _SECONDS.get(unit_key(unit))


def duration(text: str, unit: float) -> float:
    """Return a duration in units of so many seconds, or NaN if the text is none.

    4:13 is minutes and seconds if the unit is under a minute, and else hours and minutes.
    """
    if clock := _CLOCK.fullmatch(text):
        days, first, middle, last, half = clock.groups()
        hours = float(first) % 12 + 12 * (half in "pP") if half else float(first)
        if middle:
            seconds = 3600 * hours + 60 * float(middle) + float(last)
        else:
            seconds = (60 * hours + float(last)) * (60 if half or days or unit >= 60 else 1)
        return (_DAY * float(days or 0) + seconds) / unit
    if text.startswith("-") and not text.startswith("--"):
        return -duration(text[1:], unit)
    if iso := _ISO.fullmatch(text):
        amounts = zip(iso.groups(), _ISO_LENGTHS, strict=True)
        return sum(float(amount or 0) * length for amount, length in amounts) / unit

    text = re.sub(r"^(\d+ ?h ?[0-5]\d)$", r"\1m", text)
    if re.search(r" \d", text):  # among several parts, a capital is no code
        text = text.lower()
    text = re.sub(r"^(\d+ ?y[a-z]*,? ?\d+ ?m)\b", r"\1o", text)  # 5y 3m has months
    parts = [(n, 60 if name == "m" else seconds_in(name)) for n, name in _PART.findall(text)]
    lengths = [length or 0 for _, length in parts]
    # Each unit comes once, the largest first; a hash such as 3d4d is no duration.
    if not parts or _PART.sub("", text) or lengths != sorted(set(lengths) - {0}, reverse=True):
        return math.nan
    return sum(float(n) * length for (n, _), length in zip(parts, lengths, strict=True)) / unit
